#include "jobs/contention/attribution.h"

#include "base/text.h"
#include "jobs/contention/loads.h"

#include <sched.h>

#define MAX_ACTORS 4 // in one sample, for one resource
#define MIN_BYTES_PER_SECOND 50e3
#define MIN_CPU_SHARE 0.05

// How good a process's claim to a disk's bytes is. Each gets only what the better ones left.
enum claim {
    CLAIM_SOLE,     // all of its files are there
    CLAIM_FITTING,  // some are, and the disk moved about as much as it did, or more
    CLAIM_PARTIAL,  // some are, but most of its I/O must have gone elsewhere
    CLAIM_MATCHING, // its files are not known, and its bytes match what is left
    CLAIM_NONE,
};

static double last_seconds(const struct timeline *timeline)
{
    const size_t count = timeline->end_seconds.count;
    return timeline_seconds(timeline, (struct stretch){count - 1, count});
}

static void enter(const struct timeline *timeline, struct actor *actor, double amount)
{
    LIST_PUSH(actor->end_seconds, timeline_start_of(timeline, timeline->end_seconds.count));
    LIST_PUSH(actor->amounts, round(amount * 1e3) / 1e3);
}

static struct actor *actor_for(struct timeline *timeline, const struct process_entry *entry,
                               const char *device)
{
    FOR_EACH (actor, timeline->actors)
        if (actor->pid == entry->pid && text_equal(actor->command, entry->status.name) &&
            text_equal(actor->device, device))
            return actor;
    struct actor *actor = schema_append(&actor_schema, &timeline->actors);
    actor->pid = entry->pid;
    actor->command = text_copy(entry->status.name);
    actor->cgroup = entry->gone ? NULL : process_cgroup(entry->pid);
    actor->device = text_copy(device);
    return actor;
}

void attribute_to_cgroup(struct timeline *timeline, const char *device, const char *cgroup,
                         double bytes)
{
    struct actor *found = NULL;
    FOR_EACH (actor, timeline->actors)
        if (actor->pid < 0 && text_equal(actor->cgroup, cgroup) &&
            text_equal(actor->device, device))
            found = actor;
    if (!found) {
        found = schema_append(&actor_schema, &timeline->actors);
        found->cgroup = text_copy(cgroup);
        found->device = text_copy(device);
    }
    enter(timeline, found, bytes);
}

// `amounts` has an entry for each citizen, and is used up. Returns the sum of those entered.
static double enter_heaviest(struct timeline *timeline, const struct process_table *processes,
                             const char *device, double *amounts, double least)
{
    double sum = 0;
    for (size_t rank = 0; rank < MAX_ACTORS; rank++) {
        size_t best = 0;
        for (size_t i = 1; i < processes->entries.count; i++)
            best = amounts[i] > amounts[best] ? i : best;
        if (amounts[best] < least)
            break;
        enter(timeline, actor_for(timeline, processes->entries.items[best], device), amounts[best]);
        sum += amounts[best];
        amounts[best] = 0;
    }
    return sum;
}

static enum claim claim_of(const struct process_entry *entry, const struct disk_traffic *traffic,
                           double bytes, double whole)
{
    size_t here = 0;
    FOR_EACH (place, load_of(entry)->places)
        here += text_list_has(traffic->places, place);
    if (entry->kinship == KIN_OURS || bytes <= 0)
        return CLAIM_NONE;
    if (here == 0)
        return load_of(entry)->places.count == 0 || !load_of(entry)->places_complete
                   ? CLAIM_MATCHING
                   : CLAIM_NONE;
    if (bytes > 1.5 * whole && here < load_of(entry)->places.count)
        return CLAIM_PARTIAL;
    return here == load_of(entry)->places.count ? CLAIM_SOLE : CLAIM_FITTING;
}

// Turns each citizen's bytes on all disks, in `bytes`, into its part of this disk's `whole`.
static void share_out(const struct process_table *processes, const struct disk_traffic *traffic,
                      double whole, double *bytes)
{
    const size_t count = processes->entries.count;
    enum claim *claims = alloc_zeroed(count + 1, sizeof *claims);
    for (size_t i = 0; i < count; i++)
        claims[i] = claim_of(processes->entries.items[i], traffic, bytes[i], whole);
    double left = known(whole) ? fmax(whole, 0) : INFINITY;
    for (enum claim claim = CLAIM_SOLE; claim <= CLAIM_NONE; claim++) {
        double wanted = 0;
        for (size_t i = 0; i < count; i++)
            wanted += claims[i] == claim ? bytes[i] : 0;
        const bool matches = left >= whole / 4 && wanted >= 0.7 * left && wanted <= 1.4 * left;
        const bool granted = claim < CLAIM_MATCHING || (claim == CLAIM_MATCHING && matches);
        const double part = granted && wanted > 0 ? fmin(left / wanted, 1) : 0;
        for (size_t i = 0; i < count; i++)
            bytes[i] *= claims[i] == claim ? part : 1;
        left -= wanted * part;
    }
    free(claims);
}

struct attribution attribute_disk(struct timeline *timeline, struct process_table *processes,
                                  const struct disk_traffic *traffic)
{
    const size_t count = processes->entries.count;
    const double seconds = last_seconds(timeline);
    double *reads = alloc_zeroed(count + 1, sizeof *reads);
    double *writes = alloc_zeroed(count + 1, sizeof *writes);
    for (size_t i = 0; i < count; i++) {
        reads[i] = load_of(processes->entries.items[i])->read_bytes_per_second * seconds;
        writes[i] = load_of(processes->entries.items[i])->unplaced_write_bytes;
    }
    share_out(processes, traffic, traffic->read_bytes, reads);
    share_out(processes, traffic, traffic->write_bytes, writes);

    struct attribution attribution = {0};
    double *others = reads;
    for (size_t i = 0; i < count; i++) {
        struct process_entry *entry = processes->entries.items[i];
        const double bytes = round(reads[i] + writes[i]);
        load_of(entry)->unplaced_write_bytes -= writes[i];
        attribution.victim_bytes += entry->kinship == KIN_SUBJECT ? bytes : 0;
        others[i] = entry->kinship == KIN_OTHER ? bytes : 0;
    }
    attribution.named_bytes = enter_heaviest(timeline, processes, traffic->device, others,
                                             MIN_BYTES_PER_SECOND * seconds);
    free(reads);
    free(writes);
    return attribution;
}

static int last_cpu_of(pid_t pid)
{
    struct task_status status;
    return task_status_read(pid, 0, &status) ? status.last_cpu : -1;
}

static bool competes_for(const struct process_entry *entry, const struct cpu_list *cpus)
{
    const int last = entry->status.threads == 1 ? last_cpu_of(entry->pid) : -1;
    if (last >= 0)
        return cpu_list_has(cpus, last);
    cpu_set_t allowed;
    if (sched_getaffinity(entry->pid, sizeof allowed, &allowed) < 0)
        return true;
    for (size_t i = 0; i < cpus->count; i++)
        if (CPU_ISSET((size_t)cpus->ids[i], &allowed))
            return true;
    return false;
}

void attribute_cpus(struct timeline *timeline, const struct process_table *processes,
                    const struct cpu_list *cpus)
{
    const double seconds = last_seconds(timeline);
    double *used = alloc_zeroed(processes->entries.count + 1, sizeof *used);
    for (size_t i = 0; i < processes->entries.count; i++) {
        const struct process_entry *entry = processes->entries.items[i];
        // These run on behalf of others, as often as not the victim.
        const bool proxy =
            entry->status.kernel_thread && (text_starts(entry->status.name, "kworker") ||
                                            text_starts(entry->status.name, "ksoftirqd"));
        if (entry->kinship == KIN_OTHER && !proxy && load_of(entry)->cpu_share >= MIN_CPU_SHARE &&
            competes_for(entry, cpus))
            used[i] = load_of(entry)->cpu_share * seconds;
    }
    enter_heaviest(timeline, processes, NULL, used, MIN_CPU_SHARE * seconds / 2);
    free(used);
}
