// The rate of reads against the working set, where a cache was looked for.
#include "model/disk_detail.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

#include "base/text.h"

static const struct cache_below *curve_of(const struct measurement *measurement)
{
    const struct cache_below *cache = measurement->disk ? measurement->disk->cache : NULL;
    return cache && cache->working_set_bytes.count > 1 ? cache : NULL;
}

// Each read test of a target carries the same curve.
static bool is_drawn(const struct result *result, const struct measurement *measurement)
{
    for (struct measurement **earlier = result->measurements.items; *earlier != measurement;
         earlier++)
        if (curve_of(*earlier) && text_equal((*earlier)->target, measurement->target) &&
            text_equal((*earlier)->host, measurement->host))
            return true;
    return false;
}

void section_cache(struct sheet *sheet, const struct result *result)
{
    FOR_EACH (measurement, result->measurements) {
        const struct cache_below *cache = curve_of(measurement);
        if (!cache || is_drawn(result, measurement))
            continue;
        struct plot plot = {{"Working set", QUANTITY_SIZE, SPACING_DOUBLINGS},
                            {"Throughput", QUANTITY_BYTE_RATE, SPACING_DECADES}};
        plot_trace(&plot, "reads");
        for (size_t i = 0;
             i < MIN(cache->working_set_bytes.count, cache->working_set_bytes_per_second.count);
             i++)
            plot_point(&plot, cache->working_set_bytes.items[i],
                       cache->working_set_bytes_per_second.items[i]);
        char *caption =
            text_format("%s%s%s: reads of %s, by how much had been written since their blocks were",
                        measurement->host ? measurement->host : "", measurement->host ? " " : "",
                        measurement->target ? measurement->target : "disk",
                        format_size((double)cache->block_bytes).text);
        plot_draw(sheet, &plot, "Throughput against working set", caption);
        free(caption);
    }
}
