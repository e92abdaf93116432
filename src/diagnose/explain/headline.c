// The measurement that sums up a watched run, and the findings about it.
#include "diagnose/explain/explain.h"

#include "base/text.h"
#include "diagnose/explain/budget.h"
#include "diagnose/explain/recorded.h"

// Dirty data is worth a word from this size, and this share of what was written or sent.
#define NOTABLE_DIRTY_BYTES 1e6
#define NOTABLE_DIRTY_SHARE 0.2
// A flow that it waits for this long is its work, however few its bytes.
#define AWAITED_FLOW_SHARE 0.25
#define MAPPED_DATA_SHARE 0.2

// The application's rate is the flow of bytes that it mostly waits for, or else its largest.
static void choose_flow(const struct recording *recording, struct measurement *run)
{
    struct budget *budget = budget_new(recording);
    double waited[DIRECTION_MIXED + 1] = {0};
    FOR_EACH (load, budget->loads) {
        const bool receives = load->peer && load->peer->received_bytes > load->peer->sent_bytes;
        if (load->part == PART_NETWORK)
            waited[receives ? DIRECTION_RECEIVE : DIRECTION_SEND] += load->share;
        else if (part_is_storage(load->part) && load->part != PART_METADATA)
            waited[load->part == PART_SYNC || load->direction == DIRECTION_WRITE
                       ? DIRECTION_WRITE
                       : DIRECTION_READ] += load->share;
    }
    budget_free(budget);
    // Libraries are mapped, not read, and are not waited for long.
    const bool mapped = waited[DIRECTION_READ] < MAPPED_DATA_SHARE &&
                        recording->read_bytes > 2 * recording->read_call_bytes;
    double passed = 0;
    FOR_EACH (thread, recording->threads)
        passed = thread->count > 1 ? passed : fmax(passed, thread->bytes);
    // A pipeline passes the same bytes through every stage, so there the largest stage counts. The
    // family's total is the exact figure when one thread, or no one thread, stands out.
    const double called = fmax(recording->read_call_bytes, recording->write_call_bytes);
    if (passed > 0.75 * called || passed < 0.25 * called)
        passed = called;
    if (recording->network.listening && recording->network.peers.count > 0)
        passed = 0;
    const struct {
        double bytes, weight;
        enum direction direction;
        const char *name;
    } flows[] = {
        {recorded_written_bytes(recording), 1.1, DIRECTION_WRITE, "written"},
        {mapped ? 0 : recorded_read_bytes(recording), 1, DIRECTION_READ, "read from storage"},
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
    double longest = AWAITED_FLOW_SHARE;
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        if (waited[flows[i].direction] > longest && flows[i].bytes > 0) {
            longest = waited[flows[i].direction];
            best = i;
        }
    }
    run->bytes = flows[best].bytes;
    run->direction = flows[best].direction;
    run->stage = text_copy(flows[best].name);
    const bool stores = run->direction == DIRECTION_RECEIVE &&
                        recorded_flow_matters(recording, recording->write_bytes);
    if (run->direction == DIRECTION_WRITE || run->direction == DIRECTION_READ || stores) {
        const struct mount_use *mount =
            recording_main_mount(recording, run->direction != DIRECTION_READ);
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
        result_note_on(result, run, SEVERITY_WARNING, "never-stored", recording->name,
                       "Its rate is partly the page cache's.",
                       "About %s of the %s that it wrote was deleted or truncated before "
                       "it reached a disk.",
                       format_bytes(cancelled).text, format_bytes(recording->write_bytes).text);
}

static void note_sync_mount(struct result *result, const struct recording *recording,
                            const struct measurement *run)
{
    const struct mount_use *mount = recording_main_mount(recording, true);
    if (mount && mount->synchronous && recording->write_call_bytes > 0)
        result_note_on(result, run, SEVERITY_WARNING, "sync-mount", mount->path,
                       "Remount it with async, unless every write must be durable at once.",
                       "%s is mounted with the option sync, so each write waits for a commit.",
                       mount->path);
}

struct measurement *recorded_summarise(struct result *result, struct recording *recording)
{
    struct measurement *run = explain_add_figure(result, RESOURCE_APP, "watch");
    recording->measurement = text_copy(run->id);
    run->name = text_copy(recording->name);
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
    run->trust_evidence = text_copy("These are the kernel's counts for the application, which "
                                    "has no figure of its own to check them against.");

    note_sync_mount(result, recording, run);
    note_dirty_data(result, recording, run);
    note_cancelled_data(result, recording, run);
    if (recording->exit_status > 0 && !recording->stopped)
        result_note_on(result, run, SEVERITY_WARNING, "command-failed", recording->name,
                       "Its figures may not be those of a whole run.",
                       "The %s ended with status %d.",
                       recording->driver ? "driving command" : "command", recording->exit_status);
    return run;
}
