// Saving a whole file where the user said, without harm to what is there.
#include "base/file.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_LINKS 40
#define ACL "system.posix_acl_access"
#define IRREPLACEABLE (-1) // beside the errno values

struct destination {
    char path[2 * PATH_MAX]; // past any links, so that saving through one keeps it
    char directory[PATH_MAX];
    struct stat status;
    int absence;    // 0 if it exists, or the errno that says why not
    int descriptor; // of this process, if that is what the path names; else -1
    bool stream, fleeting;
};

static void locate(const char *path, struct destination *to)
{
    *to = (struct destination){.descriptor = -1};
    to->absence = stat(path, &to->status) < 0 ? errno : 0;
    to->stream = !to->absence && (S_ISCHR(to->status.st_mode) || S_ISFIFO(to->status.st_mode));
    snprintf(to->path, sizeof to->path, "%s", path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char copy[sizeof to->path];
        if (!realpath(dirname(memcpy(copy, to->path, sizeof copy)), to->directory))
            to->directory[0] = '\0';
        if (fnmatch("/proc/*/fd", to->directory, 0) == 0) {
            const char *slash = strrchr(to->path, '/');
            char own[PATH_MAX];
            if (realpath("/proc/self/fd", own) && text_equal(own, to->directory))
                to->descriptor = (int)strtol(slash ? slash + 1 : to->path, NULL, 10);
            to->stream = true;
            return;
        }
        char target[PATH_MAX] = "";
        if (readlink(to->path, target, sizeof target - 1) < 0)
            return;
        if (*target == '/')
            snprintf(to->path, sizeof to->path, "%s", target);
        else
            snprintf(to->path, sizeof to->path, "%s/%s", to->directory, target);
    }
}

bool file_is_stream(const char *path)
{
    struct destination to;
    locate(path, &to);
    return to.stream;
}

// These return 0 or an errno.

static int check_stream(const struct destination *to)
{
    if (to->descriptor < 0)
        return access(to->path, W_OK) < 0 ? errno : 0;
    const int flags = fcntl(to->descriptor, F_GETFL);
    return to->absence || flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
}

static int check_file(const struct destination *to)
{
    if (to->absence && (to->absence != ENOENT || !to->directory[0]))
        return to->absence;
    if (to->absence && access(to->directory, W_OK | X_OK) < 0)
        return errno;
    // Unlike access(), this also fails on a file that is append-only or running.
    const int fd = to->absence ? -1 : open(to->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (!to->absence && (fd < 0 || close(fd) < 0))
        return errno;
    struct statfs space;
    if (statfs(to->absence ? to->directory : to->path, &space) < 0)
        return 0;
    if (space.f_type == PROC_SUPER_MAGIC || space.f_type == SYSFS_MAGIC)
        return EOPNOTSUPP;
    return space.f_blocks > 0 && (geteuid() == 0 ? space.f_bfree : space.f_bavail) == 0 ? ENOSPC
                                                                                        : 0;
}

static int check(const char *path, const struct destination *to, struct error *error)
{
    const bool other = !to->absence && !S_ISREG(to->status.st_mode);
    if (!to->stream && (!*path || path[strlen(path) - 1] == '/' || other))
        return REFUSE(error, "cannot save to '%s': it is not a regular file. Name a file.", path);
    const int cause = to->stream ? check_stream(to) : check_file(to);
    if (!cause)
        return 0;
    return REFUSE(error, "cannot save to %s: %s. %s", path, strerror(cause),
                  to->stream ? "Name a stream that is open for writing."
                             : "Name a file in a directory that you can write to.");
}

int file_check_saveable(const char *path, struct error *error)
{
    struct destination to;
    locate(path, &to);
    return check(path, &to, error);
}

bool file_saves_collide(const char *path, const char *other)
{
    struct destination one;
    struct destination two;
    locate(path, &one);
    locate(other, &two);
    return text_equal(path, other) || (!one.stream && text_equal(one.directory, two.directory) &&
                                       text_equal(basename(one.path), basename(two.path)));
}

static int write_out(int fd, const struct destination *to, const void *data, size_t length)
{
    const bool failed =
        file_write_all(fd, data, length) < 0 || (!to->fleeting && fsync(fd) < 0 && errno != EINVAL);
    return failed ? errno : 0;
}

static int close_after(int fd, int cause)
{
    return close(fd) < 0 && !cause ? errno : cause;
}

static int append(const struct destination *to, const void *data, size_t length)
{
    const int fd =
        to->descriptor >= 0 ? dup(to->descriptor) : open(to->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 ? errno : close_after(fd, write_out(fd, to, data, length));
}

// Gives a draft the old file's owner and permissions, and then the data.
static int fill_draft(int fd, const struct destination *to, const void *data, size_t length)
{
    struct stat fresh;
    const struct stat *old = &to->status;
    if (!to->absence && fstat(fd, &fresh) == 0) {
        if ((fresh.st_uid != old->st_uid || fresh.st_gid != old->st_gid) &&
            fchown(fd, old->st_uid, old->st_gid) < 0)
            return IRREPLACEABLE;
        fchmod(fd, old->st_mode & 0777);
    }
    return write_out(fd, to, data, length);
}

// The draft gets its name only once it is whole, so a kill or a stalled disk leaves none behind.
// EOPNOTSUPP if that cannot be done here.
static int draft_namelessly(const char *draft, const struct destination *to, const void *data,
                            size_t length)
{
    const int fd = open(to->directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return EOPNOTSUPP;
    char *handle = text_format("/proc/self/fd/%d", fd);
    int cause = fill_draft(fd, to, data, length);
    if (!cause && linkat(AT_FDCWD, handle, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) < 0)
        cause = EOPNOTSUPP;
    free(handle);
    close(fd);
    return cause;
}

static int draft_by_name(const char *draft, const struct destination *to, const void *data,
                         size_t length)
{
    const int fd = open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    const int cause = close_after(fd, fill_draft(fd, to, data, length));
    if (cause)
        unlink(draft);
    return cause;
}

static int replace(const struct destination *to, const void *data, size_t length)
{
    if (!to->absence &&
        (getxattr(to->path, ACL, NULL, 0) > 0 || access(to->directory, W_OK | X_OK) < 0))
        return IRREPLACEABLE;
    // Pids repeat from one container to the next.
    char *draft = text_format("%s/.ioceil-%d-%llx.tmp", to->directory, getpid(),
                              (unsigned long long)clock_ns());
    int cause = draft_namelessly(draft, to, data, length);
    if (cause == EOPNOTSUPP)
        cause = draft_by_name(draft, to, data, length);
    if (!cause && rename(draft, to->path) < 0) {
        cause = errno == EBUSY ? IRREPLACEABLE : errno; // it is a mount point
        unlink(draft);
    }
    free(draft);
    return cause;
}

static int overwrite(const struct destination *to, const void *data, size_t length, bool *untouched)
{
    const int fd = open(to->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    if (length && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) < 0 && errno != EOPNOTSUPP)
        return close_after(fd, errno);
    *untouched = false;
    return close_after(fd,
                       ftruncate(fd, (off_t)length) < 0 ? errno : write_out(fd, to, data, length));
}

static int save(const char *path, bool fleeting, const void *data, size_t length,
                struct error *error)
{
    struct destination to;
    locate(path, &to);
    to.fleeting = fleeting;
    if (check(path, &to, error) < 0)
        return -1;
    bool untouched = !to.stream;
    int cause = (to.stream ? append : replace)(&to, data, length);
    if (cause == IRREPLACEABLE)
        cause = overwrite(&to, data, length, &untouched);
    if (cause)
        return FAIL(error, "cannot save to %s: %s. %s", path, strerror(cause),
                    untouched ? "Any earlier file is unchanged; save elsewhere."
                              : "Save elsewhere.");
    return 0;
}

int file_save(const char *path, const void *data, size_t length, struct error *error)
{
    return save(path, false, data, length, error);
}

int file_refresh(const char *path, const void *data, size_t length, struct error *error)
{
    return save(path, true, data, length, error);
}
