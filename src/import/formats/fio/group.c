#include "import/formats/fio/fio.h"

#include "base/text.h"
#include "base/units.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

#define MAX_GROUPS 4096
// Larger requests are split on their way down, so counting them proves nothing.
#define LARGEST_UNSPLIT_BLOCK 131072
#define REACHED_DEVICE 0.9
// Splitting only adds requests, so far fewer than were issued cannot be.
#define MISSED_DEVICE 0.5
// fio reads the devices' counters four times a second, and misses the end of a shorter run.
#define COUNTED_SECONDS 1
#define RUNS_COMPARED 64

static const struct caveat buffered = {CAVEAT_CACHED, "fio ran without direct=1",
                                       "Add direct=1, or measure with 'ioceil disk'."};
static const struct caveat unknown_options = {
    CAVEAT_CACHED, "nothing shows that fio ran with direct=1",
    "Paste its command or job file too, or measure with 'ioceil disk'."};
static const struct caveat idle_engine = {CAVEAT_HOLLOW, "fio's engine does no I/O",
                                          "Use an engine such as io_uring, libaio or psync."};
static const struct caveat contradicted = {
    CAVEAT_HOLLOW, "fio's own disk statistics show far fewer requests than it issued",
    "It may have read holes, or a cache. Write the file in full first, or use 'ioceil disk'."};
static const struct caveat rate_limited = {CAVEAT_PACED, "fio was given a rate to keep to", NULL};
static const struct caveat interrupted = {CAVEAT_PARTIAL, "fio was interrupted",
                                          "Let it run to its end."};

struct fio_work fio_no_work(void)
{
    return (struct fio_work){.latency = {NAN, NAN, NAN, NAN, NAN, NAN}, .printed_rate = NAN};
}

struct fio_group *fio_group_for(struct reading *reading, struct fio_output *run, double id,
                                const char *host)
{
    for (size_t i = run->groups.count; i > 0; i--)
        if (run->groups.items[i - 1].id == id && text_equal(run->groups.items[i - 1].host, host))
            return &run->groups.items[i - 1];
    if (run->groups.count == MAX_GROUPS)
        import_refuse(reading->import, reading->line, "one run of fio has more than %d groups.",
                      MAX_GROUPS);
    LIST_PUSH(run->groups, (struct fio_group){.id = id,
                                              .line = reading->line,
                                              .host = text_copy(host),
                                              .sync_latency = fio_no_work().latency});
    return &run->groups.items[run->groups.count - 1];
}

// In fio's options, k and kb are both 1024. "4k,64k" is for reads and for writes.
static void set_block(struct fio_options *options, const char *value)
{
    for (enum fio_side side = FIO_READ; side < FIO_SIDES; side++) {
        char *own = scan_copy(value, ",");
        const double size = scan_scaled(own, 1024);
        if (known(size))
            options->block_bytes[side] = size;
        free(own);
        if (side == FIO_READ && strchr(value, ','))
            value = strchr(value, ',') + 1;
    }
}

// A file name that is not absolute is within the directory.
static void set_target(struct fio_options *options, const char *value, bool is_directory)
{
    if (!is_directory && *value != '/' && options->target[0])
        return;
    snprintf(options->target, sizeof options->target, "%s", value);
    options->in_directory = is_directory;
}

void fio_set_option(struct fio_options *options, const char *name, const char *value)
{
    const bool on = !text_is_any(value, "0|none");
    if (text_is_any(name, "rw|readwrite"))
        snprintf(options->rw, sizeof options->rw, "%s", value);
    else if (text_is_any(name, "ioengine"))
        snprintf(options->engine, sizeof options->engine, "%s", value);
    else if (text_is_any(name, "directory|filename"))
        set_target(options, value, text_is_any(name, "directory"));
    else if (text_is_any(name, "bs|blocksize"))
        set_block(options, value);
    else if (text_is_any(name, "iodepth"))
        options->depth = scan_number(value);
    else if (text_is_any(name, "numjobs"))
        options->jobs = scan_number(value);
    else if (text_is_any(name, "direct|buffered"))
        options->direct = on == text_is_any(name, "direct") ? FIO_ON : FIO_OFF;
    else if (text_is_any(name, "sync|fsync|fdatasync|end_fsync|fsync_on_close"))
        options->syncs |= on;
    else if (text_is_any(name, "rate|rate_iops"))
        options->paced = on;
    if (text_is_any(name, "sync"))
        options->synchronous = on;
    if (text_is_any(name, "fsync|fdatasync"))
        options->commits = text_equal(value, "1");
}

static bool goes_both_ways(const char *rw)
{
    return strstr(rw, "rw") || strstr(rw, "readwrite");
}

bool fio_goes(const struct fio_options *options, enum fio_side side)
{
    return !options->rw[0] || side == FIO_MIXED || goes_both_ways(options->rw) ||
           strstr(options->rw, side == FIO_READ ? "read" : "write");
}

struct fio_options *fio_options_of(struct fio_group *group, enum fio_side side)
{
    return group->other && side == group->other_side ? group->other : &group->options;
}

static void keep_shared(struct fio_options *options, const struct fio_options *job,
                        enum fio_side side)
{
    if (!text_equal(options->rw, job->rw))
        options->mixes_patterns = true;
    if (options->block_bytes[side] != job->block_bytes[side])
        options->block_bytes[side] = options->block_bytes[FIO_MIXED] = 0;
    if (options->depth != job->depth)
        options->depth = 0;
    if (!text_equal(options->target, job->target))
        options->target[0] = '\0';
    options->direct = MIN(options->direct, job->direct);
}

void fio_join(struct fio_group *group, const char *name, const struct fio_options *job)
{
    for (enum fio_side side = FIO_READ; side <= FIO_WRITE; side++) {
        if (!fio_goes(job, side))
            continue;
        if (group->other || fio_goes(&group->options, side)) {
            keep_shared(fio_options_of(group, side), job, side);
            continue;
        }
        group->other = memcpy(alloc_zeroed(1, sizeof *job), job, sizeof *job);
        group->other_side = side;
        group->other_name = text_copy(name);
        return;
    }
}

void fio_add_work(struct fio_group *group, enum fio_side side, const struct fio_work *work)
{
    struct fio_work *total = &group->work[side];
    if (!(work->bytes > 0 && work->seconds > 0))
        return;
    if (group->entries[side]++ == 0) {
        *total = *work;
        return;
    }
    // Percentiles of separate jobs cannot be combined.
    const struct latency before = total->latency;
    total->latency = fio_no_work().latency;
    total->latency.mean =
        (before.mean * total->ops + work->latency.mean * work->ops) / (total->ops + work->ops);
    total->latency.max = fmax(before.max, work->latency.max);
    total->bytes += work->bytes;
    total->ops += work->ops;
    total->seconds = fmax(total->seconds, work->seconds);
    total->printed[0] = '\0';
    total->printed_rate = NAN;
}

void fio_count_device(struct fio_output *run, enum fio_side side, double ios, double merges)
{
    run->device_ios[side] = fmax(run->device_ios[side], ios);
    run->all_requests[side] += fmax(ios, 0) + fmax(merges, 0);
}

static char *test_name_of(const struct fio_group *group, enum fio_side side)
{
    const char *rw = group->options.mixes_patterns ? "" : group->options.rw;
    const bool both = side == FIO_MIXED ||
                      (group->entries[FIO_READ] && group->entries[FIO_WRITE] && goes_both_ways(rw));
    if (side == FIO_WRITE && group->options.commits && !both)
        return text_copy("commit");
    const char *what = side == FIO_READ ? "read" : "write";
    if (!*rw)
        return text_copy(both ? "mixed" : what);
    return text_format("%s-%s", text_starts(rw, "rand") ? "rand" : "seq", both ? "mixed" : what);
}

static const struct caveat *cache_doubt(const struct fio_output *run, const struct fio_group *group,
                                        enum fio_side side)
{
    const struct fio_options *options = &group->options;
    if (text_is_any(options->engine, "null|falloc|ftruncate|cpuio"))
        return &idle_engine;
    // The disk statistics are for the whole run.
    double ops = 0;
    FOR_EACH (other, run->groups)
        ops += other.work[side].ops;
    const struct fio_work *work = &group->work[side];
    // Some devices, such as the head of a multipath NVMe drive, count nothing at all.
    const bool counts = run->all_requests[FIO_READ] + run->all_requests[FIO_WRITE] > 0;
    if (options->direct == FIO_ON && side != FIO_MIXED && counts && !run->has_clients &&
        work->seconds >= COUNTED_SECONDS && run->all_requests[side] < MISSED_DEVICE * ops)
        return &contradicted;
    if (options->direct == FIO_ON || (side == FIO_WRITE && options->syncs) ||
        text_has_any(options->engine, "rbd|rados|spdk|nvme|net|http|iscsi|uring_cmd"))
        return NULL;
    if (side != FIO_MIXED && work->bytes / work->ops <= LARGEST_UNSPLIT_BLOCK &&
        run->device_ios[side] >= REACHED_DEVICE * ops)
        return NULL;
    return options->direct == FIO_OFF ? &buffered : &unknown_options;
}

// With --output-format=normal,json, each figure is there twice.
static bool repeats_other_form(const struct import_context *import, const struct fio_output *run,
                               const struct fio_group *group, enum fio_side side)
{
    const struct fio_work *work = &group->work[side];
    const size_t count = import->runs.count;
    for (size_t i = count - MIN(count, RUNS_COMPARED); i < count; i++) {
        const struct measurement *other = import->runs.items[i];
        if (other->seconds == work->seconds && text_equal(other->name, group->name) &&
            fabs(other->bytes / work->bytes - 1) < 0.01 &&
            other->source->from_json != run->from_json &&
            (other->direction == DIRECTION_READ) == (side == FIO_READ))
            return true;
    }
    return false;
}

static struct measurement *add_run(struct import_context *import, const struct fio_output *run,
                                   const struct fio_group *group, uint64_t line)
{
    const struct fio_options *options = &group->options;
    struct measurement *added = import_add_run(import, "fio", RESOURCE_DISK, line);
    added->name = text_copy(group->name);
    added->host = text_copy(group->host);
    added->target = scan_copy(options->target, "");
    added->engine = scan_copy(options->engine, "");
    added->depth = setting_of(options->depth);
    added->workers = setting_of(group->jobs);
    added->source->version = text_copy(run->version);
    added->source->command = text_copy(run->command);
    added->source->direct = options->direct == FIO_ON;
    added->source->in_directory = options->in_directory && added->target;
    added->source->from_json = run->from_json;
    return added;
}

// fio times a write without the sync after it, and before 3.5 did not time the sync at all.
static struct latency commit_latency(const struct fio_group *group, const struct measurement *run)
{
    struct latency latency = group->sync_latency;
    if (!known(latency.mean) && run->depth <= 1 && !group->options.paced)
        latency.mean = (double)MAX(run->workers, 1) * 1e9 / run->ops_per_second;
    return latency;
}

static void add_side(struct import_context *import, const struct fio_output *run,
                     const struct fio_group *group, enum fio_side side)
{
    static const enum direction directions[] = {DIRECTION_READ, DIRECTION_WRITE, DIRECTION_MIXED};
    const struct fio_work *work = &group->work[side];
    if (repeats_other_form(import, run, group, side))
        return;
    struct measurement *added = add_run(import, run, group, work->line);
    added->direction = directions[side];
    added->test = test_name_of(group, side);
    const double mean_block = work->bytes / work->ops;
    added->block_bytes = setting_of(group->options.block_bytes[side]);
    if (!added->block_bytes && fmod(mean_block, SECTOR_BYTES) == 0)
        added->block_bytes = setting_of(mean_block);
    run_recompute(added, work->bytes, work->seconds);
    added->ops = round(work->ops);
    added->ops_per_second = work->ops / work->seconds;
    added->latency_ns =
        test_of(added) == TEST_COMMIT ? commit_latency(group, added) : work->latency;
    added->source->synced =
        side == FIO_WRITE && (group->options.commits || group->options.synchronous);
    if (work->printed[0])
        run_printed(added, work->printed, strchr(work->printed, '\0'), work->printed_rate);
    const struct caveat *caveat = cache_doubt(run, group, side);
    if (caveat)
        import_doubt(import, added, caveat);
    if (group->options.paced)
        import_doubt(import, added, &rate_limited);
    if (run->interrupted)
        import_doubt(import, added, &interrupted);
}

// The group as the jobs that went one way make it up.
static struct fio_group part_of(struct fio_group group, enum fio_side side)
{
    if (!group.other)
        return group;
    if (side == group.other_side) {
        group.options = *group.other;
        group.name = group.other_name;
    }
    group.jobs = group.reports > 1 ? (double)group.entries[side] : 0;
    return group;
}

void fio_import(struct import_context *import, struct fio_output *run)
{
    FOR_EACH (group, run->groups) {
        const bool split = group.entries[FIO_READ] + group.entries[FIO_WRITE] > 0;
        if (group.failure) {
            run_fail(add_run(import, run, &group, group.line), group.failure);
            continue;
        }
        for (enum fio_side side = FIO_READ; side < (split ? FIO_MIXED : FIO_SIDES); side++) {
            const struct fio_group part = part_of(group, side);
            if (group.entries[side])
                add_side(import, run, &part, side);
        }
        if (!split && !group.entries[FIO_MIXED])
            import_skip(import, group.line, group.name,
                        group.trimmed ? "it only trimmed" : "fio's figures for it are missing",
                        group.trimmed ? NULL : "Copy all the output.");
    }
    fio_forget(run);
}

void fio_forget(struct fio_output *run)
{
    FOR_EACH (group, run->groups) {
        free(group.name);
        free(group.other);
        free(group.other_name);
        free(group.host);
        free(group.failure);
    }
    free(run->groups.items);
    free(run->version);
    free(run->command);
    *run = (struct fio_output){0};
}
