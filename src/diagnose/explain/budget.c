#include "diagnose/explain/budget.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"

// With fewer looks than this for each thread and sample, the threads were sampled in slices.
#define SLICED_SHARE 0.75
// A journal can multiply the bytes of a small commit by this much.
#define OWN_DEVICE_SHARE 0.1
// One holder at a time, with room for the overlap of a hand-over.
#define SOLE_HOLDER_THREADS 1.8
// A queue is one that mostly has a thread in it.
#define QUEUED_THREADS 0.6
// With more than one request unanswered, not all of them can be at the holder.
#define QUEUED_REQUESTS 1.5

bool part_is_storage(enum part part)
{
    return part == PART_SYNC || part == PART_DISK || part == PART_METADATA || part == PART_MEMORY;
}

static enum part part_of(const struct recording *recording, const struct wait_site *site,
                         const struct mount_use *mount)
{
    const bool writes_through = mount && mount->synchronous;
    switch (site->kind) {
    case WAIT_CPU:
        return PART_CPU;
    case WAIT_RUN_QUEUE:
        return PART_RUN_QUEUE;
    case WAIT_SYNC:
        return PART_SYNC;
    case WAIT_RECLAIM:
        return PART_MEMORY;
    case WAIT_METADATA:
        return writes_through && recording->write_bytes > 0 ? PART_SYNC : PART_METADATA;
    case WAIT_WRITEBACK:
    case WAIT_FAULT:
    case WAIT_DISK:
        return writes_through && site->direction == DIRECTION_WRITE ? PART_SYNC : PART_DISK;
    case WAIT_SEND:
        return PART_NETWORK;
    case WAIT_EVENTS:
    case WAIT_RECEIVE:
        return site->serving ? PART_LOCK : PART_NETWORK;
    case WAIT_SLEEP:
        return PART_LOCK;
    default:
        return PART_OTHER;
    }
}

static struct budget_load *find_load(struct budget *budget, struct budget_load like)
{
    FOR_EACH (load, budget->loads)
        if (load->part == like.part && load->direction == like.direction &&
            load->mount == like.mount && load->peer == like.peer)
            return load;
    struct budget_load *load = alloc_zeroed(1, sizeof *load);
    *load = like;
    for (size_t i = 0; i < budget->recording->intervals.count; i++)
        LIST_PUSH(load->intervals, 0);
    LIST_PUSH(budget->loads, load);
    return load;
}

// Asynchronous I/O and copies between files do not say which way they wait.
static enum direction storage_direction(const struct recording *recording,
                                        const struct wait_site *site)
{
    if (site->kind == WAIT_WRITEBACK)
        return DIRECTION_WRITE;
    if (site->direction == DIRECTION_READ || site->direction == DIRECTION_WRITE)
        return site->direction;
    return recorded_stored_bytes(recording) > fmax(recording->read_bytes, 0) ? DIRECTION_WRITE
                                                                             : DIRECTION_READ;
}

static struct budget_load *load_for(struct budget *budget, const struct wait_site *site)
{
    const struct recording *recording = budget->recording;
    const struct mount_use *mount = recording_mount(recording, site->mount);
    const enum direction direction = storage_direction(recording, site);
    const bool writes = site->kind == WAIT_SYNC || direction == DIRECTION_WRITE;
    if (!mount || (site->kind == WAIT_WRITEBACK && site->direction != DIRECTION_WRITE))
        mount = recording_main_mount(recording, writes);
    struct budget_load like = {part_of(recording, site, mount)};
    if (like.part == PART_DISK && !writes && !site->direct && recorded_rereads(recording))
        like.part = PART_MEMORY;
    if (like.part == PART_DISK)
        like.direction = direction;
    if (part_is_storage(like.part))
        like.mount = like.part == PART_MEMORY ? recording_main_mount(recording, false) : mount;
    if (like.part == PART_NETWORK)
        like.peer = budget->derived_peer.name ? &budget->derived_peer
                                              : recording_peer(recording, site->where);
    return find_load(budget, like);
}

static void add_record(struct budget *budget, struct wait_record *record)
{
    const double whole = budget->recording->seconds;
    struct budget_load *load = load_for(budget, &record->site);
    LIST_PUSH(load->records, record);
    load->share += fmax(record->wall_seconds, 0) / whole;
    load->occupied += fmax(record->occupied_seconds, fmax(record->wall_seconds, 0)) / whole;
    load->threads += fmax(record->seconds, 0) / whole;
    load->calls += fmax(record->calls, 0);
    load->call_seconds += record->calls > 0 ? fmax(record->seconds, 0) : 0;
    for (size_t i = 0; i < MIN(record->intervals.count, load->intervals.count); i++)
        load->intervals.items[i] += fmax(record->intervals.items[i], 0);
    FOR_EACH (queue, record->queues) {
        const enum wait_kind kind = queue->site.kind;
        // Behind a thread that works, the tracer also counts a pool that waits for its results.
        const bool rests = load->part == PART_LOCK;
        if (kind != WAIT_LOCK || !(rests || text_equal(queue->site.group, record->site.group)))
            continue;
        load->waiters += fmax(queue->seconds, 0) / whole;
        load->queue = load->queue ? load->queue : &queue->site;
    }
}

static bool take_turns(const struct recording *recording, const struct wait_site *site)
{
    size_t count = 0;
    FOR_EACH (thread, recording->threads)
        count += thread->name && site->group && text_starts(thread->name, site->group) &&
                 thread_wait_seconds(thread, site->kind) > 0 &&
                 thread_wait_seconds(thread, WAIT_LOCK) > 0;
    return count >= 2;
}

// An idle pool also waits for whichever of its members hands out the work. A lock shows in waits on
// a mutex, in requests that go unanswered, or in a holder that changes.
static bool has_lock_queue(const struct recording *recording, const struct budget_load *load)
{
    if (!load->queue || load->waiters < QUEUED_THREADS)
        return false;
    if (recording->contenders >= QUEUED_THREADS * load->occupied)
        return true;
    // Behind an event loop, a runtime's spare threads look like a queue.
    const bool network = load->part == PART_NETWORK;
    if (recording->tracing && !network)
        return true;
    const double holders =
        network && load->peer ? load->peer->unanswered : load->threads / load->occupied;
    return holders <= SOLE_HOLDER_THREADS &&
           (recorded_pending_requests(recording) >= QUEUED_REQUESTS ||
            (!recording->network.listening &&
             take_turns(recording, &load->records.items[0]->site)));
}

static void scale(struct budget_load *load, double factor)
{
    load->share *= factor;
    for (size_t i = 0; i < load->intervals.count; i++)
        load->intervals.items[i] *= factor;
}

static void settle_queues(struct budget *budget)
{
    FOR_EACH (load, budget->loads) {
        load->occupied = fmin(load->occupied, 1);
        load->waiters = load->occupied > 0 ? load->waiters / load->occupied : 0;
        if (has_lock_queue(budget->recording, load)) {
            // The rest of a pool has no request to serve.
            const double pending = recorded_pending_requests(budget->recording);
            load->waiters =
                pending >= QUEUED_REQUESTS ? fmin(load->waiters, pending) : load->waiters;
            continue;
        }
        load->waiters = 0;
        load->queue = NULL;
        if (load->part == PART_LOCK)
            scale(load, 0);
    }
}

// Samples do not tell running from waiting to run, but the kernel's totals do.
static void split_run_queue(struct budget *budget)
{
    const struct activity *overall = &budget->recording->overall;
    const double queued = overall->waiting_cpus / (overall->waiting_cpus + overall->running_cpus);
    if (budget_load(budget, PART_RUN_QUEUE) || !budget_load(budget, PART_CPU) || !(queued > 0))
        return;
    struct budget_load *cpu = find_load(budget, (struct budget_load){PART_CPU});
    struct budget_load *queue = find_load(budget, (struct budget_load){PART_RUN_QUEUE});
    queue->share = cpu->share;
    queue->occupied = fmin(cpu->occupied, overall->waiting_cpus);
    cpu->occupied = fmin(cpu->occupied, overall->running_cpus);
    for (size_t i = 0; i < MIN(cpu->intervals.count, queue->intervals.count); i++)
        queue->intervals.items[i] = cpu->intervals.items[i];
    scale(queue, queued);
    scale(cpu, 1 - queued);
}

static double busy_share(const struct budget *budget)
{
    double share = 0;
    FOR_EACH (load, budget->loads)
        share += load->share;
    return share;
}

static double idle_seconds_in(const struct budget *budget, size_t interval)
{
    double seconds = budget->recording->intervals.items[interval]->seconds;
    FOR_EACH (load, budget->loads)
        seconds -= load->intervals.items[interval];
    return fmax(seconds, 0);
}

// The time for which the connections show the application waiting for this peer. To a server, its
// answers and its clients' next requests on their way look like idleness.
static double peer_seconds(const struct peer_use *peer)
{
    const double sending = fmax(peer->backlog_seconds, 0) + fmax(peer->held_seconds, 0) +
                           fmax(peer->receiver_limited_seconds, 0);
    const double on_the_way =
        peer->serving && !peer->loopback && peer->busy_connections > 0
            ? peer->exchanges * peer->round_trip_ns / 1e9 / peer->busy_connections
            : 0;
    return peer->internal ? 0 : fmax(sending, fmax(on_the_way, peer->streaming_seconds));
}

// Raises the time for which a load is occupied, at the expense of idle time.
static void claim_idle_time(struct budget *budget, struct budget_load *load, double occupied)
{
    const double idle = fmax(1 - busy_share(budget), 0);
    const double claimed = fmin(occupied - load->occupied, idle);
    load->occupied = fmax(load->occupied, occupied);
    if (!(claimed > 0))
        return;
    for (size_t i = 0; i < load->intervals.count; i++)
        load->intervals.items[i] += idle_seconds_in(budget, i) * claimed / idle;
    load->share += claimed;
}

static void claim_for_peer(struct budget *budget, const struct peer_use *peer)
{
    const double occupied = peer_seconds(peer) / budget->recording->seconds;
    if (occupied > 0)
        claim_idle_time(budget, find_load(budget, (struct budget_load){PART_NETWORK, .peer = peer}),
                        fmin(occupied, 1));
}

// A large pool is sampled a few threads at a time, so the one whose turn it is gets missed at some
// instants and counted twice at others. The device is busy for as long as any of them has it.
static void claim_for_turns(struct budget *budget)
{
    const struct recording *recording = budget->recording;
    const bool in_slices =
        recording->looks < SLICED_SHARE * recording->samples * (double)recording->threads.count;
    if (recording->tracing || !in_slices)
        return;
    FOR_EACH (load, budget->loads) {
        const struct device_use *device = recorded_device_under(recording, load->mount);
        const bool own = device && recording->write_bytes / recording->seconds >=
                                       OWN_DEVICE_SHARE * device->write_bytes_per_second;
        if (!(load->share > 0))
            continue;
        if (device && (load->queue || (load->part == PART_SYNC && own)))
            claim_idle_time(budget, load, device->busy_share);
        else if (load->queue)
            claim_idle_time(budget, load, fmin(load->threads, 1));
    }
}

// A thread that a quota holds back may be on no run queue.
static void claim_for_quota(struct budget *budget)
{
    const struct recording *recording = budget->recording;
    const struct cgroup_limit *quota = recorded_limit(recording, LIMIT_CPU);
    if (quota && recording->overall.running_cpus >= quota->value / 2 &&
        recording->overall.throttled_share > 0)
        claim_idle_time(budget, find_load(budget, (struct budget_load){PART_RUN_QUEUE}),
                        fmin(recording->overall.throttled_share, 1));
}

static void add_idle(struct budget *budget, const struct wait_list *waits)
{
    const double busy = busy_share(budget);
    if (busy > 1)
        FOR_EACH (load, budget->loads)
            scale(load, 1 / busy);
    struct budget_load *idle = find_load(budget, (struct budget_load){PART_IDLE});
    for (size_t i = 0; i < idle->intervals.count; i++)
        idle->intervals.items[i] = idle_seconds_in(budget, i);
    idle->share = idle->occupied = fmax(1 - busy, 0);
    FOR_EACH (record, *waits)
        if (record->idle_seconds > 0)
            LIST_PUSH(idle->records, record);
}

static int larger_load_first(const void *a, const void *b)
{
    const double first = (*(struct budget_load *const *)a)->share;
    const double second = (*(struct budget_load *const *)b)->share;
    return (first < second) - (first > second);
}

struct budget *budget_new(const struct recording *recording)
{
    struct budget *budget = alloc_zeroed(1, sizeof *budget);
    budget->recording = recording;
    const struct wait_list *waits = &recording->waits;
    if (waits->count == 0) {
        recorded_derive_waits(recording, &budget->derived_waits, &budget->derived_peer);
        waits = &budget->derived_waits;
    }
    FOR_EACH (record, *waits)
        if (record->wall_seconds > 0)
            add_record(budget, record);
    settle_queues(budget);
    split_run_queue(budget);
    claim_for_quota(budget);
    claim_for_turns(budget);
    FOR_EACH (peer, recording->network.peers)
        claim_for_peer(budget, peer);
    claim_for_peer(budget, &budget->derived_peer);
    add_idle(budget, waits);
    qsort((void *)budget->loads.items, budget->loads.count, sizeof(void *), larger_load_first);
    return budget;
}

void budget_free(struct budget *budget)
{
    if (!budget)
        return;
    FOR_EACH (load, budget->loads) {
        free((void *)load->records.items);
        free(load->intervals.items);
        free(load);
    }
    free((void *)budget->loads.items);
    schema_free_list(&wait_record_schema, &budget->derived_waits);
    free(budget->derived_peer.name);
    free(budget);
}

double budget_share(const struct budget *budget, enum part part)
{
    double share = 0;
    FOR_EACH (load, budget->loads)
        share += load->part == part ? load->share : 0;
    return share;
}

const struct budget_load *budget_load(const struct budget *budget, enum part part)
{
    FOR_EACH (load, budget->loads)
        if (load->part == part && load->share > 0)
            return load;
    return NULL;
}
