// What held a disk figure where it is. The first rule that applies decides.
#include "diagnose/disk/disk.h"

#include "base/text.h"
#include "base/units.h"

#define AT_LIMIT 0.9
#define ESCAPED_LIMIT 1.25 // so far above a rule that it plainly does not bind
#define KEPT_UP 0.97
#define QUOTA_SHARE 0.1
#define NO_GAIN 1.08
#define QUEUED_NS 100e6 // a deep queue that takes this long is not waiting for more load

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
        const double own = rule->kind == LIMIT_CPU ? 0 : own_share_of(measurement, rule);
        if (own > *share && own < ESCAPED_LIMIT) {
            *share = own;
            nearest = rule;
        }
    }
    return nearest;
}

// A throttle holds requests before the device counts them, so their time shows only in our clock.
static const struct cgroup_limit *rule_binding_indirectly(const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    if (!(disk->device_depth < disk->achieved_depth / 2) ||
        measurement->cpu.busiest_share >= AT_LIMIT)
        return NULL;
    FOR_EACH (rule, disk->rules) {
        const double own = rule->kind == LIMIT_CPU ? 0 : own_share_of(measurement, rule);
        // Traffic far above a rule is not charged to it, as a journal's writes are not.
        const double device = device_share_of(measurement, rule);
        if (own > 0 && own < ESCAPED_LIMIT && device >= AT_LIMIT * AT_LIMIT &&
            device < ESCAPED_LIMIT)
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
    return measurement->cpu.throttled_share >= QUOTA_SHARE ? tightest : NULL;
}

static enum cause by_schedule(struct measurement *measurement, char **evidence)
{
    // Against the time that the load ran for: the final sync is no part of the schedule.
    const struct disk_counters *counters = &measurement->disk->counters;
    const double load_seconds = counters->seconds - fmax(measurement->disk->sync_seconds, 0);
    const double rate = fmax(measurement->ops_per_second, counters->issued_ops / load_seconds);
    if (!(rate >= KEPT_UP * measurement->offered_ops_per_second))
        return CAUSE_ABSENT;
    *evidence = text_copy("The disk kept up with the load that was offered.");
    return CAUSE_NONE;
}

static enum cause by_throttle(struct measurement *measurement, char **evidence)
{
    double share;
    const struct cgroup_limit *rule = disk_nearest_rule(measurement, &share);
    const bool direct = share >= AT_LIMIT;
    if (!direct)
        rule = rule_binding_indirectly(measurement);
    if (!rule)
        rule = binding_quota(measurement);
    if (!rule)
        return CAUSE_ABSENT;
    char *amount = limit_describe(rule);
    *evidence =
        text_format("%s in the cgroup %s allows %s, and ", rule->rule, rule->cgroup, amount);
    free(amount);
    if (rule->kind == LIMIT_CPU) {
        text_append(evidence, "held the workers for %s of the time.",
                    format_percent(measurement->cpu.throttled_share).text);
    } else {
        measurement->disk->bound = is_byte_rule(rule) ? BOUND_BANDWIDTH : BOUND_IOPS;
        if (direct)
            text_append(evidence, "the run used %s of that.", format_percent(share).text);
        else
            text_append(
                evidence,
                "the device's traffic filled it while the requests waited above the device.");
    }
    measurement->disk->throttle = schema_copy(&cgroup_limit_schema, rule);
    return CAUSE_THROTTLE;
}

static enum cause by_cpu(struct measurement *measurement, char **evidence)
{
    const struct disk_detail *disk = measurement->disk;
    const struct cpu_cost *cpu = &measurement->cpu;
    // Polling fills a core whatever the load. And a full core is no limit if another adds nothing.
    const bool spins =
        (disk->polled || disk->sqpoll) && !disk->no_op && !(disk->wider_gain >= DISK_REAL_GAIN);
    const bool more_is_useless = disk->wider_gain < NO_GAIN && disk->device_depth >= 1;
    if (!(cpu->busiest_share >= AT_LIMIT) || spins || more_is_useless)
        return CAUSE_ABSENT;
    *evidence = text_format("CPU %d was %s busy", cpu->busiest_cpu,
                            format_percent(cpu->busiest_share).text);
    if (cpu->wait_share >= 0.2 && !text_equal(measurement->engine, "sync"))
        text_append(evidence, ", and its worker waited for it %s of the time",
                    format_percent(cpu->wait_share).text);
    text_append(evidence, "; more or faster cores would go further.");
    return CAUSE_CPU;
}

static enum cause by_suspicion(struct measurement *measurement, char **evidence)
{
    const struct disk_detail *disk = measurement->disk;
    if (!disk->memory_backed && !disk->no_op && !disk->unwritten &&
        !(measurement->trust == TRUST_SUSPECT && disk->buffered) &&
        !disk_went_through_cache(measurement))
        return CAUSE_ABSENT;
    *evidence = text_copy("The load did not all reach a device, and no core was full.");
    return CAUSE_UNKNOWN;
}

static enum cause by_sync(struct measurement *measurement, char **evidence)
{
    const bool files = test_of(measurement) == TEST_FILES;
    if (!measurement->disk->commit && !files)
        return CAUSE_ABSENT;
    const double sync_share = measurement->disk->sync_seconds / measurement->seconds;
    if (files && sync_share >= 0.5) {
        *evidence = text_format("%s of the time went to the final sync of the directory.",
                                format_percent(sync_share).text);
        return CAUSE_SYNC;
    }
    const bool durable = measurement->direction == DIRECTION_WRITE;
    *evidence = text_format("Each %s waits %s %s before the next can start.",
                            files ? "file" : "commit", format_ns(measurement->latency_ns.mean).text,
                            durable ? "to become durable" : "for the file system");
    return durable ? CAUSE_SYNC : CAUSE_CONCURRENCY;
}

static enum cause by_concurrency(struct measurement *measurement, char **evidence)
{
    if (!(measurement->disk->deeper_gain >= DISK_REAL_GAIN))
        return CAUSE_ABSENT;
    *evidence = text_format("Too little was in flight: more depth gave %s times the rate.",
                            format_number(measurement->disk->deeper_gain).text);
    return CAUSE_CONCURRENCY;
}

static void describe_bound(struct disk_detail *disk, char **evidence)
{
    if (disk->block_exponent >= 0.65) {
        disk->bound = BOUND_IOPS;
        text_append(evidence, " IOPS ran out: they held when the block size changed.");
    } else if (disk->block_exponent <= 0.35) {
        disk->bound = BOUND_BANDWIDTH;
        text_append(evidence, " Bandwidth ran out: it held when the block size changed.");
    } else if (known(disk->block_exponent)) {
        text_append(evidence, " Both IOPS and bandwidth moved with the block size.");
    }
}

static enum cause by_disk(struct measurement *measurement, char **evidence)
{
    struct disk_detail *disk = measurement->disk;
    const double sync_share = disk->sync_seconds / disk->counters.seconds;
    if (known(disk->deeper_gain))
        *evidence = text_format("More depth gave %s more, and no core or cgroup was full.",
                                disk->deeper_gain < NO_GAIN ? "no" : "little");
    else if (sync_share >= 0.5)
        *evidence = text_format("%s of the time went to waiting for the disk to take the data.",
                                format_percent(sync_share).text);
    else if (measurement->latency_ns.p50 >= QUEUED_NS && disk->device_depth >= 0.9)
        *evidence = text_format("The device always had work, and each operation took %s.",
                                format_ns(measurement->latency_ns.p50).text);
    else
        return CAUSE_ABSENT;
    describe_bound(disk, evidence);
    return CAUSE_DISK;
}

void disk_judge_limit(struct measurement *measurement)
{
    static enum cause (*const rules[])(struct measurement *, char **) = {
        by_schedule, by_throttle, by_cpu, by_suspicion, by_sync, by_concurrency, by_disk,
    };
    char *evidence = NULL;
    enum cause cause = CAUSE_ABSENT;
    for (size_t i = 0; i < COUNT_OF(rules) && !cause && !measurement->incomplete; i++)
        cause = rules[i](measurement, &evidence);
    if (!cause)
        evidence = text_copy(measurement->incomplete
                                 ? "The run was cut short."
                                 : "No core or cgroup was the limit, and no other depth was tried; "
                                   "a run with --depth and --rate left out would tell.");
    measurement->limit = cause ? cause : CAUSE_UNKNOWN;
    measurement->limit_evidence = evidence;
}
