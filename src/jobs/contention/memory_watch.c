#include "jobs/contention/memory_watch.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "jobs/contention/actors.h"
#include "jobs/contention/loads.h"
#include "topo/cgroup.h"
#include "topo/mount_table.h"

#include <string.h>
#include <unistd.h>

#define NOTABLE_BYTES 4e6
#define NOTABLE_REREAD_BYTES_PER_SECOND 100e3

// Pages that were read again after eviction, from files or from swap.
static double read_refaults(const char *file)
{
    char *text = sysfile_text("%s", file);
    const double pages = sysfile_field(text, "workingset_refault_file") +
                         sysfile_field(text, "workingset_refault_anon");
    free(text);
    return pages;
}

// The victim's own cgroup leaves out the refaults of others, but not every kernel counts them
// there.
static void choose_file(struct memory_watch *watch, pid_t member)
{
    char *directory = cgroup_directory(member, "memory", NULL);
    text_set(&watch->file, "%s/memory.stat", directory ? directory : "/proc");
    if (!known(read_refaults(watch->file)))
        text_set(&watch->file, "/proc/vmstat");
    watch->member = member;
    watch->refaults = read_refaults(watch->file);
    free(directory);
}

// Under a limit, only those who share it can push the victim out.
static bool shares_memory(const struct limit_watch *limits, pid_t pid)
{
    char membership[4096];
    task_file_read(pid, 0, "cgroup", membership, sizeof membership);
    bool limited = false;
    FOR_EACH (followed, limits->limits) {
        if (followed.limit->kind != LIMIT_MEMORY)
            continue;
        limited = true;
        const char *line = strstr(membership, "memory:/") ?: strstr(membership, "0::/");
        char *own =
            line ? text_copy_part(strchr(line, '/'), strcspn(strchr(line, '/'), "\n")) : NULL;
        const bool inside = own && path_below(own, followed.limit->cgroup);
        free(own);
        if (inside)
            return true;
    }
    return !limited;
}

// A process takes memory by growing, or by pulling its own files through the cache.
static void enter_takers(struct timeline *timeline, const struct process_table *processes,
                         const struct limit_watch *limits)
{
    struct user_list users = {0};
    FOR_EACH (entry, processes->entries) {
        struct process_load *load = load_of(entry);
        double bytes = load->grown_bytes;
        load->grown_bytes = 0;
        if (entry->seconds > 0)
            bytes += (entry->used.io.read_bytes + entry->used.io.write_bytes) / entry->seconds *
                     timeline_last_seconds(timeline);
        if (bytes >= NOTABLE_BYTES && !entry->gone && entry->kinship == KIN_OTHER &&
            shares_memory(limits, entry->pid))
            user_for(&users, entry)->load.bytes = bytes;
    }
    actors_enter(timeline, processes, DEVICE_RAM, &users, 0);
    free(users.items);
}

void memory_watch_sample(struct memory_watch *watch, struct timeline *timeline,
                         const struct victim *victim, const struct process_table *processes,
                         const struct limit_watch *limits)
{
    if (victim->tree.count == 0)
        return;
    if (watch->member != victim->tree.items[0])
        choose_file(watch, victim->tree.items[0]);
    const double refaults = read_refaults(watch->file);
    const double rate = (refaults - watch->refaults) * (double)sysconf(_SC_PAGESIZE) /
                        timeline_last_seconds(timeline);
    watch->refaults = refaults;
    const double reread = rate >= 0 ? fmin(rate, victim->read_bytes_per_second) : NAN;
    timeline_put(timeline, &timeline->victim_reread_bytes_per_second, reread);
    if (reread >= NOTABLE_REREAD_BYTES_PER_SECOND && reread >= victim->read_bytes_per_second / 2)
        enter_takers(timeline, processes, limits);
}

void memory_watch_free(struct memory_watch *watch)
{
    free(watch->file);
}
