// The rules about CPUs. A busy CPU is never a cause by itself: someone must have waited for it.
#include "base/units.h"
#include "diagnose/contention/blame.h"

// Threads queue for CPUs well before all of them are busy all the time.
#define CROWDED_CPUS_SHARE 0.75
// Below this share of time lost, a victim that keeps its pace has only waited in another place.
#define HARMLESS_SHARE 0.3
#define KEPT_PACE_SHARE 0.9
// Others who use less of the CPU time than this are no more than the usual background.
#define RIVALS_SHARE 0.2
// Two busy threads on one CPU each wait for half of the time.
#define SELF_STARVED_SHARE 0.45
// Steal must rise by this factor to explain what was not slow before, and by more if it is slight.
#define STEAL_RISE 1.5
#define SLIGHT_STEAL_RISE 3.0
// A request passes through a few threads on its way: the caller, a worker, perhaps a daemon.
#define WAKE_UPS_PER_REQUEST 4

static const struct track *wake_ups_of(const struct timeline *timeline)
{
    FOR_EACH (track, timeline->tracks)
        if (track->probe == PROBE_WAKE_UP)
            return track;
    return NULL;
}

void blame_describe_cpus(const struct blame *blame)
{
    const double busy = blame_mean(blame, &blame->timeline->cpu_busy_share);
    if (known(busy))
        blame_evidence(blame, "The CPUs were %s busy, with %s steal.", format_percent(busy).text,
                       format_percent(blame_mean(blame, &blame->timeline->steal_share)).text);
}

static bool conclude_hog(const struct blame *blame, enum confidence confidence, const char *effect)
{
    blame_describe_cpus(blame);
    struct usage_survey users = suspects_survey(blame->timeline, NULL, NULL, &blame->trouble);
    // Those who were as busy before the episode are named only if nobody came.
    const double share = suspects_add(&users, users.new_share >= RIVALS_SHARE / 2, blame->verdict);
    suspects_survey_free(&users);
    char *names = suspects_names(blame->verdict);
    if (blame->verdict->suspects.count > 0) {
        blame_conclude(blame, CAUSE_CPU, confidence, "%s, while %s took %s of the CPU time in use.",
                       effect, names, format_percent(share).text);
        blame_advise(blame,
                     "Lower that work's priority (nice, cpu.weight), or give it other CPUs.");
    } else {
        blame_conclude(blame, CAUSE_CPU, confidence,
                       "%s, and no other process that could be seen used much.", effect);
        blame_advise(blame, "Give the work more CPUs, or fewer busy threads.");
    }
    free(names);
    return true;
}

// A victim that waits for its disk anyway loses nothing by a little time on a run queue.
static bool kept_its_pace(const struct blame *blame)
{
    double calm = 0;
    double during = 0;
    FOR_EACH (track, blame->timeline->tracks) {
        calm += fmax(blame_calm_mean(blame, &track->victim_bytes_per_second), 0);
        during += fmax(blame_mean(blame, &track->victim_bytes_per_second), 0);
    }
    return calm > 0 && during >= KEPT_PACE_SHARE * calm;
}

// A share of time lost that is new and mild, and did not slow the victim.
static bool is_harmless(const struct blame *blame, double share, double before)
{
    return share < HARMLESS_SHARE && before < share / 2 && kept_its_pace(blame);
}

bool blame_starved_victim(const struct blame *blame)
{
    const double waiting = blame_mean(blame, &blame->timeline->victim_wait_share);
    const double before = blame_calm_mean(blame, &blame->timeline->victim_wait_share);
    if (!(waiting >= CONTINUING_SHARE * STARVED_SHARE) || is_harmless(blame, waiting, before))
        return false;
    // A busy program always waits a little, for its own threads and for the kernel's.
    struct usage_survey users = suspects_survey(blame->timeline, NULL, NULL, &blame->trouble);
    const double rivals = users.share;
    suspects_survey_free(&users);
    if (rivals < RIVALS_SHARE && waiting < SELF_STARVED_SHARE)
        return false;
    if (known(before))
        blame_evidence(blame, "The victim waited on a run queue for %s of the time, against %s.",
                       format_percent(waiting).text, format_percent(before).text);
    else
        blame_evidence(blame, "The victim waited on a run queue for %s of the time.",
                       format_percent(waiting).text);
    return conclude_hog(blame, CONFIDENCE_CLEAR, "The victim was starved of CPU");
}

static double wake_up_lateness_ns(const struct blame *blame)
{
    const struct track *wake_ups = wake_ups_of(blame->timeline);
    return wake_ups ? blame_mean(blame, &wake_ups->typical_ns) : NAN;
}

static bool within_late_wake_ups(const struct blame *blame)
{
    return blame_delay_ns(blame) <= WAKE_UPS_PER_REQUEST * wake_up_lateness_ns(blame);
}

static bool conclude_steal(const struct blame *blame, double stolen)
{
    blame_describe_cpus(blame);
    blame_advise(blame, "Ask the provider about the host's load, and whether this VM's CPU credits "
                        "were spent.");
    return blame_conclude(blame, CAUSE_OUTSIDE, CONFIDENCE_CLEAR,
                          "The hypervisor withheld %s of this machine's CPU time.",
                          format_percent(stolen).text);
}

bool blame_steal(const struct blame *blame)
{
    const double stolen = blame_mean(blame, &blame->timeline->steal_share);
    const double before = blame_calm_mean(blame, &blame->timeline->steal_share);
    if (!(stolen >= CONTINUING_SHARE * STOLEN_SHARE))
        return false;
    if (!is_harmless(blame, stolen, before))
        return conclude_steal(blame, stolen);
    blame_describe_cpus(blame);
    return blame_conclude(blame, CAUSE_NONE, CONFIDENCE_LIKELY,
                          "The hypervisor withheld %s of this machine's CPU time, but the "
                          "victim's I/O kept its pace.",
                          format_percent(stolen).text);
}

bool blame_probe_on_steal(const struct blame *blame)
{
    const double stolen = blame_mean(blame, &blame->timeline->steal_share);
    const double before = blame_calm_mean(blame, &blame->timeline->steal_share);
    // Less steal will do to explain late wake-ups, if it is new.
    if (blame->track->probe == PROBE_WAKE_UP && stolen >= STOLEN_SHARE / 4 &&
        stolen >= SLIGHT_STEAL_RISE * before)
        return conclude_steal(blame, stolen);
    // Steal that was as high while the probe was quick cannot account for a long delay.
    if (!(stolen >= CONTINUING_SHARE * STOLEN_SHARE) ||
        (stolen < STEAL_RISE * before && !within_late_wake_ups(blame)))
        return false;
    return conclude_steal(blame, stolen);
}

bool blame_scheduling(const struct blame *blame)
{
    if (!(blame_mean(blame, &blame->timeline->cpu_busy_share) >= CROWDED_CPUS_SHARE))
        return false;
    if (blame->track->probe == PROBE_WAKE_UP)
        return conclude_hog(blame, CONFIDENCE_CLEAR, "Threads woke late on full CPUs");
    if (!within_late_wake_ups(blame))
        return false;
    blame_evidence(blame, "Threads woke %s late on average, which accounts for that.",
                   format_ns(wake_up_lateness_ns(blame)).text);
    return conclude_hog(blame, CONFIDENCE_LIKELY, "Requests waited for full CPUs");
}
