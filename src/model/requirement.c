#include "model/requirement.h"

#include <stdio.h>

#define NEAR_SHARE 0.05

const char *const check_outcome_names[] = {"", "pass", "cannot-tell", "warning", "fail", NULL};

const char *const required_figure_names[] = {
    "",    "bytes_per_second", "ops_per_second", "mean",        "p50", "p90", "p95", "p99", "p999",
    "max", "free_bytes",       "free_inodes",    "file_system", NULL};

#define SCHEMA_OF struct requirement
static const struct field requirement_fields[] = {
    FIELD(text, TEXT, "As it was written."),
    FIELD(profile, TEXT, "The profile that it came from.", .privacy = PRIVATE_NAME),
    FIELD(test, TEXT, "The test that measures it."),
    FIELD(figure, CHOICE, "What it is about.", .choices = required_figure_names),
    FIELD(at_most, FLAG, "The threshold is an upper bound."),
    FIELD(per_cpu, FLAG, "It was given for each CPU; `threshold` is the product."),
    FIELD(in_bits, FLAG, "It was written in bits a second."),
    FIELD(overwrite, FLAG, "Commits overwrite instead of appending."),
    FIELD(buffered, FLAG, "The load goes through the page cache."),
    FIELD(threshold, FIGURE, "In bytes, operations or nanoseconds."),
    FIELD(tolerance, FIGURE, "The share by which a measured figure may miss the threshold."),
    FIELD(offered_ops_per_second, FIGURE, "The load that it fixes, in operations."),
    FIELD(offered_bytes_per_second, FIGURE, "The load that it fixes, in bytes."),
    FIELD(file_systems, TEXTS, "The file systems that it accepts."),
    FIELD(block_bytes, SETTING, "The block size that it fixes."),
    FIELD(depth, SETTING, "The depth that it fixes."),
    FIELD(workers, SETTING, "The workers that it fixes."),
    FIELD(size_bytes, SETTING, "The span that it fixes."),
    FIELD(outcome, CHOICE, "Whether it was met.", .choices = check_outcome_names),
    FIELD(value, FIGURE, "What was measured."),
    FIELD(low, FIGURE, "The bottom of its 95% interval."),
    FIELD(high, FIGURE, "The top; absent with too few samples to bound it."),
    FIELD(measurement, TEXT, "The id of the measurement."),
};
DEFINE_SCHEMA(requirement);
#undef SCHEMA_OF

#define SCHEMA_OF struct profile
static const struct field profile_fields[] = {
    FIELD(name, TEXT, "A built-in profile's name, or a file.", .privacy = PRIVATE_NAME),
    FIELD(summary, TEXT, "What it is for.", .privacy = PRIVATE_NAME),
    FIELD(sources, TEXTS, "Where its figures come from.", .privacy = PRIVATE_NAME),
    FIELD(assumptions, TEXTS, "What it adds to those sources.", .privacy = PRIVATE_NAME),
};
DEFINE_SCHEMA(profile);

static struct label finely(double value, const char *unit)
{
    struct label label;
    snprintf(label.text, sizeof label.text, value < 1e4 ? "%.4g%s" : "%.0f%s", value, unit);
    return label;
}

static struct label format_near(const struct requirement *requirement, double value)
{
    if (requirement->figure == REQUIRED_OP_RATE)
        return finely(value, "/s");
    if (requirement->figure != REQUIRED_BYTE_RATE)
        return finely(value / 1e6, " ms");
    return requirement->in_bits ? finely(value * 8 / 1e6, " Mbit/s") : finely(value / 1e6, " MB/s");
}

struct label requirement_format(const struct requirement *requirement, double value)
{
    if (requirement->test && fabs(value / requirement->threshold - 1) < NEAR_SHARE)
        return format_near(requirement, value);
    switch (requirement->figure) {
    case REQUIRED_BYTE_RATE:
        return requirement->in_bits ? format_bit_rate(value) : format_byte_rate(value);
    case REQUIRED_OP_RATE:
        return format_per_second(value);
    case REQUIRED_FREE_BYTES:
        return format_bytes(value);
    case REQUIRED_FREE_INODES:
        return format_count(value);
    default:
        return format_ns(value);
    }
}
