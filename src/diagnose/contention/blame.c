#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame_rules.h"
#include "diagnose/thresholds.h"
#include "model/episode.h"

// Below this, a slowdown that nothing explains may be no more than a change of CPU power state.
#define MIN_UNEXPLAINED_NS 500e3
// Any short burst of work makes a wake-up or two late by a time slice.
#define MIN_PAUSE_NS 20e6

bool blame_conclude(const struct blame *blame, enum cause cause, enum confidence confidence,
                    const char *summary, ...)
{
    va_list arguments;
    va_start(arguments, summary);
    blame->verdict->summary = text_vformat(summary, arguments);
    va_end(arguments);
    blame->verdict->cause = cause;
    blame->verdict->confidence = confidence;
    return true;
}

bool blame_evidence(const struct blame *blame, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_PUSH(blame->verdict->evidence, text_vformat(format, arguments));
    va_end(arguments);
    return true;
}

bool blame_advise(const struct blame *blame, const char *advice)
{
    text_list_add(&blame->verdict->advice, advice);
    return true;
}

double blame_mean(const struct blame *blame, const struct number_list *column)
{
    return timeline_mean(blame->timeline, column, blame->trouble.during);
}

double blame_calm_mean(const struct blame *blame, const struct number_list *column)
{
    return timeline_mean(blame->timeline, column, blame->trouble.calm);
}

struct track_level blame_calm_level(const struct blame *blame)
{
    const struct stretch calm = blame->trouble.calm;
    return calm.first < calm.end ? stretches_level(blame->timeline, blame->track, calm)
                                 : blame->track->baseline;
}

double blame_delay_ns(const struct blame *blame)
{
    const struct episode *episode = blame->verdict->episode;
    // A single stall leaves the median where it was.
    const bool stall =
        episode->typical_ns < 1.5 * episode->quiet_ns && episode->worst_ns >= STALL_NS;
    return (stall ? episode->worst_ns : episode->typical_ns) - episode->quiet_ns;
}

char *blame_probe_name(const struct track *track)
{
    const char *target = track->target ? track->target : "?";
    switch (track->probe) {
    case PROBE_WAKE_UP:
        return text_copy("wake-ups");
    case PROBE_ROUND_TRIP:
        return text_format("round trips to %s", target);
    case PROBE_COMMIT:
        return text_format("commits on %s", target);
    default:
        return text_format("reads on %s", target);
    }
}

static struct label format_limit(const struct cgroup_limit *limit)
{
    const bool ops = limit->kind == LIMIT_READ_OPS || limit->kind == LIMIT_WRITE_OPS;
    return ops ? format_iops(limit->value) : format_byte_rate(limit->value);
}

bool blame_throttle(const struct blame *blame, const struct throttle_track *throttle)
{
    const struct cgroup_limit *limit = &throttle->limit;
    const bool quota = limit->kind == LIMIT_CPU;
    // A rule is absent from the samples before it was set, and did not bind in them.
    double binding_seconds = 0;
    for (size_t i = blame->trouble.during.first; i < blame->trouble.during.end; i++)
        if (column_at(&throttle->share, i) >=
            0.75 * (quota ? QUOTA_BINDS_SHARE : THROTTLE_FULL_SHARE))
            binding_seconds += timeline_seconds(blame->timeline, (struct stretch){i, i + 1});
    if (!limit->rule || !limit->cgroup ||
        !(binding_seconds >= blame->verdict->episode->seconds / 2))
        return false;

    const double share = blame_mean(blame, &throttle->share);
    blame->verdict->episode->rule = text_copy(limit->rule);
    blame_advise(blame, "Raise or remove that rule, or move the work to another cgroup.");
    if (quota) {
        blame_evidence(blame, "The quota kept the cgroup off the CPUs for %s of the time.",
                       format_percent(share).text);
        return blame_conclude(blame, CAUSE_THROTTLE, CONFIDENCE_CLEAR,
                              "%s in cgroup %s allowed only %s CPU%s.", limit->rule, limit->cgroup,
                              format_number(limit->value).text, plural(limit->value));
    }
    const bool reads = limit->kind == LIMIT_READ_OPS || limit->kind == LIMIT_READ_BYTES;
    blame_evidence(blame, "The cgroup's own counters stood at %s of that limit.",
                   format_percent(share).text);
    return blame_conclude(blame, CAUSE_THROTTLE,
                          share >= 0.9 ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY,
                          "%s in cgroup %s held %s on %s to %s.", limit->rule, limit->cgroup,
                          reads ? "reads" : "writes", limit->device ? limit->device : "the disk",
                          format_limit(limit).text);
}

static bool blame_any_throttle(const struct blame *blame)
{
    FOR_EACH (throttle, blame->timeline->throttles) {
        const struct cgroup_limit *limit = &throttle->limit;
        const bool applies = limit->kind == LIMIT_CPU ||
                             (limit->device && text_list_has(&blame->track->queues, limit->device));
        if (applies && blame_throttle(blame, throttle))
            return true;
    }
    return false;
}

static void describe_probe(const struct blame *blame)
{
    const struct episode *episode = blame->verdict->episode;
    char *name = blame_probe_name(blame->track);
    blame_evidence(blame, "The probe's %s took %s (at worst %s), against %s %s.", name,
                   format_ns(episode->typical_ns).text, format_ns(episode->worst_ns).text,
                   format_ns(episode->quiet_ns).text,
                   known(blame->track->baseline.typical_ns) ? "in the baseline" : "when quiet");
    free(name);
}

bool blame_slow_probe(const struct blame *blame)
{
    const enum probe_kind probe = blame->track->probe;
    const bool disk = probe == PROBE_READ || probe == PROBE_COMMIT;
    describe_probe(blame);
    if (disk)
        blame_describe_device(blame);
    if (blame_any_throttle(blame) || blame_starved_victim(blame))
        return true;
    if (disk &&
        (blame_new_process(blame) || blame_victim_itself(blame) || blame_unseen_load(blame)))
        return true;
    if (!(blame_delay_ns(blame) >= MIN_UNEXPLAINED_NS))
        return false;
    if (probe == PROBE_ROUND_TRIP && blame_link_load(blame))
        return true;
    if (blame_probe_on_steal(blame) || blame_scheduling(blame))
        return true;
    if (probe != PROBE_WAKE_UP)
        return disk ? blame_device(blame) : blame_path(blame);
    if (blame_delay_ns(blame) < MIN_PAUSE_NS)
        return false;
    blame_describe_cpus(blame);
    blame_advise(blame, "Ask the provider whether the VM was paused or moved at that time.");
    return blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                          "Threads woke late, although the CPUs were neither full nor stolen.");
}
