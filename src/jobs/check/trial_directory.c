// Trials of the directory itself: its room, and the operations that databases rely on.
#include "base/file.h"
#include "base/text.h"
#include "jobs/check/trial.h"
#include "run/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool is_mount_root(const char *directory, const struct statx *status)
{
    if (status->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
    char *up = text_format("%s/..", directory);
    struct stat self;
    struct stat parent;
    const bool root = stat(directory, &self) == 0 && stat(up, &parent) == 0 &&
                      (self.st_dev != parent.st_dev || self.st_ino == parent.st_ino);
    free(up);
    return root;
}

int trial_space(const char *directory, struct space_trial *space, struct error *error)
{
    struct statx status;
    struct statvfs room;
    // statvfs comes first because it sets off an automount.
    if (statvfs(directory, &room) < 0 || statx(AT_FDCWD, directory, 0, STATX_TYPE, &status) < 0)
        return REFUSE(error,
                      "cannot check %s: %s. Name a directory that exists and is yours to use.",
                      directory, strerror(errno));
    if (!S_ISDIR(status.stx_mode))
        return REFUSE(error,
                      "cannot check %s: it is not a directory. Name a directory on the mount.",
                      directory);
    space->mount_point = is_mount_root(directory, &status);
    space->read_only = room.f_flag & ST_RDONLY;
    if (room.f_blocks > 0) {
        space->total_bytes = (double)room.f_blocks * (double)room.f_frsize;
        space->free_bytes = (double)room.f_bavail * (double)room.f_frsize;
    }
    // CephFS has more free inodes than inodes, and some FUSE programs leave the count at zero.
    struct statfs kind;
    const bool unstated =
        room.f_favail > room.f_files ||
        (room.f_favail == 0 && statfs(directory, &kind) == 0 && kind.f_type == FUSE_MAGIC);
    if (room.f_files > 0 && !unstated) {
        space->total_inodes = (double)room.f_files;
        space->free_inodes = (double)room.f_favail;
    }
    if (!space->read_only && eaccess(directory, W_OK | X_OK) < 0) {
        space->read_only = errno == EROFS; // a server's export can be, under a writable mount
        space->closed = !space->read_only;
    }
    return 0;
}

static struct attempt attempt_of(int status, bool effective)
{
    if (status < 0)
        return (struct attempt){ATTEMPT_REFUSED, errno};
    return (struct attempt){effective ? ATTEMPT_WORKED : ATTEMPT_INEFFECTIVE, -1};
}

// The two descriptors are separate opens of one file, which these locks treat as rivals.
static struct attempt try_locks(int holder, int rival)
{
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(holder, F_OFD_SETLK, &lock) < 0)
        return attempt_of(-1, false);
    const bool excluded = fcntl(rival, F_OFD_SETLK, &lock) < 0;
    // NFS makes one kind of lock out of the other, so they would collide.
    lock.l_type = F_UNLCK;
    fcntl(holder, F_OFD_SETLK, &lock);
    fcntl(rival, F_OFD_SETLK, &lock);
    if (flock(holder, LOCK_EX | LOCK_NB) < 0)
        return attempt_of(-1, false);
    return attempt_of(0, excluded && flock(rival, LOCK_EX | LOCK_NB) < 0);
}

static struct attempt try_preallocation(int fd)
{
    if (fallocate(fd, 0, 0, TRIAL_BUFFER_BYTES) < 0)
        return attempt_of(-1, false);
    struct stat status;
    return attempt_of(0, fstat(fd, &status) == 0 && status.st_size == TRIAL_BUFFER_BYTES);
}

static struct attempt try_rename(int directory, const char *from, const char *to)
{
    struct stat status;
    if (renameat(directory, from, directory, to) < 0)
        return attempt_of(-1, false);
    return attempt_of(0, fstatat(directory, to, &status, 0) == 0 && status.st_size == 1 &&
                             fstatat(directory, from, &status, 0) < 0);
}

static bool make_file(int directory, const char *name, const char *text)
{
    const int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    const bool written = file_write_all(fd, text, strlen(text)) == 0;
    return close(fd) == 0 && written;
}

int trial_operations(const struct trial_site *site, struct mount_trials *trials,
                     struct error *error)
{
    struct operations_trial *trial = &trials->operations;
    const int directory = open(site->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || !make_file(directory, "old", "") || !make_file(directory, "new", "1"))
        return trial_fail(error, "creating a file");
    trial->rename = try_rename(directory, "new", "old");
    trial->directory_sync = attempt_of(fsync(directory), true);
    const int holder = openat(directory, "old", O_RDWR | O_CLOEXEC);
    const int rival = openat(directory, "old", O_RDWR | O_CLOEXEC);
    if (holder < 0 || rival < 0)
        return trial_fail(error, "opening a file");
    trial->locking = try_locks(holder, rival);
    trial->preallocation = try_preallocation(site->fd);
    return 0;
}
