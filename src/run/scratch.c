#include "run/scratch.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_ON_DISK (4 * GIB)
#define MAX_IN_MEMORY (64 * MIB)
#define MIN_FREE (2 * MIB)
#define RESERVING_STEP (128 * MIB)
#define RESERVING_SECONDS 0.3

static int explain_failure(const char *directory, int cause, struct error *error)
{
    const char *remedy = "Check `dmesg` and the health of the file system.";
    enum error_kind kind = ERROR_REFUSED;
    if (cause == EROFS) {
        remedy = "It is mounted read-only: remount it read-write, or name a file on it to measure "
                 "reads alone.";
    } else if (cause == EACCES || cause == EPERM || cause == ENOENT) {
        remedy = "Name a directory on that mount that you can write to.";
    } else {
        kind = ERROR_UNFINISHED;
        if (cause == ENOSPC || cause == EDQUOT)
            remedy = "It is full: free some space or inodes.";
    }
    error_set(error, kind, "cannot make a scratch file in %s: %s. %s", directory, strerror(cause),
              remedy);
    return -1;
}

int scratch_open(const char *directory, struct error *error)
{
    int fd = open(directory, O_TMPFILE | O_RDWR | O_EXCL | O_NOATIME | O_CLOEXEC, 0600);
    int cause = errno;
    if (fd < 0 && (cause == EOPNOTSUPP || cause == EISDIR || cause == EINVAL)) {
        // NFS, FUSE and older overlays: the name lasts only from one call to the next.
        char *name = text_format("%s/.ioceil-XXXXXX", directory);
        fd = mkostemp(name, O_CLOEXEC);
        cause = errno;
        if (fd >= 0)
            unlink(name);
        free(name);
    }
    return fd < 0 ? explain_failure(directory, cause, error) : fd;
}

static bool is_memory(const struct statfs *status)
{
    return status->f_type == TMPFS_MAGIC || status->f_type == RAMFS_MAGIC;
}

int scratch_room_of(const char *directory, struct scratch_room *room, struct error *error)
{
    struct statfs status;
    if (statfs(directory, &status) < 0)
        return explain_failure(directory, errno, error);
    // A file system that states no size or no inode count has no such limit to keep under.
    room->free_bytes =
        status.f_blocks ? status.f_bavail * (uint64_t)status.f_frsize : 2 * MAX_IN_MEMORY;
    room->free_files = status.f_files ? status.f_ffree : UINT32_MAX;
    room->cap_bytes = MIN(room->free_bytes / 2, is_memory(&status) ? MAX_IN_MEMORY : MAX_ON_DISK);
    struct rlimit largest_file;
    if (getrlimit(RLIMIT_FSIZE, &largest_file) == 0)
        room->cap_bytes = MIN(room->cap_bytes, largest_file.rlim_cur);
    if (room->free_bytes < MIN_FREE)
        return FAIL(error,
                    "cannot make a scratch file in %s: it is full, with %s of space left. "
                    "Free some space, or name a file on it to measure reads alone.",
                    directory, format_size((double)room->free_bytes).text);
    return 0;
}

// Some file systems allocate as slowly as they write. There the rest of the file stays a hole.
static bool allocate(int fd, uint64_t bytes)
{
    const uint64_t began_ns = clock_ns();
    for (uint64_t at = 0; at < bytes && seconds_since(began_ns) < RESERVING_SECONDS;
         at += RESERVING_STEP)
        if (fallocate(fd, 0, (off_t)at, (off_t)MIN(RESERVING_STEP, bytes - at)) < 0)
            return errno == EOPNOTSUPP;
    return true;
}

int scratch_reserve(int fd, uint64_t bytes, struct error *error)
{
    // With its size set beforehand, direct writes need not extend the file one at a time.
    struct statfs status;
    if (ftruncate(fd, 0) == 0 && fstatfs(fd, &status) == 0 &&
        (is_memory(&status) || allocate(fd, bytes)) && ftruncate(fd, (off_t)bytes) == 0)
        return 0;
    return FAIL(error, "reserving %s for the scratch file failed: %s. %s",
                format_size((double)bytes).text, strerror(errno),
                errno == ENOSPC || errno == EDQUOT || errno == EFBIG
                    ? "Free some space, or use a smaller --size."
                    : "Check `dmesg` and the health of the file system.");
}
