#include "diagnose/ingest/knee.h"

#include "base/text.h"

static bool is_finished_total(const struct measurement *measurement)
{
    return measurement->ingest && measurement->scope == SCOPE_TOTAL && !measurement->incomplete &&
           measurement->bytes_per_second > 0;
}

static int fewer_workers_first(const void *a, const void *b)
{
    const struct measurement *first = *(const struct measurement *const *)a;
    const struct measurement *second = *(const struct measurement *const *)b;
    return (first->workers > second->workers) - (first->workers < second->workers);
}

struct knee_series knee_series_of(const struct result *result, const struct measurement *total)
{
    struct knee_series series = {0};
    FOR_EACH (other, result->measurements)
        if (is_finished_total(other) && is_finished_total(total) &&
            test_of(other) == test_of(total) && other->object_bytes == total->object_bytes &&
            text_equal(other->target, total->target) && text_equal(other->peer, total->peer))
            LIST_PUSH(series, other);
    if (series.count > 1)
        qsort((void *)series.items, series.count, sizeof(void *), fewer_workers_first);
    return series;
}

static void mark_if_fastest(struct measurement *total, const struct knee_series *series)
{
    const struct measurement *knee = NULL;
    const struct measurement *fastest = series->items[0];
    FOR_EACH (other, *series) {
        if (other->bytes_per_second > fastest->bytes_per_second)
            fastest = other;
        if (!knee && other->bytes_per_second >= KNEE_SHARE * total->bytes_per_second)
            knee = other;
    }
    if (knee && fastest == total)
        total->knee = (struct knee){.workers = knee->workers,
                                    .clients = knee->clients,
                                    .ops_per_second = knee->ops_per_second,
                                    .latency_ns = knee->latency_ns};
}

void diagnose_knees(struct result *result)
{
    FOR_EACH (total, result->measurements) {
        const struct knee_series series = knee_series_of(result, total);
        if (series.count > 1 && series.items[0]->workers != series.items[series.count - 1]->workers)
            mark_if_fastest(total, &series);
        free((void *)series.items);
    }
}
