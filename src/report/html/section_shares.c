// One figure as a part of another: rungs of a floor, runs against ceilings, new against old.
#include "base/text.h"
#include "model/comparison.h"
#include "model/gap.h"
#include "model/ingest_detail.h"
#include "model/pairing.h"
#include "report/html/bars.h"
#include "report/html/groups.h"
#include "report/html/sections.h"
#include "report/views/watch.h"

static void add_rung(struct bars *bars, const struct measurement *rung, const char *costliest)
{
    if (!rung || !rung->ingest || !known(rung->ingest->floor_seconds))
        return;
    const double floor = rung->ingest->floor_seconds;
    const double cost = fmin(fmax(rung->ingest->cost_seconds, 0), floor);
    struct bar *bar = bars_add(bars, rung->stage, floor);
    bar->whole = floor;
    bar->from = floor - cost;
    bar->tone = costliest && text_equal(rung->stage, costliest) ? TONE_WARNING : TONE_PLAIN;
    bar->remark = text_format("adds %s; %s", format_seconds(cost).text,
                              format_byte_rate(rung->bytes_per_second).text);
    if (bar->tone == TONE_WARNING)
        text_append(&bar->name, " (costs most)");
}

static bool tops_ladder(const struct measurement *measurement)
{
    return measurement->scope != SCOPE_STEP && measurement->resource == RESOURCE_INGEST &&
           measurement->ingest && measurement->ingest->measurements.count > 0;
}

void section_ladder(struct sheet *sheet, const struct result *result)
{
    struct selection tops = select_where(result, tops_ladder);
    const unsigned naming = traits_that_tell_apart(&tops) | TRAIT_BIT(TRAIT_OBJECT);
    FOR_EACH (top, tops) {
        struct bars bars = {.axis.quantity = QUANTITY_SECONDS, .wide = true};
        FOR_EACH (id, top->ingest->measurements)
            add_rung(&bars, result_measurement(result, id), top->ingest->costliest);
        add_rung(&bars, top, top->ingest->costliest);
        char *title = traits_label(top, naming);
        text_set(&title, "The least time for the workload%s%s", *title ? ": " : "", title);
        bars_draw(sheet, &bars, title, "The solid part is what each rung adds.");
        free(title);
    }
    free(tops.items);
}

static struct bar *add_share(struct bars *bars, const char *name, double share)
{
    // A run far above a ceiling would squeeze the other bars.
    struct bar *bar = bars_add(bars, name, share);
    bar->to = fmin(share, 1);
    bar->whole = 1;
    return bar;
}

static void draw_gap(struct sheet *sheet, const struct verdict *verdict)
{
    const struct gap *gap = verdict->gap;
    struct bars bars = {.axis.quantity = QUANTITY_SHARE};
    bool marked = false;
    FOR_EACH (bound, gap->bounds) {
        if (!known(bound->share))
            continue;
        struct bar *bar = add_share(&bars, bound->name, bound->share);
        text_append(&bar->reading, " of %s",
                    known(bound->ops_per_second) ? format_iops(bound->ops_per_second).text
                                                 : format_byte_rate(bound->bytes_per_second).text);
        bar->remark = text_copy(bound->basis);
        bar->muted = bound->exceeded || bound->alternative;
        if (bar->muted)
            text_append(&bar->name, bound->exceeded ? " (cannot apply)" : " (not in use)");
        if (!bar->muted && !marked && bound->cause == verdict->cause) {
            text_append(&bar->name, " (the limit)");
            bar->tone = TONE_WARNING;
            marked = true;
        }
    }
    const bool cpu_limits = !marked && verdict->cause == CAUSE_CPU;
    if (known(gap->cpu_share))
        add_share(&bars, cpu_limits ? "CPU (the limit)" : "CPU", gap->cpu_share)->tone =
            cpu_limits ? TONE_WARNING : TONE_PLAIN;
    char *caption = text_format("%s; cause: %s", format_byte_rate(gap->bytes_per_second).text,
                                cause_names[verdict->cause]);
    char *title = view_short_command(verdict->subject ? verdict->subject : "The run");
    bars_draw(sheet, &bars, title, caption);
    free(title);
    free(caption);
}

static void draw_predictions(struct sheet *sheet, const struct verdict *verdict)
{
    struct bars bars = {.rule = 1};
    FOR_EACH (prediction, verdict->predictions) {
        if (!known(prediction->gain))
            continue;
        struct bar *bar = bars_add(&bars, prediction->change, prediction->gain);
        text_append(&bar->reading, "x");
        bar->low = prediction->low;
        bar->high = prediction->high;
        axis_include(&bars.axis, prediction->high);
    }
    bars_draw(sheet, &bars, "What a change would gain", "Whiskers are the range to expect.");
}

void section_gaps(struct sheet *sheet, const struct result *result)
{
    size_t runs = 0;
    FOR_EACH (verdict, result->verdicts)
        runs += verdict->gap && known(verdict->share);
    struct bars overview = {.axis.quantity = QUANTITY_SHARE, .wide = true};
    FOR_EACH (verdict, result->verdicts)
        if (runs > 2 && verdict->gap && known(verdict->share))
            text_append(&add_share(&overview, verdict->subject, verdict->share)->reading, ", %s",
                        cause_names[verdict->cause]);
    bars_draw(sheet, &overview, "Each run against its lowest ceiling", NULL);
    FOR_EACH (verdict, result->verdicts) {
        if (verdict->gap)
            draw_gap(sheet, verdict);
        if (result->verdicts.count <= 2)
            draw_predictions(sheet, verdict);
    }
}

static void add_side(struct bars *bars, const struct pairing *pairing,
                     const struct pairing_side *side, const struct pairing_side *other)
{
    if (!known(side->together_bytes_per_second / side->alone_bytes_per_second))
        return;
    char *name = text_format("%s %s beside %s", side->name ? side->name : "?",
                             side->test ? side->test : "", other->name ? other->name : "?");
    struct bar *bar =
        add_share(bars, name, side->together_bytes_per_second / side->alone_bytes_per_second);
    text_append(&bar->reading, " of %s", format_byte_rate(side->alone_bytes_per_second).text);
    bar->remark = text_copy(pairing->evidence);
    if (pairing->sharing == SHARING_CHANNEL) {
        bar->tone = TONE_WARNING;
        text_append(&bar->name, " (shared)");
    }
    free(name);
}

void section_pairings(struct sheet *sheet, const struct result *result)
{
    struct bars bars = {.axis.quantity = QUANTITY_SHARE, .wide = true};
    FOR_EACH (pairing, result->pairings) {
        add_side(&bars, pairing, &pairing->first, &pairing->second);
        add_side(&bars, pairing, &pairing->second, &pairing->first);
    }
    bars_draw(sheet, &bars, "What each keeps of its rate beside another", NULL);
}

static void draw_changes(struct sheet *sheet, const struct comparison *comparison, bool rates)
{
    struct bars bars = {.axis.quantity = QUANTITY_SHARE,
                        .wide = true,
                        .rule = rates ? -comparison->tolerance : comparison->tolerance};
    axis_include(&bars.axis, -bars.rule);
    FOR_EACH (change, comparison->changes) {
        if (!known(change->change) || (change->metric == METRIC_RATE) != rates)
            continue;
        struct bar *bar = bars_add(&bars, change->label, change->change);
        text_set(&bar->reading, "%s, %s", format_change(change->change).text,
                 change_verdict(change));
        bar->low = change->low;
        bar->high = change->high;
        axis_include(&bars.axis, change->low);
        axis_include(&bars.axis, fmin(change->high, 1));
        bar->remark = text_format("%s to %s", format_quantity(change->quantity, change->old).text,
                                  format_quantity(change->quantity, change->new).text);
        bar->muted = change->outcome != OUTCOME_BETTER && change->outcome != OUTCOME_WORSE;
        bar->tone = change->outcome == OUTCOME_BETTER ? TONE_GOOD : TONE_WARNING;
        if (change->regression)
            bar->tone = TONE_FAILURE;
    }
    bars_draw(sheet, &bars, rates ? "Change in rate" : "Change in latency",
              "Whiskers are 95% intervals, and the dotted line is the tolerance.");
}

void section_changes(struct sheet *sheet, const struct result *result)
{
    if (!result->comparison)
        return;
    draw_changes(sheet, result->comparison, true);
    draw_changes(sheet, result->comparison, false);
}
