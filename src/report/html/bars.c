#include "report/html/bars.h"

#include "base/text.h"

#include <string.h>

#define MAX_BARS 200
#define MAX_LETTERS_IN_HALF 36
#define SHORTEST_WHISKER_PERCENT 1.5

struct bar *bars_add(struct bars *bars, const char *name, double value)
{
    LIST_PUSH(bars->list, {.name = text_copy(name ? name : ""),
                           .reading = text_copy(axis_format(&bars->axis, value).text),
                           .to = value,
                           .whole = NAN,
                           .low = NAN,
                           .high = NAN});
    return &bars->list.items[bars->list.count - 1];
}

static void put_stretch(struct sheet *sheet, const struct axis *axis, const char *class,
                        double from, double to)
{
    if (!known(from) || !known(to))
        return;
    const double left = axis_percent(axis, fmin(from, to));
    const double width = axis_percent(axis, fmax(from, to)) - left;
    put(sheet, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"6\" height=\"16\" rx=\"2\"/>",
        class, left, from == to ? 0 : fmax(width, 0.3));
}

static void put_upright(struct sheet *sheet, const char *class, double x, int top, int bottom)
{
    put(sheet, "<line class=\"%s\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" y2=\"%d\"/>", class, x, x,
        top, bottom);
}

static void put_bar(struct sheet *sheet, const struct bars *bars, const struct bar *bar)
{
    const struct axis *axis = &bars->axis;
    put(sheet, "<span class=\"name\">%s</span><svg role=\"img\" class=\"%s\"><title>%s\n%s",
        bar->name, bar->muted ? "muted" : tone_class(bar->tone), bar->name, bar->reading);
    if (bar->remark)
        put(sheet, "\n%s", bar->remark);
    put(sheet, "</title>");
    for (size_t i = 0; i < axis->tick_count; i++)
        put_upright(sheet, axis->ticks[i] == 0 ? "base" : "grid",
                    axis_percent(axis, axis->ticks[i]), 0, 28);
    put_stretch(sheet, axis, "whole", 0, bar->whole);
    put_stretch(sheet, axis, "bar", bar->from, bar->to);
    if (bars->rule != 0)
        put_upright(sheet, "level", axis_percent(axis, bars->rule), 0, 28);
    const double low = axis_percent(axis, bar->low);
    const double high = axis_percent(axis, bar->high);
    if (known(bar->low) && known(bar->high) && high - low >= SHORTEST_WHISKER_PERCENT) {
        put(sheet, "<line class=\"whisker\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"14\" y2=\"14\"/>", low,
            high);
        // An end without a cap runs off the axis.
        if (bar->low >= axis->low)
            put_upright(sheet, "whisker", low, 11, 17);
        if (bar->high <= axis->high)
            put_upright(sheet, "whisker", high, 11, 17);
    }
    put(sheet, "</svg><span class=\"reading\">%s</span>\n", bar->reading);
}

static void put_bars(struct sheet *sheet, struct bars *bars)
{
    struct axis *axis = &bars->axis;
    const size_t count = MIN(bars->list.count, MAX_BARS);
    axis_include(axis, bars->rule);
    for (size_t i = 0; i < count; i++) {
        const struct bar *bar = &bars->list.items[i];
        // A wide interval is let run off the end, or it would squeeze every bar.
        const double ends[] = {bar->from, bar->to, bar->whole,
                               bar->high < bar->to * 1.2 ? bar->high : 0};
        for (size_t end = 0; end < COUNT_OF(ends); end++)
            axis_include(axis, ends[end]);
    }
    axis_finish(axis);
    put(sheet, "<div class=\"bars\">");
    for (size_t i = 0; i < count; i++)
        put_bar(sheet, bars, &bars->list.items[i]);
    put(sheet, "<svg class=\"axis\">");
    for (size_t i = 0; i < axis->tick_count; i++)
        put(sheet, "<text class=\"x %s\" x=\"%.1f%%\" y=\"14\">%s</text>", axis_tick_class(axis, i),
            axis_percent(axis, axis->ticks[i]), axis_tick_label(axis, i).text);
    put(sheet, "</svg></div>");
    if (count < bars->list.count)
        put(sheet, "<p class=\"aside\">%zu more are left out.</p>", bars->list.count - count);
}

void bars_draw(struct sheet *sheet, struct bars *bars, const char *title, const char *caption)
{
    FOR_EACH (bar, bars->list)
        bars->wide |= strlen(bar.name) + strlen(bar.reading) > MAX_LETTERS_IN_HALF;
    if (bars->list.count > 0 && figure_begin(sheet, bars->wide, title, caption)) {
        put_bars(sheet, bars);
        figure_end(sheet);
    }
    FOR_EACH (bar, bars->list) {
        free(bar.name);
        free(bar.reading);
        free(bar.remark);
    }
    free(bars->list.items);
}
