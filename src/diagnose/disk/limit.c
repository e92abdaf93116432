// What held a disk figure where it is. The first rule that applies decides.
#include "diagnose/disk/disk.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/rule.h"
#include "diagnose/thresholds.h"

// Device counters are read at other moments than ours, so they may fall shorter of a rule.
#define DEVICE_AT_LIMIT 0.8
#define ESCAPED_LIMIT 1.25 // so far above a rule that it plainly does not bind
#define KEPT_UP 0.97
#define NO_GAIN 1.08
#define QUEUED_NS 100e6 // a deep queue that takes this long is not waiting for more load
// Of block_exponent, which is 1 at a pure IOPS limit and 0 at a pure bandwidth limit.
#define IOPS_BOUND_EXPONENT 0.65
#define BANDWIDTH_BOUND_EXPONENT 0.35

static bool is_read_rule(const struct cgroup_limit *rule)
{
    return rule->kind == LIMIT_READ_BYTES || rule->kind == LIMIT_READ_OPS;
}

static bool is_byte_rule(const struct cgroup_limit *rule)
{
    return rule->kind == LIMIT_READ_BYTES || rule->kind == LIMIT_WRITE_BYTES;
}

static double own_share_of(const struct measurement *measurement, const struct cgroup_limit *rule)
{
    const struct disk_counters *counters = &measurement->disk->counters;
    const double issued =
        is_read_rule(rule) ? counters->issued_read_bytes : counters->issued_write_bytes;
    const double part = issued / (counters->issued_read_bytes + counters->issued_write_bytes);
    return part *
           (is_byte_rule(rule) ? measurement->bytes_per_second : measurement->ops_per_second) /
           rule->value;
}

// Large blocks are split, commits add journal writes, and others in the cgroup share its rule.
static double device_share_of(const struct measurement *measurement,
                              const struct cgroup_limit *rule)
{
    const struct disk_counters *counters = &measurement->disk->counters;
    const double bytes =
        is_read_rule(rule) ? counters->device_read_bytes : counters->device_write_bytes;
    const double requests = is_read_rule(rule) ? counters->device_reads : counters->device_writes;
    return (is_byte_rule(rule) ? bytes : requests) / counters->seconds / rule->value;
}

const struct cgroup_limit *disk_nearest_rule(const struct measurement *measurement, double *share)
{
    const struct cgroup_limit *nearest = NULL;
    *share = 0;
    FOR_EACH (rule, measurement->disk->rules) {
        const double own = limit_is_rate(rule) ? own_share_of(measurement, rule) : 0;
        if (own > *share && own < ESCAPED_LIMIT) {
            *share = own;
            nearest = rule;
        }
    }
    return nearest;
}

// A throttle holds requests before the device counts them, so their time shows only in our clock.
// Layers above the throttle count that time too.
static bool waited_above_device(const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    return fmin(disk->device_depth, disk->bottom_depth) < disk->achieved_depth / 2 &&
           !(measurement->cpu.busiest_share >= FULL_SHARE);
}

static const struct cgroup_limit *rule_binding_indirectly(const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    if (!waited_above_device(measurement))
        return NULL;
    FOR_EACH (rule, disk->rules) {
        if (rule->kind == LIMIT_IO_COST && disk->cost_share >= DEVICE_AT_LIMIT)
            return rule;
        const double own = limit_is_rate(rule) ? own_share_of(measurement, rule) : 0;
        // Traffic far above a rule is not charged to it, as a journal's writes are not.
        const double device = device_share_of(measurement, rule);
        if (own > 0 && own < ESCAPED_LIMIT && device >= DEVICE_AT_LIMIT && device < ESCAPED_LIMIT)
            return rule;
    }
    return NULL;
}

static const struct cgroup_limit *binding_quota(const struct measurement *measurement)
{
    const struct cgroup_limit *tightest = NULL;
    FOR_EACH (rule, measurement->disk->rules)
        if (rule->kind == LIMIT_CPU && (!tightest || rule->value < tightest->value))
            tightest = rule;
    return measurement->cpu.throttled_share >= QUOTA_BINDS_SHARE ? tightest : NULL;
}

static bool by_schedule(struct measurement *measurement)
{
    // Against the time that the load ran for: the final sync is no part of the schedule.
    const struct disk_counters *counters = &measurement->disk->counters;
    const double load_seconds = counters->seconds - fmax(measurement->disk->sync_seconds, 0);
    const double rate = fmax(measurement->ops_per_second, counters->issued_ops / load_seconds);
    return rate >= KEPT_UP * measurement->offered_ops_per_second &&
           name_limit(measurement, CAUSE_NONE, "The disk kept up with the load that was offered.");
}

static bool by_throttle(struct measurement *measurement)
{
    double share;
    const struct cgroup_limit *rule = disk_nearest_rule(measurement, &share);
    const bool direct = share >= FULL_SHARE;
    if (!direct)
        rule = rule_binding_indirectly(measurement);
    if (!rule)
        rule = binding_quota(measurement);
    if (!rule)
        return false;
    char *amount = limit_describe(rule);
    char **evidence = &measurement->limit_evidence;
    name_limit(measurement, CAUSE_THROTTLE, "%s in the cgroup %s allows %s, and ", rule->rule,
               rule->cgroup, amount);
    free(amount);
    if (rule->kind == LIMIT_CPU) {
        text_append(evidence, "held the workers for %s of the time.",
                    format_percent(measurement->cpu.throttled_share).text);
    } else {
        if (limit_is_rate(rule))
            measurement->disk->bound = is_byte_rule(rule) ? BOUND_BANDWIDTH : BOUND_IOPS;
        if (direct)
            text_append(evidence, "the run used %s of that.", format_percent(share).text);
        else
            text_append(
                evidence,
                "the device's traffic filled it while the requests waited above the device.");
    }
    measurement->disk->throttle = schema_copy(&cgroup_limit_schema, rule);
    return true;
}

static bool by_cpu(struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    const struct cpu_cost *cpu = &measurement->cpu;
    // Polling fills a core whatever the load. And a full core is no limit if another adds nothing.
    const bool spins =
        (disk->polled || disk->sqpoll) && !disk->no_op && !(disk->wider_gain >= DISK_REAL_GAIN);
    const bool more_is_useless = disk->wider_gain < NO_GAIN && disk->device_depth >= 1;
    if (!(cpu->busiest_share >= FULL_SHARE) || spins || more_is_useless)
        return false;
    char **evidence = &measurement->limit_evidence;
    name_limit(measurement, CAUSE_CPU, "CPU %d was %s busy", cpu->busiest_cpu,
               format_percent(cpu->busiest_share).text);
    if (cpu->wait_share >= 0.2 && !text_equal(measurement->engine, "sync"))
        text_append(evidence, ", and its worker waited for it %s of the time",
                    format_percent(cpu->wait_share).text);
    text_append(evidence, "; more or faster cores would go further.");
    return true;
}

static bool by_layer_threads(struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    return disk->layer_thread && disk->layer_thread_share >= FULL_SHARE &&
           name_limit(measurement, CAUSE_CPU,
                      "The kernel's threads for encryption or RAID were %s busy, most of all %s.",
                      format_percent(disk->layer_thread_share).text, disk->layer_thread);
}

// io.latency has no counter, so it is named only where nothing else makes requests wait: commits,
// the page cache and merging all leave the device fewer than were in flight.
static bool by_latency_target(struct measurement *measurement)
{
    struct disk_detail *disk = measurement->disk;
    const struct disk_counters *counters = &disk->counters;
    if (!waited_above_device(measurement) || disk->commit || disk->buffered ||
        test_of(measurement) == TEST_FILES ||
        !(counters->device_reads + counters->device_writes >=
          DEVICE_AT_LIMIT * counters->issued_ops))
        return false;
    FOR_EACH (rule, disk->rules) {
        if (rule->kind != LIMIT_IO_LATENCY)
            continue;
        disk->throttle = schema_copy(&cgroup_limit_schema, rule);
        return name_limit(
            measurement, CAUSE_THROTTLE,
            "Requests waited above the device, where the kernel holds them to keep the "
            "io.latency of the cgroup %s within %s.",
            rule->cgroup, format_seconds(rule->value).text);
    }
    return false;
}

static bool by_suspicion(struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    if (!disk->memory_backed && !disk->no_op && !disk->unwritten &&
        !(measurement->trust == TRUST_SUSPECT && disk->buffered) &&
        !disk_went_through_cache(measurement))
        return false;
    return name_limit(measurement, CAUSE_UNKNOWN,
                      "The load did not all reach a device, and no core was full.");
}

static bool by_cache(struct measurement *measurement)
{
    return disk_is_cached(measurement->disk) &&
           name_limit(measurement, CAUSE_UNKNOWN,
                      "A cache below this machine served the load, so the disk's own limit was not "
                      "reached.");
}

static bool by_sync(struct measurement *measurement)
{
    const bool files = test_of(measurement) == TEST_FILES;
    if (!measurement->disk->commit && !files)
        return false;
    const double sync_share = measurement->disk->sync_seconds / measurement->seconds;
    if (files && sync_share >= MAJORITY_SHARE) {
        return name_limit(measurement, CAUSE_SYNC,
                          "%s of the time went to the final sync of the directory.",
                          format_percent(sync_share).text);
    }
    const bool durable = measurement->direction == DIRECTION_WRITE;
    return name_limit(measurement, durable ? CAUSE_SYNC : CAUSE_CONCURRENCY,
                      "Each %s waits %s %s before the next can start.", files ? "file" : "commit",
                      format_ns(measurement->latency_ns.mean).text,
                      durable ? "to become durable" : "for the file system");
}

static bool by_concurrency(struct measurement *measurement)
{
    return measurement->disk->deeper_gain >= DISK_REAL_GAIN &&
           name_limit(measurement, CAUSE_CONCURRENCY,
                      "Too little was in flight: more depth gave %s times the rate.",
                      format_number(measurement->disk->deeper_gain).text);
}

static void describe_bound(struct disk_detail *disk, char **evidence)
{
    if (disk->block_exponent >= IOPS_BOUND_EXPONENT) {
        disk->bound = BOUND_IOPS;
        text_append(evidence, " IOPS ran out: they held when the block size changed.");
    } else if (disk->block_exponent <= BANDWIDTH_BOUND_EXPONENT) {
        disk->bound = BOUND_BANDWIDTH;
        text_append(evidence, " Bandwidth ran out: it held when the block size changed.");
    } else if (known(disk->block_exponent)) {
        text_append(evidence, " Both IOPS and bandwidth moved with the block size.");
    }
}

static bool by_disk(struct measurement *measurement)
{
    struct disk_detail *disk = measurement->disk;
    const double sync_share = disk->sync_seconds / disk->counters.seconds;
    if (known(disk->deeper_gain))
        name_limit(measurement, CAUSE_DISK,
                   "More depth gave %s more, and no core or cgroup was full.",
                   disk->deeper_gain < NO_GAIN ? "no" : "little");
    else if (sync_share >= MAJORITY_SHARE)
        name_limit(measurement, CAUSE_DISK,
                   "%s of the time went to waiting for the disk to take the data.",
                   format_percent(sync_share).text);
    else if (measurement->latency_ns.p50 >= QUEUED_NS && disk->device_depth >= 0.9)
        name_limit(measurement, CAUSE_DISK,
                   "The device always had work, and each operation took %s.",
                   format_ns(measurement->latency_ns.p50).text);
    else
        return false;
    describe_bound(disk, &measurement->limit_evidence);
    return true;
}

static bool by_default(struct measurement *measurement)
{
    return name_limit(measurement, CAUSE_UNKNOWN,
                      "No core or cgroup was the limit, and no other depth was tried; "
                      "a run with --depth and --rate left out would tell.");
}

static RULES_OF(struct measurement) rules[] = {
    {"schedule", by_schedule},
    {"throttle", by_throttle},
    {"cpu", by_cpu},
    {"layer-threads", by_layer_threads},
    {"latency-target", by_latency_target},
    {"suspicion", by_suspicion},
    {"cache", by_cache},
    {"sync", by_sync},
    {"concurrency", by_concurrency},
    {"disk", by_disk},
    {"default", by_default},
};

void disk_judge_limit(struct measurement *measurement)
{
    if (measurement->incomplete)
        name_limit(measurement, CAUSE_UNKNOWN, "The run was cut short.");
    else
        FIRST_RULE(rules, measurement);
    const struct server_use *server = &measurement->disk->server;
    if (known(server->round_trip_ns))
        text_append(
            &measurement->limit_evidence,
            " An NFS request spent %s on the network and in the server, and %s in this client.",
            format_ns(server->round_trip_ns).text, format_ns(server->client_ns).text);
}
