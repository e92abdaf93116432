#include "diagnose/explain/prices.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/recorded.h"
#include "model/disk_detail.h"

// Smaller loads are summed into one row.
#define SHOWN_LOAD_SHARE 0.005
// Without a count of commits or flushes: a commit puts its thread to sleep about this often.
#define WAKEUPS_PER_COMMIT 2
// Fewer operations give no rate worth quoting.
#define QUOTED_COUNT 5
// Amplification is worth a figure from this many bytes written.
#define AMPLIFIED_BYTES 1e4
// Fewer operations than this are not its work.
#define FEWEST_OPERATIONS 8

const struct device_use *device_of(const struct run *run, const struct budget_load *load)
{
    return recorded_device_under(run->recording, load->mount);
}

bool load_writes(const struct run *run, const struct budget_load *load)
{
    const struct device_use *device = device_of(run, load);
    if (load->part == PART_METADATA)
        return device && device->writes_per_second > device->reads_per_second;
    return load->part == PART_SYNC || load->direction == DIRECTION_WRITE;
}

static double count_commits(const struct recording *recording, const struct budget_load *load,
                            const struct device_use *device)
{
    const double flushes = device ? device->flushes_per_second * recording->seconds : NAN;
    const bool writes_through = load->mount && load->mount->synchronous;
    if (recording->tracing && recording->tracing->commits > 0 && !writes_through)
        return recording->tracing->commits;
    if (device && device->commits_per_second > 0)
        return device->commits_per_second * recording->seconds;
    // A journal takes two flushes for a commit, and each commit follows at least one write.
    if (flushes > 0)
        return writes_through ? flushes : fmin(flushes, fmax(recording->write_calls, flushes / 2));
    double wakeups = 0;
    FOR_EACH (thread, recording->threads)
        wakeups += thread_wait_seconds(thread, WAIT_SYNC) > 0 ? thread->wakeups : 0;
    return load->calls > 0 ? load->calls : wakeups / WAKEUPS_PER_COMMIT;
}

static struct price commit_price(const struct run *run, const struct budget_load *load)
{
    const struct recording *recording = run->recording;
    const struct device_use *device = device_of(run, load);
    const double count = count_commits(recording, load, device);
    // Commits that overlap share their flushes, and so their time.
    const double flushes =
        device ? fmin(device->flushes_per_second, device->commits_per_second) * recording->seconds
               : NAN;
    const double rounds = flushes > 0 ? fmin(count, flushes) : count;
    return (struct price){count, load->occupied * recording->seconds / rounds,
                          recorded_written_bytes(recording) / rounds,
                          fmax(load->threads / load->occupied, 1)};
}

struct price request_price(const struct run *run, const struct budget_load *load)
{
    const struct recording *recording = run->recording;
    const struct device_use *device = device_of(run, load);
    if (!device)
        return (struct price){load->calls > 0 ? load->calls : NAN, load->call_seconds / load->calls,
                              NAN, fmax(load->threads / load->occupied, 1)};
    const bool writing = load_writes(run, load);
    const double rate = writing ? device->writes_per_second : device->reads_per_second;
    const double in_flight = fmax(device->queue / device->busy_share, 1);
    const double ns = writing ? device->write_ns : device->read_ns;
    return (struct price){
        rate * recording->seconds, known(ns) ? ns / 1e9 : device->queue / rate,
        (writing ? device->write_bytes_per_second : device->read_bytes_per_second) / rate,
        in_flight};
}

static struct price exchange_price(const struct run *run, const struct budget_load *load)
{
    const struct peer_use *peer = load->peer;
    if (!peer || !(peer->exchanges > 0))
        return (struct price){NAN, NAN, NAN, NAN};
    const double occupied = load->occupied * run->recording->seconds;
    const double waiting =
        peer->serving ? peer->busy_connections : peer->unanswered * peer->seconds / occupied;
    const double in_flight = fmax(fmin(waiting, peer->busy_connections), 1);
    return (struct price){peer->exchanges, occupied * in_flight / peer->exchanges,
                          (peer->sent_bytes + peer->received_bytes) / peer->exchanges, in_flight};
}

struct price price_of(const struct run *run, const struct budget_load *load)
{
    if (load->part == PART_SYNC)
        return commit_price(run, load);
    return part_is_storage(load->part) ? request_price(run, load) : exchange_price(run, load);
}

const struct bound *bound_of(const struct run *run, const struct budget_load *load,
                             enum cause cause)
{
    const enum direction opposite = !part_is_storage(load->part) ? DIRECTION_MIXED
                                    : load_writes(run, load)     ? DIRECTION_READ
                                                                 : DIRECTION_WRITE;
    FOR_EACH (bound, run->gap->bounds) // the fullest come first
        if (bound_applies(bound) && bound->cause == cause && bound->direction != opposite &&
            bound->limit != LIMIT_CPU)
            return bound;
    return NULL;
}

double share_while_in(const struct bound *bound, const struct budget_load *load)
{
    return bound ? fmax(fmin(bound->share / load->occupied, 1), bound->share) : NAN;
}

const struct measurement *test_on(const struct run *run, const struct mount_use *mount,
                                  enum test test)
{
    const struct measurement *found = NULL;
    FOR_EACH (other, run->result->measurements)
        if (mount && mount->path && test_of(other) == test && other->scope == SCOPE_TOTAL &&
            other->resource == RESOURCE_DISK && measurement_is_sound(other) &&
            text_equal(other->disk && other->disk->mount ? other->disk->mount : other->target,
                       mount->path))
            found = other;
    return found;
}

static const struct peer_use *busiest_peer(const struct recording *recording)
{
    const struct peer_use *busiest = NULL;
    FOR_EACH (peer, recording->network.peers)
        if (!peer->internal && (!busiest || peer->exchanges > busiest->exchanges))
            busiest = peer;
    return busiest;
}

static double count_operations(const struct run *run, enum unit *unit)
{
    const struct recording *recording = run->recording;
    const struct tracing *tracing = recording->tracing;
    const struct budget_load *lead = run->lead;
    const struct device_use *device = lead ? device_of(run, lead) : NULL;
    if (lead && run->verdict->cause == CAUSE_SYNC) {
        const bool counted = tracing && !(lead->mount && lead->mount->synchronous);
        *unit = counted ? UNIT_COMMITS : UNIT_FLUSHES;
        return counted  ? tracing->commits
               : device ? device->flushes_per_second * recording->seconds
                        : NAN;
    }
    if (tracing && run->verdict->cause == CAUSE_METADATA) {
        *unit = UNIT_FILES;
        return tracing->creates >= FEWEST_OPERATIONS ? tracing->creates : tracing->opens;
    }
    const bool storage = device && part_is_storage(lead->part);
    const struct peer_use *peer = busiest_peer(recording);
    *unit = storage ? UNIT_DISK_REQUESTS : UNIT_REQUESTS;
    if (storage)
        return price_of(run, lead).bytes < LARGE_REQUEST_BYTES / 2 ? price_of(run, lead).count
                                                                   : NAN;
    return peer && peer->sent_bytes + peer->received_bytes <
                       peer->exchanges * LARGE_REQUEST_BYTES / 2
               ? peer->exchanges
               : NAN;
}

// Sets the gap's rate in operations, if those say more than its bytes do.
static void set_operation_rate(struct run *run)
{
    enum unit unit;
    const double count = count_operations(run, &unit);
    if (known(run->gap->ops_per_second) || !(count >= FEWEST_OPERATIONS))
        return;
    run->gap->ops_per_second = count / run->recording->seconds;
    run->gap->unit = unit;
}

static char *against_bound(const struct bound *bound)
{
    if (known(bound->ops_per_second))
        return text_format("%s of %s", format_count(bound->share * bound->ops_per_second).text,
                           format_iops(bound->ops_per_second).text);
    return text_format("%s of %s", format_byte_rate(bound->used_bytes_per_second).text,
                       format_byte_rate(bound->bytes_per_second).text);
}

static void describe_commits(const struct run *run, const struct budget_load *load,
                             struct budget_part *row)
{
    const struct measurement *test = test_on(run, load->mount, TEST_COMMIT);
    const double rate =
        run->gap->unit == UNIT_FLUSHES ? run->gap->ops_per_second : row->ops_per_second;
    row->used_share = test ? row->ops_per_second / test->ops_per_second : NAN;
    if (test && run->recording->tracing)
        row->against = text_format("%s of %s commits/s", format_count(rate).text,
                                   format_count(test->ops_per_second).text);
    else if (run->recording->tracing)
        row->against = text_format("%s commits/s, %s each", format_count(rate).text,
                                   format_ns(row->latency_ns).text);
    else if (device_of(run, load) && known(device_of(run, load)->commits_per_second))
        row->against =
            text_format("about %s commits/s, %s each", format_count(row->ops_per_second).text,
                        format_ns(row->latency_ns).text);
    else if (run->gap->unit == UNIT_FLUSHES)
        row->against = text_format("%s flushes/s", format_count(rate).text);
}

static void describe_price(const struct run *run, const struct budget_load *load,
                           struct budget_part *row)
{
    const struct price price = price_of(run, load);
    const bool storage = part_is_storage(load->part);
    const struct bound *bound = bound_of(run, load, storage ? CAUSE_DISK : CAUSE_NETWORK);
    const struct bound *limit = storage ? bound_of(run, load, CAUSE_THROTTLE) : NULL;
    bound = limit && (!bound || limit->share > bound->share) ? limit : bound;
    if (price.count >= QUOTED_COUNT && isfinite(price.seconds)) {
        row->ops_per_second = price.count / run->recording->seconds;
        row->latency_ns = price.seconds * 1e9;
    }
    if (load->part == PART_SYNC && price.count >= QUOTED_COUNT &&
        !(share_while_in(bound, load) >= LIKELY_SHARE))
        describe_commits(run, load, row);
    if (row->against)
        return;
    if (bound) {
        row->used_share = bound->share;
        row->against = against_bound(bound);
    } else if (known(row->latency_ns) && load->part != PART_SYNC &&
               (storage || load->peer->streaming_seconds + load->peer->backlog_seconds <
                               load->peer->seconds / 2)) {
        row->against = text_format("%s %s/s, %s each", format_count(row->ops_per_second).text,
                                   !storage               ? "exchanges"
                                   : device_of(run, load) ? "requests"
                                                          : "calls",
                                   format_ns(row->latency_ns).text);
    }
}

static void describe_cpu(const struct run *run, struct budget_part *row)
{
    const double cpus = recorded_allowed_cpus(run->recording);
    const double used = run->recording->overall.running_cpus;
    if (!(cpus > 0) || !known(used))
        return;
    row->used_share = used / cpus;
    row->against = text_format("%.2f of %g core%s", used, cpus, plural(cpus));
}

static void add_row(struct run *run, const struct budget_load *load)
{
    struct budget_part *row = schema_append(&budget_part_schema, &run->verdict->budget);
    row->part = load->part;
    row->share = load->share;
    row->direction = load->direction;
    row->occupied_share = load->occupied;
    for (size_t i = 0; i < load->intervals.count && run->recording->waits.count > 0; i++)
        LIST_PUSH(row->intervals,
                  load->intervals.items[i] / run->recording->intervals.items[i]->seconds);
    if (load->part == PART_IDLE)
        return;
    row->where = load_where(load);
    row->threads = text_copy(load_threads(load));
    row->call = load->part == PART_CPU || load->part == PART_RUN_QUEUE ? NULL : load_calls(load);
    if (load->queue && load == run->lead && load->part != PART_CPU) {
        row->waiters = load->waiters;
        row->waiting_threads = text_copy(load->queue->group);
    }
    if (load->part == PART_CPU)
        describe_cpu(run, row);
    else if (part_is_storage(load->part) || load->part == PART_NETWORK)
        describe_price(run, load, row);
}

void prices_fill_budget(struct run *run)
{
    set_operation_rate(run);
    double rest = 0;
    FOR_EACH (load, run->budget->loads) {
        if (load->share >= SHOWN_LOAD_SHARE)
            add_row(run, load);
        else
            rest += load->share;
    }
    if (rest > 0) {
        struct budget_part *row = schema_append(&budget_part_schema, &run->verdict->budget);
        row->part = PART_OTHER;
        row->share = rest;
    }
    const struct device_use *device = recorded_device(run->recording, true);
    const double written =
        recorded_written_bytes(run->recording) - fmax(run->recording->cancelled_bytes, 0);
    if (device && written >= AMPLIFIED_BYTES && !(run->recording->dirty_bytes > written / 2))
        run->gap->write_amplification =
            device->write_bytes_per_second * run->recording->seconds / written;
}
