#include "diagnose/fio/group.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/disk/disk.h"
#include "diagnose/hosts/total.h"

// A sync after the job that takes this share of the job's own time, and is no mere flush's fixed
// cost, shows that a cache still held much of what was counted.
#define CACHED_WRITES_SHARE 0.1
#define CACHED_WRITES_SECONDS 0.25

// A cache that holds no more than this share of a job's files adds less than that to its rate.
#define HARMLESS_CACHE_SHARE 0.05

// Reads of blocks that were never written cost nothing, and raise the rate by about their share.
#define HARMLESS_BLANK_SHARE 0.05

#define WITH_THE_OTHERS "For all the jobs on its disk: %s"

static bool on_one_disk(const struct measurement *a, const struct measurement *b)
{
    return a && b && text_equal(a->disk->mount, b->disk->mount) &&
           text_equal(a->disk->device, b->disk->device);
}

// A rule on writes holds no reader.
static void keep_rules_for(enum direction direction, struct cgroup_limit_list *rules)
{
    size_t kept = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const enum limit_kind kind = rules->items[i]->kind;
        const bool on_reads = kind == LIMIT_READ_BYTES || kind == LIMIT_READ_OPS;
        const bool on_writes = kind == LIMIT_WRITE_BYTES || kind == LIMIT_WRITE_OPS;
        if ((on_reads && direction == DIRECTION_WRITE) ||
            (on_writes && direction == DIRECTION_READ))
            schema_free(&cgroup_limit_schema, rules->items[i]);
        else
            rules->items[kept++] = rules->items[i];
    }
    rules->count = kept;
}

// The device's counters and a throttle see only the sum of the jobs on a disk, so that is judged.
// It has the counters of the job that ran longest.
static struct measurement *load_on_disk(const struct fio_figure *figures, size_t count,
                                        const struct measurement *own)
{
    const struct measurement *longest = own;
    for (size_t i = 0; i < count; i++)
        if (on_one_disk(own, figures[i].measurement) &&
            figures[i].measurement->disk->counters.seconds > longest->disk->counters.seconds)
            longest = figures[i].measurement;
    struct measurement *all = schema_copy(&measurement_schema, longest);
    struct disk_counters *sum = &all->disk->counters;
    double bytes_per_second = 0;
    double deeper = 0;
    for (size_t i = 0; i < count; i++) {
        const struct measurement *job = figures[i].measurement;
        if (!on_one_disk(own, job))
            continue;
        bytes_per_second += job->bytes_per_second;
        deeper += figures[i].deeper_bytes_per_second;
        if (job == longest)
            continue;
        const struct disk_counters *counters = &job->disk->counters;
        const double overlap = counters->seconds / sum->seconds;
        all->bytes_per_second += overlap * job->bytes_per_second;
        all->ops_per_second += overlap * job->ops_per_second;
        all->offered_ops_per_second += overlap * job->offered_ops_per_second;
        all->disk->achieved_depth += overlap * job->disk->achieved_depth;
        all->disk->commit = COMMIT_ABSENT;
        all->disk->buffered |= job->disk->buffered;
        all->latency_ns.p50 = fmax(all->latency_ns.p50, job->latency_ns.p50);
        sum->issued_ops += counters->issued_ops;
        sum->issued_read_bytes += counters->issued_read_bytes;
        sum->issued_write_bytes += counters->issued_write_bytes;
        sum->process_read_bytes += counters->process_read_bytes;
        sum->process_write_bytes += counters->process_write_bytes;
    }
    keep_rules_for(own->direction, &all->disk->rules);
    all->disk->deeper_gain = deeper / bytes_per_second;
    disk_judge_trust(all);
    disk_judge_limit(all);
    return all;
}

static bool got_behind_cache(const struct measurement *job)
{
    const struct disk_detail *disk = job->disk;
    if (disk->cache->sign == CACHE_SECOND_READ)
        return disk->counters.issued_read_bytes <= disk->span_bytes;
    return disk->cache->sign == CACHE_OLDEST_BLOCKS &&
           disk->cache->most_bytes <= HARMLESS_CACHE_SHARE * disk->span_bytes;
}

// A job's own evidence comes first: its cap, its core, its syncs, or a rule that it fills alone.
static void judge(const struct fio_figure *figures, size_t count, const struct fio_figure *figure)
{
    struct measurement *job = figure->measurement;
    if (job->disk->cache)
        job->disk->cache->passed = got_behind_cache(job);
    struct measurement *all = load_on_disk(figures, count, job);
    job->disk->deeper_gain = all->disk->deeper_gain;
    const bool shared = all->disk->counters.issued_ops > job->disk->counters.issued_ops;
    disk_judge_trust(job);
    // The others' traffic is no proof of its own. Direct I/O is not in doubt for a neighbour's
    // sake.
    if (shared && job->trust == TRUST_VERIFIED &&
        (all->trust == TRUST_VERIFIED || job->disk->buffered)) {
        job->trust = all->trust;
        text_set(&job->trust_evidence, WITH_THE_OTHERS, all->trust_evidence);
    }
    if (job->trust == TRUST_VERIFIED && figure->last_sync_seconds >= CACHED_WRITES_SECONDS &&
        figure->last_sync_seconds >= CACHED_WRITES_SHARE * job->seconds) {
        job->trust = TRUST_SUSPECT;
        text_set(&job->trust_evidence,
                 "A cache below the device still held its writes: a sync after the job took %s.",
                 format_seconds(figure->last_sync_seconds).text);
    }
    if (job->trust != TRUST_SUSPECT && figure->blank_share > HARMLESS_BLANK_SHARE) {
        job->trust = TRUST_SUSPECT;
        text_set(&job->trust_evidence, "About %s of what it reads was never written.",
                 format_percent(figure->blank_share).text);
    }
    const double write_ns = job->latency_ns.mean;
    if (job->disk->commit && job->disk->syncs)
        job->latency_ns.mean += job->disk->syncs->latency_ns.mean;
    disk_judge_limit(job);
    job->latency_ns.mean = write_ns;
    const bool open = job->limit == CAUSE_UNKNOWN || job->limit == CAUSE_DISK;
    if (open && !job->incomplete && job->trust != TRUST_SUSPECT && shared &&
        (all->limit == CAUSE_THROTTLE || all->limit == CAUSE_DISK)) {
        job->limit = all->limit;
        text_set(&job->limit_evidence, WITH_THE_OTHERS, all->limit_evidence);
    }
    if (job->limit == CAUSE_UNKNOWN && !job->incomplete)
        text_set(&job->limit_evidence, "%s",
                 job->trust == TRUST_SUSPECT
                     ? "The figure is suspect, so it shows no limit of the disk."
                     : "No core or cgroup was the limit, and no other depth was tried; a longer "
                       "job or `ioceil disk` would tell.");
    schema_free(&measurement_schema, all);
}

bool fio_needs_deeper_trial(const struct fio_figure *figures, size_t count)
{
    bool needs = false;
    for (size_t i = 0; i < count; i++) {
        const struct measurement *job = figures[i].measurement;
        if (!job || job->incomplete)
            return false;
        judge(figures, count, &figures[i]);
        needs |= job->limit == CAUSE_UNKNOWN && job->trust != TRUST_SUSPECT;
    }
    return needs;
}

static void take_latency(struct measurement *figure, struct disk_operations *operations)
{
    schema_clear(&distribution_schema, &figure->histogram);
    figure->latency_ns = operations->latency_ns;
    figure->histogram = operations->histogram;
    operations->histogram = (struct distribution){0};
}

// One direction of a job, or NULL if it did not go that way.
static struct measurement *side_of(const struct measurement *job, enum direction direction)
{
    const bool mixed = job->disk->reads || job->disk->writes;
    const bool wanted = direction == DIRECTION_READ ? job->disk->reads : job->disk->writes;
    if (mixed ? !wanted : (job->direction == DIRECTION_WRITE) != (direction == DIRECTION_WRITE))
        return NULL;
    struct measurement *side = schema_copy(&measurement_schema, job);
    struct disk_detail *disk = side->disk;
    // A commit's wait is its sync's, which is the figure that etcd and others ask for.
    if (disk->commit && disk->syncs)
        take_latency(side, disk->syncs);
    if (!mixed)
        return side;
    struct disk_operations *own = direction == DIRECTION_READ ? disk->reads : disk->writes;
    const double share = own->ops_per_second / job->ops_per_second;
    side->direction = direction;
    side->ops = round(share * job->ops);
    side->bytes = side->ops * (double)job->block_bytes;
    side->ops_per_second = own->ops_per_second;
    side->bytes_per_second = own->bytes_per_second;
    side->peak_ops_per_second *= share;
    side->offered_ops_per_second *= share;
    for (size_t i = 0; i < side->series.bytes_per_second.count; i++)
        side->series.bytes_per_second.items[i] =
            round(share * side->series.bytes_per_second.items[i]);
    take_latency(side, own);
    schema_free(&disk_operations_schema, disk->reads);
    schema_free(&disk_operations_schema, disk->writes);
    disk->reads = disk->writes = NULL;
    return side;
}

static void note_job(struct result *result, const struct fio_figure *figures, size_t count,
                     const struct fio_figure *figure, const struct measurement *cited)
{
    const struct measurement *job = figure->measurement;
    struct measurement *all = load_on_disk(figures, count, job);
    // Its own findings, but with what the other jobs issued, or they would count as strangers.
    struct measurement *noted = schema_copy(&measurement_schema, job);
    text_set(&noted->id, "%s", cited->id);
    noted->disk->counters.issued_write_bytes = all->disk->counters.issued_write_bytes;
    noted->disk->counters.process_read_bytes = all->disk->counters.process_read_bytes;
    if (!noted->disk->throttle && noted->limit == CAUSE_THROTTLE && all->disk->throttle)
        noted->disk->throttle = schema_copy(&cgroup_limit_schema, all->disk->throttle);
    disk_note_findings(result, noted);
    schema_free(&measurement_schema, noted);
    schema_free(&measurement_schema, all);

    const bool buffered = job->disk->buffered;
    if (job->trust == TRUST_SUSPECT && !job->disk->memory_backed && !disk_is_cached(job->disk) &&
        (buffered || figure->last_sync_seconds >= CACHED_WRITES_SECONDS))
        result_note_on(result, cited, SEVERITY_WARNING, "cached-figure", job->target,
                       buffered ? "For the disk's own figure, add direct=1."
                                : "For the disk's own figure, add end_fsync=1.",
                       "%s was run as written, and measures a cache. %s", job->name,
                       job->trust_evidence);
    if (figure->forced_syncs)
        result_note_on(result, cited, SEVERITY_WARNING, "option-overridden", "fsync", NULL,
                       "%s leaves more unsynced than the memory budget allows, so ioceil "
                       "synced whenever it got there.",
                       job->name);
}

// As fio has it: all their bytes over the longest time.
static void add_total(struct result *result, const struct selection *parts)
{
    const struct measurement *first = parts->items[0];
    struct measurement *total = total_of_work(parts);
    double variance = 0;
    total->seconds = 0;
    FOR_EACH (part, *parts) {
        total->seconds = fmax(total->seconds, part->seconds);
        variance += pow(part->margin * part->bytes, 2);
        result_measurement(result, part->id)->scope = SCOPE_STEP;
        text_set(&result_measurement(result, part->id)->stage, "%s", role_names[ROLE_JOB]);
        if (!text_equal(part->test, total->test))
            text_set(&total->test, "%s", direction_names[total->direction]);
        if (!text_equal(part->target, total->target)) {
            free(total->target);
            total->target = NULL;
        }
    }
    total->bytes_per_second = total->bytes / total->seconds;
    total->ops_per_second = total->ops / total->seconds;
    total->name = text_copy(first->name);
    total->scope = SCOPE_TOTAL;
    total->nodes = 0;
    total->margin = sqrt(variance) / total->bytes;
    text_set(&total->trust_evidence, "The sum of %zu jobs, each with its own evidence.",
             parts->count);
    result_add(result, total);
}

void fio_conclude(struct result *result, const struct fio_figure *figures, size_t count)
{
    static const enum direction directions[] = {DIRECTION_READ, DIRECTION_WRITE};
    struct selection sides[COUNT_OF(directions)] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct measurement *cited = NULL;
        if (figures[i].measurement)
            judge(figures, count, &figures[i]);
        for (size_t at = 0; at < COUNT_OF(sides) && figures[i].measurement; at++) {
            struct measurement *side = side_of(figures[i].measurement, directions[at]);
            if (!side)
                continue;
            side->scope = SCOPE_TOTAL;
            cited = result_add(result, side);
            if (known(side->bytes))
                LIST_PUSH(sides[at], side);
        }
        if (cited)
            note_job(result, figures, count, &figures[i], cited);
        for (size_t at = 0; at < COUNT_OF(sides) && (i + 1 == count || figures[i + 1].new_group);
             at++) {
            if (sides[at].count > 1)
                add_total(result, &sides[at]);
            free((void *)sides[at].items);
            sides[at] = (struct selection){0};
        }
    }
    for (size_t i = 0; i < count; i++)
        schema_free(&measurement_schema, figures[i].measurement);
}
