#include "base/file.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read_descriptor(int fd, size_t limit, size_t *length)
{
    size_t capacity = 4096;
    char *data = alloc_resize(NULL, capacity, 1);
    for (*length = 0; *length <= limit;) {
        if (*length + 1 == capacity) {
            capacity = MIN(capacity * 2, limit + 2);
            data = alloc_resize(data, capacity, 1);
        }
        const ssize_t got = read(fd, data + *length, capacity - 1 - *length);
        if (got == 0) {
            data[*length] = '\0';
            return data;
        }
        if (got < 0 && (errno != EINTR || interrupt_signal()))
            break;
        *length += (size_t)MAX(got, 0);
    }
    const int cause = *length > limit ? EFBIG : errno;
    free(data);
    errno = cause;
    return NULL;
}

char *file_read(const char *path, size_t limit, size_t *length, struct error *error)
{
    const bool piped = text_equal(path, "-");
    const char *name = piped ? "standard input" : path;
    const int fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char *data = NULL;
    if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size > limit)
        errno = EFBIG;
    else if (fd >= 0)
        data = file_read_descriptor(fd, limit, length);
    if (!data && errno == EFBIG)
        error_set(error, ERROR_REFUSED,
                  "cannot read %s: it is over the limit of %s. Cut out the part that you need.",
                  name, format_size((double)limit).text);
    else if (!data)
        error_set(error, ERROR_REFUSED, "cannot read %s: %s. Name a file that you can read.", name,
                  strerror(errno));
    if (fd >= 0)
        close(fd);
    return data;
}

int file_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t put = write(fd, (const char *)data + done, length - done);
        if (put < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(put, 0);
    }
    return 0;
}

// Saving through a link replaces the file that it points to, and keeps the link.
static char *final_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : text_copy(path);
}

// Standard output counts even when it is a file: replacing that would cut off the shell's copy.
static bool is_stream(const char *path)
{
    struct stat status;
    return text_equal(path, "/dev/stdout") || text_equal(path, "/dev/stderr") ||
           (stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)));
}

int file_check_saveable(const char *path, struct error *error)
{
    struct stat status;
    if (is_stream(path))
        return 0;
    const bool exists = stat(path, &status) == 0;
    if (!*path || path[strlen(path) - 1] == '/' || (exists && !S_ISREG(status.st_mode)))
        return REFUSE(error, "cannot save to '%s': it is not a regular file. Name a file.", path);
    char *final = final_path(path);
    const bool allowed =
        (!exists || access(final, W_OK) == 0) && access(dirname(final), W_OK | X_OK) == 0;
    if (!allowed)
        error_set(error, ERROR_REFUSED,
                  "cannot save to %s: %s. Name a file in a directory that you can write to.", path,
                  strerror(errno));
    free(final);
    return allowed ? 0 : -1;
}

// These return 0 or an errno.
static int write_durably(int fd, const void *data, size_t length)
{
    const bool failed = file_write_all(fd, data, length) < 0 || (fsync(fd) < 0 && errno != EINVAL);
    return failed ? errno : 0;
}

static int write_and_close(int fd, const void *data, size_t length)
{
    if (fd < 0)
        return errno;
    const int cause = write_durably(fd, data, length);
    return close(fd) < 0 && !cause ? errno : cause;
}

static int open_like(const char *path, int flags, const char *model)
{
    const int fd = open(path, flags | O_WRONLY | O_CLOEXEC, 0666);
    struct stat old;
    if (fd >= 0 && stat(model, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    return fd;
}

// The draft gets its name only once it is whole, so a kill or a stalled disk leaves none behind.
// EOPNOTSUPP if that cannot be done here.
static int draft_namelessly(const char *draft, const char *final, const void *data, size_t length)
{
    char *copy = text_copy(final);
    const int fd = open_like(dirname(copy), O_TMPFILE, final);
    free(copy);
    if (fd < 0)
        return EOPNOTSUPP;
    char *handle = text_format("/proc/self/fd/%d", fd);
    int cause = write_durably(fd, data, length);
    if (!cause && linkat(AT_FDCWD, handle, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) < 0)
        cause = EOPNOTSUPP;
    free(handle);
    close(fd);
    return cause;
}

static int draft_by_name(const char *draft, const char *final, const void *data, size_t length)
{
    const int fd = open_like(draft, O_CREAT | O_EXCL, final);
    const int cause = write_and_close(fd, data, length);
    if (cause && fd >= 0)
        unlink(draft);
    return cause;
}

static int replace(const char *path, const void *data, size_t length)
{
    char *final = final_path(path);
    char *draft = text_format("%s.%d.tmp", final, getpid());
    int cause = draft_namelessly(draft, final, data, length);
    if (cause == EOPNOTSUPP)
        cause = draft_by_name(draft, final, data, length);
    if (!cause && rename(draft, final) < 0) {
        cause = errno;
        unlink(draft);
    }
    free(draft);
    free(final);
    return cause;
}

int file_save(const char *path, const void *data, size_t length, struct error *error)
{
    if (file_check_saveable(path, error) < 0)
        return -1;
    const int cause =
        is_stream(path) ? write_and_close(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), data, length)
                        : replace(path, data, length);
    if (cause)
        return FAIL(error, "cannot save to %s: %s. Any earlier file is unchanged; save elsewhere.",
                    path, strerror(cause));
    return 0;
}
