#include "diagnose/explain/predict.h"

#include "base/text.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/explain/shapes.h"

// Two runs of the same work differ by this much.
#define DRIFT_SHARE 0.08
// The changes that are tried unasked make one thing this many times faster, or double the CPUs.
#define DEFAULT_FACTOR 4
// A gain below this is not worth a change.
#define WORTHWHILE_GAIN 1.1
#define MAX_SUGGESTIONS 3
// With no other ceiling known, the CPU counts as the next only when it is this near.
#define NEAR_CPU_SHARE 0.1

void estimate_bound(struct estimate *estimate, double time, enum cause cause)
{
    if (time > estimate->time)
        *estimate = (struct estimate){time, cause};
}

void forecast_doubt(const struct forecast *forecast, const char *doubt)
{
    text_list_add_new(&forecast->prediction->doubts, doubt);
}

void forecast_cite(const struct forecast *forecast, const struct measurement *test)
{
    if (test)
        text_list_add_new(&forecast->prediction->measurements, test->id);
}

double share_after(const struct forecast *forecast, const struct bound *bound)
{
    const struct what_if *change = forecast->change;
    const bool counts_requests = known(bound->ops_per_second);
    if (bound->cause == CAUSE_SYNC && counts_requests && known(change->commit_seconds))
        return bound->share * bound->ops_per_second * change->commit_seconds;
    struct new_rate new = {0};
    if (bound->cause == CAUSE_NETWORK)
        new = change->net;
    else if (bound->limit == LIMIT_CPU)
        return new_rate_is_set(change->cpus) ? 0 : bound->share;
    else if (bound->cause == CAUSE_DISK || bound->cause == CAUSE_THROTTLE)
        new = change->disk;
    if (new.factor > 0)
        return bound->share / new.factor;
    if (!(new.rate.value > 0) || counts_requests != (new.rate.unit == RATE_OPERATIONS))
        return bound->share;
    const struct measurement *given = bound_measurement(forecast->run->result, bound);
    // The new ceiling gets the allowances for nodes and replicas that the old one had.
    const double old = counts_requests ? bound->ops_per_second
                       : given && role_of(given) != ROLE_BESIDE_APPLICATION
                           ? given->bytes_per_second
                           : bound->bytes_per_second;
    return bound->share * old / new.rate.value;
}

// The disk's rate in the directory that the data would move to, as a change of its own.
static struct what_if with_measured_disk(const struct forecast *forecast)
{
    struct what_if change = *forecast->change;
    const struct disk_shapes shapes = shapes_of_figures(forecast->run->figures);
    for (size_t kind = 0; kind < SHAPE_KINDS && change.data; kind++) {
        const struct measurement *test =
            shape_test(forecast->run->result, shapes.kinds[kind], change.data, NULL);
        if (test)
            change.disk.rate = (struct rate){RATE_BYTES, test->bytes_per_second};
        forecast_cite(forecast, test);
    }
    return change;
}

// What a change does to the share of each ceiling.
struct shift {
    struct estimate fullest;
    double saved, added;
    bool relieves; // it raises a ceiling that the run has reached
    bool disk, link, commits;
};

static void shift_ceiling(struct shift *shift, double before, double after, enum cause cause)
{
    estimate_bound(&shift->fullest, after, cause);
    shift->saved = fmax(shift->saved, MIN(before, 1) - after);
    shift->added = fmax(shift->added, after - before);
    shift->relieves |= after < before && reaches(before, LIKELY_SHARE);
}

static struct shift shift_ceilings(const struct forecast *forecast)
{
    const struct gap *gap = forecast->run->gap;
    const struct what_if *change = forecast->change;
    struct shift shift = {{0, CAUSE_UNKNOWN}};
    FOR_EACH (bound, gap->bounds) {
        if (!bound_applies(bound))
            continue;
        shift_ceiling(&shift, bound->share, share_after(forecast, bound), bound->cause);
        shift.disk |= bound->cause == CAUSE_DISK || bound->cause == CAUSE_THROTTLE;
        shift.link |= bound->cause == CAUSE_NETWORK;
        shift.commits |= bound->cause == CAUSE_SYNC;
    }
    const struct rate disk = change->disk.rate;
    const double asked = disk.unit == RATE_OPERATIONS ? gap->ops_per_second : gap->bytes_per_second;
    if (!shift.disk && disk.value > 0)
        estimate_bound(&shift.fullest, asked / disk.value, CAUSE_DISK);
    if (!shift.link && change->net.rate.value > 0)
        estimate_bound(&shift.fullest, gap->bytes_per_second / change->net.rate.value,
                       CAUSE_NETWORK);
    if (known(gap->cpu_share) && !(change->cpus.rate.value > 0))
        shift_ceiling(&shift, gap->cpu_share,
                      gap->cpu_share / (change->cpus.factor > 0 ? change->cpus.factor : 1),
                      CAUSE_CPU);
    return shift;
}

// Whether the figures say how things stand now, for all that the change changes.
static bool is_priced(const struct forecast *forecast, const struct shift *shift)
{
    const struct what_if *change = forecast->change;
    return (shift->disk || !new_rate_is_set(change->disk)) &&
           (!change->data || new_rate_is_set(change->disk)) &&
           (shift->link || !new_rate_is_set(change->net)) &&
           (shift->commits || !known(change->commit_seconds)) &&
           !known(change->round_trip_seconds) && !(change->cpus.rate.value > 0) &&
           (known(forecast->run->gap->cpu_share) || !(change->cpus.factor > 0));
}

// Figures do not show what overlaps. At best the other ceilings alone hold the run, and at worst
// it waits for the changed one in turn with everything else.
static struct estimate estimate_figures(const struct forecast *asked)
{
    const struct what_if change = with_measured_disk(asked);
    const struct forecast forecast = {asked->run, &change, asked->lean, asked->prediction};
    const struct shift shift = shift_ceilings(&forecast);
    forecast_doubt(
        asked,
        "These are the bounds that the ceilings set; watching the application would narrow them.");
    if (!is_priced(&forecast, &shift))
        return asked->lean == LEAN_BETTER ? shift.fullest : (struct estimate){NAN, CAUSE_UNKNOWN};
    double time = 1 + shift.added;
    if (asked->lean == LEAN_BETTER)
        time = shift.relieves ? 0 : 1 - shift.saved;
    else if (asked->lean == LEAN_NONE && shift.relieves)
        time -= shift.saved;
    const enum cause cause = shift.fullest.time >= LIKELY_SHARE * time ? shift.fullest.cause
                             : shift.relieves                          ? CAUSE_UNKNOWN
                                                                       : asked->run->verdict->cause;
    return (struct estimate){fmax(time, shift.fullest.time), cause};
}

static double gain_of(struct estimate estimate)
{
    return estimate.time > 0 && isfinite(estimate.time) ? 1 / estimate.time : NAN;
}

static struct prediction *predict(const struct run *run, const struct what_if *change)
{
    struct prediction *prediction = schema_new(&prediction_schema);
    struct estimate (*const estimate)(const struct forecast *) =
        run->recording ? estimate_watched : estimate_figures;
    const struct estimate likeliest =
        estimate(&(struct forecast){run, change, LEAN_NONE, prediction});
    const double worse = gain_of(estimate(&(struct forecast){run, change, LEAN_WORSE, prediction}));
    const double better =
        gain_of(estimate(&(struct forecast){run, change, LEAN_BETTER, prediction}));
    const double drift = run->recording ? 1 + DRIFT_SHARE : 1;
    prediction->change = text_copy(change->text);
    prediction->gain = gain_of(likeliest);
    prediction->cause = likeliest.cause;
    prediction->low = known(worse) ? fmin(fmin(worse, better), prediction->gain) / drift : NAN;
    prediction->high = known(better) ? fmax(fmax(worse, better), prediction->gain) * drift : NAN;
    prediction->bytes_per_second = run->gap->bytes_per_second * prediction->gain;
    prediction->ops_per_second = run->gap->ops_per_second * prediction->gain;
    const struct recording *recording = run->recording;
    if (!recording || (recording->exit_status >= 0 && !recording->stopped && !recording->driver))
        prediction->seconds = run->gap->seconds / prediction->gain;
    return prediction;
}

// Frees the text.
static void suggest(struct what_if_list *changes, char *text)
{
    struct error ignored;
    what_if_parse(text, changes, &ignored);
    free(text);
}

// With two digits, such as "commit=1.2ms".
static void suggest_time(struct what_if_list *changes, const char *key, double seconds)
{
    if (!(seconds > 1e-5) || !isfinite(seconds))
        return;
    const double ms = seconds / DEFAULT_FACTOR * 1e3;
    const double step = pow(10, floor(log10(ms)) - 1);
    const int decimals = (int)CLAMP(-log10(step) + 0.5, 0, 6);
    suggest(changes, text_format("%s=%.*fms", key, decimals, round(ms / step) * step));
}

static struct what_if_list default_changes(const struct run *run)
{
    struct what_if_list changes = {0};
    const struct recording *recording = run->recording;
    const struct budget_load *commits = recording ? budget_load(run->budget, PART_SYNC) : NULL;
    const struct budget_load *network = recording ? budget_load(run->budget, PART_NETWORK) : NULL;
    if (commits && shape_kind_of(run, commits) == SHAPE_COMMIT)
        suggest_time(&changes, "commit", price_of(run, commits).seconds);
    if (network && network->peer && !network->peer->loopback)
        suggest_time(&changes, "round-trip", network->peer->round_trip_ns / 1e9);
    if (recording ? recording->read_bytes + recording->write_bytes > 0
                  : run_fullest(run, CAUSE_DISK) != NULL)
        suggest(&changes, text_format("disk=%dx", DEFAULT_FACTOR));
    if (recording ? recording->network.sent_bytes + recording->network.received_bytes > 0
                  : run_fullest(run, CAUSE_NETWORK) != NULL)
        suggest(&changes, text_format("net=%dx", DEFAULT_FACTOR));
    if (recording || known(run->gap->cpu_share))
        suggest(&changes, text_copy("cpus=2x"));
    return changes;
}

static int larger_gain_first(const void *a, const void *b)
{
    const double first = fmax((*(struct prediction *const *)a)->gain, 0);
    const double second = fmax((*(struct prediction *const *)b)->gain, 0);
    return (first < second) - (first > second);
}

// Keeps the few that help most, and of the rest those that people buy: a disk, a link and cores.
static void predict_usual(struct run *run)
{
    struct what_if_list changes = default_changes(run);
    __typeof__(run->verdict->predictions) *list = &run->verdict->predictions;
    FOR_EACH (change, changes) {
        struct prediction *prediction = predict(run, &change);
        if (prediction->gain >= WORTHWHILE_GAIN ||
            (known(prediction->gain) && !known(change.commit_seconds) &&
             !known(change.round_trip_seconds)))
            LIST_PUSH(*list, prediction);
        else
            schema_free(&prediction_schema, prediction);
    }
    what_if_list_free(&changes);
    if (list->count > 1)
        qsort((void *)list->items, list->count, sizeof(void *), larger_gain_first);
    size_t kept = 0;
    FOR_EACH (prediction, *list)
        if (kept < MAX_SUGGESTIONS || prediction->gain < WORTHWHILE_GAIN)
            list->items[kept++] = prediction;
        else
            schema_free(&prediction_schema, prediction);
    list->count = kept;
}

// The kernel's time goes with the waits that it serves, so only the rest is sure to stay.
static double lasting_cpu_share(const struct run *run)
{
    const struct recording *recording = run->recording;
    if (!recording)
        return run->verdict->cause == CAUSE_SYNC ? NAN : run->gap->cpu_share;
    double seconds = 0;
    FOR_EACH (thread, recording->threads)
        seconds += fmax(thread->running_seconds * (1 - thread->system_share), 0);
    return seconds / recording->seconds / (double)MAX(recording->allowed_cpus, 1);
}

// How far the rate could rise once the cause is out of the way.
static void bound_gain(struct run *run)
{
    const enum cause cause = run->verdict->cause;
    const struct bound *reached = cause == CAUSE_UNKNOWN ? NULL : run_fullest(run, cause);
    const char *name = NULL;
    double share = 0;
    FOR_EACH (bound, run->gap->bounds) {
        // Lifting one limit on a link or a disk leaves any other on the same one.
        const bool fixed =
            reached && bound->cause == cause && bound->share > LIKELY_SHARE * reached->share;
        // Fewer commits, or fewer evictions, also ask less of the disk.
        const bool relieved =
            run->recording && bound->cause != CAUSE_NETWORK && bound->limit != LIMIT_CPU &&
            (cause == CAUSE_SYNC || cause == CAUSE_MEMORY || cause == CAUSE_METADATA);
        if (bound_applies(bound) && !fixed && !relieved && bound->share > share) {
            name = bound->name;
            share = bound->share;
        }
    }
    const double cpu = lasting_cpu_share(run);
    if (cause != CAUSE_CPU && (name || cause != CAUSE_UNKNOWN) &&
        cpu > (name || run->recording ? share : NEAR_CPU_SHARE)) {
        name = "CPU";
        share = cpu;
    }
    if (name && cause != CAUSE_NONE) {
        run->gap->gain = fmax(1 / share, 1);
        run->gap->next_ceiling = text_copy(name);
    }
}

void predict_run(struct run *run, const struct what_if_list *changes)
{
    bound_gain(run);
    for (size_t i = 0; changes && i < changes->count; i++) {
        struct prediction *prediction = predict(run, &changes->items[i]);
        prediction->asked = true;
        LIST_PUSH(run->verdict->predictions, prediction);
    }
    // With no cause, only a budget that is mostly work of known kinds supports a guess.
    const bool mixed = run->recording && !run->lead && run->recording->intervals.count > 1 &&
                       budget_share(run->budget, PART_IDLE) < 1 - LIKELY_SHARE;
    const enum cause cause = run->verdict->cause;
    if (run->verdict->predictions.count == 0 && cause != CAUSE_NONE &&
        (cause != CAUSE_UNKNOWN || mixed))
        predict_usual(run);
}
