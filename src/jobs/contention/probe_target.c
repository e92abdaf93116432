#include "jobs/contention/probe_target.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "kernels/payload.h"
#include "process/helper.h"
#include "run/leftovers.h"
#include "run/shortage.h"
#include "run/target.h"
#include "stats/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES (256 * KIB)
// On a disk that is already struggling, a smaller file will do.
#define FILLING_SECONDS 0.5
#define STALLED_SECONDS 10
#define TRIAL_REQUESTS 192
#define TRIAL_SECONDS 0.1
// Media take longer over a write than a read, but not by this much. A cache that answers reads
// must pass writes on.
#define CACHED_FACTOR 3.0
#define CACHED_GAP_NS 150e3
#define PATIENCE_SECONDS 2.0
#define TURNS_BETWEEN_CALLS 20

struct filling {
    int fd;
    uint64_t bytes;
    bool cached; // at first, whether to find out
};

// The median of the later half, when any burst that a limit allows has been spent.
static double time_requests(const struct filling *filling, char *block, bool writes)
{
    double latencies[TRIAL_REQUESTS];
    size_t count = 0;
    for (const uint64_t start_ns = clock_ns();
         count < TRIAL_REQUESTS && seconds_since(start_ns) < TRIAL_SECONDS;) {
        const off_t offset = (off_t)(count * PROBE_BLOCK_BYTES % filling->bytes);
        const uint64_t before_ns = clock_ns();
        if ((writes ? pwrite(filling->fd, block, PROBE_BLOCK_BYTES, offset)
                    : pread(filling->fd, block, PROBE_BLOCK_BYTES, offset)) < 0)
            return NAN;
        latencies[count++] = (double)(clock_ns() - before_ns);
    }
    return summary_quantile(latencies + count / 2, count - count / 2, 0.5);
}

static int fill(void *data, struct error *error)
{
    struct filling *filling = data;
    static _Alignas(PROBE_BLOCK_BYTES) char chunk[CHUNK_BYTES];
    struct payload payload;
    payload_seed(&payload, random_seed());
    const uint64_t start_ns = clock_ns();
    do {
        payload_fill(&payload, chunk, sizeof chunk);
        const ssize_t written = pwrite(filling->fd, chunk, sizeof chunk, (off_t)filling->bytes);
        if (written != (ssize_t)sizeof chunk)
            return FAIL(error, "%s", strerror(written < 0 ? errno : ENOSPC));
        filling->bytes += sizeof chunk;
    } while (filling->bytes < PROBE_FILE_BYTES && seconds_since(start_ns) < FILLING_SECONDS);
    const double write_ns = filling->cached ? time_requests(filling, chunk, true) : NAN;
    // Where direct writes fall back to the cache, dirty pages would be read from there.
    if (fdatasync(filling->fd) < 0)
        return FAIL(error, "%s", strerror(errno));
    filling->cached =
        filling->cached &&
        write_ns > CACHED_FACTOR * time_requests(filling, chunk, false) + CACHED_GAP_NS;
    return 0;
}

static int fill_scratch(struct probe_file *file, struct error *error)
{
    // On an array, writes are slower than reads with no cache at all.
    struct filling filling = {file->fd,
                              .cached = file->direct && file->target->mount->disks.count <= 1};
    progress_activity("writing the probe's file in %s", file->target->path);
    const enum helper_end end =
        helper_call(&(struct helper_call){fill, &filling, sizeof filling, STALLED_SECONDS}, error);
    file->target->stalled = end == HELPER_STALLED;
    file->cached = filling.cached;
    file->first_block = 1;
    file->blocks = filling.bytes / PROBE_BLOCK_BYTES - 1;
    return end == HELPER_DONE ? 0 : -1;
}

// Holes never reach the disk, so the probe keeps to the longest stretch of data.
static int choose_extent(struct probe_file *file, struct error *error)
{
    FOR_EACH (extent, file->target->written) {
        const uint64_t first = howmany(extent.start, PROBE_BLOCK_BYTES);
        const uint64_t end = extent.end / PROBE_BLOCK_BYTES;
        if (end > first + file->blocks) {
            file->first_block = first;
            file->blocks = end - first;
        }
    }
    if (file->blocks == 0 || !file->direct)
        return REFUSE(error, "cannot probe %s: %s. Name its directory, and a scratch file is used.",
                      file->target->path,
                      file->direct ? "it holds no whole block of data" : "it refuses direct I/O");
    return 0;
}

static int prepare(struct probe_file *file, const char *path, const struct contention_job *job,
                   struct error *error)
{
    const struct target_options options = {.dry_run = job->request.dry_run,
                                           .max_size = PROBE_FILE_BYTES};
    if (target_open(file->target, path, &options, error) < 0)
        return -1;
    file->fd = file->target->fd;
    file->direct = file->target->direct;
    if (file->target->kind == TARGET_DIRECTORY)
        return options.dry_run ? 0 : fill_scratch(file, error);
    if (job->commits)
        return REFUSE(error,
                      "will not commit to %s: an existing file or device is only read. Name a "
                      "directory, or leave out --probe-commits.",
                      path);
    return choose_extent(file, error);
}

int probe_file_make(struct probe_file *file, const char *path, const struct contention_job *job,
                    struct result *result, struct error *error)
{
    file->target = alloc_zeroed(1, sizeof *file->target);
    leftovers_sweep(path, job->request.dry_run, result);
    const int status = prepare(file, path, job, error);
    if (status == 0 && file->target->mount->memory_backed)
        result_note(result, SEVERITY_WARNING, "memory-backed", path,
                    "Name a directory on the disk that you mean.",
                    "%s is in memory, so its probe says nothing about any disk.", path);
    if (status == 0 || error->kind == ERROR_REFUSED || interrupt_signal())
        return status;
    if (error->kind != ERROR_UNFINISHED)
        shortage_note(result, path, "preparation", error);
    else if (file->target->stalled)
        result_note(result, SEVERITY_FAILURE, "stalled", path,
                    "Check `dmesg`, and the storage behind it.",
                    "%s stalled before the recording began: %s.", path, error->message);
    else
        result_note(result, SEVERITY_FAILURE, "io-error", path, NULL,
                    "The probe's file in %s could not be written: %s", path, error->message);
    return FAIL(error, "nothing was recorded.");
}

void probe_file_free(struct probe_file *file)
{
    if (file->target)
        target_close(file->target);
    free(file->target);
    *file = (struct probe_file){0};
}

static enum probe_outcome outcome_of(ssize_t moved, const char *operation,
                                     const struct disk_probe *probe, struct error *error)
{
    if (moved == PROBE_BLOCK_BYTES)
        return PROBE_ANSWERED;
    error_set(error, ERROR_UNFINISHED, "cannot %s the probe's file in %s: %s.", operation,
              probe->name, moved < 0 ? strerror(errno) : "the transfer was short");
    return PROBE_FAILED;
}

enum probe_outcome probe_read(struct worker *worker, uint64_t number, struct error *error)
{
    const struct disk_probe *probe = worker->parameters;
    const struct probe_file *file = probe->file;
    const off_t offset =
        (off_t)(file->first_block + random_below(&number, file->blocks)) * PROBE_BLOCK_BYTES;
    // Only a scratch file is ever read through the cache.
    if (!file->direct)
        posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    const ssize_t length = pread(file->fd, worker->buffer, PROBE_BLOCK_BYTES, offset);
    if (file->cached && length == PROBE_BLOCK_BYTES)
        return outcome_of(pwrite(file->fd, worker->buffer, PROBE_BLOCK_BYTES, offset), "write",
                          probe, error);
    return outcome_of(length, "read", probe, error);
}

enum probe_outcome probe_commit(struct worker *worker, uint64_t number, struct error *error)
{
    const struct disk_probe *probe = worker->parameters;
    struct payload payload;
    payload_seed(&payload, number);
    payload_fill(&payload, worker->buffer, PROBE_BLOCK_BYTES);
    const ssize_t written = pwrite(probe->file->fd, worker->buffer, PROBE_BLOCK_BYTES, 0);
    return outcome_of(written < 0 || fdatasync(probe->file->fd) < 0 ? -1 : written, "commit to",
                      probe, error);
}

enum probe_outcome probe_round_trip(struct worker *worker, uint64_t number, struct error *error)
{
    struct peer_probe *probe = (struct peer_probe *)worker->parameters;
    if (!probe->echo) {
        // The loss is on record already. Calling again is no round trip, so it is not counted.
        error_set(error, ERROR_UNFINISHED, "the peer is still lost.");
        if (number % TURNS_BETWEEN_CALLS == 0)
            probe->echo = echo_open(&probe->address, probe->token, error);
        return PROBE_FAILED;
    }
    const int64_t round_trip_ns = echo_ping(probe->echo, PATIENCE_SECONDS, error);
    if (round_trip_ns >= 0)
        return round_trip_ns > 0 ? PROBE_ANSWERED : PROBE_UNANSWERED;
    echo_close(probe->echo);
    probe->echo = NULL;
    return PROBE_FAILED;
}
