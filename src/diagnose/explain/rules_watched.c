// Rules for a watched run: limits, sleep, CPU and the network.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/ceilings.h"
#include "diagnose/explain/recorded.h"

// A run counts as waiting for something from this share of its time.
#define WAITING_SHARE 0.25
// Steal or run-queue time from this share is worth a word.
#define CROWDED_SHARE 0.2
#define ALWAYS_SHARE 0.95

static double longest_wait(const struct recording *recording, enum wait_kind kind)
{
    const struct thread_record *thread = recorded_longest_waiter(recording, kind);
    return thread ? thread_share(recording, thread, thread_wait_seconds(thread, kind)) : 0;
}

bool has_send_backlog(const struct run *run)
{
    return run->recording && reaches(run->recording->network.backlog_share, LIKELY_SHARE);
}

// A limit that is merely close to the rate proves nothing: the application must be seen held up.
static bool is_held_by(const struct run *run, const struct bound *limit)
{
    const struct recording *recording = run->recording;
    // On a crowded machine a quota runs out late in each period, and so throttles only briefly.
    if (text_equal(limit->name, CPU_QUOTA))
        return recording->overall.throttled_share >= WAITING_SHARE / 2 ||
               (reaches(limit->share, LIKELY_SHARE) &&
                recording->overall.waiting_cpus >= WAITING_SHARE);
    const double for_storage =
        longest_wait(recording, WAIT_DISK) + longest_wait(recording, WAIT_SYNC);
    const struct mount_use *mount =
        recording_main_mount(recording, run->figures->direction != DIRECTION_READ);
    const bool asynchronous =
        mount && mount->direct && longest_wait(recording, WAIT_EVENTS) >= WAITING_SHARE;
    return reaches(limit->share, LIKELY_SHARE) && (for_storage >= WAITING_SHARE || asynchronous);
}

bool rule_limit_reached(struct run *run)
{
    FOR_EACH (limit, run->gap->bounds) {
        if (limit->measurement || !bound_applies(limit) || !is_held_by(run, limit))
            continue;
        const bool quota = text_equal(limit->name, CPU_QUOTA);
        const double throttled = run->recording->overall.throttled_share;
        // Others in its cgroup can use the quota up, which holds it back only if it wants to run.
        if (quota && !reaches(limit->share, LIKELY_SHARE) &&
            (throttled < 2 * WAITING_SHARE || run->recording->runnable_share < WAITING_SHARE))
            continue;
        run_conclude(run, CAUSE_THROTTLE, confidence_of(limit->share),
                     "It uses %s of a cgroup limit: %s.", format_percent(limit->share).text,
                     limit->basis);
        if (quota)
            run_evidence(run, "The quota held its cgroup back for %s of the time.",
                         format_percent(fmin(throttled, 1)).text);
        run_advise(run, "Raise the limit, or run it outside that cgroup.");
        return true;
    }
    return false;
}

// Idle helper threads, such as one that waits for signals, can hide that the worker sleeps.
static bool worker_sleeps(const struct run *run)
{
    const struct recording *recording = run->recording;
    const double moved = run->gap->bytes_per_second * recording->seconds;
    FOR_EACH (thread, recording->threads)
        if (thread->count <= 1 && reaches(thread->bytes / moved, LIKELY_SHARE) &&
            thread_share(recording, thread, thread_wait_seconds(thread, WAIT_SLEEP)) >=
                2 * WAITING_SHARE)
            return true;
    return false;
}

bool rule_asleep(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct bound *bound = run_fullest(run, CAUSE_ABSENT);
    const bool all_sleep = reaches(recording->sleeping_share, LIKELY_SHARE);
    const bool near_ceiling =
        bound && reaches(bound->share, all_sleep ? CLEAR_SHARE : LIKELY_SHARE);
    if (!(all_sleep || (near_ceiling && worker_sleeps(run))) ||
        recording->network.backlog_share >= WAITING_SHARE)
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
        run, CAUSE_NONE, confidence_of(recording->sleeping_share),
        "Nothing holds it back: it sleeps, is stopped or waits for a terminal for %s of the time.",
        format_percent(recording->sleeping_share).text);
    run_advise(run, "If it should be working, look for a rate limit, a polling interval or a retry "
                    "delay in its settings.");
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
    if (recording->overall.steal_share >= CROWDED_SHARE / 2)
        run_evidence(run, "The hypervisor withheld %s of the machine's CPU time.",
                     format_percent(recording->overall.steal_share).text);
    if (thread->system_share >= LIKELY_SHARE)
        run_evidence(run,
                     "%s of its CPU time is in the kernel, as it is with many small calls or "
                     "copies to and from the cache.",
                     format_percent(thread->system_share).text);
}

// On a crowded machine every thread waits to run, so its own work must outweigh its own I/O waits.
static bool works_more_than_it_waits(const struct thread_record *thread)
{
    const double passive =
        thread_wait_seconds(thread, WAIT_PIPE) + thread_wait_seconds(thread, WAIT_CHILD);
    const double active = fmax(thread->blocked_seconds - passive, 0);
    // The kernel's work on a commit is part of that commit.
    const bool commits = thread_wait_seconds(thread, WAIT_SYNC) >= thread->running_seconds / 10;
    const double own = thread->running_seconds * (commits ? 1 - thread->system_share : 1);
    return own >= 3 * active;
}

bool conclude_thread(struct run *run, double threshold)
{
    const struct recording *recording = run->recording;
    const struct thread_record *thread = recorded_busiest_thread(recording);
    if (has_send_backlog(run))
        return false;
    const double load = thread ? recorded_thread_load(recording, thread) : 0;
    // The stages of a pipeline, or a script's commands, can take turns so that none is ever full.
    const bool in_turns =
        reaches(recording->computing_share, threshold) &&
        reaches(recording->overall.running_cpus + recording->overall.waiting_cpus, threshold);
    if (!thread || !(in_turns || reaches(load, threshold)) || !works_more_than_it_waits(thread))
        return false;
    const enum confidence confidence = confidence_of(threshold);
    if (reaches(load, threshold))
        run_conclude(run, CAUSE_CPU, confidence,
                     "%s is running or waiting to run for %s of the time.", thread->name,
                     format_percent(load).text);
    else
        run_conclude(run, CAUSE_CPU, confidence,
                     "One or another of its processes is computing for %s of the time; the busiest "
                     "is %s, at %s.",
                     format_percent(recording->computing_share).text, thread->name,
                     format_percent(load).text);
    if (load >= 2 * WAITING_SHARE) {
        struct suspect *suspect = schema_append(&suspect_schema, &run->verdict->suspects);
        *suspect = (struct suspect){thread->pid, text_copy(thread->name), NULL, load};
    }
    describe_crowding(run, thread);
    advise_on_cpu(run, run->verdict->suspects.count ? thread : NULL);
    return true;
}

// Threads that ran independently would overlap at times and leave gaps at others.
bool rule_one_at_a_time(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct thread_record *thread = recorded_busiest_thread(recording);
    const double cpus = recording->overall.running_cpus;
    if (!thread || has_send_backlog(run) || !reaches(recording->runnable_share, ALWAYS_SHARE) ||
        !reaches(cpus, LIKELY_SHARE) || cpus > 2 - CLEAR_SHARE ||
        !(thread_wait_seconds(thread, WAIT_LOCK) >= CLEAR_SHARE * thread->blocked_seconds))
        return false;
    run_conclude(
        run, CAUSE_CPU, CONFIDENCE_LIKELY,
        "Its threads take turns, as under a global lock: one is runnable for %s of the time, "
        "and together they use %s of one core.",
        format_percent(recording->runnable_share).text, format_percent(cpus).text);
    run_advise(run, "More threads will not help while they share the lock; more processes may.");
    advise_on_cpu(run, NULL);
    return true;
}

bool rule_path_full(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct network_use *network = &recording->network;
    const struct thread_record *busiest = recorded_busiest_thread(recording);
    // On a virtual link the sender's own core carries the packets, and a backlog then says little.
    if (!has_send_backlog(run) ||
        (busiest && reaches(recorded_thread_load(recording, busiest), LIKELY_SHARE)))
        return false;
    const char *peer = network->peer ? network->peer : "HOST";
    run_conclude(run, CAUSE_NETWORK, confidence_of(network->backlog_share),
                 "For %s of the time it has data queued that the path to %s has yet to take.",
                 format_percent(network->backlog_share).text, peer);
    run_evidence(
        run,
        "The receiver's window held it back for %s of the time, and %s segments were sent again.",
        format_percent(network->receiver_limited_share).text,
        format_count(network->retransmits).text);
    const struct bound *link = run_fullest(run, CAUSE_NETWORK);
    if (link && !reaches(link->share, LIKELY_SHARE)) {
        run->verdict->confidence = CONFIDENCE_LIKELY;
        run_advise(
            run,
            "It gets only %s of the link's ceiling. Look for other traffic, packet loss or a "
            "limit on each flow; more connections may help.",
            format_percent(link->share).text);
    } else {
        run_advise(run, "Move fewer bytes (compress, or make fewer copies), or use a faster link.");
    }
    if (!link) {
        char *word = text_as_shell_word(peer);
        run_advise(run,
                   "See whether more connections get more, with `ioceil serve` at the far end.");
        run_suggest_command(run, "ioceil net %s", word);
        free(word);
    }
    return true;
}

static char *describe_time(const struct recording *recording, const struct thread_record *thread)
{
    char *text =
        text_format("%s runs for %s of the time", thread->name,
                    format_percent(thread_share(recording, thread, thread->running_seconds)).text);
    const double queued = thread_share(recording, thread, thread->waiting_seconds);
    if (queued >= CROWDED_SHARE / 2)
        text_append(&text, ", is %s on a run queue", format_percent(queued).text);
    FOR_EACH (wait, thread->waits) {
        const double share = thread_share(recording, thread, wait->seconds);
        if (share >= CROWDED_SHARE / 2)
            text_append(&text, ", waits %s %s", format_percent(share).text,
                        wait_kind_phrase(wait->kind));
    }
    return text;
}

static void advise_on_wait(struct run *run, const struct thread_record *thread)
{
    const struct thread_wait *wait = thread->waits.count ? thread->waits.items[0] : NULL;
    const bool mostly = wait && thread_share(run->recording, thread, wait->seconds) >= LIKELY_SHARE;
    const enum wait_kind kind = mostly ? wait->kind : WAIT_ABSENT;
    if (kind == WAIT_EVENTS || kind == WAIT_RECEIVE || kind == WAIT_SEND)
        run_advise(run, "It is idle, or waits for the far end or the link. Watch the far end too.");
    else if (kind == WAIT_PIPE)
        run_advise(run, "Watch the other end of the pipe with it: -- sh -c 'A | B'.");
    else if (kind == WAIT_LOCK)
        run_advise(run, "Take a few stack dumps, to see which lock or timer it waits for.");
    else if (kind == WAIT_ABSENT)
        run_advise(run, "Overlap the steps that it now takes in turn, or watch each phase alone "
                        "with --pid and --time.");
    else
        run_advise(run, "Trace its calls, to see what it waits for: strace -f -T.");
}

void describe_undecided_waits(struct run *run)
{
    const struct recording *recording = run->recording;
    const struct network_use *network = &recording->network;
    const struct thread_record *thread =
        recording->threads.count ? recording->threads.items[0] : NULL;
    if (network->receiver_limited_share >= 2 * WAITING_SHARE) {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "The receiver at %s has no room for its data for %s of the time, so the cause "
                     "is at the far end.",
                     network->peer ? network->peer : "the far end",
                     format_percent(network->receiver_limited_share).text);
        run_advise(run,
                   "Explain the receiver, and check that its receive buffer suits the round trip.");
        run_suggest_command(run, "ioceil explain --pid RECEIVER");
    } else if (thread && thread->name && thread->count > 1 &&
               thread_share(recording, thread, thread->seconds) < LIKELY_SHARE) {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "Its work is done by processes or threads too brief to follow, such as %s.",
                     thread->name);
        run_advise(
            run,
            "Have each do more, which also saves the cost of starting them; or give the ceilings.");
    } else if (thread && thread->name) {
        char *time = describe_time(recording, thread);
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "No one resource is shown to be full: %s.", time);
        free(time);
        advise_on_wait(run, thread);
    } else {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT, "None of its threads was seen.");
    }
    if (network->backlog_share >= WAITING_SHARE)
        run_evidence(run, "It has data queued for the network for %s of the time.",
                     format_percent(network->backlog_share).text);
}
