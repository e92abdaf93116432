// Writes sealed blocks and reads them back past the cache, twice: new space can show a lost write
// only as zeros or rubbish, while an overwrite shows it as the earlier block.
#include "base/clock.h"
#include "base/units.h"
#include "jobs/check/sealed_block.h"
#include "jobs/check/trial_io.h"
#include "kernels/payload.h"
#include "observe/mount_counters.h"

#define MAX_BYTES (64 * MIB)
#define PASSES 2
#define FIRST_STEP_BYTES (64 * KIB)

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

int trial_readback(const struct trial_site *site, struct mount_trials *trials, struct error *error)
{
    struct readback_trial *trial = &trials->readback;
    size_t bytes = trial_size(site, trials, MAX_BYTES);
    trial->bytes = trial->device_read_bytes = trial->cached_bytes = 0;
    descriptor_set_direct(site->fd, true);
    const uint64_t start_ns = clock_ns();
    long wrong = 0;
    for (int pass = 0; pass < PASSES && wrong == 0; pass++) {
        const uint64_t run = random_seed();
        if (write_pass(site, run, &bytes, site->seconds / PASSES, error) < 0)
            return -1;
        wrong = read_pass(site, run, bytes, trial, error);
    }
    if (wrong < 0)
        return -1;
    trial->seconds = seconds_since(start_ns);
    return 0;
}
