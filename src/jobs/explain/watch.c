#include "jobs/explain/watch.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "diagnose/explain/recorded.h"
#include "jobs/explain/cgroups.h"
#include "jobs/explain/files.h"
#include "jobs/explain/interval_log.h"
#include "jobs/explain/launch.h"
#include "jobs/explain/traffic.h"
#include "topo/describe.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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
    double start_cpu_seconds, scanned_seconds;
    struct usage reaped;
    cpu_set_t allowed;
    struct process_tree tree;
    struct file_scan files;
    struct traffic traffic;
    struct cgroup_watch cgroups;
    struct interval_log log;
};

int watch_job_check(const struct watch_job *job, struct error *error)
{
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

static double own_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

// What the kernel has passed on to us from the children that we waited for.
static struct usage reaped_usage(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    const struct task_io own = task_io_read(getpid(), getpid());
    const struct task_io all = task_io_read(getpid(), 0);
    return (struct usage){
        .cpu_seconds = (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
                       (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6,
        .io = {all.read_bytes - own.read_bytes, all.write_bytes - own.write_bytes,
               all.cancelled_bytes - own.cancelled_bytes, all.read_call_bytes - own.read_call_bytes,
               all.write_call_bytes - own.write_call_bytes, all.read_calls - own.read_calls,
               all.write_calls - own.write_calls},
    };
}

// Waits for the command and for orphans that were left to us. True if any had ended.
static bool reap(struct watch *watch)
{
    bool any = false;
    int status;
    for (pid_t pid; !watch->job->pid && (pid = waitpid(-1, &status, WNOHANG)) > 0; any = true) {
        if (pid != watch->root)
            continue;
        watch->recording->signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
        watch->recording->exit_status =
            WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return any;
}

static void adopt_orphans(struct watch *watch)
{
    struct pid_list orphans = {0};
    thread_children(getpid(), getpid(), &orphans);
    FOR_EACH (orphan, orphans)
        process_tree_adopt(&watch->tree, orphan);
    free(orphans.items);
}

static void scan(struct watch *watch, double seconds, bool ended)
{
    if (reap(watch))
        watch->reaped = reaped_usage();
    if (!watch->job->pid)
        adopt_orphans(watch);
    process_tree_count(&watch->tree, &watch->reaped);
    struct number_list sockets = {0};
    cgroups_next_round(&watch->cgroups);
    FOR_EACH (member, watch->tree.members) {
        if (member->ended)
            continue;
        const size_t earlier = sockets.count;
        files_scan(&watch->files, member, &sockets);
        cgroups_visit(&watch->cgroups, member->pid);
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
        fmax(watch->log.peak_resident_bytes, watch->tree.total.resident_bytes);
    watch->scanned_seconds = seconds;
}

static void close_interval(struct watch *watch, double seconds)
{
    const struct usage *usage = &watch->tree.total;
    const struct traffic *traffic = &watch->traffic;
    traffic_count_wire(&watch->traffic);
    const struct activity totals = {
        .at_seconds = seconds,
        .running_cpus = usage->cpu_seconds,
        .waiting_cpus = usage->waiting_seconds,
        .throttled_share = watch->cgroups.throttled_seconds,
        .resident_bytes = usage->resident_bytes,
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
    if (ppoll(&root, 1, &pause, NULL) > 0 || watch->root_fd >= 0)
        return root.revents != 0;
    struct task_status status;
    return !process_is_running(watch->root, &status);
}

static double next_pause(const struct watch *watch)
{
    const double now = seconds_since(watch->start_ns);
    const double spent = own_cpu_seconds() - watch->start_cpu_seconds - HEAD_START_SECONDS;
    const double budget = now < OPENING_SECONDS ? OPENING_BUDGET : CPU_BUDGET;
    const double allowed =
        CPU_BUDGET * now + (OPENING_BUDGET - CPU_BUDGET) * fmin(now, OPENING_SECONDS);
    const double steady = fmax(spent, 0) / fmax(watch->recording->samples, 1) / budget;
    const double debt = (spent - allowed) / budget;
    // A dear scan is paid off over several pauses: after a long one, the next sample would decide
    // too much of the verdict.
    double pause = fmax(fmin(steady + debt / SAMPLES_PER_SCAN, 4 * steady), SHORTEST_PAUSE_SECONDS);
    // Uneven, so as not to beat against a throttle's period or the application's own.
    pause *= 0.5 + (double)(clock_ns() % 1009) / 1009;
    if (pause < watch->log.interval_seconds / 2)
        pause = fmin(pause, watch->log.due_seconds - now);
    return watch->job->seconds > 0 ? fmin(pause, watch->job->seconds - now) : pause;
}

// True if the root ended by itself.
static bool record(struct watch *watch)
{
    bool ended = !watch->job->pid && pause_for(watch, SHORTEST_PAUSE_SECONDS / 4);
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
            if (!member->ended)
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
        bool running = !member->ended && process_is_running(member->pid, &status);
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
    cgroups_finish(&watch->cgroups);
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
        .cgroups = {&recording->limits},
    };
    recording->name = name_of(job);
    interval_log_start(&watch.log, recording);
    traffic_start(&watch.traffic, &recording->network, job->pid);
    process_tree_start(&watch.tree, recording, job->pid);
    watch.start_ns = clock_ns();
    if (job->pid) {
        if (job->seconds > 0)
            progress_expect(job->seconds);
        progress_activity("watching process %d%s", watch.root,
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
    watch.start_cpu_seconds = own_cpu_seconds();
    watch.root_fd = (int)syscall(SYS_pidfd_open, watch.root, 0);
    recording->pid = watch.root;
    recording->started_at = clock_epoch_at(watch.start_ns);
    process_tree_adopt(&watch.tree, watch.root);

    const bool ended = record(&watch);
    recording->overhead_share = (own_cpu_seconds() - watch.start_cpu_seconds) / recording->seconds;
    progress_clear();
    if (!job->pid && !ended) {
        recording->stopped = true;
        stop_command(&watch);
    }
    if (!job->pid)
        note_survivors(&watch, result, GRACE_SECONDS / (ended ? 20 : 4));
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    finish(&watch);
    LIST_PUSH(result->recordings, recording);
    recorded_summarise(result, recording);
    return recording;
}
