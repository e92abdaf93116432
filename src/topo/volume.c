#include "topo/volume.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "model/mount_path.h"
#include "topo/device.h"
#include "topo/mount_table.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static bool is_memory_type(const char *type)
{
    return text_equal(type, "tmpfs") || text_equal(type, "ramfs") || text_equal(type, "rootfs") ||
           text_equal(type, "devtmpfs") || text_equal(type, "hugetlbfs");
}

static void list_btrfs_members(const char *device, struct text_list *members)
{
    struct text_list systems = {0};
    sysfile_list(&systems, "/sys/fs/btrfs");
    FOR_EACH (uuid, systems)
        if (members->count == 0 && sysfile_exists("/sys/fs/btrfs/%s/devices/%s", uuid, device))
            sysfile_list(members, "/sys/fs/btrfs/%s/devices", uuid);
    text_list_free(&systems);
}

static void add_members(struct mount *mount, const char *device, const char *type)
{
    struct text_list members = {0};
    if (text_equal(type, "btrfs"))
        list_btrfs_members(device, &members);
    if (members.count == 0)
        text_list_add(&members, device);
    FOR_EACH (member, members)
        layers_add(mount, member);
    text_list_free(&members);
}

static bool lacks_journal(const char *device, const char *type)
{
    char *task = sysfile_text("/sys/fs/ext4/%s/journal_task", device);
    const bool lacks = text_equal(task, "<none>") || text_equal(type, "ext2") ||
                       text_equal(type, "vfat") || text_equal(type, "exfat");
    free(task);
    return lacks;
}

// btrfs has a made-up device number, and names a real device as its source.
static char *device_of(const struct mount_entry *entry)
{
    if (major(entry->number) != 0)
        return device_named_by_number(entry->number);
    return text_starts(entry->source, "/dev/") && !entry->pseudo
               ? device_named_by_path(entry->source)
               : NULL;
}

static const struct mount_entry *upper_of(const struct mount_table *table,
                                          const struct mount_entry *overlay)
{
    // As a container's root, an overlay names a directory of the host's.
    if (!overlay->upper || overlay->upper[0] != '/' || text_equal(overlay->path, "/"))
        return NULL;
    const struct mount_entry *upper = mount_table_find(table, overlay->upper, overlay);
    return upper && !upper->upper ? upper : NULL;
}

// An overlay reports its upper file system's size and inode count as its own. A container nearly
// always has that file system mounted too, if only for /etc/hosts.
static const struct mount_entry *upper_by_size(const struct mount_table *table,
                                               const struct mount_entry *overlay)
{
    struct statfs own;
    if (!overlay->upper || statfs(overlay->path, &own) < 0)
        return NULL;
    const struct mount_entry *match = NULL;
    FOR_EACH (entry, *table) {
        struct statfs other;
        if (major(entry->number) == 0 || statfs(entry->path, &other) < 0 ||
            other.f_blocks != own.f_blocks || other.f_files != own.f_files)
            continue;
        if (match && match->number != entry->number)
            return NULL;
        match = entry;
    }
    return match;
}

// ZFS has a cache of its own, which no look at the page cache shows, and direct I/O since 2.3.
static bool is_zfs_without_direct_io(const char *type)
{
    char *version = text_equal(type, "zfs") ? sysfile_text("/sys/module/zfs/version") : NULL;
    const bool old = version && strverscmp(version, "2.3") < 0;
    free(version);
    return old;
}

static void stand_on(struct mount *mount, const struct mount_entry *store)
{
    char *device = device_of(store);
    if (device) {
        add_members(mount, device, store->type);
        mount->no_journal |= lacks_journal(device, store->type);
    }
    if (mount->device)
        free(device);
    else
        mount->device = device;
    mount->memory_backed |= is_memory_type(store->type);
    mount->network |= store->network;
    mount->ignores_direct |= is_zfs_without_direct_io(store->type);
}

// Where stores of different kinds are pooled, no one counter sees every file.
static bool are_alike(const struct fuse_facts *facts)
{
    size_t on_devices = 0;
    size_t in_memory = 0;
    FOR_EACH (store, facts->stores) {
        char *device = device_of(store);
        on_devices += device != NULL;
        in_memory += is_memory_type(store->type);
        free(device);
    }
    return facts->stores.count == 1 || MAX(on_devices, in_memory) == facts->stores.count;
}

static void follow_fuse(struct mount *mount, const struct mount_table *table,
                        const struct mount_entry *entry)
{
    const struct fuse_facts facts = fuse_facts_of(table, entry);
    if (facts.drops_syncs)
        text_set(&mount->drops_syncs, "%s", facts.drops_syncs);
    if (facts.stores.count == 1)
        text_set(&mount->upper_mount, "%s", facts.stores.items[0]->path);
    if (are_alike(&facts))
        FOR_EACH (store, facts.stores)
            stand_on(mount, store);
    free(facts.stores.items);
}

static const char *option_dropping_syncs(const struct mount *mount)
{
    static const char *const options[] = {"volatile", "fsync=volatile", "nostrictsync"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (mount_has_option(mount, options[i]))
            return options[i];
    return NULL;
}

// A btrfs subvolume or a server's folder is mounted from a directory too, but on purpose.
static bool shows_a_directory(const struct mount *mount, const struct mount_entry *entry)
{
    char *subvolume = text_format("subvol=%s", entry->root);
    const bool part =
        !text_equal(entry->root, "/") && !entry->network && !mount_has_option(mount, subvolume);
    free(subvolume);
    return part;
}

static struct mount *mount_of(const struct mount_table *table, const struct mount_entry *entry,
                              const struct mount_entry *upper)
{
    struct mount *mount = schema_new(&mount_schema);
    mount->path = text_copy(entry->path);
    mount->source = text_copy(entry->source);
    mount->type = text_copy(entry->type);
    mount->options = text_copy(entry->options);
    mount->read_only = entry->read_only;
    mount->upper_mount = upper ? text_copy(upper->path) : NULL;
    mount->bound_directory = shows_a_directory(mount, entry) ? text_copy(entry->root) : NULL;
    mount->drops_syncs = text_copy(option_dropping_syncs(mount));
    mount->ignores_direct = mount_has_option(mount, "data=journal");
    stand_on(mount, upper ? upper : entry);
    follow_fuse(mount, table, upper ? upper : entry);
    layers_finish(mount);
    return mount;
}

static const struct mount_entry *entry_holding(const struct mount_table *table, const char *path,
                                               const struct statx *status)
{
    if (status->stx_mask & STATX_MNT_ID && !*sysfile_root())
        FOR_EACH (entry, *table)
            if ((uint64_t)entry->id == status->stx_mnt_id)
                return entry;
    char *resolved = realpath(path, NULL);
    const struct mount_entry *entry = resolved ? mount_table_find(table, resolved, NULL) : NULL;
    free(resolved);
    return entry;
}

struct mount *volume_of(const char *path, struct error *error)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &status) < 0) {
        error_set(error, ERROR_REFUSED,
                  "cannot look at %s: %s. Check the path and its permissions.", path,
                  strerror(errno));
        return NULL;
    }
    struct mount_table table = mount_table_read();
    const bool is_device = S_ISBLK(status.stx_mode);
    const struct mount_entry *entry = is_device ? NULL : entry_holding(&table, path, &status);
    struct mount *mount;
    if (entry) {
        const struct mount_entry *upper = upper_of(&table, entry);
        mount = mount_of(&table, entry, upper ? upper : upper_by_size(&table, entry));
    } else {
        // Also for a chroot, whose own mount is not in its table.
        const dev_t number = is_device ? makedev(status.stx_rdev_major, status.stx_rdev_minor)
                                       : makedev(status.stx_dev_major, status.stx_dev_minor);
        mount = schema_new(&mount_schema);
        mount->source = is_device ? text_copy(path) : NULL;
        mount->device = device_named_by_number(number);
        if (mount->device)
            layers_add(mount, mount->device);
        layers_finish(mount);
        mount->read_only = mount->device && sysfile_number(SYS_BLOCK "/ro", mount->device) == 1;
    }
    mount_table_free(&table);
    return mount;
}

static bool stores_files(const struct mount_entry *entry)
{
    if (text_equal(entry->type, "tmpfs") || text_equal(entry->type, "ramfs"))
        return !entry->read_only && !text_equal(entry->path, "/dev") &&
               !path_below(entry->path, "/sys") && !path_below(entry->path, "/proc");
    // libmount takes any FUSE mount without a subtype for a kernel file system. bindfs has none.
    if (text_equal(entry->type, "fuse"))
        return entry->source[0] == '/' && !text_starts(entry->source, "/dev/");
    // Package images, such as snaps, come by the dozen and take no data.
    return text_equal(entry->type, "overlay") ||
           (!entry->pseudo && !text_equal(entry->type, "squashfs"));
}

// Of the mounts of one file system: a writable one, and then one that shows the most of it.
static bool is_better(const struct mount_entry *entry, const struct mount_entry *other)
{
    if (entry->read_only != other->read_only)
        return other->read_only;
    return strlen(entry->root) < strlen(other->root);
}

void volume_list(struct mount_list *mounts)
{
    struct mount_table table = mount_table_read();
    struct mount_table chosen = {0};
    FOR_EACH (entry, table) {
        if (!stores_files(entry) || mount_table_find(&table, entry->path, NULL) != entry)
            continue;
        size_t at = 0;
        while (at < chosen.count && chosen.items[at]->number != entry->number)
            at++;
        if (at == chosen.count)
            LIST_PUSH(chosen, entry);
        else if (is_better(entry, chosen.items[at]))
            chosen.items[at] = entry;
    }
    FOR_EACH (entry, chosen) {
        struct mount *mount = mount_of(&table, entry, upper_of(&table, entry));
        FOR_EACH (other, table)
            if (other != entry && other->number == entry->number &&
                mount_table_find(&table, other->path, NULL) == other)
                text_list_add(&mount->other_paths, other->path);
        LIST_PUSH(*mounts, mount);
    }
    free(chosen.items);
    mount_table_free(&table);
}

static char *mounted_as(const struct mount_table *table, const char *name)
{
    char *reason = NULL;
    FOR_EACH (entry, *table) {
        struct mount *mount = mount_of(table, entry, NULL);
        if (!reason && text_list_has(&mount->devices, name))
            reason = text_format("%s is mounted on %s", name, entry->path);
        schema_free(&mount_schema, mount);
    }
    return reason;
}

static bool is_path_of(const char *path, const char *name)
{
    char *named = path && text_starts(path, "/dev/") ? device_named_by_path(path) : NULL;
    const bool same = text_equal(named, name);
    free(named);
    return same;
}

static char *swapped_on(const char *name)
{
    struct text_list words = {0};
    char *swaps = sysfile_text("/proc/swaps");
    text_split(swaps ? swaps : "", " \t\n", &words);
    bool found = false;
    FOR_EACH (word, words)
        found |= is_path_of(word, name);
    text_list_free(&words);
    free(swaps);
    return found ? text_format("%s is in use as swap", name) : NULL;
}

static char *held_by(const char *name)
{
    struct text_list holders = {0};
    struct text_list all = {0};
    sysfile_list(&holders, SYS_BLOCK "/holders", name);
    sysfile_list(&all, "/sys/class/block");
    FOR_EACH (other, all) {
        char *backing = sysfile_text(SYS_BLOCK "/loop/backing_file", other);
        if (is_path_of(backing, name))
            text_list_add(&holders, other);
        free(backing);
    }
    char *reason = holders.count ? text_format("%s is held by %s", name, holders.items[0]) : NULL;
    text_list_free(&holders);
    text_list_free(&all);
    return reason;
}

char *volume_in_use(const char *device)
{
    char *name = device_named_by_path(device);
    if (!name)
        return text_copy("it is not in /sys, so its users cannot be seen");
    struct text_list overlapping = {0};
    text_list_add(&overlapping, name);
    device_partitions(name, &overlapping);
    LIST_PUSH(overlapping, device_whole(name));
    struct mount_table table = mount_table_read();
    char *reason = NULL;
    FOR_EACH (each, overlapping) {
        reason = reason ? reason : mounted_as(&table, each);
        reason = reason ? reason : swapped_on(each);
        reason = reason ? reason : held_by(each);
    }
    mount_table_free(&table);
    text_list_free(&overlapping);
    free(name);
    return reason;
}
