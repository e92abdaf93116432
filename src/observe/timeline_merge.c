#include "observe/timeline_merge.h"

#include "base/text.h"
#include "observe/downsample.h"

#include <string.h>

#define LATENCY_FLOOR_NS 200e3
#define TAIL_FLOOR_NS 50e6
#define REREAD_FLOOR 200e3
#define ACTORS_PER_SAMPLE 3

static double end_seconds(const void *series, size_t at)
{
    return timeline_start_of(series, at + 1);
}

static double share_step_at(const struct number_list *column, size_t at)
{
    return share_step(column_at(column, at), column_at(column, at + 1));
}

static double ratio_step_at(const struct number_list *column, size_t at, double floor)
{
    return ratio_step(column_at(column, at), column_at(column, at + 1), floor);
}

static double step(const void *series, size_t at)
{
    const struct timeline *timeline = series;
    double sum =
        share_step_at(&timeline->victim_wait_share, at) + share_step_at(&timeline->steal_share, at);
    FOR_EACH (track, timeline->tracks)
        sum += ratio_step_at(track->probe ? &track->typical_ns : &track->wait_ns, at,
                             LATENCY_FLOOR_NS) +
               ratio_step_at(&track->victim_wait_ns, at, LATENCY_FLOOR_NS) +
               ratio_step_at(&track->worst_ns, at, TAIL_FLOOR_NS);
    sum += ratio_step_at(&timeline->victim_reread_bytes_per_second, at, REREAD_FLOOR);
    FOR_EACH (throttle, timeline->throttles)
        sum += share_step_at(&throttle->share, at);
    return sum;
}

static void remove_entry(struct number_list *list, size_t at)
{
    if (at >= list->count)
        return;
    list->count--;
    memmove(&list->items[at], &list->items[at + 1], (list->count - at) * sizeof(double));
}

static void join_columns(const struct schema *schema, void *object, size_t at, double next_share)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->kind != FIELD_FIGURES)
            continue;
        struct number_list *column = field_in(field, object);
        column_set(column, at,
                   joined_figure(field->joining, column_at(column, at), column_at(column, at + 1),
                                 next_share));
        remove_entry(column, at + 1);
    }
}

// The position of the actor's entry for the sample that ends then, or the count.
static size_t entry_at(const struct actor *actor, double end)
{
    size_t i = 0;
    while (i < actor->end_seconds.count && actor->end_seconds.items[i] != end)
        i++;
    return i;
}

static void remove_actor_entry(struct actor *actor, size_t at)
{
    for (size_t i = 0; i < actor_schema.field_count; i++)
        if (actor_schema.fields[i].kind == FIELD_FIGURES)
            remove_entry(field_in(&actor_schema.fields[i], actor), at);
}

static void move_entry(struct actor *actor, double from, double to)
{
    const size_t moved = entry_at(actor, from);
    if (moved == actor->end_seconds.count)
        return;
    if (column_at(&actor->end_seconds, moved + 1) == to) {
        for (size_t i = 0; i < actor_schema.field_count; i++) {
            struct number_list *column = field_in(&actor_schema.fields[i], actor);
            if (actor_schema.fields[i].kind == FIELD_FIGURES && moved + 1 < column->count)
                column->items[moved] =
                    fmax(column->items[moved], 0) + fmax(column->items[moved + 1], 0);
        }
        remove_actor_entry(actor, moved + 1);
    }
    actor->end_seconds.items[moved] = to;
}

static double weight_in(const struct timeline *timeline, const struct actor *actor,
                        struct stretch stretch)
{
    const struct io_load load = timeline_amount(timeline, actor, stretch);
    return io_load_weight(&load);
}

// Without this, the processes that came and went in a merged sample would pile up.
static void keep_heaviest(struct timeline *timeline, struct stretch joined)
{
    const double end = timeline_start_of(timeline, joined.end);
    LIST(struct actor *) present = {0};
    FOR_EACH (actor, timeline->actors)
        if (entry_at(actor, end) < actor->end_seconds.count)
            LIST_PUSH(present, actor);
    FOR_EACH (actor, present) {
        const size_t at = entry_at(actor, end);
        size_t heavier = 0;
        FOR_EACH (rival, present)
            heavier += rival != actor && text_equal(rival->device, actor->device) &&
                       (rival->pid < 0) == (actor->pid < 0) &&
                       weight_in(timeline, rival, joined) >= weight_in(timeline, actor, joined);
        if (heavier >= ACTORS_PER_SAMPLE)
            remove_actor_entry(actor, at);
    }
    free(present.items);

    size_t kept = 0;
    FOR_EACH (actor, timeline->actors) {
        if (actor->end_seconds.count > 0)
            timeline->actors.items[kept++] = actor;
        else
            schema_free(&actor_schema, actor);
    }
    timeline->actors.count = kept;
}

static void join(void *series, size_t at, double next_share)
{
    struct timeline *timeline = series;
    const double end = timeline->end_seconds.items[at + 1];
    FOR_EACH (actor, timeline->actors)
        move_entry(actor, timeline->end_seconds.items[at], end);
    keep_heaviest(timeline, (struct stretch){at, at + 2});
    FOR_EACH (track, timeline->tracks)
        join_columns(&track_schema, track, at, next_share);
    FOR_EACH (throttle, timeline->throttles)
        join_columns(&throttle_track_schema, throttle, at, next_share);
    join_columns(&timeline_schema, timeline, at, next_share);
}

void timeline_shrink(struct timeline *timeline, size_t capacity)
{
    downsample((struct samples){timeline, timeline->end_seconds.count, end_seconds, step, join},
               capacity);
}
