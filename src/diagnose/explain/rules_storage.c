// Rules for a watched run that waits for storage.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/ceilings.h"
#include "diagnose/explain/recorded.h"
#include "model/source.h"

// A commit that moves more than this for each wake-up waits for its bytes, not for the commit.
#define SMALL_COMMIT_BYTES (32.0 * 1024)
#define MAJORITY 0.5
// A device is plainly loaded with this many requests in flight.
#define DEEP_QUEUE 4
#define PAGING_PRESSURE 0.25

// Shares of the time in which the thread could have made progress: run-queue time is left out,
// and the kernel's own work on the I/O is counted with the wait.
static double storage_share(const struct recording *recording, const struct thread_record *thread,
                            double waited_seconds)
{
    const double kernel = fmin(thread->running_seconds * thread->system_share, 4 * waited_seconds);
    return thread_share(recording, thread, waited_seconds + fmax(kernel, 0)) /
           (1 - thread_share(recording, thread, thread->waiting_seconds));
}

static double bytes_per_commit_wait(const struct recording *recording)
{
    double wakeups = 0;
    FOR_EACH (thread, recording->threads)
        if (thread_wait_seconds(thread, WAIT_SYNC) > 0)
            wakeups += thread->wakeups;
    return recording->write_bytes / wakeups;
}

static void suggest_on_mount(struct run *run, bool writing, const char *before, const char *after)
{
    const struct mount_use *mount = recording_main_mount(run->recording, writing);
    if (!mount || !mount->directory)
        return;
    char *word = text_as_shell_word(mount->directory);
    run_suggest_command(run, "ioceil %s %s%s", before, word, after);
    free(word);
}

static const struct measurement *commit_test(const struct run *run)
{
    const struct mount_use *mount = recording_main_mount(run->recording, true);
    FOR_EACH (test, run->result->measurements)
        if (mount && test_of(test) == TEST_COMMIT && test->scope == SCOPE_TOTAL &&
            test->resource == RESOURCE_DISK && measurement_is_sound(test) &&
            (text_equal(test->target, mount->directory) || text_equal(test->target, mount->path)))
            return test;
    return NULL;
}

bool rule_commits(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct thread_record *thread = recorded_longest_waiter(recording, WAIT_SYNC);
    if (!thread || !(bytes_per_commit_wait(recording) < SMALL_COMMIT_BYTES))
        return false;
    const double waited = thread_wait_seconds(thread, WAIT_SYNC);
    const double share = storage_share(recording, thread, waited);
    // `sync` alone, or a commit behind someone else's data, wakes rarely and is not this case.
    if (!(share >= MAJORITY + 0.1) || !(thread->wakeups >= recording->samples / 4))
        return false;
    run_conclude(run, CAUSE_SYNC,
                 reaches(share, LIKELY_SHARE) ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY,
                 "%s spends %s of its time on small commits, waiting for them or in the kernel.",
                 thread->name, format_percent(fmin(share, 1)).text);
    if (recording->write_calls > 0)
        run_evidence(run, "It makes %s write calls, of %s on average.",
                     format_per_second(recording->write_calls / recording->seconds).text,
                     format_size(round(recording->write_call_bytes / recording->write_calls)).text);
    const struct device_use *device = recorded_device(recording, true);
    if (device && device->flushes_per_second > 0)
        run_evidence(run, "%s flushes its cache %s times a second.", device->name,
                     format_count(device->flushes_per_second).text);
    run_advise(run, "Commit less often: put several writes under one fsync, or let threads share a "
                    "commit. Failing that, use a device with a lower commit latency.");
    const struct measurement *test = commit_test(run);
    if (test) {
        run_evidence(run, "A test with one writer made %s commits a second on this mount.",
                     format_count(test->ops_per_second).text);
        run_cite(run, test->id);
    } else {
        suggest_on_mount(run, true, "disk", " --test commit");
    }
    return true;
}

// What a thread that mostly waits for storage was waiting behind.
struct disk_wait {
    const struct thread_record *thread;
    double share;
    bool writing;
    const struct device_use *device;
};

static bool find_disk_wait(const struct recording *recording, struct disk_wait *wait)
{
    *wait =
        (struct disk_wait){.writing = recorded_stored_bytes(recording) >= recording->read_bytes};
    const struct mount_use *mount = recording_main_mount(recording, wait->writing);
    wait->device = recorded_device(recording, wait->writing);
    // With direct files and no connections, a wait for events is a wait for asynchronous I/O.
    const bool asynchronous = mount && mount->direct && recording->network.connections == 0;
    FOR_EACH (thread, recording->threads) {
        double seconds =
            thread_wait_seconds(thread, WAIT_DISK) + thread_wait_seconds(thread, WAIT_SYNC);
        FOR_EACH (other, thread->waits)
            if (asynchronous && text_equal(other->where, "io_uring_enter"))
                seconds += other->seconds;
        const double share = fmin(storage_share(recording, thread, seconds), 1);
        if (seconds > 0 && share > wait->share && thread->name)
            *wait = (struct disk_wait){thread, share, wait->writing, wait->device};
    }
    return wait->thread && wait->device && reaches(wait->share, LIKELY_SHARE);
}

// Small writes cause journal traffic that is charged to nobody, so only plain cases count.
static bool shares_device(struct run *run, const struct disk_wait *wait)
{
    const struct recording *recording = run->recording;
    const struct device_use *device = wait->device;
    const double own = (recording->read_bytes + recording->write_bytes) / recording->seconds;
    const double share = own / (device->read_bytes_per_second + device->write_bytes_per_second);
    const struct mount_use *mount = recording_main_mount(recording, wait->writing);
    const bool plain = !wait->writing ||
                       (mount && mount->direct && !recorded_longest_waiter(recording, WAIT_SYNC));
    if (!plain || !(share < MAJORITY) || !reaches(device->busy_share, LIKELY_SHARE))
        return false;
    run_conclude(run, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
                 "%s is %s busy, and only %s of its bytes are this application's.", device->name,
                 format_percent(device->busy_share).text, format_percent(share).text);
    run_advise(run, "Find out who else uses the device.");
    suggest_on_mount(run, wait->writing, "contention", "");
    return true;
}

// Reads that bring back what was evicted are the fault of memory, not of the disk.
static bool may_be_paging(struct run *run, const struct disk_wait *wait)
{
    const double pressure = run->recording->overall.memory_pressure_share;
    if (wait->writing || !(pressure >= PAGING_PRESSURE))
        return false;
    run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                 "It waits for reads from %s while tasks stall for memory for %s of the time, so "
                 "it may be paging.",
                 wait->device->name, format_percent(pressure).text);
    run_advise(run, "Give it more memory, or raise its cgroup's limit, and run it again.");
    return true;
}

// A throttle holds requests before the device counts them.
static bool waits_before_device(struct run *run, const struct disk_wait *wait)
{
    const struct bound *limit = run_fullest(run, CAUSE_THROTTLE);
    if (!limit || limit->measurement ||
        !text_starts(limit->name, wait->writing ? "write" : "read") ||
        !(wait->device->busy_share < MAJORITY * wait->share))
        return false;
    run_conclude(run, CAUSE_THROTTLE, CONFIDENCE_LIKELY,
                 "It waits while %s is only %s busy, under a limit of %s.", wait->device->name,
                 format_percent(wait->device->busy_share).text, limit->basis);
    run_advise(run,
               "Its own bytes are %s of that limit; look for others in the cgroup, or raise it.",
               format_percent(limit->share).text);
    return true;
}

static bool conclude_from_device(struct run *run, const struct disk_wait *wait)
{
    const struct device_use *device = wait->device;
    const struct access_shape shape = recorded_shape(run->recording, wait->writing);
    const struct bound *disk = run_fullest(run, CAUSE_DISK);
    const struct measurement *test =
        disk ? result_measurement(run->result, disk->measurement) : NULL;
    const bool large = shape.request_bytes >= LARGE_REQUEST_BYTES;
    const bool one_way = fmin(run->recording->read_bytes, run->recording->write_bytes) <
                         fmax(run->recording->read_bytes, run->recording->write_bytes) / 10;
    const double test_in_flight =
        test ? (double)MAX(test->depth, 1) * (double)MAX(test->workers, 1) : 0;
    if (disk && test && one_way && !(test->source && test->source->cached) &&
        !reaches(disk->used_bytes_per_second / test->bytes_per_second, LIKELY_SHARE) &&
        shape_is_like(shape, test) && test_in_flight >= 2 * fmax(device->queue, 1)) {
        run_conclude(run, CAUSE_CONCURRENCY, CONFIDENCE_LIKELY,
                     "It waits for its requests of %s, and gets %s of what the disk gives with "
                     "%.0f of them in flight.",
                     format_size((double)test->block_bytes).text, format_percent(disk->share).text,
                     test_in_flight);
        run_advise(run, "Keep more in flight: more threads, asynchronous I/O or larger requests.");
        return true;
    }
    if (!reaches(device->busy_share, LIKELY_SHARE) || !(large || device->queue >= DEEP_QUEUE))
        return false;
    run_conclude(run, CAUSE_DISK, CONFIDENCE_LIKELY,
                 "%s is %s busy, with %s requests of %s in flight.", device->name,
                 format_percent(device->busy_share).text, format_number(device->queue).text,
                 format_size(round(shape.request_bytes / 512) * 512).text);
    run_advise(run, disk ? "The disk gave more when it was measured; see whether it varies."
                         : "Add --measure, to see whether more in flight would get more from it.");
    if (disk)
        suggest_on_mount(run, wait->writing, "contention", "");
    return true;
}

bool rule_disk_waits(struct run *run)
{
    struct disk_wait wait;
    if (!find_disk_wait(run->recording, &wait))
        return false;
    if (!may_be_paging(run, &wait) && !waits_before_device(run, &wait) &&
        !shares_device(run, &wait) && !conclude_from_device(run, &wait)) {
        run_conclude(
            run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
            "It waits for %s, which is %s busy with %s requests in flight: either that is the "
            "disk's limit, or too little is in flight.",
            wait.device->name, format_percent(wait.device->busy_share).text,
            format_number(wait.device->queue).text);
        run_advise(run, "Run it with more threads or larger requests. Or use --measure, without "
                        "--disk, which tries the same requests with more in flight.");
    }
    run_evidence(run, "%s spends %s of its time on storage, waiting for it or in the kernel.",
                 wait.thread->name, format_percent(wait.share).text);
    return true;
}
