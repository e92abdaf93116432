#include "jobs/contention/probes.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "observe/counters.h"
#include "topo/device.h"
#include "topo/volume.h"

// Beyond this many devices samples get longer, so that reading them stays cheap.
#define DEVICES_PER_STEP 12

void track_set_mount(struct track *track, const struct mount *mount)
{
    track->device = mount->disks.count > 0 ? text_join(&mount->disks, "+")
                                           : text_format("%s", mount->type ?: "unknown");
    FOR_EACH (layer, mount->layers)
        text_list_add(&track->queues, layer);
}

// A whole device as a stack of its own, as iostat sees it.
static struct mount *stack_of(const char *name)
{
    struct mount *mount = schema_new(&mount_schema);
    text_list_add(&mount->devices, name);
    text_list_add(&mount->queues, name);
    text_list_add(&mount->layers, name);
    device_leaves(name, &mount->disks);
    FOR_EACH (disk, mount->disks) {
        text_list_add(&mount->flush_queues, disk);
        text_list_add_new(&mount->layers, disk);
    }
    return mount;
}

static void add_every_device(struct timeline *timeline, struct mount_list *mounts)
{
    struct text_list names = {0};
    sysfile_list(&names, "/sys/block");
    FOR_EACH (name, names) {
        const struct device_counters counters = device_counters_read(&(struct text_list){&name, 1});
        // The paths of a multipath namespace are hidden, and counted with it.
        if (!(counters.reads + counters.writes > 0) ||
            !(sysfile_number("/sys/block/%s/size", name) > 0) ||
            sysfile_number("/sys/block/%s/hidden", name) > 0)
            continue;
        struct track *track = schema_append(&track_schema, &timeline->tracks);
        LIST_PUSH(*mounts, stack_of(name));
        track_set_mount(track, mounts->items[mounts->count - 1]);
        text_set(&track->device, "%s", name);
        track->target = text_format("/dev/%s", name);
    }
    text_list_free(&names);
}

int passive_plan(const struct contention_job *job, struct timeline *timeline,
                 struct mount_list *mounts, struct error *error)
{
    for (size_t i = 0; i < job->directory_count; i++) {
        struct mount *mount = volume_of(job->directories[i], error);
        if (!mount)
            return -1;
        LIST_PUSH(*mounts, mount);
        if (mount->disks.count == 0 && !mount_is_nfs(mount))
            return REFUSE(error,
                          "%s has no device whose counters --passive could read. Leave out "
                          "--passive, and a probe times it.",
                          job->directories[i]);
        struct track *track = schema_append(&track_schema, &timeline->tracks);
        track->target = text_copy(job->directories[i]);
        track_set_mount(track, mount);
    }
    if (job->directory_count == 0)
        add_every_device(timeline, mounts);
    if (mounts->count == 0)
        return REFUSE(error,
                      "--passive finds no block device in use. Name a directory without it.");
    timeline->interval_seconds =
        MIN_SAMPLE_SECONDS * ceil((double)mounts->count / DEVICES_PER_STEP);
    return 0;
}
