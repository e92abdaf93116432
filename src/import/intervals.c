#include "import/intervals.h"

// An interval far longer than the first is a gap in the log, and would be drawn as invented rates.
#define LONGEST_GAP 16
#define SHORTEST_INTERVAL 0.005

void intervals_follow(struct series *series, double seconds, double bytes)
{
    if (!(seconds >= SHORTEST_INTERVAL && seconds < 1e9 && isfinite(bytes)))
        return;
    if (series->interval_seconds == 0)
        series_start(series, round(seconds * 100) / 100);
    if (seconds > series->last_seconds &&
        seconds - series->last_seconds <= LONGEST_GAP * series->interval_seconds)
        series_advance(series, seconds, bytes);
}

void intervals_keep(const struct series *series, struct measurement *run)
{
    if (series->count < 2)
        return;
    run->series.interval_seconds = series->interval_seconds;
    for (size_t i = 0; i < series->count; i++)
        LIST_PUSH(run->series.bytes_per_second, series->rates[i]);
    if (run->resource != RESOURCE_SYSTEM)
        run->margin = series_margin(series->rates, series->count);
}
