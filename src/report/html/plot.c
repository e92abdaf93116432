#include "report/html/plot.h"

#include "base/text.h"

#include <string.h>

#define HOVER_STRIPS 120
// A letter of a band's name, in percent of a wide plot and of a half one, on a desktop. Narrower
// screens leave the names out.
#define WIDE_LETTER 0.95
#define HALF_LETTER 1.9
#define MAX_BANDS 1000
#define LANE_FILL 0.62
// Paths are drawn on a square of this many units, which is stretched over the plot.
#define UNITS 1000

void plot_trace(struct plot *plot, const char *name)
{
    if (plot->trace_count == MAX_TRACES)
        abort();
    plot->traces[plot->trace_count++] = (struct trace){text_copy(name)};
}

void plot_point(struct plot *plot, double x, double y)
{
    const bool shown = axis_can_show(&plot->y, y);
    if (axis_can_show(&plot->x, x) && (shown || plot->steps))
        LIST_PUSH(plot->traces[plot->trace_count - 1].points, {x, shown ? y : NAN});
}

void plot_column(struct plot *plot, const char *name, const struct number_list *xs,
                 const struct number_list *ys)
{
    bool moves = false;
    FOR_EACH (y, *ys)
        moves |= y > 0;
    if (!moves || plot->trace_count == MAX_TRACES)
        return;
    plot_trace(plot, name);
    for (size_t i = 0; i < xs->count; i++)
        plot_point(plot, xs->items[i], i < ys->count ? ys->items[i] : NAN);
}

static int by_x(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    return (a->x > b->x) - (a->x < b->x);
}

// Drops the traces that have nothing to show, and fits the axes to the rest.
static void prepare(struct plot *plot)
{
    size_t kept = 0;
    for (size_t i = 0; i < plot->trace_count; i++) {
        struct trace trace = plot->traces[i];
        trace.highest = NAN;
        FOR_EACH (point, trace.points)
            trace.highest = fmax(trace.highest, point.y);
        if (!known(trace.highest)) {
            free(trace.name);
            free(trace.points.items);
            continue;
        }
        if (!plot->steps)
            qsort(trace.points.items, trace.points.count, sizeof(struct point), by_x);
        FOR_EACH (point, trace.points) {
            axis_include(&plot->x, point.x);
            axis_include(&plot->y, point.y);
        }
        plot->traces[kept++] = trace;
    }
    plot->trace_count = kept;
    if (plot->level.name && !axis_can_show(&plot->y, plot->level.y))
        plot->level.name = NULL;
    if (plot->level.name)
        axis_include(&plot->y, plot->level.y);
    axis_finish(&plot->x);
    axis_finish(&plot->y);
}

static double from_top(const struct plot *plot, double y)
{
    return 100 - axis_percent(&plot->y, y);
}

static double from_top_in_lane(const struct plot *plot, const struct trace *trace, double y)
{
    const double lane = (double)(trace - plot->traces);
    const double full = plot->parts_of_whole ? 1 : trace->highest;
    return (lane + 1 - (y == 0 ? 0 : LANE_FILL * y / full)) * 100 / (double)plot->trace_count;
}

static void put_marker(struct sheet *sheet, size_t style)
{
    static const char *const outlines[MAX_TRACES] = {
        "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
        "M-3.2-3.2h6.4v6.4h-6.4z",
        "M0-4.4l4.2 7.6h-8.4z",
        "M0-4.5l4.5 4.5-4.5 4.5-4.5-4.5z",
        "M0 4.4l4.2-7.6h-8.4z",
        "M-4-1.3h2.7v-2.7h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7z",
    };
    put(sheet, "<path class=\"marker\" d=\"%s\"/>", outlines[style]);
}

static void put_legend(struct sheet *sheet, const struct plot *plot)
{
    put(sheet, "<div class=\"legend\">");
    for (size_t i = 0; i < plot->trace_count; i++) {
        if (!*plot->traces[i].name)
            continue;
        put(sheet,
            "<span><svg class=\"s%zu\" viewBox=\"-12 -6 24 12\">"
            "<path class=\"line\" d=\"M-12 0H12\"/>",
            i);
        if (!plot->steps)
            put_marker(sheet, i);
        put(sheet, "</svg>%s</span>", plot->traces[i].name);
    }
    if (plot->level.name)
        put(sheet,
            "<span><svg viewBox=\"-12 -6 24 12\"><path class=\"level\" d=\"M-12 0H12\"/></svg>"
            "%s, %s</span>",
            plot->level.name, axis_format(&plot->y, plot->level.y).text);
    struct text_list kinds = {0};
    FOR_EACH (band, plot->bands) {
        const char *kind = band.kind ? band.kind : plot->bands_name;
        if (text_list_has(&kinds, kind))
            continue;
        text_list_add(&kinds, kind);
        put(sheet,
            "<span><svg viewBox=\"0 0 24 12\"><rect class=\"band cause-%s\" x=\"4\" width=\"16\" "
            "height=\"12\"/></svg>%s</span>",
            band.kind, kind);
    }
    text_list_free(&kinds);
    put(sheet, "</div>\n");
}

static void put_lanes(struct sheet *sheet, const struct plot *plot)
{
    for (size_t i = 0; i < plot->trace_count; i++) {
        const double base = from_top_in_lane(plot, &plot->traces[i], 0);
        put(sheet,
            "<line class=\"base\" x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/>"
            "<text class=\"lane-name\" y=\"%.1f%%\" dy=\"14\">%s</text>",
            base, base, base - 100 / (double)plot->trace_count, plot->traces[i].name);
    }
}

static void put_axes(struct sheet *sheet, const struct plot *plot)
{
    for (size_t i = 0; !plot->lanes && i < plot->y.tick_count; i++) {
        const double y = from_top(plot, plot->y.ticks[i]);
        put(sheet,
            "<line class=\"%s\" x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/>"
            "<text class=\"y\" x=\"-8\" y=\"%.1f%%\">%s</text>",
            i == 0 ? "base" : "grid", y, y, y, axis_tick_label(&plot->y, i).text);
    }
    for (size_t i = 0; i < plot->x.tick_count; i++) {
        const double x = axis_percent(&plot->x, plot->x.ticks[i]);
        put(sheet,
            "<svg x=\"%.1f%%\" y=\"100%%\"><path class=\"base\" d=\"M0 0v4\"/>"
            "<text class=\"x %s\" y=\"18\">%s</text></svg>",
            x, axis_tick_class(&plot->x, i), axis_tick_label(&plot->x, i).text);
    }
    put(sheet, "<text class=\"x title\" x=\"50%%\" y=\"100%%\" dy=\"36\">%s</text>\n",
        plot->x.title);
}

static int wider_first(const void *left, const void *right)
{
    const struct band *a = left;
    const struct band *b = right;
    return (a->to - a->from < b->to - b->from) - (a->to - a->from > b->to - b->from);
}

// The widest bands are named first, and a name that would touch another is left to the tooltip.
static void put_bands(struct sheet *sheet, const struct plot *plot)
{
    if (plot->bands.count > 1)
        qsort(plot->bands.items, plot->bands.count, sizeof *plot->bands.items, wider_first);
    LIST(struct band) named = {0};
    for (size_t i = 0; i < MIN(plot->bands.count, MAX_BANDS); i++) {
        const struct band *band = &plot->bands.items[i];
        const double left = axis_percent(&plot->x, band->from);
        const double width = fmax(axis_percent(&plot->x, band->to) - left, 0.2);
        put(sheet, "<rect class=\"band cause-%s\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>",
            band->kind, left, width);
        const double reach =
            (double)(strlen(band->name) + 1) * (plot->wide ? WIDE_LETTER : HALF_LETTER) / 2;
        const double middle = fmin(fmax(left + width / 2, reach), 100 - reach);
        bool fits = reach <= 50 && *band->name;
        FOR_EACH (other, named)
            fits &= middle + reach <= other.from || middle - reach >= other.to;
        if (!fits)
            continue;
        LIST_PUSH(named, {middle - reach, middle + reach});
        put(sheet, "<text class=\"x band-name cause-%s\" x=\"%.1f%%\" y=\"-5\">%s</text>",
            band->kind, middle, band->name);
    }
    free(named.items);
}

static int units_of(double percent)
{
    return (int)lround(percent * UNITS / 100);
}

// Samples that fall in one unit of x are drawn as their range, so no spike is lost.
static void put_steps(struct sheet *sheet, const struct plot *plot, const struct trace *trace)
{
    int x = 0;
    int top = UNITS;
    int bottom = 0;
    bool drawing = false;
    // A lane is filled, so its outline starts and ends on the ground.
    const int ground = plot->lanes ? units_of(from_top_in_lane(plot, trace, 0)) : 0;
    FOR_EACH (point, trace->points) {
        const int end = units_of(axis_percent(&plot->x, point.x));
        const double percent =
            plot->lanes ? from_top_in_lane(plot, trace, point.y) : from_top(plot, point.y);
        const int y = known(percent) ? units_of(percent) : 0;
        if (known(point.y) && !drawing)
            put(sheet, "M%d %d", x, plot->lanes ? ground : y);
        else if (!known(point.y) && drawing && plot->lanes)
            put(sheet, "V%d", ground);
        drawing = known(point.y);
        if (drawing && end == x) {
            if (y < top || y > bottom)
                put(sheet, "V%d", y);
            top = MIN(top, y);
            bottom = MAX(bottom, y);
        } else if (drawing) {
            put(sheet, "V%dH%d", y, end);
            top = bottom = y;
        }
        x = end;
    }
    if (drawing && plot->lanes)
        put(sheet, "V%d", ground);
}

static void put_lines(struct sheet *sheet, const struct plot *plot)
{
    put(sheet, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">", UNITS, UNITS);
    // The first trace matters most, so it is drawn last.
    for (size_t i = plot->trace_count; i-- > 0;) {
        const struct trace *trace = &plot->traces[i];
        put(sheet, "<path class=\"%s s%zu\" d=\"", plot->lanes ? "area" : "line", i);
        if (plot->steps)
            put_steps(sheet, plot, trace);
        for (size_t at = 0; !plot->steps && at < trace->points.count; at++)
            put(sheet, "%s%d %d", at ? "L" : "M",
                units_of(axis_percent(&plot->x, trace->points.items[at].x)),
                units_of(from_top(plot, trace->points.items[at].y)));
        put(sheet, "\"/>\n");
    }
    put(sheet, "</svg>");
}

static void put_markers(struct sheet *sheet, const struct plot *plot)
{
    for (size_t i = plot->trace_count; i-- > 0;) {
        const char *name = plot->traces[i].name;
        FOR_EACH (point, plot->traces[i].points) {
            put(sheet, "<svg class=\"point s%zu\" x=\"%.1f%%\" y=\"%.1f%%\"><g><title>", i,
                axis_percent(&plot->x, point.x), from_top(plot, point.y));
            if (*name)
                put(sheet, "%s\n", name);
            put(sheet, "%s: %s\n%s: %s</title><circle r=\"11\"/>", plot->x.title,
                axis_format(&plot->x, point.x).text, plot->y.title,
                axis_format(&plot->y, point.y).text);
            put_marker(sheet, i);
            put(sheet, "</g></svg>\n");
        }
    }
}

// The values of the steps between two x, as one value or a range. `next` moves along the trace.
static void put_reading(struct sheet *sheet, const struct plot *plot, const struct trace *trace,
                        const struct band *strip, size_t *next)
{
    const struct point *points = trace->points.items;
    const double slack = (strip->to - strip->from) / 100;
    while (*next < trace->points.count && points[*next].x <= strip->from + slack)
        ++*next;
    double least = NAN;
    double most = NAN;
    for (size_t i = *next; i < trace->points.count; i++) {
        least = fmin(least, points[i].y);
        most = fmax(most, points[i].y);
        if (points[i].x >= strip->to - slack)
            break;
    }
    if (!known(most))
        return;
    put(sheet, "\n%s: ", *trace->name ? trace->name : plot->y.title);
    if (!text_equal(axis_format(&plot->y, least).text, axis_format(&plot->y, most).text))
        put(sheet, "%s to ", axis_format(&plot->y, least).text);
    put(sheet, "%s", axis_format(&plot->y, most).text);
}

// Where the strips that answer to hovering end: at the steps, but not closer than a finger's width.
static struct number_list strip_ends(const struct plot *plot)
{
    double ends[HOVER_STRIPS + 1] = {0};
    for (size_t i = 0; i < plot->trace_count; i++) {
        FOR_EACH (point, plot->traces[i].points) {
            const double percent = axis_percent(&plot->x, point.x);
            double *end = &ends[lround(percent * HOVER_STRIPS / 100)];
            *end = fmax(*end, percent);
        }
    }
    struct number_list list = {0};
    for (size_t i = 1; i <= HOVER_STRIPS; i++)
        if (ends[i] > 0)
            LIST_PUSH(list, ends[i]);
    return list;
}

static void put_strips(struct sheet *sheet, const struct plot *plot)
{
    size_t next[MAX_TRACES] = {0};
    struct number_list ends = strip_ends(plot);
    double left = 0;
    FOR_EACH (right, ends) {
        const struct band strip = {axis_value_at(&plot->x, left), axis_value_at(&plot->x, right)};
        put(sheet,
            "<rect class=\"strip\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"><title>%s to %s",
            left, right - left, axis_format(&plot->x, strip.from).text,
            axis_format(&plot->x, strip.to).text);
        for (size_t i = 0; i < plot->trace_count; i++)
            put_reading(sheet, plot, &plot->traces[i], &strip, &next[i]);
        FOR_EACH (band, plot->bands) {
            if (band.from < strip.to && band.to > strip.from) {
                put(sheet, "\n%s: %s", band.kind ? band.kind : plot->bands_name, band.name);
                break;
            }
        }
        put(sheet, "</title></rect>\n");
        left = right;
    }
    free(ends.items);
}

static void put_plot(struct sheet *sheet, const struct plot *plot, const char *title)
{
    if (!plot->lanes)
        put_legend(sheet, plot);
    put(sheet,
        "<div class=\"plot %s\"><span class=\"y-title\">%s</span>"
        "<svg role=\"img\" aria-label=\"%s\">\n",
        plot->lanes ? "lanes" : "", plot->y.title, title);
    put_bands(sheet, plot);
    put_axes(sheet, plot);
    if (plot->level.name)
        put(sheet, "<line class=\"level\" x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/>",
            from_top(plot, plot->level.y), from_top(plot, plot->level.y));
    put_lines(sheet, plot);
    if (plot->lanes)
        put_lanes(sheet, plot);
    if (plot->steps)
        put_strips(sheet, plot);
    else
        put_markers(sheet, plot);
    put(sheet, "</svg></div>");
}

void plot_draw(struct sheet *sheet, struct plot *plot, const char *title, const char *caption)
{
    prepare(plot);
    if (plot->trace_count > 0 && figure_begin(sheet, plot->wide, title, caption)) {
        put_plot(sheet, plot, title);
        figure_end(sheet);
    }
    for (size_t i = 0; i < plot->trace_count; i++) {
        free(plot->traces[i].name);
        free(plot->traces[i].points.items);
    }
    FOR_EACH (band, plot->bands)
        free(band.name);
    free(plot->bands.items);
}
