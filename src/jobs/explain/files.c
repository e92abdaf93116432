#include "jobs/explain/files.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"
#include "model/mount_path.h"
#include "observe/open_files.h"
#include "observe/process.h"
#include "topo/device.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

// The kernel counts no bytes by file, so mounts are ranked by these signs of use.
#define WEIGHT_STANDARD_STREAM 0.1
#define WEIGHT_OPEN 1.0
#define WEIGHT_DIRECT 20.0
#define WEIGHT_PER_BYTE_MOVED 1e-4
#define WEIGHT_PER_SECOND_AWAITED 2e4
// A scan reads this many of a process's descriptors again, and weighs at most as many files.
#define DESCRIPTORS_PER_SCAN 32
#define MAPS_SECONDS 1.0

static bool look_at_descriptor(pid_t pid, int fd, struct statx *status)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
    return statx(AT_FDCWD, link, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MNT_ID, status) == 0;
}

static struct mount_use *add_use(struct recording *recording, char *path)
{
    struct mount_use *use = schema_append(&mount_use_schema, &recording->mounts);
    use->path = path;
    use->read_weight = use->write_weight = use->streamed_bytes = 0;
    return use;
}

// For a device used raw, or mounted only in the application's own namespace.
static struct mount_use *use_bare_device(struct recording *recording, dev_t device)
{
    char *name = device_named_by_number(device);
    if (!name)
        return NULL;
    struct mount_use *use = add_use(recording, text_format("/dev/%s", name));
    LIST_PUSH(use->devices, device_whole(name));
    free(name);
    return use;
}

static const struct mount_table *table_of(struct file_scan *scan)
{
    if (scan->table.count == 0)
        scan->table = mount_table_read();
    return &scan->table;
}

static const struct mount *described(const struct file_scan *scan, const struct mount_entry *entry)
{
    const struct mount *mount = entry ? mount_holding(scan->machine, entry->path) : NULL;
    const bool same = mount && (text_equal(mount->path, entry->path) ||
                                text_list_has(&mount->other_paths, entry->path));
    return same ? mount : NULL;
}

// The machine's list leaves out FUSE file systems that do not say what they are.
static struct mount_use *use_entry(const struct file_scan *scan, const struct mount_entry *entry)
{
    const struct mount *mount = described(scan, entry);
    if (!entry || (!mount && !text_equal(entry->type, "fuse")))
        return NULL;
    const char *path = mount ? mount->path : entry->path;
    FOR_EACH (use, scan->recording->mounts)
        if (text_equal(use->path, path))
            return use;
    struct mount_use *use = add_use(scan->recording, text_copy(path));
    use->type = text_copy(entry->type);
    if (!mount)
        return use;
    use->synchronous = mount_has_option(mount, "sync");
    FOR_EACH (queue, mount->queues)
        text_list_add(&use->devices, queue);
    if (mount->queues.count > 0 && !mount_is_fuse(mount))
        use->read_ahead_bytes =
            KIB * sysfile_number("/sys/block/%s/queue/read_ahead_kb", mount->queues.items[0]);
    return use;
}

// A btrfs subvolume's files have a device number of their own, so the mount's id comes first.
static struct mount_use *use_mount(struct file_scan *scan, const struct statx *file)
{
    struct mount_use *use = NULL;
    for (int by_id = 1; by_id >= 0 && !S_ISBLK(file->stx_mode); by_id--)
        FOR_EACH (entry, *table_of(scan))
            if (!use &&
                (by_id ? (file->stx_mask & STATX_MNT_ID) && (uint64_t)entry->id == file->stx_mnt_id
                       : entry->number == device_of_file(file)))
                use = use_entry(scan, entry);
    return use ? use : use_bare_device(scan->recording, device_of_file(file));
}

static struct known_volume *find_volume(struct file_scan *scan, const struct statx *file)
{
    for (size_t i = 0; i < scan->volumes.count; i++)
        if (scan->volumes.items[i].device == device_of_file(file))
            return &scan->volumes.items[i];
    LIST_PUSH(scan->volumes, {device_of_file(file), use_mount(scan, file)});
    return &scan->volumes.items[scan->volumes.count - 1];
}

struct mount_use *files_mount_of(struct file_scan *scan, dev_t device)
{
    const struct statx file = {.stx_dev_major = major(device), .stx_dev_minor = minor(device)};
    return find_volume(scan, &file)->use;
}

const struct mount_use *files_mount_of_path(struct file_scan *scan, const char *path)
{
    return use_entry(scan, mount_table_find(table_of(scan), path, NULL));
}

const struct mount_use *files_mapped_mount(struct file_scan *scan, struct descriptor_table *table,
                                           double seconds)
{
    if (seconds < table->mapped_seconds)
        return table->mapped;
    table->mapped_seconds = seconds + MAPS_SECONDS;
    char *maps = sysfile_text("/proc/%d/maps", table->pid);
    struct text_list lines = {0};
    text_split(maps ? maps : "", "\n", &lines);
    const char *largest = NULL;
    uint64_t most = 0;
    FOR_EACH (line, lines) {
        char *at;
        const uint64_t start = strtoull(line, &at, 16);
        const uint64_t bytes = *at ? strtoull(at + 1, &at, 16) - start : 0;
        const char *path = strchr(at, '/');
        if (path && bytes > most && !strstr(path, " (deleted)")) {
            largest = path;
            most = bytes;
        }
    }
    table->mapped = largest ? files_mount_of_path(scan, largest) : NULL;
    text_list_free(&lines);
    free(maps);
    return table->mapped;
}

static void identify_path(struct file_scan *scan, pid_t pid, struct descriptor *descriptor)
{
    struct statx file;
    struct descriptor_state state;
    if (!look_at_descriptor(pid, descriptor->fd, &file))
        return;
    if (S_ISFIFO(file.stx_mode))
        descriptor->type = DESCRIPTOR_PIPE;
    if (!S_ISREG(file.stx_mode) && !S_ISBLK(file.stx_mode) && !S_ISDIR(file.stx_mode))
        return;
    descriptor->mount = find_volume(scan, &file)->use;
    if (descriptor->mount && descriptor_state_read(pid, descriptor->fd, &state)) {
        descriptor->type = S_ISDIR(file.stx_mode) ? DESCRIPTOR_DIRECTORY : DESCRIPTOR_FILE;
        descriptor->flags = state.flags;
    }
}

// False if it has been closed.
static bool identify(struct file_scan *scan, pid_t pid, struct descriptor *descriptor)
{
    char target[PATH_MAX];
    if (!descriptor_target(pid, descriptor->fd, target, sizeof target))
        return false;
    if (text_equal(target, descriptor->target))
        return true;
    // One of a series of files is passed through from its start.
    const double start = descriptor->target ? 0 : NAN;
    free(descriptor->target);
    *descriptor = (struct descriptor){descriptor->fd, .target = text_copy(target),
                                      .position = start, .size = start};
    if (text_starts(target, "socket:[")) {
        descriptor->type = DESCRIPTOR_SOCKET;
        descriptor->inode = strtoull(target + strlen("socket:["), NULL, 10);
    } else if (text_starts(target, "pipe:")) {
        descriptor->type = DESCRIPTOR_PIPE;
    } else if (text_starts(target, "anon_inode:")) {
        descriptor->type = DESCRIPTOR_EVENT;
    } else if (text_starts(target, "/dev/pts/") || text_starts(target, "/dev/tty")) {
        descriptor->type = DESCRIPTOR_TERMINAL;
    } else if (target[0] == '/' && !text_equal(target, "/dev/null")) {
        identify_path(scan, pid, descriptor);
    }
    return true;
}

// A file that is written with pwrite grows while its position stands still.
static double advance(struct descriptor *descriptor, double position, double size)
{
    const double moved = fmax(position - descriptor->position, 0);
    const double grown = fmax(size - descriptor->size, 0);
    descriptor->position = position;
    descriptor->size = size;
    return (descriptor->flags & O_ACCMODE) == O_RDONLY ? moved : fmax(moved, grown);
}

static bool is_inherited(const struct descriptor *descriptor)
{
    char ours[PATH_MAX];
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (descriptor_target(getpid(), fd, ours, sizeof ours) &&
            text_equal(ours, descriptor->target))
            return true;
    return false;
}

// A command can be through a file before the first scan. What it opened itself began at 0.
static double passed_unseen(const struct file_scan *scan, const struct descriptor *descriptor,
                            double position)
{
    const bool opened_since = scan->launched && !known(descriptor->position);
    return opened_since && !(descriptor->flags & O_APPEND) && !is_inherited(descriptor) ? position
                                                                                        : 0;
}

static void set_directory(struct mount_use *use, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (use->type && slash)
        text_set(&use->directory, "%.*s", (int)MAX(slash - path, 1), path);
}

static void weigh(struct file_scan *scan, pid_t pid, struct descriptor *descriptor)
{
    struct statx file;
    struct descriptor_state state;
    if (!look_at_descriptor(pid, descriptor->fd, &file) ||
        !descriptor_state_read(pid, descriptor->fd, &state))
        return;
    struct known_volume *volume = find_volume(scan, &file);
    if (!volume->use)
        return;
    descriptor->flags = state.flags;
    const int access = state.flags & O_ACCMODE;
    const double unseen = passed_unseen(scan, descriptor, state.position);
    const double moved = advance(descriptor, state.position, (double)file.stx_size);
    const double weight = (descriptor->fd <= STDERR_FILENO ? WEIGHT_STANDARD_STREAM : WEIGHT_OPEN) +
                          (state.flags & O_DIRECT ? WEIGHT_DIRECT : 0) +
                          (unseen + moved) * WEIGHT_PER_BYTE_MOVED;
    volume->use->streamed_bytes += moved;
    volume->use->direct |= (state.flags & O_DIRECT) != 0;
    volume->read_weight += access != O_WRONLY ? weight : 0;
    volume->write_weight += access != O_RDONLY ? weight : 0;
    if (weight > volume->best_weight) {
        volume->best_weight = weight;
        set_directory(volume->use, descriptor->target);
    }
}

void files_scan(struct file_scan *scan, struct descriptor_table *table)
{
    struct pid_list fds = {0};
    process_descriptors(table->pid, &fds);
    const __typeof__(table->known) old = table->known;
    table->known = (__typeof__(old)){0};
    table->has_sockets = table->has_direct = false;
    size_t at = 0;
    for (size_t i = 0; i < fds.count; i++) {
        struct descriptor descriptor = {fds.items[i]};
        for (; at < old.count && old.items[at].fd <= descriptor.fd; at++)
            if (old.items[at].fd == descriptor.fd)
                descriptor = old.items[at];
            else
                free(old.items[at].target);
        const bool due = (i + table->next) % fds.count < DESCRIPTORS_PER_SCAN;
        if ((due || !descriptor.target) && !identify(scan, table->pid, &descriptor)) {
            free(descriptor.target);
            continue;
        }
        if (due && descriptor.type == DESCRIPTOR_FILE)
            weigh(scan, table->pid, &descriptor);
        table->has_sockets |= descriptor.type == DESCRIPTOR_SOCKET;
        table->has_direct |= (descriptor.flags & O_DIRECT) != 0;
        LIST_PUSH(table->known, descriptor);
    }
    for (; at < old.count; at++)
        free(old.items[at].target);
    table->next += DESCRIPTORS_PER_SCAN;
    free(old.items);
    free(fds.items);
}

const struct descriptor *files_describe(struct file_scan *scan, struct descriptor_table *table,
                                        int fd)
{
    size_t at = table->known.count;
    while (at > 0 && table->known.items[at - 1].fd >= fd)
        at--;
    if (at == table->known.count || table->known.items[at].fd != fd) {
        LIST_PUSH(table->known, {0});
        memmove(&table->known.items[at + 1], &table->known.items[at],
                (table->known.count - at - 1) * sizeof(struct descriptor));
        table->known.items[at] = (struct descriptor){fd};
    }
    return identify(scan, table->pid, &table->known.items[at]) ? &table->known.items[at] : NULL;
}

static void add_awaited(struct mount_use *use, const struct wait_list *waits, double best_weight)
{
    FOR_EACH (wait, *waits) {
        const struct wait_site *site = &wait->site;
        if (!(wait->wall_seconds > 0) || !text_equal(site->mount, use->path))
            continue;
        const double weight = wait->wall_seconds * WEIGHT_PER_SECOND_AWAITED;
        const bool writes = site->kind == WAIT_SYNC || site->direction == DIRECTION_WRITE;
        use->read_weight += writes ? 0 : weight;
        use->write_weight += site->direction == DIRECTION_READ ? 0 : weight;
        use->direct |= site->direct;
        if (weight > best_weight && site->where && path_below(site->where, use->path) &&
            !text_equal(site->where, use->path)) {
            best_weight = weight;
            set_directory(use, site->where);
        }
    }
}

void files_rank_mounts(struct file_scan *scan, const struct wait_list *waits)
{
    FOR_EACH (use, scan->recording->mounts) {
        double best_weight = 0;
        use->read_weight = use->write_weight = 0;
        FOR_EACH (volume, scan->volumes) {
            if (volume.use != use)
                continue;
            use->read_weight += volume.read_weight;
            use->write_weight += volume.write_weight;
            best_weight = fmax(best_weight, volume.best_weight);
        }
        add_awaited(use, waits, best_weight);
    }
}

void file_scan_free(struct file_scan *scan)
{
    mount_table_free(&scan->table);
    free(scan->volumes.items);
}

void descriptor_table_free(struct descriptor_table *table)
{
    FOR_EACH (descriptor, table->known)
        free(descriptor.target);
    free(table->known.items);
}
