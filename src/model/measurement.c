#include "model/measurement.h"

#include "base/text.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/source.h"

#define HARMLESS_SUSPENSION_SHARE 0.01

const char *const resource_names[] = {"", "disk", "net", "ingest", "app", "system", NULL};
const char *const direction_names[] = {"", "read", "write", "send", "receive", "mixed", NULL};
const char *const scope_names[] = {"", "total", "core", "host", "step", NULL};
const char *const trust_names[] = {"", "verified", "unverified", "suspect", NULL};

const char *const cause_names[] = {
    "",        "disk",        "network",        "cpu",           "throttle",
    "sync",    "concurrency", "load-generator", "local-process", "outside",
    "lock",    "round-trip",  "metadata",       "memory",        "none",
    "unknown", NULL,
};

#define SCHEMA_OF struct rate_series
static const struct field rate_series_fields[] = {
    FIELD(interval_seconds, FIGURE, "The length of each interval; it grows with the run."),
    FIELD(bytes_per_second, FIGURES, "The rate in each whole interval of the window."),
};
static DEFINE_SCHEMA(rate_series);
#undef SCHEMA_OF

#define SCHEMA_OF struct step_down
static const struct field step_down_fields[] = {
    FIELD(at_seconds, FIGURE, "When the rate fell, from the start of the window."),
    FIELD(before_bytes_per_second, FIGURE, "The burst rate."),
    FIELD(after_bytes_per_second, FIGURE, "The sustained rate."),
};
static DEFINE_SCHEMA(step_down);
#undef SCHEMA_OF

#define SCHEMA_OF struct cpu_cost
static const struct field cpu_cost_fields[] = {
    FIELD(seconds, FIGURE,
          "CPU time in the window: workers, io-wq and polling threads, interrupts."),
    FIELD(ns_per_op, FIGURE, "That time for each operation."),
    FIELD(ns_per_byte, FIGURE, "That time for each byte."),
    FIELD(busiest_share, FIGURE, "Running plus waiting to run, for the most loaded worker."),
    FIELD(busiest_cpu, INDEX, "That worker's CPU."),
    FIELD(wait_share, FIGURE, "The part of the window that it spent waiting to run."),
    FIELD(interrupt_share, FIGURE, "The part that its CPU spent in interrupts and softirqs."),
    FIELD(steal_share, FIGURE, "The part for which the hypervisor withheld its CPU."),
    FIELD(others_share, FIGURE, "User time of other processes, as a share of all CPUs."),
    FIELD(throttled_share, FIGURE, "The part of the window lost to a cgroup's CPU quota."),
    FIELD(reference_ns, FIGURE,
          "CPU time for a step of a fixed sum, just after the window: higher when the CPU is "
          "slower."),
};
DEFINE_SCHEMA(cpu_cost);
#undef SCHEMA_OF

#define SCHEMA_OF struct knee
static const struct field knee_fields[] = {
    FIELD(depth, SETTING, "Operations in flight for each worker."),
    FIELD(workers, SETTING, "Workers."),
    FIELD(clients, SETTING, "Connections."),
    FIELD(ops_per_second, FIGURE, "The rate there."),
    FIELD(latency_ns, PART, "The latency there.", .schema = &latency_schema),
};
static DEFINE_SCHEMA(knee);
#undef SCHEMA_OF

#define SCHEMA_OF struct measurement
static const struct field measurement_fields[] = {
    FIELD(id, TEXT, "Unique in this result; cited by verdicts and findings."),
    FIELD(name, TEXT, "A run's name, exactly as given.", .privacy = PRIVATE_NAME),
    FIELD(resource, CHOICE, "What was loaded.", .choices = resource_names),
    FIELD(test, TEXT, "The workload, such as seq-write or stream."),
    FIELD(direction, CHOICE, "Which way the data went.", .choices = direction_names),
    FIELD(scope, CHOICE,
          "total: a headline. core: one core alone. host: one host or ordered pair. "
          "step: a rung of a search, ladder or matrix.",
          .choices = scope_names),
    FIELD(stage, TEXT, "What a step belongs to or is, such as search, scaling or a rung's name."),
    FIELD(host, TEXT, "Where it ran, as the user wrote it.", .privacy = PRIVATE_HOST),
    FIELD(target, TEXT, "The directory, file or device, as written.", .privacy = PRIVATE_PATH),
    FIELD(peer, TEXT, "The far end, as written.", .privacy = PRIVATE_HOST),
    FIELD(engine, TEXT, "io_uring or sync, or an imported tool's engine."),
    FIELD(cpus, FIGURES, "The OS numbers of the workers' CPUs."),
    FIELD(node, INDEX, "Their NUMA node, when they share one."),
    FIELD(block_bytes, SETTING, "The size of one operation."),
    FIELD(depth, SETTING, "Operations in flight for each worker."),
    FIELD(workers, SETTING, "Pinned worker threads."),
    FIELD(streams, SETTING, "TCP flows."),
    FIELD(clients, SETTING, "Connections that each keep one request in flight."),
    FIELD(searched, TEXTS, "The fields above whose values ioceil found and the user did not give."),
    FIELD(offered_ops_per_second, FIGURE, "The rate of an open-loop load."),
    FIELD(offered_share, FIGURE, "That rate as a share of the ceiling, when it was given so."),
    FIELD(objects, SETTING, "Objects in an ingest or an application's run."),
    FIELD(object_bytes, SETTING, "The size of each, or their mean size."),
    FIELD(threads, SETTING, "An application's threads."),
    FIELD(nodes, SETTING, "Machines that served the run."),
    FIELD(replicas, SETTING, "Copies kept of each object."),
    FIELD(started_at, MOMENT, "The start of the window, in seconds since 1970."),
    FIELD(bytes, FIGURE, "Bytes moved in the window."),
    FIELD(ops, FIGURE, "Operations completed in the window."),
    FIELD(seconds, FIGURE, "The window, with the time to make its writes durable."),
    FIELD(bytes_per_second, FIGURE, "The rate; after a step down, the sustained rate."),
    FIELD(ops_per_second, FIGURE, "The same in operations."),
    FIELD(peak_ops_per_second, FIGURE, "The rate in the best interval."),
    FIELD(margin, FIGURE, "Half the width of the 95% interval, as a share of the rate."),
    FIELD(rounds, FIGURES, "Bytes a second in each round, if the figure was taken in several."),
    FIELD(rounds_p99_ns, FIGURES, "The 99th percentile of latency in each of those rounds."),
    FIELD(held_seconds, FIGURE, "For how long a load without a break kept to this level."),
    FIELD(held_bytes, FIGURE, "What it moved in that time."),
    FIELD(suspended_seconds, FIGURE, "For how long the process or the machine was stopped."),
    FIELD(cpu_share, FIGURE, "An application's share of the CPU that it could use."),
    FIELD(incomplete, FLAG, "The run failed or was cut short, so this is no ceiling."),
    FIELD(latency_ns, PART, "The latency of every operation.", .schema = &latency_schema),
    FIELD(histogram, PART, "The whole latency distribution.", .schema = &distribution_schema),
    FIELD(series, PART, "The rate over time.", .schema = &rate_series_schema),
    FIELD(step_down, PART, "A lasting fall in the rate.", .schema = &step_down_schema),
    FIELD(knee, PART, "The least load that came within 5% of the ceiling.", .schema = &knee_schema),
    FIELD(cpu, PART, "What the run cost this machine.", .schema = &cpu_cost_schema),
    FIELD(trust, CHOICE, "Whether the kernel's counters bear the figure out.",
          .choices = trust_names),
    FIELD(trust_evidence, TEXT, "Why, in a sentence.", .privacy = PRIVATE_PROSE),
    FIELD(limit, CHOICE, "What held the rate down.", .choices = cause_names),
    FIELD(limit_evidence, TEXT, "Why, in a sentence.", .privacy = PRIVATE_PROSE),
    FIELD(disk, SECTION, "Settings and evidence of a disk test.", .schema = &disk_detail_schema),
    FIELD(net, SECTION, "Settings and evidence of a network test.", .schema = &net_detail_schema),
    FIELD(ingest, SECTION, "Settings and evidence of an ingest.", .schema = &ingest_detail_schema),
    FIELD(source, SECTION, "Where an imported figure came from.", .schema = &source_schema),
};
DEFINE_SCHEMA(measurement);

enum test test_of(const struct measurement *measurement)
{
    return test_named(measurement->test);
}

enum role role_of(const struct measurement *measurement)
{
    return role_named(measurement->stage);
}

void measurement_drop_bulk(struct measurement *measurement)
{
    schema_clear(&distribution_schema, &measurement->histogram);
    schema_clear(&rate_series_schema, &measurement->series);
}

bool measurement_was_suspended(const struct measurement *measurement)
{
    return measurement->suspended_seconds > 0 &&
           !(measurement->suspended_seconds < HARMLESS_SUSPENSION_SHARE * measurement->seconds);
}

bool measurement_is_sound(const struct measurement *measurement)
{
    return !measurement->incomplete && measurement->trust != TRUST_SUSPECT &&
           (measurement->bytes_per_second > 0 || measurement->ops_per_second > 0);
}

bool measurements_share_target(const struct measurement *a, const struct measurement *b)
{
    return text_equal(a->target, b->target) && text_equal(a->peer, b->peer) &&
           text_equal(a->host, b->host);
}
