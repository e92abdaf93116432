#include "jobs/explain/watch.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/suspension.h"
#include "base/text.h"
#include "diagnose/explain/explain.h"
#include "diagnose/steadiness.h"
#include "jobs/explain/files.h"
#include "jobs/explain/interval_log.h"
#include "jobs/explain/launch.h"
#include "jobs/explain/process_tree.h"
#include "jobs/explain/traced.h"
#include "jobs/explain/traffic.h"
#include "observe/cpu_budget.h"
#include "observe/limit_watch.h"
#include "process/child.h"
#include "topo/describe.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Shares of a core. Samples get more at first, so that a short run has enough of them, and more
// where there are many threads.
#define SAMPLE_BUDGET 0.0055
#define OPENING_BUDGET 0.007
#define CROWD_BUDGET 0.009
#define SCAN_BUDGET 0.003
#define HEAD_START_SECONDS 0.002
#define OPENING_SECONDS 2.0
#define CROWD_THREADS 64
#define SHORTEST_PAUSE_SECONDS 0.015
// Files, sockets, cgroups and totals cost more than threads, and change less often.
#define SHORTEST_SCAN_GAP_SECONDS 0.08
#define EARLY_SCANS 3
// Shares are then good to about a tenth; or else the application is plainly idle.
#define ENOUGH_SIGHTINGS 60
#define ENOUGH_SWEEPS 25
#define GRACE_SECONDS 2.0

struct watch {
    const struct watch_job *job;
    struct recording *recording;
    pid_t root; // the watch ends with this process: the command, or else the one that was named
    bool launched, driven;
    int root_fd; // readable once the root has ended; -1 if the kernel has no such thing
    uint64_t start_ns;
    double start_cpu_seconds, scanned_seconds, unix_due_seconds, throttled_seconds,
        suspended_seconds;
    struct cpu_budget budget, scan_budget;
    struct named_cgroup cgroup;
    cpu_set_t allowed;
    struct process_tree tree;
    struct file_scan files;
    struct traffic traffic;
    struct limit_watch limits;
    struct interval_log log;
    struct traced traced;
};

// Waits for the command and for orphans that were left to us.
static void reap(struct watch *watch)
{
    int status;
    struct rusage usage;
    const pid_t awaited = watch->launched ? -1 : watch->root;
    for (pid_t pid; (watch->launched || watch->driven) &&
                    (pid = wait4(awaited, &status, WNOHANG, &usage)) > 0;) {
        if (pid != watch->root)
            continue;
        if (watch->driven)
            watch->recording->driver_cpu_seconds =
                (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
        watch->recording->signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
        watch->recording->exit_status =
            WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
}

// A command may move into a cgroup after it has started.
static void follow_limits(struct watch *watch)
{
    const size_t earlier = watch->limits.limits.count;
    limit_watch_read(&watch->limits);
    struct number_list *usage = &watch->recording->limit_usage;
    for (size_t i = 0; i < earlier; i++) {
        const struct followed_limit *followed = &watch->limits.limits.items[i];
        if (!known(followed->used))
            continue;
        usage->items[i] = fmax(usage->items[i], 0) + followed->used;
        watch->throttled_seconds += followed->limit->kind == LIMIT_CPU ? followed->used : 0;
    }
    struct pid_list pids = process_table_subject(&watch->tree.processes);
    limit_watch_find(&watch->limits, &pids, false);
    free(pids.items);
    for (size_t i = earlier; i < watch->limits.limits.count; i++) {
        LIST_PUSH(watch->recording->limits,
                  schema_copy(&cgroup_limit_schema, watch->limits.limits.items[i].limit));
        LIST_PUSH(*usage, NAN);
    }
}

static void scan_member(struct watch *watch, struct tree_process *member,
                        struct number_list *sockets)
{
    const struct process_entry *entry = process_table_find(&watch->tree.processes, member->pid);
    if (entry->clock_seconds != member->scanned_clock_seconds) {
        member->scanned_clock_seconds = entry->clock_seconds;
        files_scan(&watch->files, &member->descriptors);
        if (member->descriptors.has_sockets)
            traffic_follow(&watch->traffic, member->pid);
        cpu_set_t allowed;
        if (sched_getaffinity(member->pid, sizeof allowed, &allowed) == 0) {
            CPU_OR(&watch->allowed, &watch->allowed, &allowed);
        }
    }
    FOR_EACH (descriptor, member->descriptors.known)
        if (descriptor.type == DESCRIPTOR_SOCKET)
            LIST_PUSH(*sockets, (double)descriptor.inode);
}

static void scan(struct watch *watch, double seconds)
{
    struct number_list sockets = {0};
    FOR_EACH (member, watch->tree.members)
        scan_member(watch, member, &sockets);
    traffic_scan(&watch->traffic, &sockets, seconds);
    if (sockets.count > 0 && seconds >= watch->unix_due_seconds) {
        traffic_count_unix(&watch->traffic, watch->tree.members.items[0]->pid, &sockets);
        watch->unix_due_seconds = 2 * seconds + INTERVAL_SECONDS / 2.0;
    }
    free(sockets.items);
    watch->scanned_seconds = seconds;
}

// The tracer finds descendants itself, but not those that were there before it, or that join a
// cgroup.
static void follow_members(const struct watch *watch)
{
    FOR_EACH (member, watch->tree.members) {
        if (!member->followed)
            tracer_follow(watch->traced.tracer, member->pid);
        member->followed = true;
    }
}

static void count(struct watch *watch)
{
    reap(watch);
    process_tree_count(&watch->tree);
    follow_members(watch);
    follow_limits(watch);
    watch->log.peak_resident_bytes =
        fmax(watch->log.peak_resident_bytes, watch->tree.resident_bytes);
}

static void close_interval(struct watch *watch, double seconds)
{
    const struct usage *usage = &watch->tree.processes.subject_total;
    const struct traffic *traffic = &watch->traffic;
    traffic_count_wire(&watch->traffic);
    files_rank_mounts(&watch->files, &watch->log.waits.records);
    const struct activity totals = {
        .at_seconds = seconds,
        .running_cpus = usage->cpu_seconds,
        .waiting_cpus = watch->tree.waiting_seconds,
        .throttled_share = watch->throttled_seconds,
        .resident_bytes = watch->tree.resident_bytes,
        .read_bytes_per_second = usage->io.read_bytes,
        .write_bytes_per_second = usage->io.write_bytes,
        .sent_bytes_per_second = traffic->use->sent_bytes + traffic->loopback_sent_bytes,
        .received_bytes_per_second =
            traffic->use->received_bytes + traffic->loopback_received_bytes,
        .nic_sent_bytes_per_second = traffic->wire.sent_bytes,
        .nic_received_bytes_per_second = traffic->wire.received_bytes,
        .retransmits_per_second = traffic->wire.retransmits,
    };
    interval_log_add(&watch->log, totals);
}

// True if the root has ended.
static bool pause_for(const struct watch *watch, double seconds)
{
    struct pollfd root = {watch->root_fd, POLLIN, 0};
    const struct timespec pause = timespec_of(ns_of(seconds));
    if (ppoll(&root, 1, &pause, NULL) > 0 || watch->root_fd >= 0 || !watch->root)
        return root.revents != 0;
    struct task_status status;
    return !process_is_running(watch->root, &status);
}

static bool has_enough(const struct watch *watch)
{
    return !watch->tree.sources.log || watch->recording->sightings >= ENOUGH_SIGHTINGS ||
           watch->tree.sweeps >= ENOUGH_SWEEPS;
}

// When the watch is to end, as things stand.
static double end_seconds(const struct watch *watch)
{
    const struct watch_job *job = watch->job;
    return !(job->seconds > 0) ? INFINITY
           : has_enough(watch) ? job->seconds
                               : fmax(job->seconds, job->most_seconds);
}

static double next_pause(struct watch *watch)
{
    const double now = seconds_since(watch->start_ns);
    watch->budget.share = watch->tree.threads > CROWD_THREADS ? CROWD_BUDGET
                          : now < OPENING_SECONDS             ? OPENING_BUDGET
                                                              : SAMPLE_BUDGET;
    double pause =
        CLAMP(cpu_budget_pause(&watch->budget), SHORTEST_PAUSE_SECONDS, INTERVAL_SECONDS / 3);
    // Uneven, so as not to beat against a throttle's period or the application's own.
    pause *= 0.5 + (double)(clock_ns() % 1009) / 1009;
    return fmax(fmin(pause, fmin(watch->log.due_seconds, end_seconds(watch)) - now), 0);
}

// The first sample lists every thread and descriptor. That is done once, so it is not held against
// the budgets, which would leave a large application unsampled for seconds.
static void take_sample(struct watch *watch, double seconds, bool last)
{
    const double samples = watch->recording->samples;
    const bool due = last || seconds >= watch->log.due_seconds;
    traffic_sample(&watch->traffic, seconds);
    process_tree_sample(&watch->tree, seconds, last);
    if (samples > 0)
        cpu_budget_end(&watch->budget);
    traced_read(&watch->traced, watch->start_ns, last);

    const bool wanted =
        watch->traffic.churning || seconds >= watch->scanned_seconds + SHORTEST_SCAN_GAP_SECONDS;
    const bool scans = (cpu_budget_begin(&watch->scan_budget, URGENCY_NONE) && wanted) || last ||
                       samples == 0 || (watch->launched && samples < EARLY_SCANS);
    if (scans || due)
        count(watch);
    if (scans)
        scan(watch, seconds);
    if (due)
        close_interval(watch, seconds);
    if (samples > 0)
        cpu_budget_end(&watch->scan_budget);
    // Going to sleep and waking up are part of the next sample's cost.
    cpu_budget_begin(&watch->budget, URGENCY_NONE);
    if (samples == 0)
        watch->budget.debt_seconds = watch->scan_budget.debt_seconds = -HEAD_START_SECONDS;
}

// True if the root ended by itself.
static bool record(struct watch *watch)
{
    bool ended = watch->launched && pause_for(watch, SHORTEST_PAUSE_SECONDS / 3);
    for (struct suspension suspension = {0};;) {
        const double seconds = seconds_since(watch->start_ns);
        const bool last = ended || seconds >= end_seconds(watch) || interrupt_signal();
        take_sample(watch, seconds, last);
        if (last) {
            watch->recording->seconds = seconds;
            return ended || watch->recording->exit_status >= 0;
        }
        progress_tick();
        const double pause = next_pause(watch);
        suspension_mark(&suspension);
        ended = pause_for(watch, pause) || watch->recording->exit_status >= 0;
        watch->suspended_seconds += suspension_since(&suspension, pause);
    }
}

// Only ever for a command that we started. Ctrl-C at a terminal has reached it already.
static void stop_command(struct watch *watch)
{
    const int caught = interrupt_signal();
    const int sent = caught == SIGHUP ? SIGHUP : SIGTERM;
    const bool ended = caught == SIGINT && pause_for(watch, GRACE_SECONDS / 4);
    if (!ended && watch->driven)
        launch_signal_descendants(watch->root, sent);
    else if (!ended)
        FOR_EACH (member, watch->tree.members)
            kill(member->pid, sent);
    pause_for(watch, GRACE_SECONDS);
    reap(watch);
}

static void finish(struct watch *watch)
{
    struct recording *recording = watch->recording;
    recording->allowed_cpus = (uint64_t)CPU_COUNT(&watch->allowed);
    process_tree_finish(&watch->tree);
    traffic_finish(&watch->traffic);
    limit_watch_free(&watch->limits);
    named_cgroup_free(&watch->cgroup);
    interval_log_finish(&watch->log);
    files_rank_mounts(&watch->files, &recording->waits);
    traced_finish(&watch->traced);
    file_scan_free(&watch->files);
    if (watch->root_fd >= 0)
        close(watch->root_fd);
}

static void drive(void *context, int channel)
{
    (void)channel;
    const struct watch_job *job = ((const struct watch *)context)->job;
    _exit(job->drive(job->context));
}

static int start_root(struct watch *watch, struct error *error)
{
    const struct watch_job *job = watch->job;
    if (!watch->launched && !watch->driven) {
        if (job->seconds > 0)
            progress_expect(job->seconds);
        progress_activity("watching %s%s", watch->recording->name,
                          job->seconds > 0 ? "" : "; Ctrl-C ends");
        return 0;
    }
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the exit status would be lost
    prctl(PR_SET_CHILD_SUBREAPER, watch->launched);
    if (watch->launched)
        tracer_follow_next_child(watch->traced.tracer);
    watch->root = job->drive
                      ? child_start(drive, watch, NULL, error)
                      : launch_command(job->command, job->command_words, job->divert_output, error);
    if (watch->root > 0 && watch->launched)
        process_table_adopt(&watch->tree.processes, watch->root);
    return watch->root < 0 ? -1 : 0;
}

// Each thread's file stays open. A command has been started by now, with the limit as it was.
static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void end_command(struct watch *watch, bool ended, struct result *result)
{
    if ((watch->launched || watch->driven) && !ended) {
        watch->recording->stopped = true;
        stop_command(watch);
    }
    struct pid_list pids = {0};
    FOR_EACH (member, watch->tree.members)
        if (watch->launched)
            LIST_PUSH(pids, member->pid);
    launch_note_survivors(result, watch->recording->name, &pids, GRACE_SECONDS / (ended ? 20 : 4));
    free(pids.items);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

static int start(struct watch *watch, struct error *error)
{
    const struct watch_job *job = watch->job;
    struct recording *recording = watch->recording;
    recording->name = job->cgroup ? text_copy(job->cgroup)
                      : job->pid  ? process_command_line((pid_t)job->pid)
                                  : launch_command_line(job->command, job->command_words);
    recording->driver =
        watch->driven ? launch_command_line(job->command, job->command_words) : NULL;
    interval_log_start(&watch->log, recording);
    traffic_start(&watch->traffic, &recording->network, !watch->launched);
    const struct site_sources sources = {&watch->files, &watch->traffic,
                                         watch->traced.tracer ? NULL : &watch->log.waits};
    process_tree_start(&watch->tree, recording, sources, (pid_t)job->pid,
                       job->cgroup ? &watch->cgroup : NULL);
    watch->start_ns = clock_ns();
    watch->start_cpu_seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    // What the load does to the server must not be missed while its threads are being listed.
    if (watch->driven)
        take_sample(watch, 0, false);
    if (start_root(watch, error) < 0)
        return -1;
    allow_descriptors();
    watch->root_fd = (int)syscall(SYS_pidfd_open, watch->root, 0);
    recording->pid = watch->launched ? watch->root : job->pid ? (int)job->pid : -1;
    recording->started_at = clock_epoch_at(watch->start_ns);
    return 0;
}

struct recording *watch_job_run(const struct watch_job *job, struct result *result,
                                struct error *error)
{
    struct recording *recording = schema_new(&recording_schema);
    const bool named = job->pid || job->cgroup;
    struct watch watch = {
        .job = job,
        .recording = recording,
        .root = (pid_t)job->pid,
        .launched = !named,
        .driven = named && (job->command_words || job->drive),
        .root_fd = -1,
        .files = {recording, describe_machine(result), !named},
        .budget = {OPENING_BUDGET},
        .scan_budget = {SCAN_BUDGET},
    };
    if ((job->cgroup && named_cgroup_find(job->cgroup, &watch.cgroup, error) < 0) ||
        traced_open(&watch.traced, job->trace, &watch.files, &watch.log.waits, error) < 0) {
        named_cgroup_free(&watch.cgroup);
        schema_free(&recording_schema, recording);
        return NULL;
    }
    if (start(&watch, error) < 0) {
        finish(&watch);
        schema_free(&recording_schema, recording);
        return NULL;
    }
    const bool ended = record(&watch);
    recording->overhead_share =
        (clock_seconds(CLOCK_THREAD_CPUTIME_ID) - watch.start_cpu_seconds) / recording->seconds;
    progress_clear();
    end_command(&watch, ended, result);
    finish(&watch);
    LIST_PUSH(result->recordings, recording);
    struct measurement *run = recorded_summarise(result, recording);
    // Its counters ran on while only ioceil was stopped, so the rate stands.
    run->suspended_seconds = watch.suspended_seconds > 0 ? watch.suspended_seconds : NAN;
    steadiness_note_suspension(result, run);
    return recording;
}
