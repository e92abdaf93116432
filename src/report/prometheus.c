#include "report/prometheus.h"

#include "base/text.h"
#include "model/checklist.h"
#include "model/comparison.h"
#include "model/episode.h"
#include "model/ingest_detail.h"
#include "model/machine.h"
#include "model/text_map.h"
#include "model/traits.h"

#include <string.h>
#include <time.h>

enum gauge {
    GAUGE_COMPLETE,
    GAUGE_STARTED,
    GAUGE_BYTE_RATE,
    GAUGE_OP_RATE,
    GAUGE_MARGIN,
    GAUGE_LATENCY,
    GAUGE_CPU_COST,
    GAUGE_FLOOR,
    GAUGE_EVIDENCE,
    GAUGE_VERDICT,
    GAUGE_SHARE,
    GAUGE_FINDINGS,
    GAUGE_CHANGE,
    GAUGE_REGRESSION,
    GAUGE_CHECK_PASS,
    GAUGE_SAMPLED,
    GAUGE_PROBE_LATENCY,
    GAUGE_VICTIM_LATENCY,
    GAUGE_DEVICE_BYTES,
    GAUGE_DEVICE_REQUESTS,
    GAUGE_DEVICE_LATENCY,
    GAUGE_DEVICE_QUEUE,
    GAUGE_CAUSE,
    GAUGE_SLOWDOWN,
    GAUGE_SUSPECT,
    GAUGE_COUNT,
};

static const struct {
    const char *name, *help;
} gauges[GAUGE_COUNT] = {
    [GAUGE_COMPLETE] = {"complete", "1 if the command finished."},
    [GAUGE_STARTED] = {"start_time_seconds", "When the command started, in seconds since 1970."},
    [GAUGE_BYTE_RATE] = {"bytes_per_second", "The measured rate."},
    [GAUGE_OP_RATE] = {"operations_per_second", "The measured rate in operations."},
    [GAUGE_MARGIN] = {"margin_ratio", "Half the width of the rate's 95% interval, as a share."},
    [GAUGE_LATENCY] = {"latency_seconds", "The latency of an operation."},
    [GAUGE_CPU_COST] = {"cpu_per_operation_seconds", "The CPU time that an operation cost."},
    [GAUGE_FLOOR] = {"ingest_floor_seconds", "The least time for the whole workload."},
    [GAUGE_EVIDENCE] = {"measurement_info", "How far a figure is trusted, and what limited it."},
    [GAUGE_VERDICT] = {"verdicts", "How many verdicts name this cause."},
    [GAUGE_SHARE] = {"ceiling_used_ratio", "A run's rate as a share of its lowest ceiling."},
    [GAUGE_FINDINGS] = {"findings", "How many findings there are of this kind."},
    [GAUGE_CHANGE] = {"change_ratio", "The new figure over the old one, less 1."},
    [GAUGE_REGRESSION] = {"regression", "1 for a loss beyond both the noise and the tolerance."},
    [GAUGE_CHECK_PASS] = {"check_pass",
                          "1 if nothing about the mount failed or was left undecided."},
    [GAUGE_SAMPLED] = {"sample_time_seconds", "When the last sample ended, in seconds since 1970."},
    [GAUGE_PROBE_LATENCY] = {"probe_latency_seconds",
                             "A probe's latency in the last interval, and its quiet level."},
    [GAUGE_VICTIM_LATENCY] = {"victim_latency_seconds",
                              "The mean time of the victim's requests in the last interval."},
    [GAUGE_DEVICE_BYTES] = {"device_bytes_per_second", "What a device moved in the last interval."},
    [GAUGE_DEVICE_REQUESTS] = {"device_requests_per_second", "Its requests."},
    [GAUGE_DEVICE_LATENCY] = {"device_latency_seconds", "Their mean time."},
    [GAUGE_DEVICE_QUEUE] = {"device_queue_requests", "The mean number in flight."},
    [GAUGE_CAUSE] = {"contention", "1 for the cause of an episode that is under way, or for none."},
    [GAUGE_SLOWDOWN] = {"contention_slowdown_ratio",
                        "How many times slower than when quiet that episode is."},
    [GAUGE_SUSPECT] = {"contention_suspect_ratio",
                       "The share of the resource that a suspect in it takes."},
};

// The format wants a gauge's samples together, and rejects a whole file for one repeated series.
struct metric_samples {
    struct text_map positions;
    struct text_list labels;
    struct number_list values;
};

struct exposition {
    struct metric_samples of[GAUGE_COUNT];
    struct text_map seen;
    LIST(size_t) repeats; // for each set of labels in `seen`
};

static void add_label(char **labels, const char *name, const char *raw)
{
    if (!raw || !*raw)
        return;
    char *text = text_as_printable(raw);
    char *escaped = alloc_zeroed(strlen(text) * 2 + 1, 1);
    char *end = escaped;
    for (const char *at = text; *at; at++) {
        if (*at == '\\' || *at == '"')
            *end++ = '\\';
        *end++ = *at;
    }
    text_append(labels, "%s%s=\"%s\"", **labels ? "," : "", name, escaped);
    free(escaped);
    free(text);
}

// Adds to the sample with these labels.
static void add(struct exposition *exposition, enum gauge gauge, const char *labels, double value)
{
    if (!isfinite(value))
        return;
    struct metric_samples *samples = &exposition->of[gauge];
    const size_t position = text_map_place(&samples->positions, labels);
    if (position == samples->values.count) {
        text_list_add(&samples->labels, labels);
        LIST_PUSH(samples->values, 0);
    }
    samples->values.items[position] += value;
}

static void add_with(struct exposition *exposition, enum gauge gauge, const char *labels,
                     const char *name, const char *text, double value)
{
    char *all = text_copy(labels);
    add_label(&all, name, text);
    add(exposition, gauge, all, value);
    free(all);
}

// The second and later runs of one thing get a `run` label.
static void number_repeat(struct exposition *exposition, char **labels)
{
    const size_t position = text_map_place(&exposition->seen, *labels);
    if (position == exposition->repeats.count)
        LIST_PUSH(exposition->repeats, 0);
    const size_t run = ++exposition->repeats.items[position];
    if (run > 1)
        text_append(labels, "%srun=\"%zu\"", **labels ? "," : "", run);
}

static void add_measurement(struct exposition *exposition, const struct measurement *measurement)
{
    char *labels = text_copy("");
    add_label(&labels, "resource", resource_names[measurement->resource]);
    add_label(&labels, "scope", scope_names[measurement->scope]);
    // What was searched differs from run to run, and would start a new series each time.
    const unsigned searched = traits_searched(measurement);
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        char *value = searched & TRAIT_BIT(trait) ? NULL : trait_value(measurement, trait);
        add_label(&labels, trait_name(trait), value);
        free(value);
    }
    number_repeat(exposition, &labels);
    add(exposition, GAUGE_BYTE_RATE, labels, measurement->bytes_per_second);
    add(exposition, GAUGE_OP_RATE, labels, measurement->ops_per_second);
    add(exposition, GAUGE_MARGIN, labels, measurement->margin);
    add(exposition, GAUGE_CPU_COST, labels, measurement->cpu.ns_per_op / 1e9);
    add(exposition, GAUGE_FLOOR, labels,
        measurement->ingest ? measurement->ingest->floor_seconds : NAN);
    for (size_t i = 0; i < latency_schema.field_count; i++) {
        const struct field *field = &latency_schema.fields[i];
        add_with(exposition, GAUGE_LATENCY, labels, "statistic", field->name,
                 *(double *)field_in(field, &measurement->latency_ns) / 1e9);
    }
    add_label(&labels, "trust", trust_names[measurement->trust]);
    add_label(&labels, "limit", cause_names[measurement->limit]);
    add_label(&labels, "engine", measurement->engine);
    add(exposition, GAUGE_EVIDENCE, labels, 1);
    free(labels);
}

static void add_verdict(struct exposition *exposition, const struct verdict *verdict)
{
    char *labels = text_copy("");
    add_label(&labels, "host", verdict->host);
    add_label(&labels, "subject", verdict->subject);
    char *with_cause = text_copy(labels);
    add_label(&with_cause, "cause", cause_names[verdict->cause]);
    add_label(&with_cause, "confidence", confidence_names[verdict->confidence]);
    add_label(&with_cause, "scope", verdict->episode ? "episode" : "total");
    add(exposition, GAUGE_VERDICT, with_cause, 1);
    if (known(verdict->share)) {
        number_repeat(exposition, &labels);
        add(exposition, GAUGE_SHARE, labels, verdict->share);
    }
    free(with_cause);
    free(labels);
}

static void add_finding(struct exposition *exposition, const struct finding *finding)
{
    char *labels = text_copy("");
    add_label(&labels, "id", finding->id);
    add_label(&labels, "severity", severity_names[finding->severity]);
    add_label(&labels, "host", finding->host);
    add_label(&labels, "subject", finding->subject);
    add(exposition, GAUGE_FINDINGS, labels, 1);
    free(labels);
}

static void add_change(struct exposition *exposition, const struct change *change)
{
    char *labels = text_copy("");
    add_label(&labels, "figure", change->label);
    add_label(&labels, "metric", metric_names[change->metric]);
    number_repeat(exposition, &labels);
    add(exposition, GAUGE_CHANGE, labels, change->change);
    add(exposition, GAUGE_REGRESSION, labels, change->regression);
    free(labels);
}

static void add_checklist(struct exposition *exposition, const struct checklist *checklist)
{
    char *labels = text_copy("");
    add_label(&labels, "host", checklist->host);
    add_label(&labels, "target", checklist->target);
    number_repeat(exposition, &labels);
    bool failed = checklist->unfinished || checklist->outcome == CHECK_FAIL;
    FOR_EACH (requirement, checklist->requirements)
        failed |= requirement->outcome == CHECK_CANNOT_TELL;
    add(exposition, GAUGE_CHECK_PASS, labels, !failed);
    free(labels);
}

static void add_track(struct exposition *exposition, const struct timeline *timeline,
                      const struct track *track, struct stretch now)
{
    static const struct {
        enum gauge gauge;
        const char *operation;
        size_t column;
        double scale;
    } counters[] = {
        {GAUGE_DEVICE_BYTES, "read", offsetof(struct track, read_bytes_per_second), 1},
        {GAUGE_DEVICE_BYTES, "write", offsetof(struct track, write_bytes_per_second), 1},
        {GAUGE_DEVICE_REQUESTS, "read", offsetof(struct track, reads_per_second), 1},
        {GAUGE_DEVICE_REQUESTS, "write", offsetof(struct track, writes_per_second), 1},
        {GAUGE_DEVICE_REQUESTS, "flush", offsetof(struct track, flushes_per_second), 1},
        {GAUGE_DEVICE_REQUESTS, "discard", offsetof(struct track, discards_per_second), 1},
        {GAUGE_DEVICE_LATENCY, "read", offsetof(struct track, read_wait_ns), 1e-9},
        {GAUGE_DEVICE_LATENCY, "write", offsetof(struct track, write_wait_ns), 1e-9},
        {GAUGE_DEVICE_LATENCY, "flush", offsetof(struct track, flush_ns), 1e-9},
        {GAUGE_DEVICE_QUEUE, NULL, offsetof(struct track, queue), 1},
        {GAUGE_VICTIM_LATENCY, NULL, offsetof(struct track, victim_wait_ns), 1e-9},
    };
    char *labels = text_copy("");
    add_label(&labels, "host", timeline->host);
    add_label(&labels, "target", track->target);
    add_label(&labels, "device", track->device);
    add_label(&labels, "probe", probe_kind_names[track->probe]);
    number_repeat(exposition, &labels);
    for (size_t i = 0; track_is_disk(track) && i < COUNT_OF(counters); i++)
        add_with(exposition, counters[i].gauge, labels, "operation", counters[i].operation,
                 counters[i].scale *
                     timeline_mean(timeline,
                                   (const void *)((const char *)track + counters[i].column), now));
    add_with(exposition, GAUGE_PROBE_LATENCY, labels, "statistic", "typical",
             timeline_mean(timeline, &track->typical_ns, now) / 1e9);
    add_with(exposition, GAUGE_PROBE_LATENCY, labels, "statistic", "max",
             timeline_max(&track->worst_ns, now) / 1e9);
    add_with(exposition, GAUGE_PROBE_LATENCY, labels, "statistic", "quiet",
             track->probe ? track->quiet_ns / 1e9 : NAN);
    free(labels);
}

static void add_episode(struct exposition *exposition, const char *host,
                        const struct verdict *verdict)
{
    char *labels = text_copy(host);
    add_label(&labels, "subject", verdict->subject);
    add_label(&labels, "cause", cause_names[verdict->cause]);
    number_repeat(exposition, &labels);
    add(exposition, GAUGE_SLOWDOWN, labels, verdict->episode->slowdown);
    FOR_EACH (suspect, verdict->suspects)
        add_with(exposition, GAUGE_SUSPECT, labels, "suspect",
                 suspect->command ? suspect->command : suspect->cgroup, suspect->share);
    free(labels);
}

// Every cause has a series at all times, so that an alert can end.
static void add_timeline(struct exposition *exposition, const struct timeline *timeline,
                         double seconds, const struct result *diagnosis)
{
    static const enum cause causes[] = {CAUSE_LOCAL_PROCESS, CAUSE_THROTTLE, CAUSE_CPU,
                                        CAUSE_MEMORY,        CAUSE_OUTSIDE,  CAUSE_UNKNOWN};
    FOR_EACH (track, timeline->tracks)
        add_track(exposition, timeline, track, timeline_last(timeline, seconds));
    char *host = text_copy("");
    add_label(&host, "host", timeline->host);
    number_repeat(exposition, &host);
    add(exposition, GAUGE_SAMPLED, host,
        timeline->started_at + timeline_start_of(timeline, timeline->end_seconds.count));
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        bool under_way = false;
        FOR_EACH (verdict, diagnosis->verdicts) {
            if (verdict->cause == causes[i] && verdict->episode && verdict->episode->to_end &&
                text_equal(verdict->host, timeline->host)) {
                add_episode(exposition, host, verdict);
                under_way = true;
            }
        }
        add_with(exposition, GAUGE_CAUSE, host, "cause", cause_names[causes[i]], under_way);
        any |= under_way;
    }
    add_with(exposition, GAUGE_CAUSE, host, "cause", cause_names[CAUSE_NONE], !any);
    free(host);
}

static double start_time_of(const struct result *result)
{
    struct tm utc = {0};
    const bool valid = result->started && strptime(result->started, "%Y-%m-%dT%H:%M:%SZ", &utc);
    return valid ? (double)timegm(&utc) : NAN;
}

static void add_result(struct exposition *exposition, const struct result *result)
{
    char *labels = text_copy("");
    add_label(&labels, "command", result->command);
    add_label(&labels, "host",
              result->machines.count == 1 ? result->machines.items[0]->host : NULL);
    number_repeat(exposition, &labels);
    add(exposition, GAUGE_COMPLETE, labels, result->complete);
    add(exposition, GAUGE_STARTED, labels, start_time_of(result));
    free(labels);

    FOR_EACH (measurement, result->measurements)
        if ((measurement->scope != SCOPE_STEP || measurement->ingest) && !measurement->incomplete)
            add_measurement(exposition, measurement);
    FOR_EACH (verdict, result->verdicts)
        add_verdict(exposition, verdict);
    FOR_EACH (finding, result->findings)
        add_finding(exposition, finding);
    FOR_EACH (checklist, result->checklists)
        add_checklist(exposition, checklist);
    FOR_EACH (timeline, result->timelines)
        add_timeline(exposition, timeline, 1, result);
    if (result->comparison)
        FOR_EACH (change, result->comparison->changes)
            if (known(change->change))
                add_change(exposition, change);
}

static void put_gauge(FILE *stream, enum gauge gauge, const struct metric_samples *samples)
{
    const char *name = gauges[gauge].name;
    if (samples->values.count > 0)
        fprintf(stream, "# HELP ioceil_%s %s\n# TYPE ioceil_%s gauge\n", name, gauges[gauge].help,
                name);
    for (size_t i = 0; i < samples->values.count; i++)
        fprintf(stream, "ioceil_%s{%s} %.12g\n", name, samples->labels.items[i],
                samples->values.items[i]);
}

// Frees it.
static void put_exposition(FILE *stream, struct exposition *exposition)
{
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        struct metric_samples *samples = &exposition->of[gauge];
        put_gauge(stream, gauge, samples);
        text_map_free(&samples->positions);
        text_list_free(&samples->labels);
        free(samples->values.items);
    }
    text_map_free(&exposition->seen);
    free(exposition->repeats.items);
}

void prometheus_write(FILE *stream, const struct result *const *results, size_t count)
{
    struct exposition exposition = {0};
    for (size_t i = 0; i < count; i++)
        add_result(&exposition, results[i]);
    put_exposition(stream, &exposition);
}

void prometheus_write_live(FILE *stream, const struct timeline *timeline, double seconds,
                           const struct result *so_far)
{
    struct exposition exposition = {0};
    add_timeline(&exposition, timeline, seconds, so_far);
    FOR_EACH (finding, so_far->findings)
        add_finding(&exposition, finding);
    put_exposition(stream, &exposition);
}
