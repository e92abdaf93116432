#include "jobs/contention/probe_actions.h"

#include "kernels/payload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_SECONDS 2.0
#define TURNS_BETWEEN_CALLS 20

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
