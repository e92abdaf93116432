#include "diagnose/contention/blame.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/rule.h"
#include "diagnose/thresholds.h"

// Below this, a slowdown that nothing explains may be no more than a change of CPU power state.
#define MIN_UNEXPLAINED_NS 500e3
// Any short burst of work makes a wake-up or two late by a time slice.
#define MIN_PAUSE_NS 20e6
// Waits on a run queue vary by less than this on a steadily busy machine.
#define STARVATION_RISE 1.5
// A provider that reports a limit as exceeded for less of the time did not cause the episode.
#define OVER_LIMIT_SHARE 0.1
// A token bucket that is this full holds requests back at every burst.
#define THROTTLE_FULL_SHARE 0.8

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
    return samples_mean(blame->timeline, column, &blame->trouble.bad);
}

double blame_calm_mean(const struct blame *blame, const struct number_list *column)
{
    return samples_mean(blame->timeline, column, &blame->trouble.calm);
}

struct track_level blame_level(const struct blame *blame)
{
    return samples_level(blame->timeline, blame->track, &blame->trouble.bad);
}

struct track_level blame_calm_level(const struct blame *blame)
{
    const struct sample_set *calm = &blame->trouble.calm;
    return calm->count > 0 ? samples_level(blame->timeline, blame->track, calm)
                           : blame->track->baseline;
}

double blame_delay_ns(const struct blame *blame)
{
    const struct episode *episode = blame->verdict->episode;
    if (episode->symptom == SYMPTOM_VICTIM_PACE)
        return blame_mean(blame, &blame->track->wait_ns) - blame_calm_level(blame).wait_ns;
    // A device that completes nothing has no latency to show.
    if (episode->symptom == SYMPTOM_DEVICE_LATENCY && !known(episode->typical_ns))
        return episode->seconds * 1e9;
    return (episode->symptom == SYMPTOM_TAIL ? episode->worst_ns : episode->typical_ns) -
           episode->quiet_ns;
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
        return text_format("reads%s on %s", track->behind_cache ? " and writes" : "", target);
    }
}

double throttle_binding_share(const struct throttle_track *throttle)
{
    return throttle->limit.kind == LIMIT_CPU ? QUOTA_BINDS_SHARE : THROTTLE_FULL_SHARE;
}

bool blame_throttle(const struct blame *blame, const struct throttle_track *throttle)
{
    const struct cgroup_limit *limit = &throttle->limit;
    // A rule is absent from the samples before it was set, and did not bind in them.
    double binding_seconds = 0;
    for (size_t i = blame->trouble.during.first; i < blame->trouble.during.end; i++)
        if (column_at(&throttle->share, i) >= CONTINUING_SHARE * throttle_binding_share(throttle))
            binding_seconds += sample_seconds(blame->timeline, i);
    if (!limit->rule || !limit->cgroup ||
        !(binding_seconds >= blame->verdict->episode->seconds / 2))
        return false;

    const double share = blame_mean(blame, &throttle->share);
    blame->verdict->episode->rule = text_copy(limit->rule);
    blame_advise(blame, "Raise or remove that rule, or move the work to another cgroup.");
    if (limit->kind == LIMIT_CPU) {
        blame_evidence(blame, "The quota kept the cgroup off the CPUs for %s of the time.",
                       format_percent(share).text);
        return blame_conclude(blame, CAUSE_THROTTLE, CONFIDENCE_CLEAR,
                              "%s in cgroup %s allowed only %s CPU%s.", limit->rule, limit->cgroup,
                              format_number(limit->value).text, plural(limit->value));
    }
    blame_evidence(blame, "The cgroup's own counters stood at %s of that limit.",
                   format_percent(share).text);
    char *allowed = limit_describe(limit);
    blame_conclude(blame, CAUSE_THROTTLE,
                   share >= FULL_SHARE ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY,
                   "%s in cgroup %s allowed on %s only %s.", limit->rule, limit->cgroup,
                   limit->device ? limit->device : "the disk", allowed);
    free(allowed);
    return true;
}

bool blame_any_throttle(const struct blame *blame)
{
    FOR_EACH (throttle, blame->timeline->throttles) {
        const struct cgroup_limit *limit = &throttle->limit;
        const bool applies =
            limit->kind == LIMIT_CPU ||
            (blame->track && limit->device && text_list_has(&blame->track->queues, limit->device));
        if (applies && blame_throttle(blame, throttle))
            return true;
    }
    return false;
}

static void describe_symptom(const struct blame *blame)
{
    const struct episode *episode = blame->verdict->episode;
    const struct track *track = blame->track;
    const struct label typical = format_ns(episode->typical_ns);
    const struct label quiet = format_ns(episode->quiet_ns);
    const char *when = known(track->baseline.typical_ns) ? "in the baseline" : "when quiet";
    char *name = blame_probe_name(track);
    if (episode->symptom == SYMPTOM_MEDIAN)
        blame_evidence(blame, "The probe's %s took %s (at worst %s), against %s %s.", name,
                       typical.text, format_ns(episode->worst_ns).text, quiet.text, when);
    else if (episode->symptom == SYMPTOM_TAIL)
        blame_evidence(blame, "Some of the probe's %s took up to %s, against %s %s.", name,
                       format_ns(episode->worst_ns).text, quiet.text, when);
    else if (episode->symptom == SYMPTOM_FLUSH_LATENCY)
        blame_evidence(blame, "Flushes took %s, against %s when quiet.", typical.text, quiet.text);
    free(name);
}

static bool on_disk(const struct blame *blame)
{
    return blame->track->probe != PROBE_ROUND_TRIP && blame->track->probe != PROBE_WAKE_UP;
}

static bool by_eviction(const struct blame *blame)
{
    return on_disk(blame) && blame_eviction(blame);
}

// A wait that was as long while all was quick does not explain what has slowed.
static bool by_new_starvation(const struct blame *blame)
{
    const struct number_list *waiting = &blame->timeline->victim_wait_share;
    return !(blame_mean(blame, waiting) < STARVATION_RISE * blame_calm_mean(blame, waiting)) &&
           blame_starved_victim(blame);
}

static bool by_disk_load(const struct blame *blame)
{
    return on_disk(blame) && blame_disk_load(blame);
}

// Concludes nothing, so that there is no episode.
static bool by_noise(const struct blame *blame)
{
    return !(blame_delay_ns(blame) >= MIN_UNEXPLAINED_NS);
}

static bool by_link_load(const struct blame *blame)
{
    return blame->track->probe == PROBE_ROUND_TRIP && blame_link_load(blame);
}

static bool by_provider_limit(const struct blame *blame)
{
    const struct track *track = blame->track;
    if (!(blame_mean(blame, &track->over_limit_share) >= OVER_LIMIT_SHARE) ||
        !track->provider_limit)
        return false;
    blame->verdict->episode->rule = text_copy(track->provider_limit);
    blame_advise(blame, "Pay for a higher limit, or spread the work over more time.");
    return blame_conclude(blame, CAUSE_THROTTLE, CONFIDENCE_CLEAR,
                          "The provider's own counters say that %s was exceeded.",
                          track->provider_limit);
}

static bool by_elimination(const struct blame *blame)
{
    if (blame->track->probe != PROBE_WAKE_UP)
        return on_disk(blame) ? blame_device(blame) : blame_path(blame);
    if (blame_delay_ns(blame) < MIN_PAUSE_NS)
        return false;
    blame_describe_cpus(blame);
    blame_advise(blame, "Ask the provider whether the VM was paused or moved at that time.");
    return blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                          "Threads woke late, although the CPUs were neither full nor stolen.");
}

static RULES_OF(const struct blame) rules[] = {
    {"cgroup-rule", blame_any_throttle},
    {"eviction", by_eviction},
    {"starved-victim", by_new_starvation},
    {"disk-load", by_disk_load},
    {"noise", by_noise},
    {"link-load", by_link_load},
    {"provider-limit", by_provider_limit},
    {"steal", blame_probe_on_steal},
    {"full-cpus", blame_scheduling},
    {"elimination", by_elimination},
};

bool blame_slow_track(const struct blame *blame)
{
    describe_symptom(blame);
    if (on_disk(blame))
        blame_describe_device(blame);
    else if (blame->track->probe == PROBE_ROUND_TRIP)
        blame_describe_link(blame);
    return FIRST_RULE(rules, blame) && blame->verdict->cause;
}
