#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "diagnose/contention.h"
#include "jobs/contention/job.h"
#include "jobs/contention/probes.h"
#include "jobs/contention/sampler.h"
#include "model/timeline_merge.h"
#include "observe/process.h"
#include "run/child.h"
#include "topo/describe.h"
#include "topo/placement.h"

#include <unistd.h>

#define FIRST_CHECKPOINT_SECONDS 2.0
#define CHECKPOINT_SECONDS 30.0

struct recorder {
    const struct contention_job *job;
    struct result *result;
    struct timeline *timeline;
    struct cpu_list cpus;
    struct probes *probes;
    struct sampler *sampler;
    uint64_t start_ns;
    pid_t saver;
    double save_at_seconds, victim_gone_seconds;
};

static int find_victim(pid_t pid, struct timeline *timeline, struct error *error)
{
    // /proc also answers for the id of a thread.
    char *text = sysfile_text("/proc/%d/status", pid);
    const double process = sysfile_field(text, "Tgid");
    free(text);
    struct task_status status;
    if (!known(process) || !task_status_read((pid_t)process, 0, &status) ||
        (status.state == 'Z' && status.threads <= 1))
        return REFUSE(error,
                      "cannot watch --pid %d: no such process is running. Find it with `ps`.", pid);
    timeline->victim_pid = (int)process;
    timeline->victim_command = text_copy(status.name);
    return 0;
}

static int prepare(struct recorder *recorder, struct error *error)
{
    const struct contention_job *job = recorder->job;
    if ((job->victim && find_victim(job->victim, recorder->timeline, error) < 0) ||
        placement_order(-1, &job->request.cpus, &recorder->cpus, error) < 0)
        return -1;
    recorder->probes = probes_plan(job, &recorder->cpus, recorder->timeline, error);
    if (!recorder->probes ||
        contention_use_baseline(recorder->timeline, &job->baseline, recorder->result, error) < 0)
        return -1;
    describe_machine(recorder->result);
    return probes_prepare(recorder->probes, recorder->result, error);
}

static void conclude(const struct recorder *recorder)
{
    struct result *result = recorder->result;
    LIST_PUSH(result->timelines, recorder->timeline);
    probes_report(recorder->probes, result);
    contention_diagnose(recorder->timeline, result);
    if (recorder->victim_gone_seconds > 0)
        result_note(result, SEVERITY_INFO, "victim-ended", NULL, NULL,
                    "The victim (pid %d) ended after %s; from then on only the probes were judged.",
                    recorder->timeline->victim_pid,
                    format_seconds(recorder->victim_gone_seconds).text);
}

// The child has its own copy of the result, which it can finish and save at the disk's leisure.
static void save_checkpoint(struct recorder *recorder, double seconds)
{
    if (recorder->saver > 0 && child_wait(recorder->saver, 0))
        recorder->saver = 0;
    if (!recorder->job->on_checkpoint || recorder->saver > 0 || seconds < recorder->save_at_seconds)
        return;
    recorder->save_at_seconds = seconds + fmin(seconds, CHECKPOINT_SECONDS);
    recorder->saver = child_fork();
    if (recorder->saver != 0)
        return;
    conclude(recorder);
    recorder->result->complete = false;
    recorder->result->seconds = seconds;
    recorder->job->on_checkpoint(recorder->job->context, recorder->result);
    _exit(0);
}

static int take_sample(struct recorder *recorder, struct error *error)
{
    struct timeline *timeline = recorder->timeline;
    const double seconds = round(seconds_since(recorder->start_ns) * 1e3) / 1e3;
    // Counters say little about a sliver of time, such as the one before a signal.
    if (seconds - timeline_start_of(timeline, timeline->end_seconds.count) <
        timeline->interval_seconds / 2)
        return 0;
    LIST_PUSH(timeline->end_seconds, seconds);
    if (probes_sample(recorder->probes, error) < 0)
        return -1;
    sampler_take(recorder->sampler);
    if (recorder->victim_gone_seconds == 0 && sampler_victim_gone(recorder->sampler))
        recorder->victim_gone_seconds = seconds;
    timeline_shrink(timeline, TIMELINE_CAPACITY);
    if (recorder->job->on_sample)
        recorder->job->on_sample(recorder->job->context, timeline);
    return 0;
}

static int keep_recording(struct recorder *recorder, struct error *error)
{
    const double wanted = recorder->job->request.seconds;
    const uint64_t end_ns = wanted > 0 ? recorder->start_ns + ns_of(wanted) : UINT64_MAX;
    const uint64_t interval_ns = ns_of(recorder->timeline->interval_seconds);
    for (;;) {
        const uint64_t passed = (clock_ns() - recorder->start_ns) / interval_ns;
        const uint64_t due_ns = MIN(recorder->start_ns + (passed + 1) * interval_ns, end_ns);
        while (clock_ns() < due_ns && !interrupt_signal())
            clock_sleep_until(due_ns);
        if (take_sample(recorder, error) < 0)
            return -1;
        if (interrupt_signal() || clock_ns() >= end_ns)
            return 0;
        save_checkpoint(recorder, seconds_since(recorder->start_ns));
        progress_tick();
    }
}

static int record(struct recorder *recorder, struct error *error)
{
    recorder->sampler =
        sampler_start(recorder->timeline, probes_mounts(recorder->probes), &recorder->cpus);
    progress_clear();
    if (!recorder->job->on_sample) {
        progress_expect(recorder->job->request.seconds);
        progress_activity("recording; Ctrl-C ends it and keeps the result");
    }
    recorder->start_ns = clock_ns();
    recorder->timeline->started_at = clock_epoch_at(recorder->start_ns);
    probes_go(recorder->probes);
    const int status = keep_recording(recorder, error);
    // An older checkpoint must not land on top of the final result.
    if (recorder->saver > 0 && !child_wait(recorder->saver, 1))
        child_end(recorder->saver);
    conclude(recorder);
    recorder->timeline = NULL; // now the result's
    return status;
}

int contention_record(const struct contention_job *job, struct result *result, struct error *error)
{
    struct recorder recorder = {job, result, shape_new(&timeline_shape),
                                .save_at_seconds = FIRST_CHECKPOINT_SECONDS};
    int status = prepare(&recorder, error);
    if (status == 0 && !job->request.dry_run)
        status = record(&recorder, error);
    sampler_free(recorder.sampler);
    probes_free(recorder.probes);
    shape_free(&timeline_shape, recorder.timeline);
    return status;
}
