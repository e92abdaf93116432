// Trials of ordinary writes: whether a sync reaches the disks, and whether data shrinks on the way.
#include "base/clock.h"
#include "base/units.h"
#include "jobs/check/trial_io.h"
#include "kernels/payload.h"
#include "observe/mount_counters.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_BYTES 4096
#define FEWEST_SYNCS 5
#define MAX_SYNCS 50
#define STAT_BLOCK_BYTES 512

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
        fstat(site->fd, &status) == 0 ? (double)status.st_blocks * STAT_BLOCK_BYTES : NAN};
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
