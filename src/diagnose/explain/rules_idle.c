// Rules for a watched run that no load leads.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/thresholds.h"

// Nothing holds an application back that has nothing to do for this much of the time.
#define IDLE_SHARE 0.7
// With this many requests unanswered on average, a server that does nothing is not idle.
#define UNANSWERED_REQUESTS 0.5
// A server that uses less of a core than this only ticks.
#define STIRRING_CPUS 0.003
// With this many threads on mutexes on average, there is always one.
#define STEADY_CONTENDERS 1.5
#define NAMED_PART_SHARE 0.1

// Idle helper threads, such as one that waits for signals, can hide that the worker sleeps.
static bool worker_sleeps(const struct run *run)
{
    const struct recording *recording = run->recording;
    const double moved = run->gap->bytes_per_second * recording->seconds;
    FOR_EACH (thread, recording->threads)
        if (thread->count <= 1 && reaches(thread->bytes / moved, LIKELY_SHARE) &&
            thread_share(recording, thread, thread_wait_seconds(thread, WAIT_SLEEP)) >=
                MAJORITY_SHARE)
            return true;
    return false;
}

static double longest_wait(const struct recording *recording, enum wait_kind kind)
{
    const struct thread_record *thread = recorded_longest_waiter(recording, kind);
    return thread ? thread_share(recording, thread, thread_wait_seconds(thread, kind)) : 0;
}

// The tracer also sees the timers that end waits for events and locks. A timer thread beside a
// wait for a pipe or a socket says nothing.
static double sleeping_share(const struct run *run)
{
    const struct recording *recording = run->recording;
    const struct budget_load *idle = budget_load(run->budget, PART_IDLE);
    double seconds = 0;
    if (idle && recording->tracing && !recording->network.listening &&
        longest_wait(recording, WAIT_PIPE) + longest_wait(recording, WAIT_RECEIVE) < MAJORITY_SHARE)
        FOR_EACH (record, idle->records)
            seconds += record->site.kind == WAIT_SLEEP ? record->idle_seconds : 0;
    const double unqueued = 1 - budget_share(run->budget, PART_RUN_QUEUE);
    return idle ? fmin(fmax(recording->sleeping_share, seconds / recording->seconds) / unqueued, 1)
                : 0;
}

bool rule_asleep(struct run *run)
{
    const struct bound *bound = run_fullest(run, CAUSE_ABSENT);
    const double sleeping = sleeping_share(run);
    const bool all_sleep = reaches(sleeping, LIKELY_SHARE);
    const bool near_ceiling =
        bound && reaches(bound->share, all_sleep ? CLEAR_SHARE : LIKELY_SHARE);
    if (!(all_sleep || (near_ceiling && worker_sleeps(run))) ||
        budget_share(run->budget, PART_NETWORK) + budget_share(run->budget, PART_LOCK) >
            1 - LIKELY_SHARE ||
        run->recording->contenders >= STEADY_CONTENDERS ||
        recorded_pending_requests(run->recording) >= UNANSWERED_REQUESTS)
        return false;
    if (near_ceiling) {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "It mostly sleeps, yet reaches %s of the %s: either it paces itself, or it "
                     "polls for I/O that the ceiling holds up.",
                     format_percent(bound->share).text, bound->name);
        run_advise(run, "Lift any rate limit in its settings. If it then goes no faster, the "
                        "ceiling is the cause.");
        return true;
    }
    run_conclude(
        run, CAUSE_NONE, confidence_of(sleeping),
        "Nothing holds it back: it sleeps, is stopped or waits for a terminal for %s of the time.",
        format_percent(sleeping).text);
    run_advise(run, "If it should be working, look for a rate limit, a polling interval or a retry "
                    "delay in its settings.");
    return true;
}

// A Unix socket's listener shows only in the call that waits on it.
static bool is_server(const struct run *run)
{
    const struct budget_load *idle = budget_load(run->budget, PART_IDLE);
    bool accepts = run->recording->network.listening;
    if (idle)
        FOR_EACH (record, idle->records)
            accepts |= record->site.serving;
    return accepts;
}

// Samples do not see who holds a lock, only that threads want it while none works.
bool rule_contended(struct run *run)
{
    const double idle = lead_idle_share(run);
    if (run->recording->tracing || !(run->recording->contenders >= STEADY_CONTENDERS) ||
        !reaches(idle, IDLE_SHARE))
        return false;
    run_conclude(run, CAUSE_LOCK, CONFIDENCE_LIKELY,
                 "On average %.0f threads wait for a mutex or a file lock, and for %s of the time "
                 "none works.",
                 run->recording->contenders, format_percent(idle).text);
    run_advise(
        run,
        "Release the lock before its holder sleeps or waits. As root, ioceil traces what that is.");
    return true;
}

bool rule_awaits_requests(struct run *run)
{
    const double idle = lead_idle_share(run);
    const double pending = recorded_pending_requests(run->recording);
    if (!is_server(run) || !reaches(idle, IDLE_SHARE))
        return false;
    if (pending >= UNANSWERED_REQUESTS + 1 - idle) {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "On average %s requests wait for its answer, yet for %s of the time no thread "
                     "works: they wait for a lock, a timer or another process.",
                     format_number(round(pending * 10) / 10).text, format_percent(idle).text);
        run_advise(run, run->recording->tracing
                            ? "Take a few stack dumps under this load, to see what they wait for."
                            : "Run ioceil as root, so that it can trace who wakes whom.");
        return true;
    }
    if (!run->recording->tracing && run->recording->network.unix_clients > 0 &&
        run->recording->overall.running_cpus >= STIRRING_CPUS) {
        run_conclude(
            run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
            "For %s of the time no thread works. Samples do not show whether its clients on "
            "Unix sockets wait for it meanwhile.",
            format_percent(idle).text);
        run_advise(run, "Run ioceil as root, so that it can trace who wakes whom.");
        return true;
    }
    run_conclude(run, CAUSE_NONE, confidence_of(idle),
                 "Nothing holds it back: it waits for requests for %s of the time.",
                 format_percent(idle).text);
    run_advise(run, "To find its limit, watch it under more load: --pid PID -- COMMAND runs one.");
    return true;
}

static void advise_on_wait(struct run *run)
{
    const struct recording *recording = run->recording;
    if (lead_idle_share(run) < MAJORITY_SHARE)
        run_advise(run,
                   "Overlap the steps that it now takes in turn, or make the largest cheaper.");
    else if (longest_wait(recording, WAIT_PIPE) >= MAJORITY_SHARE &&
             recorded_longest_waiter(recording, WAIT_PIPE) == recorded_busiest_thread(recording))
        run_advise(run, "Watch the other end of the pipe with it: -- sh -c 'A | B'.");
    else if (!recording->tracing)
        run_advise(run, "Run ioceil as root, so that it can trace what ends its waits.");
    else
        run_advise(run, "It waits for another process or for its clients. Watch those too.");
}

bool rule_unclear(struct run *run)
{
    static const char *const phrases[PARTS] = {
        [PART_CPU] = "running",
        [PART_RUN_QUEUE] = "waiting to run",
        [PART_SYNC] = "in commits",
        [PART_DISK] = "waiting for the disk",
        [PART_METADATA] = "in calls on names",
        [PART_MEMORY] = "waiting for memory",
        [PART_NETWORK] = "waiting for the network",
        [PART_LOCK] = "behind a lock",
        [PART_OTHER] = "in other waits",
        [PART_IDLE] = "waiting for something unseen",
    };
    char *parts = NULL;
    bool named[PARTS] = {0};
    FOR_EACH (load, run->budget->loads) {
        const double share = budget_share(run->budget, load->part);
        if (share >= NAMED_PART_SHARE && !named[load->part])
            text_append(&parts, "%s%s %s", parts ? ", " : "", format_percent(share).text,
                        phrases[load->part]);
        named[load->part] = true;
    }
    run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT, "No one part leads its time: %s.",
                 parts ? parts : "none was seen");
    free(parts);
    advise_on_wait(run);
    advise_on_missing_ceilings(run);
    return true;
}
