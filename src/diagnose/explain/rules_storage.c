// Rules for a load that waits for storage.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/thresholds.h"
#include "model/source.h"

// Below the first size a commit's time is its latency, and above the second its bytes. Between
// them, the device's flush time tells.
#define SMALL_COMMIT_BYTES (64.0 * KIB)
#define LARGE_COMMIT_BYTES (2.0 * MIB)
#define FLUSHING_SHARE 0.35
// `sync` alone, or a commit behind someone else's data, waits long for very few.
#define FEWEST_COMMITS 5
// A device is plainly loaded with this many requests in flight.
#define DEEP_QUEUE 4
// A small request that takes this long waits for a seek or a quota, not for a round trip.
#define SEEK_SECONDS 0.004
// Where calls on names have this much of the storage time, the files are too small for their
// bytes to matter.
#define NAMES_SHARE 0.4
#define PAGING_PRESSURE 0.25
// The kernel's default.
#define DEFAULT_READ_AHEAD_BYTES (128.0 * KIB)

static bool leads(const struct run *run, enum part part)
{
    return run->lead && run->lead->part == part;
}

static bool storage_leads(const struct run *run)
{
    return run->lead && part_is_storage(run->lead->part);
}

static void suggest_on_mount(struct run *run, const char *before, const char *after)
{
    const struct mount_use *mount = run->lead->mount;
    if (!mount || !mount->directory)
        return;
    char *word = text_as_shell_word(mount->directory);
    run_suggest_command(run, "ioceil %s %s%s", before, word, after);
    free(word);
}

// Reads that bring back what was evicted are the fault of memory, not of the disk.
bool rule_evicted(struct run *run)
{
    if (!leads(run, PART_MEMORY))
        return false;
    const struct recording *recording = run->recording;
    const struct cgroup_limit *limit = recorded_limit(recording, LIMIT_MEMORY);
    if (recorded_rereads(recording))
        run_conclude(run, CAUSE_MEMORY, run_lead_confidence(run),
                     "%s of what it reads from %s had been in memory, and was evicted.",
                     format_percent(recording->reread_bytes / recording->read_bytes).text,
                     run->lead_place);
    else
        run_conclude(run, CAUSE_MEMORY, run_lead_confidence(run),
                     "It waits for memory to be freed for %s of the time.",
                     format_percent(run->lead->share).text);
    if (limit)
        run_advise(run, "Raise %s in %s from %s, until what it uses fits.",
                   limit->rule ? limit->rule : "the limit",
                   limit->cgroup ? limit->cgroup : "its cgroup", format_size(limit->value).text);
    else
        run_advise(run, "Give the machine more memory, or take it from what else runs there.");
    run_advise(run, "A faster disk would only hide it.");
    return true;
}

// A throttle holds requests before the device counts them.
bool rule_held_before_device(struct run *run)
{
    const struct bound *limit =
        storage_leads(run) ? bound_of(run, run->lead, CAUSE_THROTTLE) : NULL;
    const struct device_use *device = limit ? device_of(run, run->lead) : NULL;
    if (!limit || !limit->limit)
        return false;
    const double used = share_while_in(limit, run->lead);
    if (reaches(used, LIKELY_SHARE))
        run_conclude(run, CAUSE_THROTTLE, CONFIDENCE_LIKELY,
                     "While it waits for %s, it uses %s of a cgroup limit: %s.", run->lead_place,
                     format_percent(used).text, limit->basis);
    else if (device && device->busy_share < MAJORITY_SHARE * run->lead->occupied)
        run_conclude(run, CAUSE_THROTTLE, CONFIDENCE_LIKELY,
                     "It waits while %s is only %s busy, under a limit of %s.", device->name,
                     format_percent(device->busy_share).text, limit->basis);
    else
        return false;
    run_advise(run, "Raise that limit, or look for others that use it up in the same cgroup.");
    return true;
}

// Small writes cause journal traffic that is charged to nobody, so only plain cases count.
bool rule_shared_device(struct run *run)
{
    const struct device_use *device = leads(run, PART_DISK) ? device_of(run, run->lead) : NULL;
    if (!device)
        return false;
    const struct recording *recording = run->recording;
    const double own = (recording->read_bytes + recording->write_bytes) / recording->seconds;
    const double share = own / (device->read_bytes_per_second + device->write_bytes_per_second);
    const bool plain = !load_writes(run, run->lead) ||
                       (run->lead->mount->direct && !budget_load(run->budget, PART_SYNC));
    // A FUSE mount's requests are its daemon's.
    if (!plain || !(share < MAJORITY_SHARE) || !reaches(device->busy_share, LIKELY_SHARE) ||
        (run->lead->mount->type && text_starts(run->lead->mount->type, "fuse")))
        return false;
    run_conclude(run, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
                 "%s is %s busy, and only %s of its bytes are this application's.", device->name,
                 format_percent(device->busy_share).text, format_percent(share).text);
    run_advise(run, "Find out who else uses the device.");
    suggest_on_mount(run, "contention", "");
    return true;
}

static bool waits_for_latency(const struct run *run, struct price price)
{
    const struct device_use *device = device_of(run, run->lead);
    const double flushing =
        device ? device->flushes_per_second * device->flush_ns / 1e9 / device->busy_share : NAN;
    if (!(price.count >= FEWEST_COMMITS) || price.bytes >= LARGE_COMMIT_BYTES)
        return false;
    if (flushing >= FLUSHING_SHARE)
        return true;
    const double used = share_while_in(bound_of(run, run->lead, CAUSE_DISK), run->lead);
    if (used < MAJORITY_SHARE || reaches(used, LIKELY_SHARE))
        return used < MAJORITY_SHARE;
    return !(price.bytes >= (known(flushing) ? SMALL_COMMIT_BYTES : 2 * LARGE_REQUEST_BYTES));
}

static bool shares_commits(const struct run *run)
{
    const struct peer_use *clients = recorded_clients(run->recording);
    return clients && clients->exchanges >= GROUPED_REQUESTS * price_of(run, run->lead).count;
}

static void advise_on_commits(struct run *run)
{
    const struct budget_load *lead = run->lead;
    if (lead->mount && lead->mount->synchronous)
        run_advise(run,
                   "%s is mounted with the option sync, which makes every write a commit. "
                   "Remount it with async, and sync once at the end.",
                   lead->mount->path);
    else if (lead->queue && !shares_commits(run))
        run_advise(run,
                   "Sync %s once for all waiting requests, or move it to a device with a "
                   "lower commit latency.",
                   run->lead_place);
    else if (shares_commits(run))
        run_advise(run,
                   "Requests share its commits already, so more clients would get more done. For "
                   "quicker answers, move %s to a device with a lower commit latency.",
                   run->lead_place);
    else
        run_advise(run,
                   "Put more writes to %s under each commit, or move it to a device with a "
                   "lower commit latency.",
                   run->lead_place);
}

bool rule_commits(struct run *run)
{
    if (!leads(run, PART_SYNC))
        return false;
    const struct price price = price_of(run, run->lead);
    if (!waits_for_latency(run, price))
        return false;
    char *count =
        run->recording->tracing && !(run->lead->mount && run->lead->mount->synchronous)
            ? text_format(": %s times, %s each", format_count(price.count).text,
                          format_seconds(price.seconds).text)
            : text_format(" for %s of the time", format_percent(run->lead->occupied).text);
    run_conclude(run, CAUSE_SYNC, run_lead_confidence(run), "%s %s%s.",
                 run->lead->queue ? "Threads take turns to commit" : "It waits for commits to",
                 run->lead_place, count);
    free(count);
    if (price.bytes > 0)
        run_evidence(run, "A commit carries about %s.", format_bytes(price.bytes).text);
    advise_on_commits(run);
    const struct measurement *test = test_on(run, run->lead->mount, TEST_COMMIT);
    if (test) {
        run_evidence(run, "A test with one writer made %s commits a second on this mount.",
                     format_count(test->ops_per_second).text);
        run_cite(run, test->id);
    } else {
        suggest_on_mount(run, "disk", " --test commit");
    }
    return true;
}

bool rule_disk_full(struct run *run)
{
    return storage_leads(run) && conclude_if_full(run, CAUSE_DISK);
}

bool rule_names(struct run *run)
{
    const struct budget_load *names = budget_load(run->budget, PART_METADATA);
    if (leads(run, PART_METADATA))
        names = run->lead;
    else if (!leads(run, PART_DISK) || !names || names->mount != run->lead->mount ||
             names->share < NAMES_SHARE * (names->share + run->lead->share))
        return false;
    char *calls = load_calls(names);
    char *where = load_where(names);
    run_conclude(run, CAUSE_METADATA,
                 reaches(names->share, LIKELY_SHARE) ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY,
                 "It waits for calls on names and inodes (%s) in %s for %s of the time.",
                 calls ? calls : "open, stat", where ? where : "its files",
                 format_percent(names->occupied).text);
    run_advise(run,
               "Use fewer and larger files or more threads, or move %s to a mount that answers "
               "such calls sooner. More bandwidth will not help.",
               where ? where : "them");
    suggest_on_mount(run, "disk", " --test files");
    free(calls);
    free(where);
    return true;
}

bool rule_read_ahead(struct run *run)
{
    const struct mount_use *mount = leads(run, PART_DISK) ? run->lead->mount : NULL;
    if (!mount || mount->direct || load_writes(run, run->lead) ||
        !(mount->read_ahead_bytes < DEFAULT_READ_AHEAD_BYTES))
        return false;
    const struct price price = price_of(run, run->lead);
    const struct device_use *device = device_of(run, run->lead);
    if (!device || !(price.bytes >= mount->read_ahead_bytes / 2) || price.in_flight >= DEEP_QUEUE ||
        !(price.bytes < DEFAULT_READ_AHEAD_BYTES) || recorded_shape(run->recording, false).random)
        return false;
    run_conclude(
        run, CAUSE_CONCURRENCY, CONFIDENCE_LIKELY,
        "It reads %s in order, but the kernel reads only %s ahead, so it waits %s for each "
        "%s.",
        run->lead_place, format_size(mount->read_ahead_bytes).text,
        format_seconds(price.seconds).text, format_size(round(price.bytes / KIB) * KIB).text);
    run_advise(run, "Raise /sys/block/%s/queue/read_ahead_kb from %.0f to 1024 or more.",
               device->name, mount->read_ahead_bytes / KIB);
    return true;
}

bool rule_too_few_in_flight(struct run *run)
{
    const struct bound *disk = leads(run, PART_DISK) ? bound_of(run, run->lead, CAUSE_DISK) : NULL;
    const struct measurement *test =
        disk ? result_measurement(run->result, disk->measurement) : NULL;
    if (!test || (test->source && test->source->cached))
        return false;
    const struct recording *recording = run->recording;
    const struct price price = price_of(run, run->lead);
    const struct access_shape shape = recorded_shape(recording, load_writes(run, run->lead));
    const bool one_way = fmin(recording->read_bytes, recording->write_bytes) <
                         fmax(recording->read_bytes, recording->write_bytes) / 10;
    const bool tested =
        one_way && shape_is_like(shape, test) &&
        (double)(MAX(test->depth, 1) * MAX(test->workers, 1)) >= 2 * price.in_flight;
    const bool quoted = known(disk->ops_per_second) && price.in_flight < DEEP_QUEUE &&
                        price.bytes < LARGE_REQUEST_BYTES;
    if (!tested && !quoted)
        return false;
    run_conclude(
        run, CAUSE_CONCURRENCY, CONFIDENCE_LIKELY,
        "It keeps %s requests of %s in flight, each for %s, and so gets %s of the %s (%s).",
        format_number(round(price.in_flight * 10) / 10).text,
        format_size(round(price.bytes / SECTOR_BYTES) * SECTOR_BYTES).text,
        format_seconds(price.seconds).text, format_percent(disk->share).text, disk->name,
        bound_format_rate(disk).text);
    run_advise(run,
               "Keep about %.0f requests to %s in flight, with more threads or asynchronous I/O, "
               "or make them larger.",
               ceil(price.in_flight / share_while_in(disk, run->lead)), run->lead_place);
    return true;
}

// A mount without a device of its own, such as NFS, shows only in how long the calls take.
static bool conclude_from_calls(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct mount_use *mount = run->lead->mount;
    const bool writing = load_writes(run, run->lead);
    const double size = writing ? recording->write_call_bytes / recording->write_calls
                                : recording->read_call_bytes / recording->read_calls;
    const double moved = writing ? recording->write_call_bytes : recording->read_call_bytes;
    if (!mount ||
        !(size >= LARGE_REQUEST_BYTES || (!mount->direct && mount->streamed_bytes >= moved / 2)))
        return false;
    run_conclude(run, CAUSE_DISK, CONFIDENCE_LIKELY, "It waits for %s %s for %s of the time.",
                 writing ? "writes to" : "reads from", run->lead_place,
                 format_percent(run->lead->occupied).text);
    run_advise(run, "Add --measure, to see whether more in flight would get more from %s.",
               mount->path);
    return true;
}

// For a kernel, or a release, that did not count what was read again.
static bool may_be_paging(const struct run *run)
{
    return !load_writes(run, run->lead) && !known(run->recording->reread_bytes) &&
           run->recording->overall.memory_pressure_share >= PAGING_PRESSURE;
}

bool rule_disk_busy(struct run *run)
{
    if (!storage_leads(run) || may_be_paging(run))
        return false;
    const struct device_use *device = device_of(run, run->lead);
    if (!device)
        return conclude_from_calls(run);
    const struct price price = request_price(run, run->lead);
    const bool seeks = price.seconds >= SEEK_SECONDS && !run->lead->mount->direct;
    const bool behind_others = leads(run, PART_SYNC) && !(recorded_written_bytes(run->recording) >=
                                                          price.count * price.bytes / 10);
    if (!reaches(device->busy_share / run->lead->occupied, LIKELY_SHARE) || behind_others ||
        !(price.bytes >= LARGE_REQUEST_BYTES * LIKELY_SHARE || price.in_flight >= DEEP_QUEUE ||
          seeks))
        return false;
    run_conclude(run, CAUSE_DISK, CONFIDENCE_LIKELY,
                 "It waits for %s. %s is %s busy, with %s requests of %s in flight.",
                 run->lead_place, device->name, format_percent(device->busy_share).text,
                 format_number(round(price.in_flight * 10) / 10).text,
                 format_size(round(price.bytes / SECTOR_BYTES) * SECTOR_BYTES).text);
    if (bound_of(run, run->lead, CAUSE_DISK)) {
        run_advise(run, "The disk's ceiling is higher than this; see whether it varies.");
        suggest_on_mount(run, "contention", "");
    } else {
        run_advise(run,
                   "Move %s to a faster disk. --measure shows first whether more in flight would "
                   "get more from this one.",
                   run->lead_place);
    }
    return true;
}

bool rule_disk_unclear(struct run *run)
{
    if (!storage_leads(run))
        return false;
    if (leads(run, PART_SYNC)) {
        run_conclude(
            run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
            "It waits for commits to %s for %s of the time: either for their latency, or for "
            "bytes that go with them.",
            run->lead_place, format_percent(run->lead->occupied).text);
        run_advise(run, "Give the disk's rate with --disk, or add --measure.");
        return true;
    }
    if (may_be_paging(run))
        run_evidence(run, "Tasks stall for memory for %s of the time, so it may be paging.",
                     format_percent(run->recording->overall.memory_pressure_share).text);
    run_conclude(
        run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
        "It waits for %s for %s of the time: either that is the disk's limit, or too little "
        "is in flight.",
        run->lead_place, format_percent(run->lead->occupied).text);
    run_advise(run, "Give the disk's IOPS, as in --disk 3000IOPS. Or use --measure without --disk, "
                    "which tries the same requests with more in flight.");
    run->gap->lacks_shape = true;
    return true;
}
