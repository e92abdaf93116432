#include "run/capacity.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"
#include "topo/cgroup.h"
#include "topo/volume.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/dm-ioctl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#ifndef SYS_quotactl_fd
#define SYS_quotactl_fd 443
#endif
#define RESERVE_SHARE 0.0625 // of the file system above
#define MAX_RESERVE_BYTES GIB
#define HARMLESS_SHARE 0.25
#define MAX_NESTING 4 // of loop files on loop devices

static double file_system_free(const char *directory)
{
    struct statfs status;
    if (statfs(directory, &status) < 0 || status.f_blocks == 0)
        return NAN;
    return (double)status.f_bavail * (double)status.f_frsize;
}

// A soft limit counts, since the owner's other programs get errors once its grace has run out.
static double quota_left(int directory, int type, id_t id)
{
    struct dqblk quota;
    if (syscall(SYS_quotactl_fd, directory, QCMD((unsigned)Q_GETQUOTA, type), id, &quota) < 0)
        return NAN;
    const uint64_t blocks = quota.dqb_bsoftlimit ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit;
    return blocks ? (double)blocks * QIF_DQBLKSIZE - (double)quota.dqb_curspace : NAN;
}

// From Linux 5.14. A project's quota already shows as the directory's free space.
static double quota_free(const char *directory)
{
    struct stat status;
    const int fd = open(directory, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return NAN;
    const gid_t group =
        fstat(fd, &status) == 0 && (status.st_mode & S_ISGID) ? status.st_gid : getegid();
    const double bytes = fmin(quota_left(fd, USRQUOTA, geteuid()), quota_left(fd, GRPQUOTA, group));
    close(fd);
    return bytes;
}

// Only root may ask. A pool's status is "TRANSACTION USED/ALL USED/ALL ...", in blocks of metadata
// and then of data.
static double thin_pool_free(const char *device)
{
    struct {
        struct dm_ioctl header;
        struct dm_target_spec target;
        char status[1024];
    } query = {.header = {.version = {DM_VERSION_MAJOR},
                          .data_size = sizeof query - 1,
                          .data_start = sizeof query.header,
                          .flags = DM_NOFLUSH_FLAG}};
    char *name = sysfile_text("/sys/class/block/%s/dm/name", device);
    const int control = name ? open("/dev/mapper/control", O_RDONLY | O_CLOEXEC) : -1;
    snprintf(query.header.name, sizeof query.header.name, "%s", name ? name : "");
    free(name);
    if (control < 0)
        return NAN;
    const bool answered = ioctl(control, DM_TABLE_STATUS, &query) == 0;
    close(control);
    const char *metadata = strchr(query.status, '/');
    const char *data = metadata ? strchr(metadata, ' ') : NULL;
    if (!answered || !text_equal(query.target.target_type, "thin-pool") || !data)
        return NAN;
    char *rest;
    const double used = strtod(data, &rest);
    return (1 - used / strtod(rest + 1, NULL)) * (double)query.target.length * SECTOR_BYTES;
}

static double cgroup_free(const char *directory)
{
    static const char *const limits[] = {"memory.limit_in_bytes", "memory.max", "memory.high"};
    double limit = NAN;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        limit = fmin(limit, sysfile_number("%s/%s", directory, limits[i]));
    if (!(limit < NO_MEMORY_LIMIT))
        return NAN;
    // Under v1 only the figures named total_ take in the cgroups below, as the usage does.
    static const char *const reclaimable[2][3] = {
        {"active_file", "inactive_file", "slab_reclaimable"},
        {"total_active_file", "total_inactive_file"},
    };
    double used = sysfile_number("%s/memory.usage_in_bytes", directory);
    const bool old = known(used);
    if (!old)
        used = sysfile_number("%s/memory.current", directory);
    char *figures = sysfile_text("%s/memory.stat", directory);
    for (size_t i = 0; figures && i < COUNT_OF(*reclaimable) && reclaimable[old][i]; i++)
        used -= fmax(sysfile_field(figures, reclaimable[old][i]), 0);
    free(figures);
    return fmax(limit - fmax(used, 0), 0);
}

static double memory_free(void)
{
    char *figures = sysfile_text("/proc/meminfo");
    const double kibibytes = figures ? sysfile_field(figures, "MemAvailable") : NAN;
    free(figures);
    return kibibytes * 1024;
}

static double read_all_free(const struct capacity *capacity)
{
    switch (capacity->kind) {
    case CAPACITY_QUOTA:
        return quota_free(capacity->place);
    case CAPACITY_THIN_POOL:
        return thin_pool_free(capacity->place);
    case CAPACITY_CGROUP:
        return cgroup_free(capacity->place);
    case CAPACITY_MEMORY:
        return memory_free();
    default:
        return file_system_free(capacity->place);
    }
}

double capacity_read(const struct capacity *capacity)
{
    const double bytes = read_all_free(capacity) - capacity->reserve_bytes;
    return bytes < 0 ? 0 : bytes;
}

// A thin store never gets back what a run wrote, so one run after another would drain it.
static double reserve_for(enum capacity_kind kind, const struct capacities *all)
{
    const bool thin = kind == CAPACITY_BACKING || kind == CAPACITY_THIN_POOL;
    return thin ? fmin(all->volume_bytes * RESERVE_SHARE, MAX_RESERVE_BYTES) : 0;
}

// A container has its own path to a cgroup or a mount, but the same numbers.
static uint64_t key_of_place(const char *place, bool by_inode)
{
    struct stat status = {0};
    stat(place, &status);
    const uint64_t numbers[] = {status.st_dev, by_inode ? status.st_ino : 0};
    return XXH64(numbers, sizeof numbers, 0);
}

static uint64_t key_of_name(const char *name)
{
    return XXH64(name, strlen(name), 0);
}

// Subvolumes, overlays and repeated mounts of one export have device numbers of their own.
static uint64_t key_of_mount(const struct mount *mount, const char *directory)
{
    if (mount->network && mount->source)
        return key_of_name(mount->source);
    return mount->device ? key_of_name(mount->device) : key_of_place(directory, false);
}

// False if it cannot be read.
static bool add(struct capacities *all, enum capacity_kind kind, const char *place, uint64_t key)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].key == key)
            return true;
    struct capacity capacity = {.kind = kind, .key = key, .reserve_bytes = reserve_for(kind, all)};
    snprintf(capacity.place, sizeof capacity.place, "%s", place);
    capacity.free_bytes = capacity_read(&capacity);
    if (!known(capacity.free_bytes) || all->count == MAX_CAPACITIES)
        return false;
    all->items[all->count++] = capacity;
    return true;
}

void capacities_add_memory(struct capacities *all)
{
    add(all, CAPACITY_MEMORY, "", key_of_name("memory"));
    char *directory = cgroup_directory(0, "memory", NULL);
    while (directory && *directory && sysfile_exists("%s/cgroup.procs", directory)) {
        add(all, CAPACITY_CGROUP, directory, key_of_place(directory, true));
        *strrchr(directory, '/') = '\0';
    }
    free(directory);
}

static bool is_in_memory(const char *directory)
{
    struct statfs status;
    return statfs(directory, &status) == 0 &&
           (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC);
}

// Only under cgroup v2 are the pages of a loop file charged to the process that wrote to the
// device.
static bool pays_for_loop_pages(void)
{
    int version = 0;
    free(cgroup_directory(0, "memory", &version));
    return version == 2;
}

static void add_below(struct capacities *all, const struct mount *mount, int nesting);

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void add_backing(struct capacities *all, const char *file, int nesting)
{
    struct stat status;
    const bool seen = stat(file, &status) == 0;
    struct mount *mount = seen ? volume_of(file, &(struct error){0}) : NULL;
    all->hidden_pool |= !mount;
    const double holes = seen ? (double)(status.st_size - status.st_blocks * SECTOR_BYTES) : 0;
    if (mount && S_ISREG(status.st_mode) && holes > 0) {
        char *copy = text_copy(file);
        const char *directory = dirname(copy);
        // A pool that could take the rest of the file with ease is in no danger from it.
        if (!(holes < file_system_free(directory) * HARMLESS_SHARE))
            add(all, CAPACITY_BACKING, directory, key_of_mount(mount, directory));
        if (is_in_memory(directory) && pays_for_loop_pages())
            capacities_add_memory(all);
        free(copy);
        add_below(all, mount, nesting + 1);
    }
    schema_free(&mount_schema, mount);
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING
static void add_below(struct capacities *all, const struct mount *mount, int nesting)
{
    // The key must differ from that of a file system on the same device.
    FOR_EACH (layer, mount->layers)
        if (!add(all, CAPACITY_THIN_POOL, layer, ~key_of_name(layer)))
            all->hidden_pool |= text_equal(layer, mount->thin_pool);
    FOR_EACH (file, mount->backing_files)
        if (nesting < MAX_NESTING)
            add_backing(all, file, nesting);
}

void capacities_add_mount(struct capacities *all, const struct mount *mount, const char *directory)
{
    struct statfs status;
    if (statfs(directory, &status) == 0)
        all->volume_bytes = (double)status.f_blocks * (double)status.f_frsize;
    // A file system that states no size may still have one.
    if (!add(all, CAPACITY_FILE_SYSTEM, directory, key_of_mount(mount, directory)))
        all->hidden_pool = true;
    add(all, CAPACITY_QUOTA, directory, key_of_mount(mount, directory) + 1 + geteuid());
    if (mount->memory_backed || is_in_memory(directory))
        capacities_add_memory(all);
    add_below(all, mount, 0);
}

bool capacity_is_memory(const struct capacity *capacity)
{
    return capacity->kind == CAPACITY_CGROUP || capacity->kind == CAPACITY_MEMORY;
}

char *capacity_describe(const struct capacity *capacity, double free_bytes)
{
    static const char *const phrases[] = {
        [CAPACITY_FILE_SYSTEM] = "free in ",
        [CAPACITY_QUOTA] = "left of the quota in ",
        [CAPACITY_BACKING] = "to spare for its sparse loop file in ",
        [CAPACITY_THIN_POOL] = "to spare in the thin pool ",
        [CAPACITY_CGROUP] = "of memory left in ",
        [CAPACITY_MEMORY] = "of memory left on this machine",
    };
    return text_format("the %s %s%s", format_size(free_bytes).text, phrases[capacity->kind],
                       capacity->place);
}
