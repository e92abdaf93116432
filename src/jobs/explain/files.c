#include "jobs/explain/files.h"

#include "base/text.h"
#include "observe/open_files.h"
#include "topo/device.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The kernel counts no bytes by file, so mounts are ranked by these signs of use.
#define WEIGHT_STANDARD_STREAM 0.1
#define WEIGHT_OPEN 1.0
#define WEIGHT_DIRECT 20.0
#define WEIGHT_AWAITED 50.0
#define WEIGHT_PER_BYTE_MOVED 1e-4

static bool look_at(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MNT_ID, status) == 0;
}

static bool holds(const char *path, const struct statx *file)
{
    struct statx status;
    return look_at(path, &status) &&
           (device_of_file(&status) == device_of_file(file) ||
            ((status.stx_mask & STATX_MNT_ID) && status.stx_mnt_id == file->stx_mnt_id));
}

// For a device used raw, or mounted only in the application's own namespace.
static struct mount_use *use_bare_device(struct recording *recording, dev_t device)
{
    char *name = device_named_by_number(device);
    if (!name)
        return NULL;
    struct mount_use *use = schema_append(&mount_use_schema, &recording->mounts);
    use->path = text_format("/dev/%s", name);
    LIST_PUSH(use->devices, device_whole(name));
    free(name);
    return use;
}

static struct mount_use *use_mount(const struct file_scan *scan, const struct statx *file)
{
    FOR_EACH (mount, scan->machine->mounts) {
        if (S_ISBLK(file->stx_mode) || !mount->path || !holds(mount->path, file))
            continue;
        FOR_EACH (use, scan->recording->mounts)
            if (text_equal(use->path, mount->path))
                return use;
        struct mount_use *use = schema_append(&mount_use_schema, &scan->recording->mounts);
        use->path = text_copy(mount->path);
        use->type = text_copy(mount->type);
        FOR_EACH (queue, mount->queues)
            text_list_add(&use->devices, queue);
        return use;
    }
    return use_bare_device(scan->recording, device_of_file(file));
}

static struct known_volume *find_volume(struct file_scan *scan, const struct statx *file)
{
    for (size_t i = 0; i < scan->volumes.count; i++)
        if (scan->volumes.items[i].device == device_of_file(file))
            return &scan->volumes.items[i];
    struct mount_use *use = use_mount(scan, file);
    if (use && !known(use->read_weight))
        use->read_weight = use->write_weight = use->streamed_bytes = 0;
    LIST_PUSH(scan->volumes, {device_of_file(file), use, 0});
    return &scan->volumes.items[scan->volumes.count - 1];
}

// Since the last scan. A file that is written with pwrite grows while its position stands still.
struct progress {
    double moved_bytes, grown_bytes;
};

static struct progress advance(struct tree_process *member, int fd, const struct statx *file,
                               const struct descriptor_state *state)
{
    const struct file_position now = {fd, file->stx_ino, state->position, (double)file->stx_size};
    for (size_t i = 0; i < member->positions.count; i++) {
        struct file_position before = member->positions.items[i];
        if (before.fd != fd)
            continue;
        member->positions.items[i] = now;
        if (before.inode != now.inode) // one of a series of files
            before.bytes = before.size = 0;
        return (struct progress){fmax(now.bytes - before.bytes, 0),
                                 fmax(now.size - before.size, 0)};
    }
    LIST_PUSH(member->positions, now);
    return (struct progress){0};
}

static double weigh(const struct tree_process *member, int fd, const struct descriptor_state *state)
{
    double weight = fd <= STDERR_FILENO ? WEIGHT_STANDARD_STREAM : WEIGHT_OPEN;
    weight += state->flags & O_DIRECT ? WEIGHT_DIRECT : 0;
    FOR_EACH (awaited, member->awaited_fds)
        weight += awaited == fd ? WEIGHT_AWAITED : 0;
    return weight;
}

static void note_file(struct file_scan *scan, struct tree_process *member, int fd, char *target)
{
    char link[64];
    struct statx file;
    struct descriptor_state state;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", member->pid, fd);
    if (!look_at(link, &file) || !(S_ISREG(file.stx_mode) || S_ISBLK(file.stx_mode)))
        return;
    struct known_volume *volume = find_volume(scan, &file);
    struct mount_use *use = volume->use;
    if (!use || !descriptor_state_read(member->pid, fd, &state))
        return;
    const int access = state.flags & O_ACCMODE;
    const struct progress progress = advance(member, fd, &file, &state);
    const double moved = access == O_RDONLY ? progress.moved_bytes
                                            : fmax(progress.moved_bytes, progress.grown_bytes);
    const double weight = weigh(member, fd, &state) + moved * WEIGHT_PER_BYTE_MOVED;
    use->streamed_bytes += moved;
    use->read_weight += access != O_WRONLY ? weight : 0;
    use->write_weight += access != O_RDONLY ? weight : 0;
    use->direct |= (state.flags & O_DIRECT) != 0;
    if (weight > volume->best_weight && use->type) {
        volume->best_weight = weight;
        text_set(&use->directory, "%s", dirname(target));
    }
}

void files_scan(struct file_scan *scan, struct tree_process *member, struct number_list *sockets)
{
    struct pid_list fds = {0};
    process_descriptors(member->pid, &fds);
    FOR_EACH (fd, fds) {
        char target[PATH_MAX];
        descriptor_target(member->pid, fd, target, sizeof target);
        if (text_starts(target, "socket:["))
            LIST_PUSH(*sockets, strtod(target + strlen("socket:["), NULL));
        else if (target[0] == '/' && !text_starts(target, "/dev/pts/") &&
                 !text_equal(target, "/dev/null"))
            note_file(scan, member, fd, target);
    }
    member->awaited_fds.count = 0;
    free(fds.items);
}
