#include "diagnose/explain/recorded.h"

#include "base/text.h"
#include "base/units.h"

// Connections are read at about one sample in four.
#define SAMPLES_PER_READING 4
#define NOTABLE_FLOW_SHARE 0.05
// Dirty data is worth a word from this size, and this share of what was written or sent.
#define NOTABLE_DIRTY_BYTES 1e6
#define NOTABLE_DIRTY_SHARE 0.2

double recorded_link_bytes(const struct recording *recording, bool sent)
{
    const struct network_use *network = &recording->network;
    const double own = sent ? network->sent_bytes : network->received_bytes;
    const double unclaimed =
        sent ? network->unclaimed_sent_bytes : network->unclaimed_received_bytes;
    if (!known(own))
        return unclaimed;
    // Each connection that ended hides at most one reading's worth. Those that were never seen can
    // hide more, but not more than the application passed through its read or write calls.
    const double readings = fmax(recording->samples / SAMPLES_PER_READING, 1);
    const double tails = 2 * own * (double)network->closed / readings;
    const double handled =
        1.1 * (sent ? recording->read_call_bytes : recording->write_call_bytes) - own;
    const bool plausible =
        unclaimed <= tails || (network->closed >= 2 && own > 0 && unclaimed <= handled);
    return plausible ? own + unclaimed : own;
}

double recorded_stored_bytes(const struct recording *recording)
{
    return fmax(recording->write_bytes - fmax(recording->cancelled_bytes, 0) -
                    fmax(recording->dirty_bytes, 0),
                0);
}

bool recorded_flow_matters(const struct recording *recording, double bytes)
{
    const double linked =
        fmax(recorded_link_bytes(recording, true), recorded_link_bytes(recording, false));
    return bytes >
           NOTABLE_FLOW_SHARE * fmax(fmax(recording->write_bytes, recording->read_bytes), linked);
}

double recorded_thread_load(const struct recording *recording, const struct thread_record *thread)
{
    return thread_share(recording, thread, thread->running_seconds + thread->waiting_seconds);
}

const struct thread_record *recorded_busiest_thread(const struct recording *recording)
{
    const struct thread_record *busiest = NULL;
    double most = 0;
    FOR_EACH (thread, recording->threads) {
        const double load = recorded_thread_load(recording, thread);
        if (load > most && thread->name) {
            busiest = thread;
            most = load;
        }
    }
    return busiest;
}

const struct thread_record *recorded_longest_waiter(const struct recording *recording,
                                                    enum wait_kind kind)
{
    const struct thread_record *longest = NULL;
    double most = 0;
    FOR_EACH (thread, recording->threads) {
        const double share = thread_share(recording, thread, thread_wait_seconds(thread, kind));
        if (share > most && thread->name) {
            longest = thread;
            most = share;
        }
    }
    return longest;
}

const struct device_use *recorded_device(const struct recording *recording, bool writing)
{
    const struct mount_use *mount = recording_main_mount(recording, writing);
    const struct device_use *busiest = NULL;
    FOR_EACH (device, recording->devices)
        if (mount && device->name && text_list_has(&mount->devices, device->name) &&
            (!busiest || device->busy_share > busiest->busy_share))
            busiest = device;
    return busiest;
}

struct access_shape recorded_shape(const struct recording *recording, bool writing)
{
    const struct mount_use *mount = recording_main_mount(recording, writing);
    const struct device_use *device = recorded_device(recording, writing);
    if (!mount || !device)
        return (struct access_shape){0};
    const double own = writing ? recording->write_bytes : recording->read_bytes;
    double size = writing ? device->write_bytes_per_second / device->writes_per_second
                          : device->read_bytes_per_second / device->reads_per_second;
    // Direct calls reach the device as they are, and their size is free of other tenants' noise.
    const double called = writing ? recording->write_call_bytes : recording->read_call_bytes;
    if (mount->direct && called >= own / 2 && called <= 2 * own)
        size = called / (writing ? recording->write_calls : recording->read_calls);
    if (!(size > 0) || !isfinite(size))
        return (struct access_shape){0};
    return (struct access_shape){size,
                                 size < LARGE_REQUEST_BYTES && !(mount->streamed_bytes >= own / 3)};
}

bool is_random_test(const struct measurement *disk)
{
    return test_is_random(test_of(disk));
}

bool shape_is_like(struct access_shape shape, const struct measurement *disk)
{
    const double ratio = fmin(shape.request_bytes, LARGE_REQUEST_BYTES) /
                         fmin((double)disk->block_bytes, LARGE_REQUEST_BYTES);
    return ratio >= 0.5 && ratio <= 2 && is_random_test(disk) == shape.random;
}

// The application's rate is its largest flow of bytes.
static void choose_flow(const struct recording *recording, struct measurement *run)
{
    double passed = 0;
    FOR_EACH (thread, recording->threads)
        passed = thread->count > 1 ? passed : fmax(passed, thread->bytes);
    // A pipeline passes the same bytes through every stage, so there the largest stage counts. The
    // family's total is the exact figure when one thread, or no one thread, stands out.
    const double called = fmax(recording->read_call_bytes, recording->write_call_bytes);
    if (passed > 0.75 * called || passed < 0.25 * called)
        passed = called;
    const struct {
        double bytes, weight;
        enum direction direction;
        const char *name;
    } flows[] = {
        {recording->write_bytes, 1.1, DIRECTION_WRITE, "written"},
        {recording->read_bytes, 1, DIRECTION_READ, "read from storage"},
        {recorded_link_bytes(recording, true), 1.2, DIRECTION_SEND, "sent"},
        {recorded_link_bytes(recording, false), 1, DIRECTION_RECEIVE, "received"},
        {recording->network.loopback_bytes, 0.9, DIRECTION_MIXED, "moved over loopback"},
        // Through the cache and pipes; it counts only when little reaches a disk or a socket.
        {passed, 0.4, DIRECTION_MIXED, "through read and write calls"},
    };
    size_t best = 0;
    for (size_t i = 1; i < COUNT_OF(flows); i++)
        if (flows[i].bytes * flows[i].weight > flows[best].bytes * flows[best].weight)
            best = i;
    run->bytes = flows[best].bytes;
    run->direction = flows[best].direction;
    run->stage = text_copy(flows[best].name);
    if (run->direction == DIRECTION_WRITE || run->direction == DIRECTION_READ) {
        const struct mount_use *mount =
            recording_main_mount(recording, run->direction == DIRECTION_WRITE);
        run->target = text_copy(mount ? mount->path : NULL);
    }
}

static void note_dirty_data(struct result *result, const struct recording *recording,
                            const struct measurement *run)
{
    const double dirty = recording->dirty_bytes;
    const double growth = recording->machine_dirty_growth_bytes;
    const double sent =
        fmax(recorded_link_bytes(recording, true), recording->network.loopback_bytes);
    struct finding *finding = NULL;
    if (dirty >= NOTABLE_DIRTY_BYTES && dirty >= NOTABLE_DIRTY_SHARE * recording->write_bytes)
        finding = result_note(
            result, SEVERITY_WARNING, "still-dirty", recording->name,
            "Its rate is partly the page cache's, and a crash would lose that data. Have it call "
            "fsync, or time it with a sync at the end.",
            "About %s of the %s that it wrote was still dirty at the end: in memory, not on disk.",
            format_bytes(dirty).text, format_bytes(recording->write_bytes).text);
    else if (sent >= NOTABLE_DIRTY_BYTES && growth >= sent / 2 && growth <= 10 * sent &&
             growth > 2 * recording->write_bytes)
        finding = result_note(
            result, SEVERITY_WARNING, "still-dirty", recording->name,
            "Watch the receiver with --pid to be sure.",
            "It sent %s while this machine's dirty memory grew by %s. If the receiver runs here, "
            "the upload ended with its data still dirty: in memory, not on disk.",
            format_bytes(sent).text, format_bytes(growth).text);
    if (finding)
        finding_cite(finding, run);
}

static void note_cancelled_data(struct result *result, const struct recording *recording,
                                const struct measurement *run)
{
    const double cancelled = fmin(recording->cancelled_bytes, recording->write_bytes);
    if (recording->cancelled_bytes >= NOTABLE_DIRTY_BYTES && cancelled >= NOTABLE_DIRTY_BYTES &&
        cancelled >= NOTABLE_DIRTY_SHARE * recording->write_bytes)
        finding_cite(result_note(result, SEVERITY_WARNING, "never-stored", recording->name,
                                 "Its rate is partly the page cache's.",
                                 "About %s of the %s that it wrote was deleted or truncated before "
                                 "it reached a disk.",
                                 format_bytes(cancelled).text,
                                 format_bytes(recording->write_bytes).text),
                     run);
}

struct measurement *recorded_summarise(struct result *result, struct recording *recording)
{
    struct measurement *run = result_add(result, schema_new(&measurement_schema));
    recording->measurement = text_copy(run->id);
    run->name = text_copy(recording->name);
    run->resource = RESOURCE_APP;
    run->test = text_copy("watch");
    run->scope = SCOPE_TOTAL;
    run->host = text_copy(result->machines.count ? result->machines.items[0]->host : NULL);
    run->peer = text_copy(recording->network.peer);
    run->started_at = recording->started_at;
    run->seconds = recording->seconds;
    choose_flow(recording, run);
    run->bytes_per_second = run->bytes / run->seconds;
    run->cpu.seconds = recording->cpu_seconds;
    run->cpu.ns_per_byte = run->bytes > 0 ? recording->cpu_seconds * 1e9 / run->bytes : NAN;
    run->cpu.steal_share = recording->overall.steal_share;
    if (recording->allowed_cpus)
        run->cpu_share = fmin(recording->overall.running_cpus / (double)recording->allowed_cpus, 1);
    const struct thread_record *busiest = recorded_busiest_thread(recording);
    if (busiest) {
        run->cpu.busiest_share = recorded_thread_load(recording, busiest);
        run->cpu.wait_share = thread_share(recording, busiest, busiest->waiting_seconds);
    }
    run->trust = TRUST_UNVERIFIED;
    run->trust_evidence = text_copy("These are the kernel's counts for the application, which "
                                    "has no figure of its own to check them against.");

    note_dirty_data(result, recording, run);
    note_cancelled_data(result, recording, run);
    if (recording->exit_status > 0 && !recording->stopped)
        finding_cite(result_note(result, SEVERITY_WARNING, "command-failed", recording->name,
                                 "Its figures may not be those of a whole run.",
                                 "The command ended with status %d.", recording->exit_status),
                     run);
    return run;
}
