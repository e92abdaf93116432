#include "jobs/check/trial_io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EVICTION_ROUNDS 3

int trial_fail(struct error *error, const char *operation)
{
    const int cause = errno;
    error_set(error, ERROR_UNFINISHED, "%s failed: %s", operation, strerror(cause));
    errno = cause;
    return -1;
}

static int transfer(const struct trial_site *site, bool writing, size_t bytes, uint64_t offset,
                    struct error *error)
{
    for (size_t done = 0; done < bytes;) {
        const off_t at = (off_t)(offset + done);
        const ssize_t moved = writing ? pwrite(site->fd, site->buffer + done, bytes - done, at)
                                      : pread(site->fd, site->buffer + done, bytes - done, at);
        if (moved > 0) {
            done += (size_t)moved;
        } else if (moved == 0 || errno != EINTR) {
            char operation[64];
            errno = moved == 0 ? ENODATA : errno;
            snprintf(operation, sizeof operation, "a %s at offset %" PRIu64,
                     writing ? "write" : "read", offset + done);
            return trial_fail(error, operation);
        }
    }
    return 0;
}

int trial_write(const struct trial_site *site, size_t bytes, uint64_t offset, struct error *error)
{
    return transfer(site, true, bytes, offset, error);
}

int trial_read(const struct trial_site *site, size_t bytes, uint64_t offset, struct error *error)
{
    return transfer(site, false, bytes, offset, error);
}

int trial_flush(const struct trial_site *site, struct error *error)
{
    return fdatasync(site->fd) == 0 ? 0 : trial_fail(error, "fdatasync");
}

double trial_cached_bytes(const struct trial_site *site, size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED, site->fd, 0);
    if (mapped == MAP_FAILED)
        return NAN;
    unsigned char *resident = alloc_zeroed(howmany(bytes, page), 1);
    double cached = mincore(mapped, bytes, resident) == 0 ? 0 : NAN;
    for (size_t i = 0; i < howmany(bytes, page); i++)
        cached += resident[i] & 1 ? (double)page : 0;
    free(resident);
    munmap(mapped, bytes);
    return cached;
}

double trial_evict(const struct trial_site *site, size_t bytes)
{
    double cached = NAN;
    // With data journalling, a synced page is dirty again until it is written to its own place.
    for (int round = 0; round < EVICTION_ROUNDS && cached != 0; round++) {
        sync_file_range(site->fd, 0, 0,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER);
        posix_fadvise(site->fd, 0, 0, POSIX_FADV_DONTNEED);
        cached = trial_cached_bytes(site, bytes);
    }
    return cached;
}

size_t trial_size(const struct trial_site *site, const struct mount_trials *trials, size_t most)
{
    // Half of the read-back's time went on reading, so this errs low.
    const double affordable = trials->readback.bytes / trials->readback.seconds * site->seconds;
    const double room = site->room_bytes / 2;
    const size_t bytes =
        (size_t)fmax(fmin(fmin(affordable, room), (double)most), TRIAL_BUFFER_BYTES);
    return bytes / TRIAL_BUFFER_BYTES * TRIAL_BUFFER_BYTES;
}
