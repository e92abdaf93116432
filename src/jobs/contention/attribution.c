#include "jobs/contention/attribution.h"

#include "base/text.h"
#include "jobs/contention/loads.h"

#include <linux/fs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

#define MIN_CPU_SHARE 0.02
// The block layer seldom sends more at once.
#define LARGEST_REQUEST_BYTES 1048576.0
// A small write that is made durable brings about this much journal, which no process is charged
// for.
#define JOURNAL_BYTES 24e3
#define SMALL_WRITE_BYTES 65536.0

// How good a process's claim to a disk's bytes is. Each gets only what the better ones left.
enum claim {
    CLAIM_SOLE,     // all of its files are there
    CLAIM_FITTING,  // some are, and the disk moved about as much as it did, or more
    CLAIM_PARTIAL,  // some are, but most of its I/O must have gone elsewhere
    CLAIM_MATCHING, // its files are not known, and its bytes match what is left
    CLAIM_NONE,
};

// One process's part in the reads, or in the writes.
struct portion {
    const struct process_entry *entry;
    enum claim claim;
    double bytes, size, requests;
};

struct portion_list {
    struct portion *items;
    size_t count;
};

static size_t places_shared(const struct text_list *opened, const struct text_list *places)
{
    size_t here = 0;
    FOR_EACH (place, *opened)
        here += text_list_has(places, place);
    return here;
}

static enum claim claim_of(const struct process_load *load, const struct text_list *places,
                           double bytes, double whole)
{
    const size_t here = places_shared(&load->places, places);
    if (here == 0)
        return load->places.count == 0 || !load->places_complete ? CLAIM_MATCHING : CLAIM_NONE;
    if (bytes > 1.5 * whole && here < load->places.count)
        return CLAIM_PARTIAL;
    return here == load->places.count ? CLAIM_SOLE : CLAIM_FITTING;
}

// Turns each portion's bytes on all disks into its part of this disk's `whole`.
static void share_bytes(const struct portion_list *portions, double whole)
{
    double left = known(whole) ? fmax(whole, 0) : INFINITY;
    for (enum claim claim = CLAIM_SOLE; claim <= CLAIM_NONE; claim++) {
        double wanted = 0;
        FOR_EACH (portion, *portions)
            wanted += portion.claim == claim ? portion.bytes : 0;
        const bool matches = left >= whole / 4 && wanted >= 0.7 * left && wanted <= 1.4 * left;
        const bool granted = claim < CLAIM_MATCHING || (claim == CLAIM_MATCHING && matches);
        const double part = granted && wanted > 0 ? fmin(left / wanted, 1) : 0;
        for (size_t i = 0; i < portions->count; i++)
            portions->items[i].bytes *= portions->items[i].claim == claim ? part : 1;
        left -= wanted * part;
    }
}

// Those whose calls account for their bytes made about one request for each call. The disk's other
// requests go to the rest by their bytes, and what nobody can own is left out.
static void share_requests(const struct portion_list *portions, double requests, double whole,
                           double journal_bytes)
{
    double counted = 0;
    double owned_bytes = 0;
    double other_bytes = 0;
    for (size_t i = 0; i < portions->count; i++) {
        struct portion *portion = &portions->items[i];
        portion->requests =
            portion->size > 0 ? portion->bytes / fmin(portion->size, LARGEST_REQUEST_BYTES) : 0;
        counted += portion->requests;
        other_bytes += portion->size > 0 ? 0 : portion->bytes;
        owned_bytes += portion->bytes +
                       (portion->size <= SMALL_WRITE_BYTES ? portion->requests * journal_bytes : 0);
    }
    const double owned = known(requests) ? fmax(requests, 0) * fmin(owned_bytes / whole, 1)
                                         : counted + other_bytes / SMALL_WRITE_BYTES;
    const double rest =
        other_bytes > 0 ? fmax(owned - counted, other_bytes / LARGEST_REQUEST_BYTES) : 0;
    for (size_t i = 0; i < portions->count; i++) {
        struct portion *portion = &portions->items[i];
        if (portion->bytes > 0)
            portion->requests = portion->size > 0
                                    ? portion->requests * fmax(owned - rest, 0) / counted
                                    : rest * portion->bytes / other_bytes;
    }
}

static struct portion_list share_out(const struct process_table *processes,
                                     const struct text_list *places,
                                     const struct device_counters *moved, double seconds,
                                     bool writes)
{
    const double whole = writes ? moved->write_bytes : moved->read_bytes;
    struct portion_list portions = {0};
    FOR_EACH (entry, processes->entries) {
        const struct process_load *load = load_of(entry);
        const double bytes =
            writes ? load->unplaced_write_bytes : load->read_bytes_per_second * seconds;
        if (entry->kinship != KIN_OURS && bytes >= 1)
            LIST_PUSH(portions, {entry, claim_of(load, places, bytes, whole), bytes,
                                 writes ? load->write_size : load->read_size});
    }
    share_bytes(&portions, whole);
    share_requests(&portions, writes ? moved->writes : moved->reads, whole,
                   writes ? JOURNAL_BYTES : 0);
    return portions;
}

// Discards are charged to nobody, but whoever asks for them waits in a call that says so.
static bool is_discarding(pid_t pid)
{
    char text[256];
    task_file_read(pid, 0, "syscall", text, sizeof text);
    char *at = text;
    const long call = strtol(at, &at, 10);
    strtoul(at, &at, 16);
    const unsigned long request = strtoul(at, &at, 16);
    return call == SYS_ioctl &&
           (request == FITRIM || request == BLKDISCARD || request == BLKSECDISCARD);
}

static void share_discards(const struct process_table *processes, const struct text_list *places,
                           double discards, struct user_list *users)
{
    struct place_cache *cache = NULL;
    FOR_EACH (entry, processes->entries) {
        const bool active = entry->status.state == 'D' || entry->used.cpu_seconds > 0;
        if (!active || entry->gone || entry->status.kernel_thread || !is_discarding(entry->pid))
            continue;
        cache = cache ? cache : place_cache_new();
        struct text_list opened = {0};
        open_files_places(cache, entry->pid, &opened);
        if (places_shared(&opened, places) > 0)
            user_for(users, entry)->load.discards = fmax(discards, 1);
        text_list_free(&opened);
    }
    place_cache_free(cache);
}

struct user_list attribute_by_files(const struct process_table *processes,
                                    const struct text_list *places,
                                    const struct device_counters *moved, double seconds)
{
    struct user_list users = {0};
    for (int writes = 0; writes <= 1; writes++) {
        struct portion_list portions = share_out(processes, places, moved, seconds, writes);
        FOR_EACH (portion, portions) {
            if (portion.bytes <= 0)
                continue;
            struct io_load *load = &user_for(&users, portion.entry)->load;
            load->bytes += portion.bytes;
            *(writes ? &load->writes : &load->reads) = portion.requests;
            if (!writes)
                continue;
            load->flushes = fmax(moved->flushes, 0) * fmin(portion.requests / moved->writes, 1);
            load_of(portion.entry)->unplaced_write_bytes -= portion.bytes;
        }
        free(portions.items);
    }
    const bool frozen = moved->in_flight > 0 && moved->reads + moved->writes <= 0;
    if (moved->discards > 0 || frozen)
        share_discards(processes, places, moved->discards, &users);
    return users;
}

static bool is_among(const struct number_list *devices, dev_t device)
{
    FOR_EACH (number, *devices)
        if (number == (double)device)
            return true;
    return false;
}

static void add_row(const struct process_table *processes, const struct traced_io *row,
                    struct user_list *users)
{
    // The table knows a brief process only by its parent.
    const struct process_entry *known_as = process_table_find(processes, row->pid);
    if (!known_as || known_as->gone)
        known_as = process_table_find(processes, row->parent);
    struct process_entry entry = {.pid = row->pid,
                                  .status.parent = row->parent,
                                  .kinship = known_as ? known_as->kinship : KIN_OTHER};
    snprintf(entry.status.name, sizeof entry.status.name, "%.15s", row->name);
    struct user *user = user_for(users, &entry);
    io_load_add(&user->load,
                &(struct io_load){(double)(row->read_bytes + row->write_bytes), (double)row->reads,
                                  (double)row->writes, (double)row->flushes, (double)row->discards},
                1);
    user->timed_requests += (double)row->completed;
    user->request_seconds += row->request_seconds;
}

struct user_list attribute_by_trace(const struct process_table *processes,
                                    const struct traced_io_list *rows,
                                    const struct number_list *top, const struct number_list *bottom)
{
    struct user_list users = {0};
    // A kernel thread works for others, so what cannot be traced back to them has no owner.
    FOR_EACH (row, *rows)
        if (row.pid > 0 && !row.kernel_thread && is_among(top, row.device))
            add_row(processes, &row, &users);
    const size_t at_top = users.count;
    FOR_EACH (row, *rows) {
        bool wanted = row.pid > 0 && !row.kernel_thread && !is_among(top, row.device) &&
                      is_among(bottom, row.device);
        for (size_t i = 0; wanted && i < at_top; i++)
            wanted = users.items[i].pid != row.pid;
        if (wanted)
            add_row(processes, &row, &users);
    }
    return users;
}

static bool competes_for(const struct process_entry *entry, const struct cpu_list *cpus)
{
    struct task_status status;
    if (entry->status.threads == 1 && task_status_read(entry->pid, 0, &status) &&
        status.last_cpu >= 0)
        return cpu_list_has(cpus, status.last_cpu);
    cpu_set_t allowed;
    if (sched_getaffinity(entry->pid, sizeof allowed, &allowed) < 0)
        return true;
    for (size_t i = 0; i < cpus->count; i++)
        if (CPU_ISSET((size_t)cpus->ids[i], &allowed))
            return true;
    return false;
}

struct user_list attribute_cpus(const struct process_table *processes, const struct cpu_list *cpus,
                                double seconds)
{
    struct user_list users = {0};
    FOR_EACH (entry, processes->entries) {
        // These run on behalf of others, as often as not the victim.
        const bool proxy =
            entry->status.kernel_thread && (text_starts(entry->status.name, "kworker") ||
                                            text_starts(entry->status.name, "ksoftirqd"));
        const double share = load_of(entry)->cpu_share;
        if (entry->kinship == KIN_OTHER && !proxy && share >= MIN_CPU_SHARE &&
            competes_for(entry, cpus))
            user_for(&users, entry)->load.bytes = share * seconds;
    }
    return users;
}
