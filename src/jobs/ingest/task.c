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

static bool read_sizes(struct ingest_task *task, const struct ingest_request *order,
                       const struct ingest_offer *offer)
{
    if (order->sizes.count > INGEST_MAX_ORDERED_SIZES || !order->stores ||
        !(order->most_bytes > 0) ||
        !(order->seconds > 0 && order->warm_up_seconds >= 0 &&
          order->seconds + order->warm_up_seconds <= offer->most_seconds))
        return false;
    for (size_t i = 0; i < order->sizes.count; i++) {
        if (!(order->sizes.items[i] >= 0 && order->sizes.items[i] <= OBJECT_MAX_BYTES))
            return false;
        task->sizes[i] = (uint64_t)order->sizes.items[i];
    }
    task->queue = (struct object_queue){task->sizes, order->sizes.count, UINT64_MAX};
    task->plan.queue = &task->queue;
    return true;
}

static size_t piece_bytes(const struct ingest_request *order)
{
    size_t bytes = STORE_MIN_PIECE_BYTES;
    while (bytes < MIN(order->largest_bytes, STORE_MAX_PIECE_BYTES) &&
           2 * bytes * STORE_SLOTS * order->workers <= MAX_BUFFER_BYTES)
        bytes *= 2;
    return bytes;
}

int ingest_task_read(struct ingest_task *task, const struct ingest_request *order,
                     const struct ingest_offer *offer, struct error *error)
{
    const int position = choice_named(engine_names, order->engine);
    if (position < 0 || order->workers > INGEST_MAX_WORKERS ||
        !read_stages(&order->stages, &task->plan.stages) ||
        (order->sizes.count && !read_sizes(task, order, offer)))
        return REFUSE(error, "cannot ingest: the order is beyond what this server does. Run the "
                             "same version at both ends, with a shorter --time.");
    task->engine = (enum engine)position;
    task->plan.stores = order->stores;
    task->plan.store.most_piece_bytes = piece_bytes(order);
    task->plan.store.commit = order->commits;
    task->plan.allowance = &task->allowance;
    task->plan.finished = &task->finished;
    const double most_bytes = order->sizes.count ? order->most_bytes : NAN;
    task->allowance.bytes = (int64_t)fmin(fmin(offer->room_bytes, most_bytes), 1e18);
    task->allowance.objects = (int64_t)fmin(offer->room_objects, 1e18);
    task->allowance.reserve_bytes = (uint64_t)(offer->room_bytes / 2);
    return 0;
}
