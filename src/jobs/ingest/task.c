#include "jobs/ingest/task.h"

#include "base/text.h"
#include "base/units.h"
#include "run/engine.h"
#include "run/request.h"

#define MAX_BUFFER_BYTES (128 * MIB)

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
