// The trials on a scratch file: whether it keeps what is written, whether direct I/O and syncs
// reach the disks, and whether data shrinks on the way.
#include "base/clock.h"
#include "base/units.h"
#include "jobs/check/sealed_block.h"
#include "jobs/check/trial.h"
#include "kernels/payload.h"
#include "observe/mount_counters.h"
#include "run/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define EVICTION_ROUNDS 3
#define MAX_READBACK_BYTES (64 * MIB)
#define READBACK_PASSES 2
#define FIRST_STEP_BYTES (64 * KIB)
#define DIRECT_BYTES (64 * KIB) // also the largest sector or page
// A cache that is in the way answers all but the first, so the device sees a quarter.
#define DIRECT_READS 4
#define RECORD_BYTES 4096
#define FEWEST_SYNCS 5
#define MAX_SYNCS 50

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

// These two move the start of the site's buffer, whole.
static int trial_write(const struct trial_site *site, size_t bytes, uint64_t offset,
                       struct error *error)
{
    return transfer(site, true, bytes, offset, error);
}

static int trial_read(const struct trial_site *site, size_t bytes, uint64_t offset,
                      struct error *error)
{
    return transfer(site, false, bytes, offset, error);
}

static int trial_flush(const struct trial_site *site, struct error *error)
{
    return fdatasync(site->fd) == 0 ? 0 : trial_fail(error, "fdatasync");
}

// Of the file's first `bytes`, how many are in the page cache; NAN if it cannot be mapped.
static double trial_cached_bytes(const struct trial_site *site, size_t bytes)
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

// Drops this file, and no other, from the page cache. Returns the bytes that would not go.
static double trial_evict(const struct trial_site *site, size_t bytes)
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

// A multiple of the buffer that the mount can write in a trial's time, and has room for twice.
static size_t trial_size(const struct trial_site *site, const struct mount_trials *trials,
                         size_t most)
{
    // Half of the read-back's time went on reading, so this errs low.
    const double affordable = trials->readback.bytes / trials->readback.seconds * site->seconds;
    const double room = site->room_bytes / 2;
    const size_t bytes =
        (size_t)fmax(fmin(fmin(affordable, room), (double)most), TRIAL_BUFFER_BYTES);
    return bytes / TRIAL_BUFFER_BYTES * TRIAL_BUFFER_BYTES;
}

// Short steps at first, so that a very slow disk can stop on time.
static size_t step_at(size_t offset)
{
    return offset < TRIAL_BUFFER_BYTES ? FIRST_STEP_BYTES : TRIAL_BUFFER_BYTES;
}

// Stops at `*bytes` or after `seconds`, and leaves in `*bytes` what it wrote.
static int write_pass(const struct trial_site *site, uint64_t run, size_t *bytes, double seconds,
                      struct error *error)
{
    const uint64_t start_ns = clock_ns();
    size_t offset = 0;
    // Syncing at each doubling keeps a mount that ignores O_DIRECT from hiding a backlog.
    for (size_t sync_at = TRIAL_BUFFER_BYTES; offset < *bytes;) {
        for (size_t at = 0; at < step_at(offset); at += SEALED_BLOCK_BYTES)
            sealed_block_write(site->buffer + at, run, offset + at);
        if (trial_write(site, step_at(offset), offset, error) < 0)
            return -1;
        offset += step_at(offset);
        if (offset == sync_at && trial_flush(site, error) < 0)
            return -1;
        sync_at *= offset == sync_at ? 2 : 1;
        if (seconds_since(start_ns) > seconds)
            break;
    }
    *bytes = offset;
    return trial_flush(site, error);
}

// Returns how many blocks were wrong, or -1.
static long read_pass(const struct trial_site *site, uint64_t run, size_t bytes,
                      struct readback_trial *trial, struct error *error)
{
    trial->cached_bytes += trial_evict(site, bytes);
    const struct device_counters before = mount_counters_read(site->mount).own;
    long wrong = 0;
    for (size_t offset = 0; offset < bytes; offset += step_at(offset)) {
        if (trial_read(site, step_at(offset), offset, error) < 0)
            return -1;
        for (size_t at = 0; at < step_at(offset); at += SEALED_BLOCK_BYTES)
            wrong += !sealed_block_check(site->buffer + at, run, offset + at, trial);
        trial->bytes += step_at(offset);
    }
    trial->device_read_bytes += mount_counters_read(site->mount).own.read_bytes - before.read_bytes;
    return wrong;
}

// Writes sealed blocks and reads them back past the cache, twice: new space can show a lost write
// only as zeros or rubbish, while an overwrite shows it as the earlier block.
int trial_readback(const struct trial_site *site, struct mount_trials *trials, struct error *error)
{
    struct readback_trial *trial = &trials->readback;
    size_t bytes = trial_size(site, trials, MAX_READBACK_BYTES);
    trial->bytes = trial->device_read_bytes = trial->cached_bytes = 0;
    descriptor_set_direct(site->fd, true);
    const uint64_t start_ns = clock_ns();
    long wrong = 0;
    for (int pass = 0; pass < READBACK_PASSES && wrong == 0; pass++) {
        const uint64_t run = random_seed();
        if (write_pass(site, run, &bytes, site->seconds / READBACK_PASSES, error) < 0)
            return -1;
        wrong = read_pass(site, run, bytes, trial, error);
    }
    if (wrong < 0)
        return -1;
    trial->seconds = seconds_since(start_ns);
    return 0;
}

static double stated_alignment(int fd)
{
#ifdef STATX_DIOALIGN
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
        status.stx_mask & STATX_DIOALIGN)
        return status.stx_dio_offset_align;
#endif
    (void)fd;
    return NAN;
}

// btrfs accepts a read below its alignment too, and serves it through the cache.
static uint64_t find_alignment(const struct trial_site *site)
{
    for (size_t size = SECTOR_BYTES; size <= DIRECT_BYTES; size *= 2) {
        trial_evict(site, DIRECT_BYTES);
        if (pread(site->fd, site->buffer, size, 0) == (ssize_t)size &&
            !(trial_cached_bytes(site, DIRECT_BYTES) > 0))
            return size;
    }
    return 0;
}

// A write that falls back to the cache drops its pages afterwards, but spares those that are
// mapped. A true direct write throws them out regardless.
static bool write_spares_mapped_pages(const struct trial_site *site)
{
    const size_t bytes = DIRECT_BYTES;
    void *mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, site->fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    const bool spared = pwrite(site->fd, site->buffer, bytes, 0) == (ssize_t)bytes &&
                        trial_cached_bytes(site, bytes) == (double)bytes;
    munmap(mapped, bytes);
    return spared;
}

// A successful open with O_DIRECT proves nothing, so this watches the page cache and the device.
int trial_direct(const struct trial_site *site, struct mount_trials *trials, struct error *error)
{
    struct direct_trial *trial = &trials->direct;
    trial->stated_alignment_bytes = stated_alignment(site->fd);
    trial->refused = !descriptor_set_direct(site->fd, true);
    if (trial->refused)
        return 0;
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, site->buffer, DIRECT_BYTES);
    if (trial_write(site, DIRECT_BYTES, 0, error) < 0 || trial_flush(site, error) < 0)
        return -1;

    trial_evict(site, DIRECT_BYTES);
    const struct device_counters before = mount_counters_read(site->mount).own;
    for (int round = 0; round < DIRECT_READS; round++)
        if (trial_read(site, DIRECT_BYTES, 0, error) < 0)
            return -1;
    trial->device_read_bytes = mount_counters_read(site->mount).own.read_bytes - before.read_bytes;
    trial->bytes = DIRECT_READS * DIRECT_BYTES;
    trial->cached_bytes = trial_cached_bytes(site, DIRECT_BYTES);

    if (!(trial->cached_bytes > 0)) {
        trial->alignment_bytes = find_alignment(site);
        // Network and FUSE file systems each have their own way with mapped pages.
        trial->writes_use_cache =
            site->mount->device && !mount_is_fuse(site->mount) && write_spares_mapped_pages(site);
    }
    trial->misaligned_accepted = pwrite(site->fd, site->buffer + 1, 1, 1) == 1;
    return 0;
}

// The writes at the bottom, since a layer above may hold them back.
static struct device_counters arrivals(const struct mount *mount)
{
    struct device_counters counters = mount_counters_read(mount).own;
    if (mount->disks.count > 0)
        counters.writes = device_counters_read(&mount->disks).writes;
    return counters;
}

// Once a FUSE program has said that it has no fsync, the kernel reports success by itself. A sync
// that does go to the program has to give up the CPU.
static bool sync_stays_in_kernel(int fd)
{
    struct rusage before;
    struct rusage after;
    return getrusage(RUSAGE_THREAD, &before) == 0 && fdatasync(fd) == 0 &&
           getrusage(RUSAGE_THREAD, &after) == 0 &&
           after.ru_nvcsw + after.ru_nivcsw == before.ru_nvcsw + before.ru_nivcsw;
}

// Counting sync by sync keeps a neighbour's occasional flushes from passing for ours.
int trial_sync(const struct trial_site *site, struct mount_trials *trials, struct error *error)
{
    struct sync_trial *trial = &trials->sync;
    struct payload payload;
    payload_seed(&payload, random_seed());
    const uint64_t start_ns = clock_ns();
    *trial = (struct sync_trial){0};
    for (uint64_t done = 0;
         done < FEWEST_SYNCS || (done < MAX_SYNCS && seconds_since(start_ns) < site->seconds);
         done++) {
        payload_fill(&payload, site->buffer, RECORD_BYTES);
        const struct device_counters before = arrivals(site->mount);
        if (trial_write(site, RECORD_BYTES, done * RECORD_BYTES, error) < 0 ||
            trial_flush(site, error) < 0)
            return -1;
        const struct device_counters after = arrivals(site->mount);
        trial->syncs++;
        trial->flushed_syncs +=
            known(after.flushes) ? (double)(after.flushes > before.flushes) : NAN;
        trial->written_syncs += known(after.writes) ? (double)(after.writes > before.writes) : NAN;
        trial->unsent_syncs += mount_is_fuse(site->mount) ? sync_stays_in_kernel(site->fd) : NAN;
    }
    return 0;
}

struct footprint {
    double device_bytes, stored_bytes;
};

static struct footprint footprint_now(const struct trial_site *site)
{
    struct stat status;
    return (struct footprint){
        device_counters_read(&site->mount->disks).write_bytes,
        fstat(site->fd, &status) == 0 ? (double)status.st_blocks * SECTOR_BYTES : NAN};
}

// Writes random data, or with no payload the buffer as it stands.
static int write_span(const struct trial_site *site, struct payload *payload, size_t start,
                      size_t bytes, struct error *error)
{
    for (size_t offset = start; offset < start + bytes; offset += TRIAL_BUFFER_BYTES) {
        if (payload)
            payload_fill(payload, site->buffer, TRIAL_BUFFER_BYTES);
        if (trial_write(site, TRIAL_BUFFER_BYTES, offset, error) < 0)
            return -1;
    }
    return trial_flush(site, error);
}

// Text and not zeros, which some file systems turn into holes without compressing anything else.
int trial_compression(const struct trial_site *site, struct mount_trials *trials,
                      struct error *error)
{
    static const char text[] = "the same line of text, over and over again, to see if it shrinks\n";
    const size_t bytes = trial_size(site, trials, 4 * MIB);
    for (size_t at = 0; at < TRIAL_BUFFER_BYTES; at++)
        site->buffer[at] = text[at % strlen(text)];

    // The text goes first: btrfs gives up on a file whose start does not compress.
    const struct footprint empty = footprint_now(site);
    if (write_span(site, NULL, 0, bytes, error) < 0)
        return -1;
    const struct footprint plain = footprint_now(site);
    struct payload payload;
    payload_seed(&payload, random_seed());
    if (write_span(site, &payload, bytes, bytes, error) < 0)
        return -1;
    const struct footprint both = footprint_now(site);
    trials->compression = (struct compression_trial){
        .bytes = (double)bytes,
        .plain_device_bytes = plain.device_bytes - empty.device_bytes,
        .plain_stored_bytes = plain.stored_bytes - empty.stored_bytes,
        .random_device_bytes = both.device_bytes - plain.device_bytes,
        .random_stored_bytes = both.stored_bytes - plain.stored_bytes,
    };
    return 0;
}
