#include "jobs/ingest/protocol.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "process/helper.h"
#include "run/engine.h"
#include "run/request.h"
#include "stats/series.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LOOK_SECONDS 4.0
#define MAX_BUFFER_BYTES (128 * MIB)

#define SCHEMA_OF struct ingest_offer
static const struct field ingest_offer_fields[] = {
    FIELD(room_bytes, FIGURE, "The space that one rung may take."),
    FIELD(usual_bytes, FIGURE, "A lower limit, if any, for workloads that the user did not size."),
    FIELD(room_objects, FIGURE, "The files that it may make."),
    FIELD(most_seconds, FIGURE, "How long the session may last."),
    FIELD(revision, SETTING, "Of the messages that it knows. The first has none."),
};
DEFINE_SCHEMA(ingest_offer);
#undef SCHEMA_OF

#define SCHEMA_OF struct ingest_request
static const struct field ingest_request_fields[] = {
    FIELD(workers, SETTING, "Receivers, each with its own connection."),
    FIELD(largest_bytes, SETTING, "The largest object, by which buffers are sized."),
    FIELD(has_small_objects, FLAG, "Some are under 128 KiB, and so go through the page cache."),
    FIELD(engine, TEXT, "auto, io_uring or sync."),
    FIELD(stores, FLAG, "Write each object to a file."),
    FIELD(commits, FLAG, "Make it durable before acknowledging it."),
    FIELD(layout, TEXT, "ocfl, or else a file for each object."),
    FIELD(keeps, FLAG, "Objects come with their numbers, and stay for the next request."),
    FIELD(reads, FLAG, "Send back the objects that were kept."),
    FIELD(shared, FLAG, "Other clients are part of the same run."),
    FIELD(stages, TEXTS, "The processing on the way, in order."),
    FIELD(sizes, FIGURES, "Make up objects of these sizes, in turn, and receive nothing."),
    FIELD(warm_up_seconds, FIGURE, "The warm-up for that."),
    FIELD(seconds, FIGURE, "The window for that."),
    FIELD(most_bytes, FIGURE, "The most space that the rung takes."),
};
DEFINE_SCHEMA(ingest_request);

struct ingest_look {
    const char *directory;
    struct room room;
};

static int look_at(void *data, struct error *error)
{
    struct ingest_look *look = data;
    if (open(look->directory, O_PATH | O_DIRECTORY) < 0 || access(look->directory, W_OK | X_OK) < 0)
        return REFUSE(error,
                      "cannot store objects in %s: %s. Name a directory that you can write to.",
                      look->directory, strerror(errno));
    if (budget_look(look->directory, &look->room, error) < 0)
        return REFUSE(error,
                      "cannot store objects in %s: it has no free space. Free some, or name "
                      "another directory.",
                      look->directory);
    return 0;
}

int ingest_offer_room(const char *directory, struct ingest_offer *offer, struct room *room,
                      struct error *error)
{
    struct ingest_look look = {.directory = directory};
    const enum helper_end end =
        helper_call(&(struct helper_call){look_at, &look, sizeof look, LOOK_SECONDS}, error);
    if (end == HELPER_STALLED)
        error_prefix(error, "cannot look at %s", directory);
    if (end != HELPER_DONE)
        return -1;
    // The usual workload may be larger than one scratch file, but keeps to the same share.
    *room = look.room;
    offer->room_bytes = room->most_bytes;
    offer->usual_bytes = room->usual_bytes < INGEST_MAX_SAMPLE_BYTES ? room->usual_bytes
                                                                     : floor(room->most_bytes / 2);
    offer->revision = INGEST_REVISION;
    offer->room_objects = floor(room->free_files / 2);
    return 0;
}

int ingest_offer_make(const char *directory, struct ingest_offer *offer, struct error *error)
{
    struct room room;
    return ingest_offer_room(directory, offer, &room, error);
}

static bool read_stages(const struct text_list *names, struct stage_list *stages)
{
    FOR_EACH (name, *names) {
        const int stage = choice_named(stage_names, name);
        if (stage < 0 || stage_list_has(stages, (enum stage)stage))
            return false;
        stages->items[stages->count++] = (enum stage)stage;
    }
    return true;
}

static bool read_sizes(struct ingest_task *task, const struct ingest_request *request,
                       const struct ingest_offer *offer)
{
    if (request->sizes.count > INGEST_MAX_SIZES || !request->stores || !(request->most_bytes > 0) ||
        !(request->seconds > 0 && request->warm_up_seconds >= 0 &&
          request->seconds + request->warm_up_seconds <= offer->most_seconds))
        return false;
    for (size_t i = 0; i < request->sizes.count; i++) {
        if (!(request->sizes.items[i] >= 0 && request->sizes.items[i] <= OBJECT_MAX_BYTES))
            return false;
        task->sizes[i] = (uint64_t)request->sizes.items[i];
    }
    task->queue = (struct object_queue){task->sizes, request->sizes.count, UINT64_MAX};
    task->plan.queue = &task->queue;
    return true;
}

static size_t piece_bytes(const struct ingest_request *request)
{
    const size_t most = (size_t)fmin(MAX_BUFFER_BYTES, budget_default_memory());
    size_t bytes = STORE_MIN_PIECE_BYTES;
    while (bytes < MIN(request->largest_bytes, STORE_MAX_PIECE_BYTES) &&
           2 * bytes * STORE_SLOTS * request->workers <= most)
        bytes *= 2;
    return bytes;
}

// An inventory needs the digest of what is stored.
static bool read_layout(struct ingest_task *task, const struct ingest_request *request)
{
    const int layout = request->layout ? choice_named(layout_names, request->layout) : LAYOUT_FLAT;
    task->plan.store.layout = (enum object_layout)MAX(layout, 0);
    return layout == LAYOUT_FLAT || (layout >= 0 && stage_list_ends_in_sha512(&task->plan.stages));
}

int ingest_task_read(struct ingest_task *task, const struct ingest_request *request,
                     const struct ingest_offer *offer, struct error *error)
{
    const int position = choice_named(engine_names, request->engine);
    if (position < 0 || request->workers > INGEST_MAX_WORKERS ||
        !read_stages(&request->stages, &task->plan.stages) || !read_layout(task, request) ||
        (request->reads && (request->stores || request->sizes.count)) ||
        (request->sizes.count && !read_sizes(task, request, offer)))
        return REFUSE(error, "cannot ingest: the request is beyond what this server does. Run the "
                             "same version at both ends, with a shorter --time.");
    task->engine = (enum engine)position;
    task->reads = request->reads;
    task->plan.numbered = request->keeps;
    task->plan.stores = request->stores;
    task->plan.store.max_piece_bytes = piece_bytes(request);
    task->plan.store.commit = request->commits;
    task->plan.budget = &task->budget;
    task->plan.finished = &task->finished;
    const double most_bytes = request->sizes.count ? request->most_bytes : NAN;
    task->budget.bytes = (int64_t)fmin(fmin(offer->room_bytes, most_bytes), 1e18);
    task->budget.objects = (int64_t)fmin(offer->room_objects, 1e18);
    return 0;
}

struct window_outcome ingest_window_run(struct worker_pool *pool, const struct window_plan *plan,
                                        struct measurement *measurement)
{
    const struct window_outcome outcome = window_run(pool, plan, measurement);
    if (!known(measurement->seconds))
        return outcome;
    // A window that ran out of objects soon after its warm-up would show only the stragglers.
    const struct totals warm_up = pool_totals(pool, PHASE_WARM_UP);
    if (outcome.end == WINDOW_DONE && warm_up.bytes > 0 &&
        warm_up.last_ns < outcome.whole.last_ns &&
        measurement->seconds < 2 * plan->warm_up_seconds) {
        measurement->started_at -= plan->warm_up_seconds;
        measurement->seconds = outcome.whole_seconds;
        measurement->bytes = (double)outcome.whole.bytes;
        measurement->ops = (double)outcome.whole.ops;
    }
    // A floor is the time for all the bytes, so here a step down is noted but not left out. And
    // bytes are counted as they land, so a few large objects do not make the rate coarse.
    const struct number_list *rates = &measurement->series.bytes_per_second;
    measurement->bytes_per_second = measurement->bytes / measurement->seconds;
    measurement->ops_per_second = measurement->ops / measurement->seconds;
    measurement->peak_ops_per_second = NAN;
    measurement->margin = series_margin(rates->items, rates->count);
    return outcome;
}
