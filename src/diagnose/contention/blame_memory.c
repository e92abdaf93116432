// The rule about a victim that reads again what was evicted from its cache.
#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame.h"

// Refaults are counted for a cgroup or the machine, so they are the victim's only if they make up
// this share of its reads, and those reads miss the cache this many times as often as before.
#define REREAD_SHARE 0.5
#define MISS_FACTOR 3.0
// A victim whose pace changes by less has kept it.
#define PACE_FACTOR 1.3
// Found waiting this often, a victim is held up even if it keeps its pace.
#define HELD_UP_SHARE 0.3
// With no quiet time to compare with, tasks must be seen to stall for memory.
#define MEMORY_STALL_SHARE 0.1
// Memory is taken before the first page is missed.
#define TAKING_SECONDS 10.0

static void conclude_eviction(const struct blame *blame, enum confidence confidence, double reread)
{
    const struct timeline *timeline = blame->timeline;
    struct stretch taking = blame->trouble.during;
    while (taking.first > 0 &&
           timeline_seconds(timeline, (struct stretch){taking.first, blame->trouble.during.first}) <
               TAKING_SECONDS)
        taking.first--;
    struct usage_survey takers =
        suspects_survey(timeline, NULL, DEVICE_RAM, &(struct trouble){taking, .bad = {&taking, 1}});
    suspects_add(&takers, false, blame->verdict);
    suspects_survey_free(&takers);
    blame_conclude(blame, CAUSE_MEMORY, confidence,
                   "The victim read %s again that had been evicted from memory",
                   format_byte_rate(reread).text);
    char *names = suspects_names(blame->verdict);
    text_append(&blame->verdict->summary, "%s%s%s.", *names ? ", while " : "", names,
                *names ? " took memory" : "");
    blame_advise(blame,
                 *names ? "Limit that work with memory.high, or protect the victim with memory.low."
                        : "Give the victim more memory, or protect it with memory.low.");
    free(names);
}

bool blame_eviction(const struct blame *blame)
{
    const struct timeline *timeline = blame->timeline;
    const double reread = blame_mean(blame, &timeline->victim_reread_bytes_per_second);
    const double read = blame_mean(blame, &timeline->victim_read_bytes_per_second);
    if (!(reread > 0 && reread >= REREAD_SHARE * read))
        return false;
    const double pressure = blame_mean(blame, &timeline->memory_pressure);
    const bool held_up = blame_mean(blame, &timeline->victim_blocked_share) >= HELD_UP_SHARE;
    if (blame->trouble.calm.count == 0) {
        if (!held_up || !(pressure >= MEMORY_STALL_SHARE))
            return false;
        blame_evidence(blame, "Tasks stalled for memory for %s of the time.",
                       format_percent(pressure).text);
        conclude_eviction(blame, CONFIDENCE_LIKELY, reread);
        return true;
    }
    // A program that maps its files makes no calls, and its CPU time shows how much it gets done.
    const double calm_read = blame_calm_mean(blame, &timeline->victim_read_bytes_per_second);
    const double faults = blame_mean(blame, &timeline->victim_faults_per_second);
    const bool calls =
        blame_calm_mean(blame, &timeline->victim_call_bytes_per_second) >= calm_read &&
        !(faults > 1);
    const struct number_list *pace =
        calls ? &timeline->victim_call_bytes_per_second : &timeline->victim_cpu_share;
    const double slowdown = blame_calm_mean(blame, pace) / blame_mean(blame, pace);
    const bool misses_more = read * (calls ? fmax(slowdown, 1) : 1) >= MISS_FACTOR * calm_read;
    const bool does_more = calls && slowdown < 1 / PACE_FACTOR;
    if (!misses_more || does_more || !(slowdown >= PACE_FACTOR || held_up))
        return false;
    blame_evidence(blame, "The victim read %s from storage, against %s when quiet.",
                   format_byte_rate(read).text, format_byte_rate(calm_read).text);
    if (calls && slowdown >= PACE_FACTOR)
        blame_evidence(blame, "Its read calls returned %s, against %s.",
                       format_byte_rate(blame_mean(blame, pace)).text,
                       format_byte_rate(blame_calm_mean(blame, pace)).text);
    if (faults > 1)
        blame_evidence(blame, "It took %s major faults a second.", format_number(faults).text);
    if (slowdown >= PACE_FACTOR && isfinite(slowdown))
        blame->verdict->episode->slowdown = slowdown;
    conclude_eviction(blame, CONFIDENCE_CLEAR, reread);
    return true;
}
