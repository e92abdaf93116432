#include "jobs/disk/round.h"

#include "diagnose/steadiness.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/run.h"

#define MAX_REPEATS 2
#define MAX_REPEATED_SECONDS 60
#define WARM_UP_SHARE 0.15
#define MAX_WARM_UP_SECONDS 0.1
#define MIN_WINDOW_SECONDS 0.02
#define NOTABLE_SYNC_SHARE 0.02

struct measurement *disk_run_awake(struct disk_session *session, const struct disk_load *load,
                                   const struct window_plan *plan)
{
    // Other hosts would not run again with this one.
    const bool repeats =
        !(plan->headline && window_has_gate()) && plan->seconds <= MAX_REPEATED_SECONDS;
    struct measurement *measurement = disk_run(session, load, plan);
    for (int i = 0; i < MAX_REPEATS && repeats && measurement && !session->stopped &&
                    measurement_was_suspended(measurement);
         i++) {
        steadiness_note_repeat(session->result, measurement);
        const bool ready = disk_prepare(session, load, 0, measurement->bytes);
        schema_free(&measurement_schema, measurement);
        measurement = ready ? disk_run(session, load, plan) : NULL;
    }
    return measurement;
}

// A long write pays once for its flush, and for what a drive's cache took in the warm-up. A short
// round must not be charged those in full: it pays only if its bytes as a whole were durable later
// than its own pace would have it.
static void charge_sync(struct disk_below *below, bool sequential, struct measurement *round)
{
    const struct disk_counters *whole = &round->disk->counters;
    const double sync = round->disk->sync_seconds;
    if (!known(sync) || round->disk->buffered)
        return;
    const double flush = fmin(below->flush_seconds, sync);
    const double share = round->bytes / (whole->issued_read_bytes + whole->issued_write_bytes);
    const double writing = round->seconds - sync * share;
    const double durable = (whole->seconds - flush) * share;
    below->syncing_share[sequential] = (sync - flush) / (whole->seconds - flush);
    round->seconds = below->syncing_share[sequential] < NOTABLE_SYNC_SHARE
                         ? writing
                         : CLAMP(durable, writing, round->seconds);
    round->bytes_per_second = round->bytes / round->seconds;
    round->ops_per_second = round->ops / round->seconds;
}

struct measurement *disk_round(struct disk_session *session, const struct disk_load *load,
                               double seconds)
{
    struct disk_below *below = &session->below;
    const struct disk_traits *traits = &disk_traits[load->test];
    // Behind a host's cache, the sync takes far longer than the writing.
    const bool syncs = traits->write_percent && load->test != DISK_COMMIT;
    const double loaded = seconds * (syncs ? 1 - below->syncing_share[traits->sequential] : 1);
    const double warm_up = fmin(loaded * WARM_UP_SHARE, MAX_WARM_UP_SECONDS);
    struct window_plan plan = {warm_up, fmax(loaded - warm_up, MIN_WINDOW_SECONDS)};
    const struct rounds *soak = &below->soak;
    const double expected_bytes =
        seconds * (soak->count ? soak->items[soak->count - 1]->bytes_per_second : below->ramp_rate);
    // Even the shortest window could then go round the file, and the cache would merge its laps.
    struct disk_load bounded = *load;
    if (load->test == DISK_SEQ_WRITE && !load->ops && expected_bytes > 0 && loaded < seconds / 2) {
        bounded.ops =
            MAX((uint64_t)expected_bytes / load->block_bytes, load->depth * load->workers);
        plan = (struct window_plan){.seconds = seconds, .interval_seconds = MIN_WINDOW_SECONDS / 4};
    }
    if (!disk_prepare(session, &bounded, 0, 2 * expected_bytes))
        return NULL;
    struct measurement *round = disk_run_awake(session, &bounded, &plan);
    if (session->stopped) {
        schema_free(&measurement_schema, round);
        return NULL;
    }
    charge_sync(below, traits->sequential, round);
    return round;
}

bool disk_round_add(struct disk_session *session, const struct disk_load *load, double seconds,
                    struct rounds *rounds)
{
    struct measurement *round = disk_round(session, load, seconds);
    if (round)
        LIST_PUSH(*rounds, round);
    return round != NULL;
}

// The reads or the writes of a mixed load.
static void merge_side(const struct rounds *rounds, const struct measurement *figure, bool writes)
{
    struct disk_operations *side = writes ? figure->disk->writes : figure->disk->reads;
    if (!side)
        return;
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    for (size_t i = rounds->first; i < rounds->count; i++) {
        const struct disk_operations *part =
            writes ? rounds->items[i]->disk->writes : rounds->items[i]->disk->reads;
        if (part)
            distribution_add_to(&part->histogram, &part->latency_ns, histogram);
    }
    side->ops_per_second = (double)histogram_count(histogram) / figure->seconds;
    side->bytes_per_second = side->ops_per_second * (double)figure->block_bytes;
    latency_from_histogram(&side->latency_ns, histogram);
    distribution_from_histogram(&side->histogram, histogram);
    free(histogram);
}

static void add_figures(const struct schema *schema, void *sum, const void *part)
{
    for (size_t i = 0; i < schema->field_count; i++)
        *(double *)field_in(&schema->fields[i], sum) +=
            *(const double *)field_in(&schema->fields[i], part);
}

void disk_rounds_merge(const struct rounds *rounds, struct measurement *figure)
{
    if (rounds->first == rounds->count)
        return;
    rounds_merge(rounds, figure);
    merge_side(rounds, figure, false);
    merge_side(rounds, figure, true);
    struct disk_detail *disk = figure->disk;
    disk->counters = (struct disk_counters){0};
    disk->sync_seconds = disk->achieved_depth = disk->device_depth = 0;
    disk->bottom_depth = disk->cost_share = disk->layer_thread_share = 0;
    for (size_t i = rounds->first; i < rounds->count; i++) {
        const struct disk_detail *round = rounds->items[i]->disk;
        const double part = rounds->items[i]->seconds / figure->seconds;
        add_figures(&disk_counters_schema, &disk->counters, &round->counters);
        disk->sync_seconds += round->sync_seconds;
        disk->achieved_depth += round->achieved_depth * part;
        disk->device_depth += round->device_depth * part;
        disk->bottom_depth += round->bottom_depth * part;
        disk->cost_share += round->cost_share * part;
        disk->layer_thread_share += round->layer_thread_share * part;
        disk->longest_pause_seconds =
            fmax(disk->longest_pause_seconds, round->longest_pause_seconds);
        disk->wrapped |= round->wrapped;
    }
}
