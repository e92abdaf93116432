// What is drawn against time: a test's rate and a watched application.
#include "base/text.h"
#include "model/recording.h"
#include "report/html/bars.h"
#include "report/html/groups.h"
#include "report/html/plot.h"
#include "report/html/sections.h"

// A smaller part would be a lane with a mere line in it.
#define DRAWN_PART_SHARE 0.03
#define MAX_THREADS 12

static struct plot over_time(const char *title, enum quantity quantity)
{
    return (struct plot){
        {"Time", QUANTITY_SECONDS, .tight = true}, {title, quantity}, .steps = true};
}

static bool has_series(const struct measurement *measurement)
{
    return is_headline(measurement) && measurement->series.bytes_per_second.count > 1 &&
           measurement->series.interval_seconds > 0;
}

// The series is in bytes; a test that is quoted in operations is drawn in them.
static double series_scale(const struct measurement *measurement)
{
    const enum quantity quantity = quantity_of_rate(measurement);
    return quantity == QUANTITY_BYTE_RATE || quantity == QUANTITY_BIT_RATE
               ? 1
               : rate_of(measurement) / measurement->bytes_per_second;
}

static void add_series(struct plot *plot, const struct measurement *measurement, const char *name)
{
    const struct rate_series *series = &measurement->series;
    plot_trace(plot, name);
    for (size_t i = 0; i < series->bytes_per_second.count; i++)
        plot_point(plot, (double)(i + 1) * series->interval_seconds,
                   series->bytes_per_second.items[i] * series_scale(measurement));
}

static void draw_alone(struct sheet *sheet, const struct measurement *measurement, unsigned naming)
{
    const struct step_down *step = &measurement->step_down;
    struct plot plot = over_time("Throughput", quantity_of_rate(measurement));
    add_series(&plot, measurement, "");
    plot.level = (struct level){rate_of(measurement), "Mean"};
    if (known(step->at_seconds)) {
        const double burst = step->before_bytes_per_second * series_scale(measurement);
        plot.wide = true;
        plot.level.name = "Sustained";
        plot.bands_name = "Burst";
        LIST_PUSH(plot.bands, {0, step->at_seconds, text_copy(axis_format(&plot.y, burst).text)});
    }
    char *title = traits_label(measurement, naming);
    plot_draw(sheet, &plot, title, NULL);
    free(title);
}

static void draw_together(struct sheet *sheet, const struct selection *some, unsigned naming)
{
    struct plot plot = over_time("Throughput", quantity_of_rate(some->items[0]));
    FOR_EACH (measurement, *some) {
        char *name = traits_label(measurement, naming);
        add_series(&plot, measurement, name);
        free(name);
    }
    plot_draw(sheet, &plot, "The rate in each interval", NULL);
}

void section_series(struct sheet *sheet, const struct result *result)
{
    struct selection all = select_where(result, has_series);
    const unsigned naming = naming_traits(&all);
    FOR_EACH (measurement, all)
        if (known(measurement->step_down.at_seconds))
            draw_alone(sheet, measurement, naming);
    for (enum quantity quantity = QUANTITY_BYTE_RATE; quantity <= QUANTITY_OP_RATE; quantity++) {
        struct selection alike = {0};
        FOR_EACH (measurement, all)
            if (!known(measurement->step_down.at_seconds) &&
                quantity_of_rate(measurement) == quantity)
                LIST_PUSH(alike, measurement);
        for (size_t first = 0; first < alike.count; first += MAX_TRACES) {
            const struct selection some = {alike.items + first,
                                           MIN(alike.count - first, MAX_TRACES)};
            if (some.count == 1)
                draw_alone(sheet, some.items[0], naming);
            else
                draw_together(sheet, &some, naming);
        }
        free(alike.items);
    }
    free(all.items);
}

#define ACTIVITY(member) offsetof(struct activity, member)

static void add_activity(struct plot *plot, const char *name, const struct recording *recording,
                         size_t offset)
{
    struct number_list ends = {0};
    struct number_list values = {0};
    FOR_EACH (interval, recording->intervals) {
        LIST_PUSH(ends, interval->at_seconds);
        LIST_PUSH(values, *(const double *)((const char *)interval + offset));
    }
    plot_column(plot, name, &ends, &values);
    free(values.items);
    free(ends.items);
}

static void draw_threads(struct sheet *sheet, const struct recording *recording)
{
    struct bars bars = {.axis.quantity = QUANTITY_SHARE};
    axis_include(&bars.axis, 1);
    for (size_t i = 0; i < MIN(recording->threads.count, MAX_THREADS); i++) {
        const struct thread_record *thread = recording->threads.items[i];
        const double running = thread_share(recording, thread, thread->running_seconds);
        const double waiting = thread_share(recording, thread, thread->waiting_seconds);
        struct bar *bar = bars_add(&bars, thread->name, running);
        bar->whole = running + waiting;
        bar->remark = text_format("waiting to run %s", format_percent(waiting).text);
    }
    bars_draw(sheet, &bars, "Busiest threads", "Time on a CPU; faint is time waiting for one.");
}

static void draw_recording(struct sheet *sheet, const struct recording *recording)
{
    struct plot plot = over_time("Throughput", QUANTITY_BYTE_RATE);
    add_activity(&plot, "written", recording, ACTIVITY(write_bytes_per_second));
    add_activity(&plot, "read", recording, ACTIVITY(read_bytes_per_second));
    add_activity(&plot, "device writes", recording, ACTIVITY(device_write_bytes_per_second));
    add_activity(&plot, "device reads", recording, ACTIVITY(device_read_bytes_per_second));
    plot_draw(sheet, &plot, "Disk", NULL);

    plot = over_time("Throughput", QUANTITY_BIT_RATE);
    add_activity(&plot, "sent", recording, ACTIVITY(sent_bytes_per_second));
    add_activity(&plot, "received", recording, ACTIVITY(received_bytes_per_second));
    plot_draw(sheet, &plot, "Network", NULL);

    plot = over_time("Share of one CPU", QUANTITY_SHARE);
    add_activity(&plot, "running", recording, ACTIVITY(running_cpus));
    add_activity(&plot, "waiting to run", recording, ACTIVITY(waiting_cpus));
    add_activity(&plot, "throttled", recording, ACTIVITY(throttled_share));
    plot_draw(sheet, &plot, "CPU", NULL);
    draw_threads(sheet, recording);
}

static void draw_budget(struct sheet *sheet, const struct verdict *verdict,
                        const struct recording *recording)
{
    struct plot plot = {.x.quantity = QUANTITY_SECONDS,
                        .y.quantity = QUANTITY_SHARE,
                        .steps = true,
                        .lanes = true,
                        .parts_of_whole = true,
                        .wide = true,
                        .bands_name = "phases"};
    struct number_list ends = {0};
    FOR_EACH (interval, recording->intervals)
        LIST_PUSH(ends, interval->at_seconds);
    FOR_EACH (row, verdict->budget) {
        if (plot.trace_count == MAX_TRACES || row->share < DRAWN_PART_SHARE ||
            row->intervals.count != recording->intervals.count)
            continue;
        char *name = text_format("%s%s%s", part_names[row->part], row->where ? " " : "",
                                 row->where ? row->where : "");
        plot_column(&plot, name, &ends, &row->intervals);
        free(name);
    }
    free(ends.items);
    for (size_t i = 0; i < verdict->phases.count; i += 2) {
        const struct budget_phase *phase = verdict->phases.items[i];
        LIST_PUSH(plot.bands, {phase->from_seconds, phase->until_seconds,
                               text_copy(cause_names[phase->cause])});
    }
    plot_draw(sheet, &plot, "Where the time goes", "Each part's share of the wall time.");
}

void section_recordings(struct sheet *sheet, const struct result *result)
{
    FOR_EACH (recording, result->recordings) {
        FOR_EACH (verdict, result->verdicts)
            if (verdict->measurements.count > 0 &&
                text_equal(verdict->measurements.items[0], recording->measurement))
                draw_budget(sheet, verdict, recording);
        draw_recording(sheet, recording);
    }
}
