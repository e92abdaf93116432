#include "jobs/contention/disk_watch.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "jobs/contention/attribution.h"
#include "jobs/contention/probe_target.h"
#include "observe/cgroup_usage.h"
#include "observe/mount_counters.h"
#include "observe/provider_limits.h"

#include <string.h>
#include <sys/sysmacros.h>

#define CGROUPS_SHARE 0.001
#define UNNAMED_BYTES_PER_SECOND 100e3
// In the unit of io_load_weight.
#define NOTABLE_WEIGHT_PER_SECOND 5.0
// A mean of fewer requests says little.
#define MIN_TIMED_REQUESTS 2
// A disk with a shorter queue cannot be at a limit, so its provider need not be asked.
#define ASKING_QUEUE 0.5
#define MAX_FOLLOWED 8

// The disks under one or more tracks.
struct watched_disk {
    const char *device;
    const struct mount *mount;
    struct text_list places;
    struct number_list top_numbers, bottom_numbers;
    struct device_counters bottom, top; // running totals
    struct device_counters moved;       // at the top, in the last sample
    double owned_requests;              // by known users, in the sample before
    unsigned unowned_samples;           // in a row
    struct provider_counters provider;
    struct cgroup_traffic_list cgroups;
    double cgroups_read_at;
};

struct disk_watch {
    struct timeline *timeline;
    struct tracer *tracer;
    LIST(struct watched_disk) disks;
    struct cpu_budget cgroups_budget;
};

// On one disk, the bottom counts what programs ask for too, and covers its other volumes as well.
static void read_counters(const struct mount *mount, struct device_counters *top,
                          struct device_counters *bottom)
{
    if (mount->disks.count == 1 && mount->layers.count <= 1) {
        *top = *bottom = device_counters_read(&mount->disks);
        return;
    }
    const struct device_counters own = mount_counters_read(mount).own;
    *bottom = mount->disks.count > 0 ? device_counters_read(&mount->disks) : own;
    *top = mount->disks.count == 1 ? *bottom : own;
    // A flush goes to all the members at once.
    const double members = fmax((double)mount->flush_queues.count, 1);
    top->flushes = own.flushes / members;
    top->flush_seconds = own.flush_seconds / members;
}

static void trace_devices(struct tracer *tracer, const struct text_list *names,
                          struct number_list *numbers)
{
    FOR_EACH (name, *names) {
        char *text = sysfile_text("/sys/class/block/%s/dev", name);
        const char *colon = text ? strchr(text, ':') : NULL;
        if (colon) {
            const dev_t number =
                makedev((unsigned)strtoul(text, NULL, 10), (unsigned)strtoul(colon + 1, NULL, 10));
            tracer_watch_device(tracer, number);
            LIST_PUSH(*numbers, (double)number);
        }
        free(text);
    }
}

static void find_serials(struct track *track, const struct mount *mount)
{
    static const char *const files[] = {"serial", "device/serial", "device/wwid"};
    FOR_EACH (disk, mount->disks) {
        struct text_list words = {0};
        for (size_t i = 0; words.count == 0 && i < COUNT_OF(files); i++) {
            char *text = sysfile_text("/sys/class/block/%s/%s", disk, files[i]);
            text_split(text ? text : "", " \t", &words);
            free(text);
        }
        if (words.count > 0)
            LIST_PUSH(track->serials, text_join(&words, " "));
        text_list_free(&words);
    }
}

static void watch_disk(struct disk_watch *watch, const char *device, const struct mount *mount)
{
    FOR_EACH (disk, watch->disks)
        if (text_equal(disk.device, device))
            return;
    struct watched_disk disk = {device, mount, .provider = provider_disks_read(&mount->disks)};
    read_counters(mount, &disk.top, &disk.bottom);
    FOR_EACH (name, mount->disks)
        text_list_add(&disk.places, name);
    if (disk.places.count == 0 && mount->path)
        text_list_add(&disk.places, mount->path);
    if (watch->tracer) {
        trace_devices(watch->tracer, &mount->queues, &disk.top_numbers);
        trace_devices(watch->tracer, &mount->disks, &disk.bottom_numbers);
    }
    LIST_PUSH(watch->disks, disk);
}

struct disk_watch *disk_watch_start(struct timeline *timeline, const struct mount_list *mounts,
                                    struct tracer *tracer)
{
    struct disk_watch *watch = alloc_zeroed(1, sizeof *watch);
    *watch = (struct disk_watch){timeline, tracer, .cgroups_budget = {CGROUPS_SHARE}};
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        if (!mounts->items[i])
            continue;
        find_serials(timeline->tracks.items[i], mounts->items[i]);
        watch_disk(watch, timeline->tracks.items[i]->device, mounts->items[i]);
    }
    return watch;
}

static void put_rate(const struct timeline *timeline, struct number_list *column, double amount)
{
    timeline_put(timeline, column, amount / timeline_last_seconds(timeline));
}

static void put_counters(const struct timeline *timeline, struct track *track,
                         const struct device_counters *top, const struct device_counters *bottom)
{
    const double ops = bottom->reads + bottom->writes;
    // Time in the queue is booked only when a request completes, so a stall shows as none.
    if (ops == 0 && known(bottom->in_flight))
        timeline_put(timeline, &track->queue, bottom->in_flight);
    else
        put_rate(timeline, &track->queue, bottom->queue_seconds);
    timeline_put(timeline, &track->wait_ns,
                 (bottom->read_seconds + bottom->write_seconds) * 1e9 / ops);
    put_rate(timeline, &track->ops_per_second, ops);
    put_rate(timeline, &track->bytes_per_second, bottom->read_bytes + bottom->write_bytes);
    put_rate(timeline, &track->reads_per_second, top->reads);
    put_rate(timeline, &track->writes_per_second, top->writes);
    put_rate(timeline, &track->read_bytes_per_second, top->read_bytes);
    put_rate(timeline, &track->write_bytes_per_second, top->write_bytes);
    timeline_put(timeline, &track->read_wait_ns, top->read_seconds * 1e9 / top->reads);
    timeline_put(timeline, &track->write_wait_ns, top->write_seconds * 1e9 / top->writes);
    put_rate(timeline, &track->flushes_per_second, top->flushes);
    put_rate(timeline, &track->flush_share, top->flush_seconds);
    timeline_put(timeline, &track->flush_ns, top->flush_seconds * 1e9 / top->flushes);
    put_rate(timeline, &track->discards_per_second, top->discards);
    put_rate(timeline, &track->discard_share, top->discard_seconds);
}

static struct provider_excess ask_provider(struct watched_disk *disk,
                                           const struct device_counters *moved, double seconds)
{
    if (!disk->provider.reported || !(moved->queue_seconds >= ASKING_QUEUE * seconds))
        return (struct provider_excess){0};
    const struct provider_counters now = provider_disks_read(&disk->mount->disks);
    const struct provider_excess excess = provider_excess_since(&now, &disk->provider);
    if (now.reported)
        disk->provider = now;
    return excess;
}

void disk_watch_count(struct disk_watch *watch)
{
    const double seconds = timeline_last_seconds(watch->timeline);
    for (size_t i = 0; i < watch->disks.count; i++) {
        struct watched_disk *disk = &watch->disks.items[i];
        const struct device_counters top = disk->top;
        const struct device_counters bottom = disk->bottom;
        read_counters(disk->mount, &disk->top, &disk->bottom);
        disk->moved = device_counters_since(&disk->top, &top);
        const struct device_counters below = device_counters_since(&disk->bottom, &bottom);
        const struct provider_excess excess = ask_provider(disk, &below, seconds);
        FOR_EACH (track, watch->timeline->tracks) {
            if (!text_equal(track->device, disk->device))
                continue;
            put_counters(watch->timeline, track, &disk->moved, &below);
            if (disk->provider.reported)
                timeline_put(watch->timeline, &track->over_limit_share,
                             fmin(excess.seconds / seconds, 1));
            if (excess.limit)
                text_set(&track->provider_limit, "%s", excess.limit);
        }
    }
}

static bool holds_victim(const struct process_table *processes, const char *cgroup)
{
    bool holds = false;
    FOR_EACH (entry, processes->entries) {
        char *own = !holds && entry->kinship == KIN_SUBJECT ? process_cgroup(entry->pid) : NULL;
        holds |= text_equal(own, cgroup);
        free(own);
    }
    return holds;
}

// Without root, other users' processes cannot be read, but their cgroups can.
static void name_cgroups(const struct disk_watch *watch, struct watched_disk *disk,
                         const struct process_table *processes, double unnamed_rate)
{
    const double now = timeline_start_of(watch->timeline, watch->timeline->end_seconds.count);
    struct cgroup_traffic_list cgroups = cgroup_traffic_read(&disk->mount->queues);
    FOR_EACH (after, cgroups) {
        FOR_EACH (before, disk->cgroups) {
            const double bytes = after.bytes - before.bytes;
            if (text_equal(after.cgroup, before.cgroup) &&
                bytes / (now - disk->cgroups_read_at) >= unnamed_rate / 4 &&
                !holds_victim(processes, after.cgroup))
                actors_enter_cgroup(watch->timeline, disk->device, after.cgroup,
                                    &(struct io_load){bytes});
        }
    }
    cgroup_traffic_free(&disk->cgroups);
    disk->cgroups = cgroups;
    disk->cgroups_read_at = now;
}

static struct device_counters without_probes(const struct timeline *timeline,
                                             const struct watched_disk *disk)
{
    struct device_counters rest = disk->moved;
    FOR_EACH (track, timeline->tracks) {
        if (!track->probe || !text_equal(track->device, disk->device))
            continue;
        const double bytes = track->probe_bytes_per_second * timeline_last_seconds(timeline);
        const double written =
            track->probe == PROBE_COMMIT ? bytes : track->behind_cache * bytes / 2;
        rest.read_bytes -= bytes - written;
        rest.reads -= (bytes - written) / PROBE_BLOCK_BYTES;
        rest.write_bytes -= written;
        rest.writes -= written / PROBE_BLOCK_BYTES;
        rest.flushes -= track->probe == PROBE_COMMIT ? written / PROBE_BLOCK_BYTES : 0;
    }
    return rest;
}

// A look at every process may have to wait for its budget, but one at these few need not.
static void follow_heavy_users(const struct process_table *processes, const struct user_list *users,
                               double requests)
{
    FOR_EACH (user, *users) {
        struct process_entry *entry = process_table_find(processes, user.pid);
        if (entry && (user.load.reads + user.load.writes) * MAX_FOLLOWED >= requests)
            entry->followed = true;
    }
}

static bool is_unowned(const struct disk_watch *watch, const struct watched_disk *disk)
{
    const struct device_counters moved = without_probes(watch->timeline, disk);
    const double seconds = timeline_last_seconds(watch->timeline);
    return disk->top_numbers.count == 0 && disk->moved.queue_seconds >= ASKING_QUEUE * seconds &&
           (moved.discards > 0 ||
            moved.reads + moved.writes >
                1.5 * disk->owned_requests + NOTABLE_WEIGHT_PER_SECOND * seconds);
}

bool disk_watch_wants_owner(const struct disk_watch *watch)
{
    FOR_EACH (disk, watch->disks)
        if (disk.unowned_samples < SEARCHING_SAMPLES && is_unowned(watch, &disk))
            return true;
    return false;
}

bool disk_watch_is_traced(const struct disk_watch *watch)
{
    FOR_EACH (disk, watch->disks)
        if (disk.top_numbers.count == 0)
            return false;
    return true;
}

static void put_victim(const struct timeline *timeline, struct track *track,
                       const struct user *victim)
{
    put_rate(timeline, &track->victim_bytes_per_second, victim->load.bytes);
    put_rate(timeline, &track->victim_reads_per_second, victim->load.reads);
    put_rate(timeline, &track->victim_writes_per_second, victim->load.writes);
    put_rate(timeline, &track->victim_flushes_per_second, victim->load.flushes);
    put_rate(timeline, &track->victim_discards_per_second, victim->load.discards);
    if (victim->timed_requests >= MIN_TIMED_REQUESTS)
        timeline_put(timeline, &track->victim_wait_ns,
                     victim->request_seconds * 1e9 / victim->timed_requests);
}

static void attribute(struct disk_watch *watch, struct watched_disk *disk,
                      const struct process_table *processes, const struct traced_io_list *rows,
                      enum urgency urgency)
{
    struct timeline *timeline = watch->timeline;
    const double seconds = timeline_last_seconds(timeline);
    const struct device_counters moved = without_probes(timeline, disk);
    const bool traced = disk->top_numbers.count > 0;
    struct user_list users =
        traced ? attribute_by_trace(processes, rows, &disk->top_numbers, &disk->bottom_numbers)
               : attribute_by_files(processes, &disk->places, &moved, seconds);
    const struct user victim = users_total(&users, KIN_SUBJECT);
    const double named = actors_enter(timeline, processes, disk->device, &users,
                                      NOTABLE_WEIGHT_PER_SECOND * seconds);
    const struct io_load strangers = users_total(&users, KIN_OTHER).load;
    disk->owned_requests =
        victim.load.reads + victim.load.writes + strangers.reads + strangers.writes;
    disk->unowned_samples = is_unowned(watch, disk) ? disk->unowned_samples + 1 : 0;
    if (!traced)
        follow_heavy_users(processes, &users, disk->owned_requests);
    free(users.items);

    const double others = fmax(moved.read_bytes + moved.write_bytes - victim.load.bytes, named);
    if (traced || named > others / 2 || !(others >= UNNAMED_BYTES_PER_SECOND * seconds)) {
        cgroup_traffic_free(&disk->cgroups);
    } else if (cpu_budget_begin(&watch->cgroups_budget, urgency)) {
        name_cgroups(watch, disk, processes, others / seconds);
        cpu_budget_end(&watch->cgroups_budget);
    }
    FOR_EACH (track, timeline->tracks) {
        if (!text_equal(track->device, disk->device))
            continue;
        put_rate(timeline, &track->other_bytes_per_second, others);
        if (timeline_has_victim(timeline) && !timeline->victim_hidden)
            put_victim(timeline, track, &victim);
    }
}

void disk_watch_attribute(struct disk_watch *watch, const struct process_table *processes,
                          enum urgency urgency)
{
    struct traced_io_list rows = {0};
    tracer_io(watch->tracer, &rows);
    FOR_EACH (entry, processes->entries)
        entry->followed &= entry->used.cpu_seconds > 0;
    for (size_t i = 0; i < watch->disks.count; i++)
        attribute(watch, &watch->disks.items[i], processes, &rows, urgency);
    free(rows.items);
}

void disk_watch_free(struct disk_watch *watch)
{
    FOR_EACH (disk, watch->disks) {
        text_list_free(&disk.places);
        cgroup_traffic_free(&disk.cgroups);
        free(disk.top_numbers.items);
        free(disk.bottom_numbers.items);
    }
    free(watch->disks.items);
    free(watch);
}
