// Rules for a watched run that computes, or is held by a cgroup limit or a lock.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/thresholds.h"

// A run counts as waiting for something from this share of its time.
#define WAITING_SHARE 0.25
// Steal or run-queue time from this share is worth a word.
#define CROWDED_SHARE 0.2
// Threads that ran independently would overlap at times and leave gaps at others.
#define ALWAYS_SHARE 0.95
#define ONE_CORE_AT_MOST 1.1

// A limit that is merely close to the rate proves nothing: the application must be seen held up.
static bool is_held_by(const struct run *run, const struct bound *limit)
{
    const struct recording *recording = run->recording;
    const struct activity *overall = &recording->overall;
    if (limit->limit != LIMIT_CPU) {
        double storage = 0;
        FOR_EACH (load, run->budget->loads)
            storage += part_is_storage(load->part) ? load->occupied : 0;
        return reaches(limit->share, LIKELY_SHARE) && storage >= WAITING_SHARE;
    }
    // On a crowded machine a quota runs out late in each period, and so throttles only briefly.
    if (reaches(limit->share, LIKELY_SHARE))
        return overall->throttled_share >= QUOTA_BINDS_SHARE ||
               overall->waiting_cpus >= WAITING_SHARE;
    // Others in its cgroup can use the quota up, which holds it back only if it wants to run.
    return overall->throttled_share >= 2 * WAITING_SHARE &&
           recording->runnable_share >= WAITING_SHARE;
}

bool rule_limit_reached(struct run *run)
{
    FOR_EACH (limit, run->gap->bounds) {
        if (!limit->limit || !bound_applies(limit) || !is_held_by(run, limit))
            continue;
        run_conclude(run, CAUSE_THROTTLE, confidence_of(limit->share),
                     "It uses %s of a cgroup limit: %s.", format_percent(limit->share).text,
                     limit->basis);
        if (limit->limit == LIMIT_CPU)
            run_evidence(run, "The quota held its cgroup back for %s of the time.",
                         format_percent(fmin(run->recording->overall.throttled_share, 1)).text);
        run_advise(run, "Raise the %s from %s; or run it outside that cgroup.", limit->name,
                   limit->basis);
        return true;
    }
    return false;
}

bool rule_lock(struct run *run)
{
    const struct budget_load *lead = run->lead;
    if (!lead || !lead->queue || (lead->part != PART_LOCK && lead->part != PART_NETWORK) ||
        reaches(share_while_in(bound_of(run, lead, CAUSE_NETWORK), lead), LIKELY_SHARE))
        return false;
    const struct wait_site *holder = &lead->records.items[0]->site;
    char *doing = holder->kind == WAIT_SLEEP ? text_copy("sleeps")
                                             : text_format("waits for %s", run->lead_place);
    run_conclude(run, CAUSE_LOCK,
                 run->recording->tracing ? run_lead_confidence(run) : CONFIDENCE_LIKELY,
                 "For %s of the time, %.0f of %s wait for one that holds a lock while it %s.",
                 format_percent(lead->occupied).text, lead->waiters,
                 lead->queue->group ? lead->queue->group : "its threads", doing);
    run_advise(run,
               "Release %s before the holder %s, or spread the work over more locks or rows. "
               "Faster hardware will not help.",
               lead->queue->where ? lead->queue->where : "the lock", doing);
    free(doing);
    return true;
}

static void describe_crowding(struct run *run, const struct thread_record *thread)
{
    const struct recording *recording = run->recording;
    const double queued = thread_share(recording, thread, thread->waiting_seconds);
    const bool alone =
        recording->overall.running_cpus >= LIKELY_SHARE * (double)recording->allowed_cpus;
    if (queued >= CROWDED_SHARE)
        run_evidence(run, "It waits on a run queue for %s of the time, behind %s.",
                     format_percent(queued).text,
                     alone ? "the application's other threads" : "other work on its CPUs");
    else if (recording->overall.busy_share < LIKELY_SHARE)
        run_evidence(run,
                     "The machine is only %s busy: more cores help only if the work is divided.",
                     format_percent(recording->overall.busy_share).text);
    if (!alone && thread->waiting_seconds > thread->running_seconds)
        run_advise(run,
                   "Other work takes more of its CPUs than it gets: move that, or give it CPUs of "
                   "its own. `ioceil contention --pid PID` names that work.");
    if (recording->overall.steal_share >= CROWDED_SHARE / 2)
        run_evidence(run, "The hypervisor withheld %s of the machine's CPU time.",
                     format_percent(recording->overall.steal_share).text);
    if (thread->system_share >= LIKELY_SHARE)
        run_evidence(run,
                     "%s of its CPU time is in the kernel, as it is with many small calls or "
                     "copies to and from the cache.",
                     format_percent(thread->system_share).text);
}

static void conclude_thread(struct run *run, const struct thread_record *thread, double load)
{
    run_conclude(run, CAUSE_CPU, confidence_of(load),
                 "%s is running or waiting to run for %s of the time.", thread->name,
                 format_percent(load).text);
    struct suspect *suspect = schema_append(&suspect_schema, &run->verdict->suspects);
    suspect->pid = thread->pid;
    suspect->command = text_copy(thread->name);
    suspect->share = load;
    describe_crowding(run, thread);
    advise_on_cpu(run, thread);
}

// A thread that never rests holds up whatever follows it, however the rest of the time is shared.
bool rule_busy_thread(struct run *run)
{
    const struct thread_record *thread =
        run->recording ? recorded_busiest_thread(run->recording) : NULL;
    if (!thread || has_send_backlog(run) ||
        (run->lead && run->lead->queue && run->lead->part != PART_CPU))
        return false;
    const double load = recorded_thread_load(run->recording, thread);
    // On a crowded machine every thread waits to run, so its work must outweigh its own waits.
    const double own_waits = thread->blocked_seconds - thread_wait_seconds(thread, WAIT_PIPE) -
                             thread_wait_seconds(thread, WAIT_CHILD);
    if (!reaches(load, CLEAR_SHARE) ||
        thread->running_seconds * (1 - LIKELY_SHARE) < own_waits * LIKELY_SHARE)
        return false;
    conclude_thread(run, thread, load);
    return true;
}

static bool takes_turns(const struct recording *recording, const struct thread_record *thread)
{
    return reaches(recording->runnable_share, ALWAYS_SHARE) &&
           recording->overall.running_cpus <= ONE_CORE_AT_MOST &&
           thread_wait_seconds(thread, WAIT_LOCK) >= CLEAR_SHARE * thread->blocked_seconds;
}

bool rule_computing(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct thread_record *thread = recorded_busiest_thread(recording);
    if (!run->lead || run->lead->part != PART_CPU || has_send_backlog(run))
        return false;
    const double load = thread ? recorded_thread_load(recording, thread) : 0;
    if (thread && reaches(load, LIKELY_SHARE)) {
        conclude_thread(run, thread, load);
        return true;
    }
    const char *threads = load_threads(run->lead);
    if (thread && takes_turns(recording, thread)) {
        run_conclude(
            run, CAUSE_CPU, CONFIDENCE_LIKELY,
            "Its threads take turns, as under a global lock: one is runnable for %s of the "
            "time, and together they use %s of one core.",
            format_percent(recording->runnable_share).text,
            format_percent(recording->overall.running_cpus).text);
        run_advise(run,
                   "More threads will not help while they share the lock; more processes may.");
    } else {
        run_conclude(
            run, CAUSE_CPU, run_lead_confidence(run),
            "It is computing for %s of the time, mostly in %s.",
            format_percent(run->lead->share + budget_share(run->budget, PART_RUN_QUEUE)).text,
            threads ? threads : "its threads");
    }
    advise_on_cpu(run, NULL);
    return true;
}
