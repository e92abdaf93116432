#include "jobs/explain/watch.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "diagnose/explain/recorded.h"
#include "jobs/explain/files.h"
#include "jobs/explain/interval_log.h"
#include "jobs/explain/launch.h"
#include "jobs/explain/traffic.h"
#include "observe/cpu_budget.h"
#include "observe/limit_watch.h"
#include "topo/describe.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Samples are spaced so that watching stays within a share of a core: more at first, so that a
// short run gets enough of them, and a head start to find the way round a command that is starting.
#define HEAD_START_SECONDS 0.002
#define OPENING_SECONDS 2.0
#define OPENING_BUDGET 0.0065
#define CPU_BUDGET 0.004
#define SHORTEST_PAUSE_SECONDS 0.02
// Files, sockets, cgroups and totals cost more than threads, and change less often.
#define SAMPLES_PER_SCAN 4
#define EARLY_SCANS 2
#define LONGEST_SCAN_GAP_SECONDS 0.5
#define GRACE_SECONDS 2.0
#define SURVIVORS_NAMED 8

struct watch {
    const struct watch_job *job;
    struct recording *recording;
    pid_t root;
    int root_fd; // readable once the root has ended; -1 if the kernel has no such thing
    uint64_t start_ns;
    double scanned_seconds, throttled_seconds;
    struct cpu_budget budget;
    struct named_cgroup cgroup;
    cpu_set_t allowed;
    struct process_tree tree;
    struct file_scan files;
    struct traffic traffic;
    struct limit_watch limits;
    struct interval_log log;
};

static int check_cgroup(const char *name, struct error *error)
{
    struct named_cgroup cgroup;
    if (named_cgroup_find(name, &cgroup, error) < 0)
        return -1;
    struct pid_list pids = {0};
    named_cgroup_members(&cgroup, &pids);
    bool readable = pids.count == 0;
    FOR_EACH (pid, pids)
        readable = readable || known(task_io_read(pid, 0).read_bytes);
    free(pids.items);
    named_cgroup_free(&cgroup);
    return readable ? 0
                    : REFUSE(error,
                             "cannot watch %s: its counters are closed to this user. Run "
                             "ioceil as its owner or as root.",
                             name);
}

int watch_job_check(const struct watch_job *job, struct error *error)
{
    if (job->cgroup && (job->pid || job->command_words))
        return REFUSE(error, "give either --cgroup or %s, not both.",
                      job->pid ? "--pid" : "-- COMMAND");
    if (job->cgroup)
        return check_cgroup(job->cgroup, error);
    if (job->pid && job->command_words)
        return REFUSE(error, "give either --pid or -- COMMAND, not both.");
    if (!job->pid)
        return 0;
    const pid_t pid = (pid_t)job->pid;
    struct task_status status;
    if (!process_is_running(pid, &status))
        return REFUSE(error, "cannot watch process %d: it is not running. Check --pid.", pid);
    char text[512];
    task_file_read(pid, 0, "status", text, sizeof text);
    const double process = sysfile_field(text, "Tgid");
    if (known(process) && process != pid)
        return REFUSE(error, "cannot watch %d: it is a thread. Give its process: --pid %.0f.", pid,
                      process);
    if (!known(task_io_read(pid, 0).read_bytes))
        return REFUSE(error,
                      "cannot watch process %d (%s): its counters are closed to this user. Run "
                      "ioceil as its owner or as root.",
                      pid, status.name);
    return 0;
}

// Waits for the command and for orphans that were left to us.
static void reap(struct watch *watch)
{
    int status;
    for (pid_t pid; watch->job->command_words && (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != watch->root)
            continue;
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
    FOR_EACH (followed, watch->limits.limits)
        if (followed.limit->kind == LIMIT_CPU && known(followed.used))
            watch->throttled_seconds += followed.used;
    struct pid_list pids = process_table_subject(&watch->tree.processes);
    limit_watch_find(&watch->limits, &pids, false);
    free(pids.items);
    for (size_t i = earlier; i < watch->limits.limits.count; i++)
        LIST_PUSH(watch->recording->limits,
                  schema_copy(&cgroup_limit_schema, watch->limits.limits.items[i].limit));
}

static void scan(struct watch *watch, double seconds, bool ended)
{
    reap(watch);
    process_tree_count(&watch->tree);
    follow_limits(watch);
    struct number_list sockets = {0};
    FOR_EACH (member, watch->tree.members) {
        const size_t earlier = sockets.count;
        files_scan(&watch->files, member, &sockets);
        if (sockets.count > earlier)
            traffic_follow(&watch->traffic, member->pid);
        cpu_set_t allowed;
        if (sched_getaffinity(member->pid, sizeof allowed, &allowed) == 0) {
            CPU_OR(&watch->allowed, &watch->allowed, &allowed);
        }
    }
    traffic_sample(&watch->traffic, &sockets, seconds, ended);
    free(sockets.items);
    watch->log.peak_resident_bytes =
        fmax(watch->log.peak_resident_bytes, watch->tree.resident_bytes);
    watch->scanned_seconds = seconds;
}

static void close_interval(struct watch *watch, double seconds)
{
    const struct usage *usage = &watch->tree.processes.subject_total;
    const struct traffic *traffic = &watch->traffic;
    traffic_count_wire(&watch->traffic);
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

static double next_pause(struct watch *watch)
{
    const double now = seconds_since(watch->start_ns);
    cpu_budget_end(&watch->budget);
    cpu_budget_begin(&watch->budget, URGENCY_NONE);
    watch->budget.share = now < OPENING_SECONDS ? OPENING_BUDGET : CPU_BUDGET;
    double pause = fmax(cpu_budget_pause(&watch->budget), SHORTEST_PAUSE_SECONDS);
    // Uneven, so as not to beat against a throttle's period or the application's own.
    pause *= 0.5 + (double)(clock_ns() % 1009) / 1009;
    if (pause < INTERVAL_SECONDS / 2)
        pause = fmin(pause, watch->log.due_seconds - now);
    return watch->job->seconds > 0 ? fmin(pause, watch->job->seconds - now) : pause;
}

// True if the root ended by itself.
static bool record(struct watch *watch)
{
    bool ended = watch->job->command_words && pause_for(watch, SHORTEST_PAUSE_SECONDS / 4);
    for (size_t sample = 0;; sample++) {
        const double seconds = seconds_since(watch->start_ns);
        const bool timed_out = watch->job->seconds > 0 && seconds >= watch->job->seconds;
        const bool last = ended || timed_out || interrupt_signal();
        const bool due = last || seconds >= watch->log.due_seconds;
        process_tree_sample(&watch->tree, seconds);
        if (due || sample < EARLY_SCANS || sample % SAMPLES_PER_SCAN == 0 ||
            seconds > watch->scanned_seconds + LONGEST_SCAN_GAP_SECONDS)
            scan(watch, seconds, ended);
        else
            traffic_glance(&watch->traffic, seconds);
        if (due)
            close_interval(watch, seconds);
        if (last) {
            watch->recording->seconds = seconds;
            return ended || watch->recording->exit_status >= 0;
        }
        progress_tick();
        ended = pause_for(watch, next_pause(watch)) || watch->recording->exit_status >= 0;
    }
}

// Only ever for a command that we started. Ctrl-C at a terminal has reached it already.
static void stop_command(struct watch *watch)
{
    const int caught = interrupt_signal();
    if (caught != SIGINT || !pause_for(watch, GRACE_SECONDS / 4))
        FOR_EACH (member, watch->tree.members)
            kill(member->pid, caught == SIGHUP ? SIGHUP : SIGTERM);
    pause_for(watch, GRACE_SECONDS);
    reap(watch);
}

// Members that were told to stop, or are just ending, get a moment.
static void note_survivors(struct watch *watch, struct result *result, double grace_seconds)
{
    char *names = NULL;
    size_t count = 0;
    const uint64_t deadline_ns = clock_ns() + ns_of(grace_seconds);
    FOR_EACH (member, watch->tree.members) {
        struct task_status status;
        bool running = process_is_running(member->pid, &status);
        while (running && clock_ns() < deadline_ns) {
            clock_sleep_until(clock_ns() + 5 * NS_PER_MS);
            running = process_is_running(member->pid, &status);
        }
        if (running && ++count <= SURVIVORS_NAMED)
            text_append(&names, "%s%d", names ? ", " : "", member->pid);
    }
    if (count > SURVIVORS_NAMED)
        text_append(&names, " and %zu more", count - SURVIVORS_NAMED);
    if (count)
        result_note(result, SEVERITY_WARNING, "left-running", watch->recording->name,
                    "Follow one with --pid, or end it with kill.",
                    "%s %s of the command ran on after the recording, which does not cover %s "
                    "later work.",
                    count > 1 ? "Processes" : "Process", names, count > 1 ? "their" : "its");
    free(names);
}

static char *name_of(const struct watch_job *job)
{
    if (job->cgroup)
        return text_copy(job->cgroup);
    if (job->pid)
        return process_command_line((pid_t)job->pid);
    char *name = NULL;
    for (size_t i = 0; i < job->command_words; i++) {
        char *word = text_as_shell_word(job->command[i]);
        text_append(&name, "%s%s", i ? " " : "", word);
        free(word);
    }
    return name;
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
    free(watch->files.volumes.items);
    if (watch->root_fd >= 0)
        close(watch->root_fd);
}

struct recording *watch_job_run(const struct watch_job *job, struct result *result,
                                struct error *error)
{
    struct recording *recording = schema_new(&recording_schema);
    struct watch watch = {
        .job = job,
        .recording = recording,
        .root = (pid_t)job->pid,
        .root_fd = -1,
        .files = {recording, describe_machine(result)},
        .budget = {OPENING_BUDGET},
    };
    const bool launched = job->command_words > 0;
    if (job->cgroup && named_cgroup_find(job->cgroup, &watch.cgroup, error) < 0) {
        schema_free(&recording_schema, recording);
        return NULL;
    }
    recording->name = name_of(job);
    interval_log_start(&watch.log, recording);
    traffic_start(&watch.traffic, &recording->network, !launched);
    process_tree_start(&watch.tree, recording, watch.root, job->cgroup ? &watch.cgroup : NULL);
    watch.start_ns = clock_ns();
    if (!launched) {
        if (job->seconds > 0)
            progress_expect(job->seconds);
        progress_activity("watching %s%s", recording->name,
                          job->seconds > 0 ? "" : "; Ctrl-C ends");
    } else {
        signal(SIGCHLD, SIG_DFL); // if it were ignored, the exit status would be lost
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        watch.root = launch_command(job->command, job->command_words, job->divert_output, error);
    }
    if (watch.root < 0) {
        finish(&watch);
        schema_free(&recording_schema, recording);
        return NULL;
    }
    cpu_budget_begin(&watch.budget, URGENCY_NONE);
    watch.budget.debt_seconds = watch.budget.spent_seconds = -HEAD_START_SECONDS;
    watch.root_fd = (int)syscall(SYS_pidfd_open, watch.root, 0);
    recording->pid = watch.root ? watch.root : -1;
    recording->started_at = clock_epoch_at(watch.start_ns);
    if (launched)
        process_table_adopt(&watch.tree.processes, watch.root);

    const bool ended = record(&watch);
    cpu_budget_end(&watch.budget);
    recording->overhead_share =
        (watch.budget.spent_seconds + HEAD_START_SECONDS) / recording->seconds;
    progress_clear();
    if (launched && !ended) {
        recording->stopped = true;
        stop_command(&watch);
    }
    if (launched)
        note_survivors(&watch, result, GRACE_SECONDS / (ended ? 20 : 4));
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    finish(&watch);
    LIST_PUSH(result->recordings, recording);
    recorded_summarise(result, recording);
    return recording;
}
