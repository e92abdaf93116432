// Latency distributions: their shape, and their tails.
#include "report/html/groups.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

#define BINS_PER_DECADE 16
#define MAX_NINES 6

static bool has_distribution(const struct measurement *measurement)
{
    return is_headline(measurement) &&
           (measurement->histogram.count.count > 0 || known(measurement->latency_ns.p99));
}

static double bin_end(int bin)
{
    return pow(10, (double)(bin + 1) / BINS_PER_DECADE);
}

static void add_shape(struct plot *plot, const struct histogram *histogram)
{
    const double total = (double)histogram_count(histogram);
    int bin = -1;
    double count = 0;
    for (size_t bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
        if (histogram->counts[bucket] == 0)
            continue;
        const int next = (int)(log10((double)histogram_value(bucket)) * BINS_PER_DECADE);
        if (bin < 0) {
            plot_point(plot, bin_end(next - 2), NAN);
            bin = next - 1;
        }
        for (; bin < next; bin++) {
            plot_point(plot, bin_end(bin), count / total);
            count = 0;
        }
        count += (double)histogram->counts[bucket];
    }
    if (bin < 0)
        return;
    plot_point(plot, bin_end(bin), count / total);
    plot_point(plot, bin_end(bin + 1), 0);
}

// Goes as far into the tail as there are operations to tell.
static void add_tail(struct plot *plot, const struct histogram *histogram)
{
    const double total = (double)histogram_count(histogram);
    for (int nines = 0; nines < MAX_NINES; nines++) {
        const double beyond[] = {0.5 * pow(10, -nines), 0.25 * pow(10, -nines),
                                 0.1 * pow(10, -nines)};
        for (size_t i = 0; i < COUNT_OF(beyond) && beyond[i] * total >= 1; i++)
            plot_point(plot, 1 - beyond[i], histogram_quantile(histogram, 1 - beyond[i]));
    }
}

static void add_stated_tail(struct plot *plot, const struct latency *latency)
{
    plot_point(plot, 0.5, latency->p50);
    plot_point(plot, 0.9, latency->p90);
    plot_point(plot, 0.99, latency->p99);
    plot_point(plot, 0.999, latency->p999);
}

static void draw_distributions(struct sheet *sheet, const struct selection *some, unsigned outer)
{
    const unsigned naming = naming_traits(some);
    struct plot shape = {
        {"Latency", QUANTITY_NS, SPACING_DECADES},
        {some->count > 1 ? "Share of operations, each to its own scale" : "Share of operations",
         QUANTITY_SHARE},
        .steps = true,
        .lanes = some->count > 1};
    struct plot tail = {{"Percentile", .spacing = SPACING_NINES},
                        {"Latency", QUANTITY_NS, SPACING_DECADES}};
    FOR_EACH (measurement, *some) {
        char *name = traits_label(measurement, naming);
        struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
        distribution_add_to(&measurement->histogram, &measurement->latency_ns, histogram);
        plot_trace(&shape, name);
        add_shape(&shape, histogram);
        plot_trace(&tail, name);
        if (histogram_count(histogram) > 0)
            add_tail(&tail, histogram);
        else
            add_stated_tail(&tail, &measurement->latency_ns);
        free(histogram);
        free(name);
    }
    char *common = traits_label(some->items[0], outer & ~naming);
    plot_draw(sheet, &shape, "Distribution", common);
    plot_draw(sheet, &tail, "Tail", common);
    free(common);
}

void section_latency(struct sheet *sheet, const struct result *result)
{
    struct selection all = select_where(result, has_distribution);
    const unsigned naming = naming_traits(&all);
    struct groups places = group_by(&all, all.count > MAX_TRACES ? TRAIT_BIT(TRAIT_TARGET) : 0);
    FOR_EACH (place, places) {
        for (size_t first = 0; first < place.count; first += MAX_TRACES) {
            const struct selection some = {place.items + first,
                                           MIN(place.count - first, MAX_TRACES)};
            draw_distributions(sheet, &some, naming);
        }
    }
    groups_free(&places);
    free(all.items);
}
