#include "run/scratch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "run/scratch_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NAME_PATTERN SCRATCH_PREFIX "XXXXXX"
#define FEWEST_STEPS 8
#define RESERVING_STEP (128 * MIB)
#define RESERVING_SECONDS 0.3

static int explain_failure(const char *directory, int cause, struct error *error)
{
    if (is_own_limit(cause)) {
        error_set_limit(error, cause, "cannot make a scratch file");
        return -1;
    }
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

// A store of whole objects, such as rclone without its cache, cannot.
static bool can_change_in_place(int fd)
{
    if (ftruncate(fd, 1) == 0)
        return ftruncate(fd, 0) == 0;
    return errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS;
}

static uint32_t magic_of(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 ? (uint32_t)status.f_type : 0;
}

int early_direct_flag(const char *path)
{
    const uint32_t magic = magic_of(path);
    return magic == SMB1_MAGIC || magic == SMB2_MAGIC ? O_DIRECT : 0;
}

// NFS, FUSE and older overlays: the name lasts only from one call to the next.
static int open_and_unlink(const char *directory, int flags, struct error *error)
{
    char *name = text_format("%s/" NAME_PATTERN, directory);
    const int fd = mkostemp(name, flags);
    const int cause = errno;
    const bool whole_files_only = fd >= 0 && !can_change_in_place(fd);
    if (whole_files_only) {
        // It stores the file after its close, name or no name; but at once if there is data.
        file_write_all(fd, "", 1);
        close(fd);
    }
    if (fd >= 0)
        unlink(name);
    free(name);
    if (fd < 0)
        return explain_failure(directory, cause, error);
    if (whole_files_only) {
        error_set(error, ERROR_REFUSED,
                  "cannot use %s: it takes whole files, and cannot change one in place. Name a "
                  "file on it to measure reads, or mount rclone with --vfs-cache-mode writes.",
                  directory);
        errno = EOPNOTSUPP;
        return -1;
    }
    if (magic_of(directory) != FUSE_MAGIC || fdatasync(fd) == 0 ||
        (errno != ENOENT && errno != ESTALE))
        return fd;
    close(fd);
    error_set(error, ERROR_REFUSED, "cannot use %s: a file there does not work without a name.",
              directory);
    errno = SCRATCH_NEEDS_NAME;
    return -1;
}

int scratch_open(const char *directory, bool direct, struct error *error)
{
    const int flags = O_CLOEXEC | (direct ? early_direct_flag(directory) : 0);
    const int fd = open(directory, O_TMPFILE | O_RDWR | O_EXCL | O_NOATIME | flags, 0600);
    if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR || errno == EINVAL))
        return open_and_unlink(directory, flags, error);
    return fd < 0 ? explain_failure(directory, errno, error) : fd;
}

int scratch_open_named(const char *workdir, struct error *error)
{
    char *name = text_format("%s/" NAME_PATTERN, workdir);
    const int fd = mkostemp(name, O_CLOEXEC);
    const int cause = errno;
    free(name);
    return fd < 0 ? explain_failure(workdir, cause, error) : fd;
}

static bool is_memory(const struct statfs *status)
{
    return status->f_type == TMPFS_MAGIC || status->f_type == RAMFS_MAGIC;
}

// Some file systems allocate as slowly as they write, and on a shared one other hosts may be
// reserving too. Then the rest of the file stays a hole.
static bool allocate(int fd, uint64_t bytes, double floor_bytes)
{
    const uint64_t began_ns = clock_ns();
    const uint64_t step = CLAMP(roundup(bytes / FEWEST_STEPS, MIB), MIB, RESERVING_STEP);
    for (uint64_t at = 0; at < bytes && seconds_since(began_ns) < RESERVING_SECONDS; at += step) {
        // On mergerfs and SMB a file without a name cannot tell.
        struct statfs status;
        const bool told = fstatfs(fd, &status) == 0;
        if (told &&
            (is_memory(&status) || (double)status.f_bavail * (double)status.f_frsize < floor_bytes))
            return true;
        if (fallocate(fd, 0, (off_t)at, (off_t)MIN(step, bytes - at)) < 0)
            return errno == EOPNOTSUPP;
    }
    return true;
}

int scratch_reserve(int fd, bool afresh, uint64_t bytes, double floor_bytes, struct error *error)
{
    // With its size set beforehand, direct writes need not extend the file one at a time.
    if ((!afresh || ftruncate(fd, 0) == 0) && allocate(fd, bytes, floor_bytes) &&
        ftruncate(fd, (off_t)bytes) == 0)
        return 0;
    return FAIL(error, "reserving %s for the scratch file failed: %s. %s",
                format_size((double)bytes).text, strerror(errno),
                errno == ENOSPC || errno == EDQUOT || errno == EFBIG
                    ? "Free some space, or use a smaller --size."
                    : "Check `dmesg` and the health of the file system.");
}
