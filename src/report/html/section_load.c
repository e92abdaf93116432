// Throughput and latency against whatever a search or a sweep varied.
#include "base/text.h"
#include "model/disk_detail.h"
#include "report/html/groups.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

#define EFFORT_TRAITS (ALL_TRAITS & ~(TRAIT_BIT(FIRST_EFFORT_TRAIT) - 1))

// One thing that can be varied.
struct dial {
    const char *title;
    struct axis axis;
    unsigned traits; // those that make it up
    // Its setting in this measurement, or NAN if the measurement is no point on its curve.
    double (*setting)(const struct measurement *measurement);
};

static bool is_open_loop(const struct measurement *measurement)
{
    return known(measurement->offered_ops_per_second);
}

static bool is_trial(const struct measurement *measurement)
{
    return !is_open_loop(measurement) &&
           (is_headline(measurement) || role_of(measurement) == ROLE_SEARCH ||
            role_of(measurement) == ROLE_ONE_FLOW);
}

static double in_flight(const struct measurement *measurement)
{
    const uint64_t flows = MAX(measurement->streams, measurement->clients);
    if (!is_trial(measurement) || (!flows && !measurement->depth))
        return NAN;
    return flows ? (double)flows
                 : (double)measurement->depth * (double)MAX(measurement->workers, 1);
}

static double block_size(const struct measurement *measurement)
{
    return is_headline(measurement) && is_trial(measurement) && measurement->block_bytes
               ? (double)measurement->block_bytes
               : NAN;
}

static double cores_together(const struct measurement *measurement)
{
    return role_of(measurement) == ROLE_SCALING ? (double)measurement->workers : NAN;
}

// The sums over several hosts have no host of their own.
static double hosts_together(const struct measurement *measurement)
{
    const bool round = is_headline(measurement) || role_of(measurement) == ROLE_HOSTS;
    return round && !measurement->host ? (double)measurement->nodes : NAN;
}

static double servers_loaded(const struct measurement *measurement)
{
    return role_of(measurement) == ROLE_SERVERS && !measurement->host ? (double)measurement->nodes
                                                                      : NAN;
}

static double offered_load(const struct measurement *measurement)
{
    return measurement->scope == SCOPE_CORE ? NAN : measurement->offered_ops_per_second;
}

static const struct dial dials[] = {
    {"concurrency",
     {"Operations or flows in flight", .spacing = SPACING_DOUBLINGS},
     EFFORT_TRAITS,
     in_flight},
    {"block size",
     {"Block size", QUANTITY_SIZE, SPACING_DOUBLINGS},
     TRAIT_BIT(TRAIT_BLOCK),
     block_size},
    {"cores",
     {"Cores working together", .spacing = SPACING_DOUBLINGS},
     EFFORT_TRAITS,
     cores_together},
    {"hosts",
     {"Hosts working together", .spacing = SPACING_DOUBLINGS},
     EFFORT_TRAITS | TRAIT_BIT(TRAIT_BLOCK),
     hosts_together},
    {"servers", {"Servers", .spacing = SPACING_DOUBLINGS}, EFFORT_TRAITS, servers_loaded},
    {"load",
     {"Offered load", QUANTITY_OP_RATE},
     EFFORT_TRAITS | TRAIT_BIT(TRAIT_OFFERED),
     offered_load},
};

static bool varies(const struct dial *dial, const struct selection *points)
{
    FOR_EACH (point, *points)
        if (dial->setting(point) != dial->setting(points->items[0]))
            return true;
    return false;
}

// The headline repeats the best trial over a longer window, and stands in its place.
static bool is_superseded(const struct dial *dial, const struct selection *curve, size_t at)
{
    for (size_t later = at + 1; later < curve->count; later++)
        if (dial->setting(curve->items[later]) == dial->setting(curve->items[at]))
            return true;
    return false;
}

enum load_point {
    READING_RATE,
    READING_MEDIAN,
    READING_TAIL,
};

static void add_curve(struct plot *plot, const struct dial *dial, const struct selection *curve,
                      const char *name, enum load_point reading)
{
    plot_trace(plot, name);
    for (size_t i = 0; i < curve->count; i++) {
        const struct measurement *point = curve->items[i];
        const double readings[] = {rate_as(plot->y.quantity, point), point->latency_ns.p50,
                                   point->latency_ns.p99};
        if (!is_superseded(dial, curve, i))
            plot_point(plot, dial->setting(point), readings[reading]);
    }
}

static void draw_curves(struct sheet *sheet, const struct dial *dial, const struct groups *curves)
{
    struct selection examples = {0};
    FOR_EACH (curve, *curves)
        LIST_PUSH(examples, curve.items[0]);
    const unsigned naming = traits_that_tell_apart(&examples) & ~dial->traits;
    const struct measurement *first = examples.items[0];
    struct plot rate = {dial->axis, {"Throughput", quantity_of_rate(first)}};
    const bool lone = curves->count == 1;
    struct plot latency = {dial->axis,
                           {lone ? "Latency" : "p99 latency", QUANTITY_NS, SPACING_DECADES}};
    FOR_EACH (curve, *curves) {
        char *name = traits_label(curve.items[0], naming);
        add_curve(&rate, dial, &curve, name, READING_RATE);
        if (lone && dial->setting != cores_together)
            add_curve(&latency, dial, &curve, "median", READING_MEDIAN);
        if (dial->setting != cores_together)
            add_curve(&latency, dial, &curve, lone ? "p99" : name, READING_TAIL);
        free(name);
    }
    const unsigned common = (TRAIT_BIT(TRAIT_TEST) | TRAIT_BIT(TRAIT_TARGET)) & ~naming;
    char *subject = traits_label(first, common);
    char *title = text_format("Throughput against %s", dial->title);
    plot_draw(sheet, &rate, title, subject);
    text_set(&title, "Latency against %s", dial->title);
    plot_draw(sheet, &latency, title, subject);
    free(title);
    free(subject);
    free(examples.items);
}

// Draws curves whose rates are of one quantity, several to a chart.
static void draw_alike(struct sheet *sheet, const struct dial *dial, const struct selection *points)
{
    unsigned held = ALL_TRAITS & ~dial->traits & ~TRAIT_BIT(TRAIT_STAGE) & ~TRAIT_BIT(TRAIT_NAME);
    // In a sweep of block sizes, each size gets the depth that suits it.
    if (dial->setting == block_size)
        held &= ~traits_searched(points->items[0]);
    struct groups all = group_by(points, held);
    struct groups curves = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (varies(dial, &all.items[i]))
            LIST_PUSH(curves, all.items[i]);
        if (curves.count == MAX_TRACES || (curves.count > 0 && i + 1 == all.count)) {
            draw_curves(sheet, dial, &curves);
            curves.count = 0;
        }
    }
    free(curves.items);
    groups_free(&all);
}

// A line would mislead through runs from a table, which differ in more than is written down, or
// from a trial within a burst to a figure after it.
static bool is_usable(const struct measurement *measurement)
{
    return !measurement->incomplete && measurement->resource != RESOURCE_APP &&
           !known(measurement->step_down.at_seconds);
}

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

// The rate of reads against the working set, where a cache was looked for.
static void draw_cache_curves(struct sheet *sheet, const struct result *result)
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

void section_load(struct sheet *sheet, const struct result *result)
{
    // Among many hosts, each one's own search would crowd out how they scale.
    const bool crowded = result->machines.count > MAX_TRACES;
    struct selection usable = select_where(result, is_usable);
    for (size_t i = 0; i < COUNT_OF(dials); i++) {
        for (enum quantity quantity = QUANTITY_BYTE_RATE; quantity <= QUANTITY_OP_RATE;
             quantity++) {
            struct selection points = {0};
            FOR_EACH (measurement, usable)
                if (dials[i].setting(measurement) > 0 && !(crowded && measurement->host) &&
                    quantity_of_rate(measurement) == quantity)
                    LIST_PUSH(points, measurement);
            if (points.count > 0)
                draw_alike(sheet, &dials[i], &points);
            free(points.items);
        }
    }
    free(usable.items);
    draw_cache_curves(sheet, result);
}
