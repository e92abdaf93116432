#include "model/storage.h"

#include "base/text.h"

#include <string.h>

const char *const device_kind_names[] = {
    "", "disk", "partition", "lvm", "crypt", "multipath", "mapper", "raid", "loop", "memory", NULL};

#define SCHEMA_OF struct mount
static const struct field mount_fields[] = {
    FIELD(path, TEXT, "Where it is mounted.", .privacy = PRIVATE_PATH),
    FIELD(other_paths, TEXTS, "Where else the file system is mounted, in whole or in part.",
          .privacy = PRIVATE_PATH),
    FIELD(source, TEXT, "What was mounted, as the mount table has it.", .privacy = PRIVATE_PATH),
    FIELD(type, TEXT, "The file system, such as ext4."),
    FIELD(options, TEXT, "Its mount options.", .privacy = PRIVATE_PATH),
    FIELD(device, TEXT, "The kernel's name for the mounted device, such as vda1 or dm-0."),
    FIELD(devices, TEXTS, "The devices whose counters see its I/O: several for a btrfs."),
    FIELD(queues, TEXTS, "The whole devices of those."),
    FIELD(layers, TEXTS, "Every whole device that its I/O passes, top first."),
    FIELD(flush_queues, TEXTS, "The layers that count its cache flushes."),
    FIELD(disks, TEXTS, "The disks at the bottom, below any LVM, encryption and RAID."),
    FIELD(backing_files, TEXTS, "The files behind its loop devices.", .privacy = PRIVATE_PATH),
    FIELD(thin_pool, TEXT, "The layer that is an LVM thin pool."),
    FIELD(upper_mount, TEXT, "For an overlay or FUSE, the mount that takes its writes.",
          .privacy = PRIVATE_PATH),
    FIELD(bound_directory, TEXT,
          "For a bind mount, the directory of the file system that it shows.",
          .privacy = PRIVATE_PATH),
    FIELD(drops_syncs, TEXT, "The option or program that is known to make syncs do nothing."),
    FIELD(node, INDEX, "The NUMA node of its disks, if they share one."),
    FIELD(read_only, FLAG, "It refuses writes."),
    FIELD(memory_backed, FLAG, "Its files are in RAM."),
    FIELD(network, FLAG, "Its files are on another machine, or on a guest's host."),
    FIELD(ignores_direct, FLAG, "It is known to accept O_DIRECT and use a cache all the same."),
    FIELD(no_journal, FLAG, "Its file system keeps no journal."),
};
DEFINE_SCHEMA(mount);
#undef SCHEMA_OF

#define SCHEMA_OF struct block_device
static const struct field block_device_fields[] = {
    FIELD(name, TEXT, "The kernel's name for it."),
    FIELD(kind, CHOICE, "What it is.", .choices = device_kind_names),
    FIELD(label, TEXT, "Its name in /dev/mapper.", .privacy = PRIVATE_NAME),
    FIELD(model, TEXT, "The disk's model, or else its driver."),
    FIELD(raid_level, TEXT, "Such as raid1."),
    FIELD(below, TEXTS, "The devices that it is made of."),
    FIELD(paths, TEXTS, "The paths of a multipath NVMe namespace."),
    FIELD(bytes, FIGURE, "Its size."),
    FIELD(start_bytes, FIGURE, "Where a partition starts on its disk."),
    FIELD(misaligned_bytes, FIGURE, "How far the kernel finds it off the physical sectors."),
    FIELD(node, INDEX, "The NUMA node that it is attached to."),
    FIELD(logical_sector_bytes, SETTING, "The least that it can address."),
    FIELD(physical_sector_bytes, SETTING, "The least that it can write without reading."),
    FIELD(optimal_io_bytes, SETTING, "The transfer that it prefers, such as a RAID stripe."),
    FIELD(largest_io_bytes, SETTING, "The kernel splits larger transfers."),
    FIELD(queue_depth, SETTING, "The requests that each queue holds."),
    FIELD(hardware_queues, SETTING, "The number of its queues."),
    FIELD(scheduler, TEXT, "The I/O scheduler in use."),
    FIELD(write_cache, TEXT, "\"write back\", which needs flushes, or \"write through\"."),
    FIELD(rotational, FLAG, "It says that it spins. Many virtual disks say so too."),
    FIELD(fua, FLAG, "It can make one write durable without a flush."),
    FIELD(polling, FLAG, "It has queues for polled I/O."),
    FIELD(read_only, FLAG, "It refuses writes."),
    FIELD(uncounted, FLAG, "Its I/O accounting is turned off."),
    FIELD(degraded, FLAG, "The array lacks a member."),
    FIELD(backing_file, TEXT, "The file behind a loop device.", .privacy = PRIVATE_PATH),
    FIELD(backing_direct, FLAG, "The loop device bypasses that file's page cache."),
};
DEFINE_SCHEMA(block_device);

const struct block_device *device_find(const struct device_list *devices, const char *name)
{
    FOR_EACH (device, *devices)
        if (name && text_equal(device->name, name))
            return device;
    return NULL;
}

bool mount_is_fuse(const struct mount *mount)
{
    return mount->type && text_starts(mount->type, "fuse");
}

bool mount_is_nfs(const struct mount *mount)
{
    return text_equal(mount->type, "nfs") || text_equal(mount->type, "nfs4");
}

bool mount_has_option(const struct mount *mount, const char *option)
{
    const size_t length = strlen(option);
    for (const char *at = mount->options; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, option, length) == 0 &&
            (option[length - 1] == '=' || at[length] == ',' || at[length] == '\0'))
            return true;
    }
    return false;
}
