#include "model/timeline_merge.h"

#include "base/text.h"

#include <string.h>

// Differences below this are noise, however large their ratio.
#define LATENCY_FLOOR_NS 200e3
// A share that moves by a quarter counts about as much as a latency that doubles.
#define SHARE_WEIGHT 3.0
#define ACTORS_PER_SAMPLE 3

struct merge {
    size_t at;      // this sample absorbs the next
    double seconds; // its length
    double next_seconds;
};

static double squared(double difference)
{
    return known(difference) ? difference * difference : 0;
}

static double latency_step(const struct number_list *column, size_t at)
{
    return squared(log((column_at(column, at) + LATENCY_FLOOR_NS) /
                       (column_at(column, at + 1) + LATENCY_FLOOR_NS)));
}

static double share_step(const struct number_list *column, size_t at)
{
    const double here = fmax(column_at(column, at), 0);
    return squared(SHARE_WEIGHT * (here - fmax(column_at(column, at + 1), 0)));
}

static struct merge merge_at(const struct timeline *timeline, size_t at)
{
    return (struct merge){at, timeline_seconds(timeline, (struct stretch){at, at + 1}),
                          timeline_seconds(timeline, (struct stretch){at + 1, at + 2})};
}

// Ward's criterion: the squared error that the merge would add. Old detail is worth less.
static double cost_of(const struct timeline *timeline, struct merge merge)
{
    // The constant makes equal samples merge evenly, the shortest first.
    double step = 1e-3 + share_step(&timeline->victim_wait_share, merge.at) +
                  share_step(&timeline->steal_share, merge.at);
    FOR_EACH (track, timeline->tracks)
        step += latency_step(&track->typical_ns, merge.at);
    FOR_EACH (throttle, timeline->throttles)
        step += share_step(&throttle->share, merge.at);
    const double age =
        timeline_seconds(timeline, (struct stretch){merge.at, timeline->end_seconds.count});
    return step * merge.seconds * merge.next_seconds / (merge.seconds + merge.next_seconds) /
           sqrt(age);
}

static void remove_entry(struct number_list *list, size_t at)
{
    if (at >= list->count)
        return;
    list->count--;
    memmove(&list->items[at], &list->items[at + 1], (list->count - at) * sizeof(double));
}

static void merge_columns(const struct schema *schema, void *object, struct merge merge)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->kind != FIELD_FIGURES)
            continue;
        struct number_list *column = field_in(field, object);
        const double here = column_at(column, merge.at);
        const double next = column_at(column, merge.at + 1);
        const bool largest = !known(here) || !known(next) || text_equal(field->name, "worst_ns") ||
                             text_equal(field->name, "end_seconds");
        column_set(column, merge.at,
                   largest ? fmax(here, next)
                           : (here * merge.seconds + next * merge.next_seconds) /
                                 (merge.seconds + merge.next_seconds));
        remove_entry(column, merge.at + 1);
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

static void move_entry(struct actor *actor, double from, double to)
{
    const size_t moved = entry_at(actor, from);
    if (moved == actor->end_seconds.count)
        return;
    if (column_at(&actor->end_seconds, moved + 1) == to) {
        actor->amounts.items[moved] += actor->amounts.items[moved + 1];
        remove_entry(&actor->end_seconds, moved + 1);
        remove_entry(&actor->amounts, moved + 1);
    }
    actor->end_seconds.items[moved] = to;
}

// Without this, the processes that came and went in a merged sample would pile up.
static void keep_heaviest(struct timeline *timeline, double end)
{
    LIST(struct actor *) present = {0};
    FOR_EACH (actor, timeline->actors)
        if (entry_at(actor, end) < actor->end_seconds.count)
            LIST_PUSH(present, actor);
    FOR_EACH (actor, present) {
        const size_t at = entry_at(actor, end);
        size_t heavier = 0;
        FOR_EACH (rival, present)
            heavier +=
                rival != actor && text_equal(rival->device, actor->device) &&
                (rival->pid < 0) == (actor->pid < 0) &&
                column_at(&rival->amounts, entry_at(rival, end)) >= column_at(&actor->amounts, at);
        if (heavier >= ACTORS_PER_SAMPLE) {
            remove_entry(&actor->end_seconds, at);
            remove_entry(&actor->amounts, at);
        }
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

static void apply(struct timeline *timeline, struct merge merge)
{
    const double end = timeline->end_seconds.items[merge.at + 1];
    FOR_EACH (actor, timeline->actors)
        move_entry(actor, timeline->end_seconds.items[merge.at], end);
    keep_heaviest(timeline, end);
    FOR_EACH (track, timeline->tracks)
        merge_columns(&track_schema, track, merge);
    FOR_EACH (throttle, timeline->throttles)
        merge_columns(&throttle_track_schema, throttle, merge);
    merge_columns(&timeline_schema, timeline, merge);
}

void timeline_shrink(struct timeline *timeline, size_t capacity)
{
    const size_t recent = capacity / 5;
    while (timeline->end_seconds.count > MAX(capacity, 1)) {
        struct merge best = merge_at(timeline, 0);
        double least = INFINITY;
        for (size_t at = 0; at + 1 + recent < timeline->end_seconds.count; at++) {
            const struct merge merge = merge_at(timeline, at);
            const double cost = cost_of(timeline, merge);
            if (cost < least) {
                least = cost;
                best = merge;
            }
        }
        apply(timeline, best);
    }
}
