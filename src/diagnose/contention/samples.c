#include "diagnose/contention/samples.h"

#include "base/text.h"
#include "stats/summary.h"

void samples_add(struct sample_set *set, size_t sample)
{
    if (set->count > 0 && set->items[set->count - 1].end == sample)
        set->items[set->count - 1].end++;
    else
        LIST_PUSH(*set, {sample, sample + 1});
}

static double samples_seconds(const struct timeline *timeline, const struct sample_set *set)
{
    double seconds = 0;
    FOR_EACH (stretch, *set)
        seconds += timeline_seconds(timeline, stretch);
    return seconds;
}

double samples_mean(const struct timeline *timeline, const struct number_list *column,
                    const struct sample_set *set)
{
    double sum = 0;
    double seconds = 0;
    FOR_EACH (stretch, *set) {
        const double mean = timeline_mean(timeline, column, stretch);
        if (known(mean)) {
            sum += mean * timeline_seconds(timeline, stretch);
            seconds += timeline_seconds(timeline, stretch);
        }
    }
    return seconds > 0 ? sum / seconds : NAN;
}

// Each figure of a level is the mean of the track's column of the same name.
struct track_level samples_level(const struct timeline *timeline, const struct track *track,
                                 const struct sample_set *set)
{
    struct track_level level = {0};
    for (size_t i = 0; i < track_level_schema.field_count; i++) {
        const struct field *figure = &track_level_schema.fields[i];
        for (size_t j = 0; j < track_schema.field_count; j++)
            if (text_equal(figure->name, track_schema.fields[j].name))
                *(double *)field_in(figure, &level) =
                    samples_mean(timeline, field_in(&track_schema.fields[j], track), set);
    }
    return level;
}

struct io_load samples_load(const struct timeline *timeline, const struct actor *actor,
                            const struct sample_set *set)
{
    const double seconds = samples_seconds(timeline, set);
    struct io_load load = {0};
    FOR_EACH (stretch, *set) {
        const struct io_load part = timeline_amount(timeline, actor, stretch);
        io_load_add(&load, &part, 1 / seconds);
    }
    return load;
}

struct weighted {
    double value; // first, for compare_numbers
    double seconds;
};

double samples_quantile(const struct timeline *timeline, const struct number_list *column,
                        double share, double ceiling)
{
    LIST(struct weighted) samples = {0};
    double total = 0;
    for (size_t i = 0; i < column->count; i++) {
        const double seconds = sample_seconds(timeline, i);
        if (column->items[i] <= ceiling && seconds > 0) {
            LIST_PUSH(samples, {column->items[i], seconds});
            total += seconds;
        }
    }
    if (samples.count > 0)
        qsort(samples.items, samples.count, sizeof *samples.items, compare_numbers);
    double value = NAN;
    double passed = 0;
    for (size_t i = 0; i < samples.count && passed < share * total; i++) {
        value = samples.items[i].value;
        passed += samples.items[i].seconds;
    }
    free(samples.items);
    return value;
}
