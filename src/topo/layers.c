#include "topo/layers.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/device.h"

#include <fnmatch.h>

static bool add_once(struct text_list *list, const char *name)
{
    const bool absent = !text_list_has(list, name);
    if (absent)
        text_list_add(list, name);
    return absent;
}

static bool is_thin_pool(const char *name)
{
    char *uuid = sysfile_text(SYS_BLOCK "/dm/uuid", name);
    const bool pool = uuid && fnmatch("LVM-*-tpool", uuid, 0) == 0;
    free(uuid);
    return pool;
}

static void descend(struct mount *mount, const char *name)
{
    char *whole = device_whole(name);
    if (add_once(&mount->layers, whole)) {
        struct text_list below = {0};
        device_below(whole, &below);
        if (below.count == 0)
            text_list_add(&mount->disks, whole);
        char *backing = sysfile_text(SYS_BLOCK "/loop/backing_file", whole);
        if (backing)
            LIST_PUSH(mount->backing_files, backing);
        if (!mount->thin_pool && is_thin_pool(whole))
            mount->thin_pool = text_copy(whole);
        FOR_EACH (lower, below)
            descend(mount, lower);
        text_list_free(&below);
    }
    free(whole);
}

void layers_add(struct mount *mount, const char *device)
{
    add_once(&mount->devices, device);
    char *whole = device_whole(device);
    add_once(&mount->queues, whole);
    free(whole);
    descend(mount, device);
}

static bool queues_requests(const char *name)
{
    struct text_list paths = {0};
    device_paths(name, &paths);
    const bool queues = paths.count > 0 || sysfile_exists(SYS_BLOCK "/mq", name);
    text_list_free(&paths);
    return queues;
}

// A flush is counted by the first request queue that it meets and by none below: by dm-multipath,
// say, and not by its paths. Layers without one pass it down. False if it can reach the bottom
// uncounted, as in a zvol.
static bool find_flush_queues(const char *name, struct text_list *found, int depth)
{
    if (queues_requests(name)) {
        add_once(found, name);
        return true;
    }
    struct text_list below = {0};
    if (depth < MAX_DEVICE_DEPTH)
        device_below(name, &below);
    bool counted = below.count > 0;
    FOR_EACH (lower, below)
        counted &= find_flush_queues(lower, found, depth + 1);
    text_list_free(&below);
    return counted;
}

void layers_finish(struct mount *mount)
{
    if (mount->devices.count == 0)
        return;
    bool counted = true;
    mount->node = device_node(mount->devices.items[0]);
    FOR_EACH (queue, mount->queues) {
        counted &= find_flush_queues(queue, &mount->flush_queues, 0);
        if (device_node(queue) != mount->node)
            mount->node = -1;
    }
    if (!counted)
        text_list_free(&mount->flush_queues);
    mount->memory_backed = true;
    FOR_EACH (disk, mount->disks)
        mount->memory_backed &= device_is_memory(disk);
}
