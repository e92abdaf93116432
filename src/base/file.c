#include "base/file.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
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
