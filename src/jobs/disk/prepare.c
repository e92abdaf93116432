#include "jobs/disk/prepare.h"

#include "base/clock.h"
#include "base/progress.h"
#include "jobs/disk/run.h"
#include "jobs/disk/working_set.h"

#define FIRST_BLOCK (64 * KIB)
#define FIRST_SECONDS 0.05
#define LARGEST_BLOCK MIB
#define MAX_DEPTH 8
#define IN_FLIGHT_SECONDS 0.1
#define ENOUGH_BYTES (2 * GIB) // unless the user asks for more, the disk's wear is not worth it
#define MAX_WRITING_SHARE (2.0 / 3)
#define FOREVER 1e9
#define SILENT_SECONDS 4

uint64_t disk_unwritten_blocks(const struct target *target, uint64_t block_bytes)
{
    struct extents gaps = extents_gaps(&target->written, target->size);
    const uint64_t blocks = extents_blocks(&gaps, block_bytes);
    free(gaps.items);
    return blocks;
}

uint64_t disk_blocks_available(const struct disk_session *session, const struct disk_load *load)
{
    const struct target *target = &session->target;
    if (load->test == DISK_SEQ_WRITE || target->written.count == 0)
        return target->size / load->block_bytes;
    return extents_blocks(&target->written, load->block_bytes);
}

static bool renew(struct disk_session *session)
{
    struct error error;
    session->filled = false;
    working_set_free(&session->below);
    if (target_renew(&session->target, &error) < 0)
        disk_session_stop(session, "preparation", &error);
    return !session->stopped;
}

struct pace {
    double rate;          // with the final sync
    double writing_share; // of the time; the rest went to that sync
};

// Writes new space for a while.
static struct pace write_for(struct disk_session *session, const struct disk_load *filling,
                             double seconds)
{
    const struct window_plan plan = {
        .warm_up_seconds = 0.01, .seconds = seconds, .stall_seconds = SILENT_SECONDS};
    struct measurement *measurement = disk_run(session, filling, &plan);
    if (!measurement)
        return (struct pace){NAN, NAN};
    const struct disk_detail *disk = measurement->disk;
    const struct pace pace = {measurement->bytes_per_second,
                              1 - disk->sync_seconds / disk->counters.seconds};
    schema_free(&measurement_schema, measurement);
    return pace;
}

// Keeps in flight only what the disk has been seen to write in a moment.
static void suit_to_rate(struct disk_load *filling, double rate)
{
    const double bytes = rate * IN_FLIGHT_SECONDS;
    while (filling->block_bytes < LARGEST_BLOCK && (double)filling->block_bytes * 4 <= bytes)
        filling->block_bytes *= 2;
    filling->depth = (uint64_t)fmin(fmax(bytes / (double)filling->block_bytes, 1), MAX_DEPTH);
}

static void fill(struct disk_session *session, const struct disk_load *load, double seconds)
{
    struct target *target = &session->target;
    const uint64_t began_ns = clock_ns();
    const bool whole = session->mode.target.size != 0;
    const uint64_t min_block = MAX(target->alignment, 512);
    struct disk_load filling = {DISK_SEQ_WRITE, .block_bytes = MAX(FIRST_BLOCK, min_block),
                                .depth = 1, .workers = 1, .once = true};
    struct pace pace = {NAN, NAN};
    progress_activity("writing test data to %s", target->path);
    while (!session->stopped) {
        // Smaller blocks fill the gaps that larger ones left.
        while (filling.block_bytes > min_block &&
               disk_unwritten_blocks(target, filling.block_bytes) < filling.depth)
            filling.block_bytes /= 2;
        filling.depth = MIN(filling.depth, disk_unwritten_blocks(target, filling.block_bytes));
        const double missing = (double)ENOUGH_BYTES - (double)extents_bytes(&target->written);
        const double left =
            fmin(seconds - seconds_since(began_ns) - IN_FLIGHT_SECONDS, missing / pace.rate);
        const bool enough =
            extents_blocks(&target->written, load->block_bytes) >= disk_load_threads(session, load);
        if (filling.depth == 0 ||
            (enough && !whole && (session->filled || missing <= 0 || left < FIRST_SECONDS)))
            break;
        // A sync follows each stint. Behind a host's cache it takes longer than the writing.
        const double writing = left * fmin(pace.writing_share, MAX_WRITING_SHARE);
        const double stint = whole ? FOREVER : MAX(writing, FIRST_SECONDS);
        const bool first = !known(pace.rate);
        pace = write_for(session, &filling, first ? FIRST_SECONDS : stint);
        if (first)
            suit_to_rate(&filling, pace.rate);
    }
    session->filled = true;
}

bool disk_prepare(struct disk_session *session, const struct disk_load *load, double seconds,
                  double expected_bytes)
{
    struct target *target = &session->target;
    if (session->stopped || !target->writable || disk_load_has_own_files(load) || load->span)
        return !session->stopped;
    if (!target->reserved && !renew(session))
        return false;
    if (load->test != DISK_SEQ_WRITE) {
        fill(session, load, seconds);
        return !session->stopped;
    }
    const double needed = load->ops ? (double)load->ops
                                    : fmax(expected_bytes / (double)load->block_bytes,
                                           (double)(load->workers * load->depth));
    if (load->overwrite || target->written.count == 0 ||
        (double)disk_unwritten_blocks(target, load->block_bytes) >= needed)
        return true;
    // What a soak wrote has to grow old, for the reads to come.
    session->below.overwriting = load->soaks || session->below.soak.count > 0;
    return session->below.overwriting || renew(session);
}
