#include "jobs/contention/link_watch.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "jobs/contention/attribution.h"
#include "observe/connections.h"
#include "observe/counters.h"
#include "observe/cpu_budget.h"
#include "observe/provider_limits.h"

#include <string.h>
#include <unistd.h>

#define SOCKETS_SHARE 0.001
#define NOTABLE_BYTES_PER_SECOND 100e3
// The owner of a connection with less of the traffic is not looked for.
#define NOTABLE_SHARE 0.002

struct flow {
    uint64_t cookie, inode;
    double bytes, bytes_per_second;
    pid_t owner;              // 0 until it is found
    unsigned unowned_samples; // in which it was notable
};

struct flow_list {
    struct flow *items;
    size_t count;
};

struct link_watch {
    struct timeline *timeline;
    struct track *track;
    struct nic_counters nics;
    struct text_list interfaces;
    struct provider_counters provider;
    int diagnostics;
    struct flow_list flows; // by cookie
    double flows_read_at;
    struct cpu_budget budget;
};

static int by_cookie(const void *a, const void *b)
{
    const uint64_t x = ((const struct flow *)a)->cookie;
    const uint64_t y = ((const struct flow *)b)->cookie;
    return (x > y) - (x < y);
}

static void read_flows(struct link_watch *watch, double now)
{
    struct connection_list connections = {0};
    connections_read(watch->diagnostics, &connections);
    struct flow_list flows = {0};
    FOR_EACH (connection, connections) {
        if (connection.loopback)
            continue;
        struct flow flow = {connection.cookie, connection.inode,
                            connection.sent_bytes + connection.received_bytes};
        const struct flow *old =
            watch->flows.count > 0
                ? bsearch(&flow, watch->flows.items, watch->flows.count, sizeof flow, by_cookie)
                : NULL;
        flow.bytes_per_second =
            (flow.bytes - (old ? old->bytes : 0)) / (now - watch->flows_read_at);
        flow.owner = old ? old->owner : 0;
        flow.unowned_samples = old ? old->unowned_samples : 0;
        LIST_PUSH(flows, flow);
    }
    if (flows.count > 1)
        qsort(flows.items, flows.count, sizeof *flows.items, by_cookie);
    free(connections.items);
    free(watch->flows.items);
    watch->flows = flows;
    watch->flows_read_at = now;
}

struct link_watch *link_watch_start(struct timeline *timeline)
{
    FOR_EACH (track, timeline->tracks) {
        if (track->probe != PROBE_ROUND_TRIP)
            continue;
        struct link_watch *watch = alloc_zeroed(1, sizeof *watch);
        *watch = (struct link_watch){timeline, track, nic_counters_read(0, NULL),
                                     .diagnostics = connections_open(0), .budget = {SOCKETS_SHARE}};
        sysfile_list(&watch->interfaces, "/sys/class/net");
        watch->provider = provider_nics_read(&watch->interfaces);
        read_flows(watch, 0);
        return watch;
    }
    return NULL;
}

static size_t claim_flows(const struct flow_list *flows, pid_t pid)
{
    size_t claimed = 0;
    struct pid_list fds = {0};
    process_descriptors(pid, &fds);
    FOR_EACH (fd, fds) {
        char target[32];
        if (!descriptor_target(pid, fd, target, sizeof target) || !text_starts(target, "socket:["))
            continue;
        const uint64_t inode = strtoull(target + strlen("socket:["), NULL, 10);
        for (size_t i = 0; i < flows->count; i++) {
            if (flows->items[i].inode == inode && !flows->items[i].owner) {
                flows->items[i].owner = pid;
                claimed++;
            }
        }
    }
    free(fds.items);
    return claimed;
}

static bool is_unowned(const struct flow *flow, double min_rate)
{
    return !flow->owner && flow->inode && flow->bytes_per_second >= min_rate;
}

static bool lacks_owner(const struct flow_list *flows, double min_rate)
{
    FOR_EACH (flow, *flows)
        if (is_unowned(&flow, min_rate))
            return true;
    return false;
}

// Only a process that has run can have moved data. A child comes before the parent whose
// descriptors it inherited.
static void find_owners(const struct flow_list *flows, const struct process_table *processes,
                        double min_rate)
{
    bool wanted = lacks_owner(flows, min_rate);
    for (size_t i = processes->entries.count; wanted && i-- > 0;) {
        const struct process_entry *entry = processes->entries.items[i];
        if (entry->used.cpu_seconds > 0 && !entry->status.kernel_thread &&
            claim_flows(flows, entry->pid) > 0)
            wanted = lacks_owner(flows, min_rate);
    }
}

// Between one reading of the connections and the next, their rates stand in.
static void attribute(struct link_watch *watch, const struct process_table *processes, double rate)
{
    struct timeline *timeline = watch->timeline;
    const double seconds = timeline_last_seconds(timeline);
    if (cpu_budget_begin(&watch->budget,
                         rate >= NOTABLE_BYTES_PER_SECOND ? URGENCY_HIGH : URGENCY_NONE)) {
        read_flows(watch, timeline_start_of(timeline, timeline->end_seconds.count));
        find_owners(&watch->flows, processes,
                    fmax(NOTABLE_SHARE * rate, NOTABLE_BYTES_PER_SECOND / 10));
        cpu_budget_end(&watch->budget);
    }
    double seen = 0;
    for (size_t i = 0; i < watch->flows.count; i++) {
        struct flow *flow = &watch->flows.items[i];
        flow->unowned_samples += is_unowned(flow, NOTABLE_BYTES_PER_SECOND);
        seen += flow->bytes_per_second;
    }
    struct user_list users = {0};
    FOR_EACH (flow, watch->flows) {
        const struct process_entry *owner = process_table_find(processes, flow.owner);
        if (owner && flow.bytes_per_second > 0)
            user_for(&users, owner)->load.bytes +=
                flow.bytes_per_second * seconds * fmin(rate / seen, 1);
    }
    actors_enter(timeline, processes, DEVICE_NETWORK, &users,
                 io_load_weight(&(struct io_load){NOTABLE_BYTES_PER_SECOND * seconds}));
    const double victim = users_total(&users, KIN_SUBJECT).load.bytes / seconds;
    if (timeline_has_victim(timeline) && !timeline->victim_hidden)
        timeline_put(timeline, &watch->track->victim_bytes_per_second, victim);
    timeline_put(timeline, &watch->track->other_bytes_per_second, fmax(rate - victim, 0));
    free(users.items);
}

static void ask_provider(struct link_watch *watch)
{
    const struct provider_counters now = provider_nics_read(&watch->interfaces);
    const struct provider_excess excess = provider_excess_since(&now, &watch->provider);
    watch->provider = now;
    timeline_put(watch->timeline, &watch->track->over_limit_share, excess.limit != NULL);
    if (excess.limit)
        text_set(&watch->track->provider_limit, "%s", excess.limit);
}

void link_watch_sample(struct link_watch *watch, const struct process_table *processes)
{
    if (!watch)
        return;
    const double seconds = timeline_last_seconds(watch->timeline);
    const struct nic_counters before = watch->nics;
    const struct nic_counters now = watch->nics = nic_counters_read(0, NULL);
    const double bytes =
        now.sent_bytes + now.received_bytes - before.sent_bytes - before.received_bytes;
    const double packets =
        now.sent_packets + now.received_packets - before.sent_packets - before.received_packets;
    timeline_put(watch->timeline, &watch->track->bytes_per_second, bytes / seconds);
    timeline_put(watch->timeline, &watch->track->ops_per_second, packets / seconds);
    if (bytes >= 0)
        attribute(watch, processes, bytes / seconds);
    if (watch->provider.reported)
        ask_provider(watch);
}

bool link_watch_wants_owner(const struct link_watch *watch)
{
    if (!watch)
        return false;
    FOR_EACH (flow, watch->flows)
        if (flow.unowned_samples < SEARCHING_SAMPLES && is_unowned(&flow, NOTABLE_BYTES_PER_SECOND))
            return true;
    return false;
}

void link_watch_free(struct link_watch *watch)
{
    if (!watch)
        return;
    if (watch->diagnostics >= 0)
        close(watch->diagnostics);
    text_list_free(&watch->interfaces);
    free(watch->flows.items);
    free(watch);
}
