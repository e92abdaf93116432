// What runs of one workload say about each other.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "model/source.h"

#define UNCHANGED_SHARE 0.03
#define MUCH_FASTER 1.5
#define MORE_WORKERS 1.25
// Of the gain that more threads or clients would give if nothing else limited the rate.
#define POOR_RETURN (1.0 / 3)
#define GOOD_RETURN 0.75
#define POOR_SCALING 0.85
#define MUCH_LONGER_LATENCY 2

static double rate_of(const struct run *run)
{
    return known(run->gap->bytes_per_second) ? run->gap->bytes_per_second
                                             : run->figures->ops_per_second;
}

static double nodes_of(const struct run *run)
{
    return (double)MAX(run->figures->nodes, 1);
}

static const char *note_of(const struct run *run)
{
    return run->figures->source ? run->figures->source->note : NULL;
}

static bool same_work(const struct run *run, const struct run *other)
{
    const struct measurement *a = run->figures;
    const struct measurement *b = other->figures;
    return run != other && !run->recording && !other->recording && rate_of(run) > 0 &&
           rate_of(other) > 0 &&
           known(run->gap->bytes_per_second) == known(other->gap->bytes_per_second) &&
           a->object_bytes == b->object_bytes && a->direction == b->direction &&
           MAX(a->replicas, 1) == MAX(b->replicas, 1) && text_equal(a->test, b->test);
}

static bool same_hardware(const struct run *run, const struct run *other)
{
    return same_work(run, other) && nodes_of(run) == nodes_of(other) &&
           text_equal(run->figures->host, other->figures->host);
}

static bool same_load(const struct run *run, const struct run *other)
{
    return same_hardware(run, other) && run->figures->threads == other->figures->threads &&
           run->figures->clients == other->figures->clients;
}

// How many times the threads or clients of `run` the other has, with nothing else changed; or NAN.
static double load_ratio(const struct run *run, const struct run *other, const char **what)
{
    const struct measurement *a = run->figures;
    const struct measurement *b = other->figures;
    if (!same_hardware(run, other) || !text_equal(note_of(run), note_of(other)))
        return NAN;
    *what = a->clients == b->clients ? "threads" : "clients";
    if (a->clients == b->clients && a->threads && b->threads)
        return (double)b->threads / (double)a->threads;
    return a->threads == b->threads && a->clients && b->clients
               ? (double)b->clients / (double)a->clients
               : NAN;
}

// The run with the next step up (or down) in threads or clients.
static const struct run *next_load(const struct run *run, bool upwards, double *ratio,
                                   const char **what)
{
    const struct run *next = NULL;
    *ratio = INFINITY;
    for (const struct run *other = run->neighbours; other < run->neighbours_end; other++) {
        const char *kind = NULL;
        const double step = upwards ? load_ratio(run, other, &kind) : load_ratio(other, run, &kind);
        if (step >= MORE_WORKERS && step < *ratio) {
            next = other;
            *ratio = step;
            *what = kind;
        }
    }
    return next;
}

bool rule_more_in_flight_helped(struct run *run)
{
    double ratio;
    const char *what = "";
    const struct run *more = next_load(run, true, &ratio, &what);
    if (!more || rate_of(more) / rate_of(run) - 1 < GOOD_RETURN * (ratio - 1))
        return false;
    run_conclude(run, CAUSE_CONCURRENCY, CONFIDENCE_LIKELY, "With %s more %s, %s was %s faster.",
                 format_percent(ratio - 1).text, what, more->verdict->subject,
                 format_percent(rate_of(more) / rate_of(run) - 1).text);
    run_cite(run, more->figures->id);
    run_advise(run, "Use more %s.", what);
    return true;
}

static void compare_loads(struct run *run, bool upwards)
{
    double ratio;
    const char *what = "";
    const struct run *other = next_load(run, upwards, &ratio, &what);
    if (!other)
        return;
    const struct run *fewer = upwards ? run : other;
    const struct run *more = upwards ? other : run;
    const double gain = rate_of(more) / rate_of(fewer) - 1;
    const bool poor = gain < POOR_RETURN * (ratio - 1);
    if (!poor && (upwards || gain < GOOD_RETURN * (ratio - 1)))
        return;
    run_evidence(run, "From %s to %s, %s more %s %s %s, so %s.", fewer->verdict->subject,
                 more->verdict->subject, format_percent(ratio - 1).text, what,
                 gain < 0 ? "lost" : "gained", format_percent(round(fabs(gain) * 100) / 100).text,
                 poor ? "their number is not the limit" : "still more may help");
    run_cite(run, other->figures->id);
}

static void compare_settings(struct run *run)
{
    const struct run *fastest = run;
    const struct run *twin = NULL;
    for (const struct run *other = run->neighbours; other < run->neighbours_end; other++) {
        if (!same_load(run, other))
            continue;
        if (rate_of(other) > rate_of(fastest))
            fastest = other;
        if (!twin && fabs(rate_of(other) / rate_of(run) - 1) <= UNCHANGED_SHARE &&
            !text_equal(note_of(run), note_of(other)))
            twin = other;
    }
    if (twin) {
        run_evidence(run, "%s (%s) differs by only %s, so that setting is not the limit.",
                     twin->verdict->subject, note_of(twin) ? note_of(twin) : "no note",
                     format_percent(fabs(rate_of(twin) / rate_of(run) - 1)).text);
        run_cite(run, twin->figures->id);
    }
    const double factor = rate_of(fastest) / rate_of(run);
    if (!(factor >= MUCH_FASTER))
        return;
    const bool repeat = text_equal(note_of(run), note_of(fastest)) &&
                        text_equal(run->figures->target, fastest->figures->target);
    run_evidence(
        run, "It is %.1f times slower than %s with the same workload and number of nodes, so %s.",
        factor, fastest->verdict->subject,
        repeat ? "something changed between them"
               : "on the same hardware the cost is in the configuration");
    run_cite(run, fastest->figures->id);
}

static bool is_smaller_cluster(const struct run *other, const struct run *run)
{
    return same_work(run, other) && text_equal(note_of(run), note_of(other)) &&
           nodes_of(other) < nodes_of(run);
}

static void compare_nodes(struct run *run)
{
    const struct run *base = NULL;
    const struct run *previous = NULL;
    for (const struct run *other = run->neighbours; other < run->neighbours_end; other++) {
        if (!is_smaller_cluster(other, run))
            continue;
        if (!base || nodes_of(other) < nodes_of(base) ||
            (nodes_of(other) == nodes_of(base) && rate_of(other) > rate_of(base)))
            base = other;
        if (!previous || nodes_of(other) > nodes_of(previous))
            previous = other;
    }
    if (!base || !previous)
        return;
    const double per_node = rate_of(base) / nodes_of(base);
    const double scaling = rate_of(run) / nodes_of(run) / per_node;
    const double earlier = rate_of(previous) / nodes_of(previous) / per_node;
    if (scaling >= POOR_SCALING)
        return;
    if (nodes_of(previous) > nodes_of(base) && earlier > scaling)
        run_evidence(run, "Scaling from %s falls from %s on %.0f nodes to %s on %.0f.",
                     base->verdict->subject, format_percent(earlier).text, nodes_of(previous),
                     format_percent(scaling).text, nodes_of(run));
    else
        run_evidence(run, "Each of its %.0f nodes does %s of what a node did in %s.", nodes_of(run),
                     format_percent(scaling).text, base->verdict->subject);
    run_cite(run, base->figures->id);
}

static void compare_latency(struct run *run)
{
    const struct run *calmest = run;
    for (const struct run *other = run->neighbours; other < run->neighbours_end; other++)
        if (same_work(run, other) && text_equal(note_of(run), note_of(other)) &&
            other->figures->latency_ns.mean < calmest->figures->latency_ns.mean &&
            rate_of(other) / nodes_of(other) < rate_of(run) / nodes_of(run))
            calmest = other;
    const double latency = run->figures->latency_ns.mean;
    if (calmest == run || latency < MUCH_LONGER_LATENCY * calmest->figures->latency_ns.mean)
        return;
    run_evidence(run,
                 "Latency is %s here, against %s in %s with less load on each node, so requests "
                 "are queueing.",
                 format_ns(latency).text, format_ns(calmest->figures->latency_ns.mean).text,
                 calmest->verdict->subject);
    run_cite(run, calmest->figures->id);
}

void compare_runs(struct run *run)
{
    compare_settings(run);
    compare_loads(run, false);
    compare_loads(run, true);
    compare_nodes(run);
    compare_latency(run);
}
