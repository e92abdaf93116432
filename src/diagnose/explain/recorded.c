#include "diagnose/explain/recorded.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"

// Connections are read at about one sample in four.
#define SAMPLES_PER_READING 4
#define NOTABLE_FLOW_SHARE 0.05
// One write call can dirty a folio of this size; more for each call went through a mapping.
#define LARGEST_FOLIO_BYTES (2.0 * MIB)
// The kernel counts whole pages, so its bytes may exceed those of the calls by this factor.
#define PAGE_ROUNDING 1.1
// Without a limit of its own, the machine must be seen short of memory.
#define MEMORY_PRESSURE_SHARE 0.1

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

double recorded_busier_link_bytes(const struct recording *recording)
{
    return fmax(recorded_link_bytes(recording, true), recorded_link_bytes(recording, false));
}

bool recorded_mostly_receives(const struct recording *recording)
{
    return recorded_link_bytes(recording, false) > recorded_link_bytes(recording, true);
}

// By anyone, on the devices of its main mount; NAN if that has none.
static double device_bytes(const struct recording *recording, bool writing)
{
    const struct mount_use *mount = recording_main_mount(recording, writing);
    double rate = NAN;
    FOR_EACH (device, recording->devices)
        if (mount && device->name && text_list_has(&mount->devices, device->name))
            rate = fmax(rate, 0) +
                   (writing ? device->write_bytes_per_second : device->read_bytes_per_second);
    return rate * recording->seconds;
}

double recorded_stored_bytes(const struct recording *recording)
{
    return fmax(fmin(recording->write_bytes - fmax(recording->cancelled_bytes, 0) -
                         fmax(recording->dirty_bytes, 0),
                     device_bytes(recording, true)),
                0);
}

double recorded_written_bytes(const struct recording *recording)
{
    const double counted = recording->write_bytes;
    const double called = recording->write_call_bytes;
    const struct mount_use *mount = recording_main_mount(recording, true);
    if (!(counted > PAGE_ROUNDING * called))
        return counted;
    if (counted - called <= recording->write_calls * LARGEST_FOLIO_BYTES &&
        !(mount && mount->direct))
        return called;
    return fmin(counted, device_bytes(recording, true) + fmax(recording->cancelled_bytes, 0) +
                             fmax(recording->dirty_bytes, 0));
}

double recorded_read_bytes(const struct recording *recording)
{
    return fmin(recording->read_bytes, device_bytes(recording, false));
}

const struct peer_use *recorded_clients(const struct recording *recording)
{
    const struct peer_use *busiest = NULL;
    FOR_EACH (peer, recording->network.peers)
        if (peer->serving && peer->busy_connections > 0 &&
            (!busiest || peer->exchanges > busiest->exchanges))
            busiest = peer;
    return busiest;
}

double recorded_pending_requests(const struct recording *recording)
{
    double pending = 0;
    FOR_EACH (peer, recording->network.peers)
        pending += peer->serving ? fmax(peer->unanswered, 0) : 0;
    return pending;
}

const struct cgroup_limit *recorded_limit(const struct recording *recording, enum limit_kind kind)
{
    const struct cgroup_limit *lowest = NULL;
    FOR_EACH (limit, recording->limits)
        if (limit->kind == kind && (!lowest || limit->value < lowest->value))
            lowest = limit;
    return lowest;
}

double recorded_allowed_cpus(const struct recording *recording)
{
    const struct cgroup_limit *quota = recorded_limit(recording, LIMIT_CPU);
    return fmin(recording->allowed_cpus ? (double)recording->allowed_cpus : NAN,
                quota ? quota->value : NAN);
}

bool recorded_rereads(const struct recording *recording)
{
    return recording->reread_bytes >= MAJORITY_SHARE * recorded_read_bytes(recording) &&
           recording->reread_bytes > 0 &&
           (recorded_limit(recording, LIMIT_MEMORY) ||
            recording->overall.memory_pressure_share >= MEMORY_PRESSURE_SHARE);
}

static void derive_wait(struct wait_list *waits, const struct thread_record *thread,
                        enum wait_kind kind, const char *call, double seconds)
{
    struct wait_record *record = schema_append(&wait_record_schema, waits);
    record->site = (struct wait_site){text_copy(thread->name), kind, text_copy(call)};
    record->seconds = record->wall_seconds = record->occupied_seconds = seconds;
}

void recorded_derive_waits(const struct recording *recording, struct wait_list *waits,
                           struct peer_use *peer)
{
    const struct network_use *network = &recording->network;
    const struct mount_use *mount =
        recording_main_mount(recording, recording->write_bytes >= recording->read_bytes);
    // With direct files and no connections, a wait for events is a wait for asynchronous I/O.
    const bool asynchronous = mount && mount->direct && network->connections == 0;
    const struct activity *overall = &recording->overall;
    const double overlap = fmin(
        recording->runnable_share / (overall->running_cpus + fmax(overall->waiting_cpus, 0)), 1);
    FOR_EACH (thread, recording->threads) {
        derive_wait(waits, thread, WAIT_CPU, NULL, thread->running_seconds * overlap);
        derive_wait(waits, thread, WAIT_RUN_QUEUE, NULL, thread->waiting_seconds * overlap);
        FOR_EACH (wait, thread->waits)
            if (wait->kind == WAIT_DISK || wait->kind == WAIT_SYNC)
                derive_wait(waits, thread, wait->kind, wait->where, wait->seconds);
            else if (asynchronous && text_equal(wait->where, "io_uring_enter"))
                derive_wait(waits, thread, WAIT_DISK, wait->where, wait->seconds);
    }
    schema_init(&peer_use_schema, peer);
    if (network->peers.count > 0)
        return;
    peer->name = text_copy(network->peer ? network->peer : "the far end");
    peer->backlog_seconds = network->backlog_share * recording->seconds;
    peer->receiver_limited_seconds = network->receiver_limited_share * recording->seconds;
}

bool recorded_flow_matters(const struct recording *recording, double bytes)
{
    return bytes > NOTABLE_FLOW_SHARE * fmax(fmax(recording->write_bytes, recording->read_bytes),
                                             recorded_busier_link_bytes(recording));
}

double recorded_kernel_share(const struct recording *recording)
{
    double kernel = 0;
    double running = 0;
    FOR_EACH (thread, recording->threads) {
        if (!(thread->running_seconds > 0))
            continue;
        running += thread->running_seconds;
        kernel += thread->running_seconds * fmax(thread->system_share, 0);
    }
    return running > 0 ? kernel / running : 0;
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
    return recorded_device_under(recording, recording_main_mount(recording, writing));
}

const struct device_use *recorded_device_under(const struct recording *recording,
                                               const struct mount_use *mount)
{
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
    const double own = writing ? recording->write_bytes : recorded_read_bytes(recording);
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

bool shape_is_like(struct access_shape shape, const struct measurement *disk)
{
    const double ratio = fmin(shape.request_bytes, LARGE_REQUEST_BYTES) /
                         fmin((double)disk->block_bytes, LARGE_REQUEST_BYTES);
    return ratio >= 0.5 && ratio <= 2 && test_is_random(test_of(disk)) == shape.random;
}
