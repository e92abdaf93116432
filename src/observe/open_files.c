#include "observe/open_files.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "observe/process.h"
#include "topo/device.h"
#include "topo/mount_table.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#define MAX_DESCRIPTORS 256
#define MAX_PLACES 256

struct place {
    dev_t number;
    bool found;
    struct text_list names; // none for a file system in memory
};

struct place_cache {
    LIST(struct place) places;
};

struct place_cache *place_cache_new(void)
{
    return alloc_zeroed(1, sizeof(struct place_cache));
}

static void forget(struct place_cache *cache)
{
    for (size_t i = 0; i < cache->places.count; i++)
        text_list_free(&cache->places.items[i].names);
    cache->places.count = 0;
}

void place_cache_free(struct place_cache *cache)
{
    if (!cache)
        return;
    forget(cache);
    free(cache->places.items);
    free(cache);
}

static bool add_disks(char *device, struct place *place)
{
    if (!device)
        return false;
    device_leaves(device, &place->names);
    free(device);
    return true;
}

// btrfs, overlays and network file systems have device numbers that no disk has.
static bool place_by_mount(int mount_id, struct place *place)
{
    struct mount_table table = mount_table_read();
    const struct mount_entry *mount = NULL;
    FOR_EACH (entry, table)
        if (entry->id == mount_id || (!mount && entry->number == place->number))
            mount = entry;
    if (mount && mount->upper)
        mount = mount_table_find(&table, mount->upper, mount);
    if (mount && !mount->pseudo && !text_equal(mount->type, "tmpfs") &&
        !add_disks(device_named_by_number(mount->number), place) &&
        !(mount->source && text_starts(mount->source, "/dev/") &&
          add_disks(device_named_by_path(mount->source), place)))
        text_list_add(&place->names, mount->path);
    const bool found = mount != NULL;
    mount_table_free(&table);
    return found;
}

dev_t device_of_file(const struct statx *file)
{
    return S_ISBLK(file->stx_mode) ? makedev(file->stx_rdev_major, file->stx_rdev_minor)
                                   : makedev(file->stx_dev_major, file->stx_dev_minor);
}

static const struct place *place_of(struct place_cache *cache, const struct statx *file)
{
    const dev_t number = device_of_file(file);
    for (size_t i = 0; i < cache->places.count; i++)
        if (cache->places.items[i].number == number)
            return &cache->places.items[i];
    if (cache->places.count == MAX_PLACES)
        forget(cache);
    struct place place = {.number = number};
    place.found =
        add_disks(device_named_by_number(number), &place) ||
        place_by_mount(file->stx_mask & STATX_MNT_ID ? (int)file->stx_mnt_id : -1, &place);
    LIST_PUSH(cache->places, place);
    return &cache->places.items[cache->places.count - 1];
}

bool open_files_places(struct place_cache *cache, pid_t pid, struct text_list *places)
{
    struct pid_list fds = {0};
    process_descriptors(pid, &fds);
    bool complete = fds.count > 0 && fds.count <= MAX_DESCRIPTORS;
    // A server's data files are among its first descriptors, and those in use among its last.
    for (size_t i = 0; i < MIN(fds.count, MAX_DESCRIPTORS); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/proc/%d/fd/%d", sysfile_root(), pid,
                 fds.items[i % 2 ? fds.count - 1 - i / 2 : i / 2]);
        struct statx file;
        if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &file) < 0 ||
            !(S_ISREG(file.stx_mode) || S_ISDIR(file.stx_mode) || S_ISBLK(file.stx_mode)))
            continue;
        const struct place *place = place_of(cache, &file);
        complete &= place->found;
        FOR_EACH (name, place->names)
            text_list_add_new(places, name);
    }
    free(fds.items);
    return complete;
}
