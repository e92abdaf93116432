// A successful open with O_DIRECT proves nothing, so this watches the page cache and the device.
#include "base/units.h"
#include "jobs/check/trial_io.h"
#include "kernels/payload.h"
#include "observe/mount_counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_SECTOR 512
#define SPAN_BYTES (64 * KIB) // also the largest sector or page
// A cache that is in the way answers all but the first, so the device sees a quarter.
#define READ_ROUNDS 4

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
    for (size_t size = SMALLEST_SECTOR; size <= SPAN_BYTES; size *= 2) {
        trial_evict(site, SPAN_BYTES);
        if (pread(site->fd, site->buffer, size, 0) == (ssize_t)size &&
            !(trial_cached_bytes(site, SPAN_BYTES) > 0))
            return size;
    }
    return 0;
}

// A write that falls back to the cache drops its pages afterwards, but spares those that are
// mapped. A true direct write throws them out regardless.
static bool write_spares_mapped_pages(const struct trial_site *site)
{
    const size_t bytes = SPAN_BYTES;
    void *mapped = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, site->fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    const bool spared = pwrite(site->fd, site->buffer, bytes, 0) == (ssize_t)bytes &&
                        trial_cached_bytes(site, bytes) == (double)bytes;
    munmap(mapped, bytes);
    return spared;
}

int trial_direct(const struct trial_site *site, struct mount_trials *trials, struct error *error)
{
    struct direct_trial *trial = &trials->direct;
    trial->stated_alignment_bytes = stated_alignment(site->fd);
    trial->refused = !descriptor_set_direct(site->fd, true);
    if (trial->refused)
        return 0;
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, site->buffer, SPAN_BYTES);
    if (trial_write(site, SPAN_BYTES, 0, error) < 0 || trial_flush(site, error) < 0)
        return -1;

    trial_evict(site, SPAN_BYTES);
    const struct device_counters before = mount_counters_read(site->mount).own;
    for (int round = 0; round < READ_ROUNDS; round++)
        if (trial_read(site, SPAN_BYTES, 0, error) < 0)
            return -1;
    trial->device_read_bytes = mount_counters_read(site->mount).own.read_bytes - before.read_bytes;
    trial->bytes = READ_ROUNDS * SPAN_BYTES;
    trial->cached_bytes = trial_cached_bytes(site, SPAN_BYTES);

    if (!(trial->cached_bytes > 0)) {
        trial->alignment_bytes = find_alignment(site);
        // Network and FUSE file systems each have their own way with mapped pages.
        trial->writes_use_cache =
            site->mount->device && !mount_is_fuse(site->mount) && write_spares_mapped_pages(site);
    }
    trial->misaligned_accepted = pwrite(site->fd, site->buffer + 1, 1, 1) == 1;
    return 0;
}
