// ioping's statistics. The figure is that of the requests, not of the pauses between them.
#include "import/forms.h"

#include "base/text.h"
#include "import/text/scan.h"

// Its figures have three digits.
#define ROUNDING 0.02

static const struct caveat cached = {CAVEAT_CACHED, "ioping ran with -C",
                                     "Use -D, or measure with 'ioceil disk'."};

// A tag is a direction.
static const struct form forms[] = {
    {"ioping statistics", "--- {name} (", FORM_OPENING},
    {" iops, ", "{ops} requests completed in {seconds}, {bytes} read, {ops_rate} iops, {rate}",
     FORM_FIGURE, DIRECTION_READ},
    {" iops, ", "{ops} requests completed in {seconds}, {bytes} written, {ops_rate} iops, {rate}",
     FORM_FIGURE, DIRECTION_WRITE},
    // Before 0.9, the time included the pauses.
    {" iops, ", "{ops} requests completed in ~, {ops_rate} iops, {rate}", FORM_FIGURE,
     DIRECTION_ABSENT},
    {" iops, ", "generated {} requests in", FORM_DETAIL},
    {"min/avg/max/mdev", "min/avg/max/mdev = {}~s / {mean} / {max} /", FORM_DETAIL},
    {0},
};

static void describe(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run)
{
    text_set(&run->test, "%s", test_names[TEST_LATENCY]);
    run->direction = (enum direction)block->figure->tag;
    run->target = scan_copy(block->seen.name, "");
    run->depth = 1;
    const double size =
        known(run->bytes) ? run->bytes / run->ops : run->bytes_per_second / run->ops_per_second;
    const double power_of_two = exp2(round(log2(size)));
    run->block_bytes = setting_of(fabs(size / power_of_two - 1) < ROUNDING ? power_of_two : size);
    if (fabs(run->ops / run->seconds / run->ops_per_second - 1) < ROUNDING) {
        run->ops_per_second = run->ops / run->seconds;
        run_recompute(run, run->ops * (double)run->block_bytes, run->seconds);
    }
    if (shell_has_letter(command, 'C') || shell_value(command, "-cached"))
        import_doubt(import, run, &cached);
}

static const struct form_reader reader = {"ioping", RESOURCE_DISK, forms, .describe = describe};
const struct importer ioping_importer = FORM_IMPORTER(reader);
