#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/suspension.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "diagnose/contention/contention.h"
#include "jobs/contention/job.h"
#include "jobs/contention/probes.h"
#include "jobs/contention/sampler.h"
#include "model/plan.h"
#include "observe/timeline_merge.h"
#include "process/child.h"
#include "topo/describe.h"
#include "topo/placement.h"

#include <signal.h>

#define FIRST_CHECKPOINT_SECONDS 2.0
#define CHECKPOINT_SECONDS 30.0
#define MAX_STUCK_SAVERS 32

struct recorder {
    const struct contention_job *job;
    struct result *result;
    struct timeline *timeline;
    struct cpu_list cpus;
    struct named_cgroup cgroup;
    struct probes *probes;    // NULL with --passive
    struct mount_list mounts; // under each track
    struct tracer *tracer;
    struct suspension suspension;
    double suspended_seconds;
    struct sampler *sampler;
    uint64_t start_ns;
    struct pid_list savers; // that have not ended, oldest first
    double save_at_seconds, victim_gone_seconds;
    bool unwanted;
};

static int find_victim(pid_t pid, struct timeline *timeline, struct error *error)
{
    // /proc also answers for the id of a thread.
    char *text = sysfile_text("/proc/%d/status", pid);
    const double process = sysfile_field(text, "Tgid");
    free(text);
    struct task_status status;
    if (process_check(known(process) ? (pid_t)process : pid, &status, error) < 0)
        return -1;
    timeline->victim_pid = known(process) ? (int)process : pid;
    timeline->victim_command = text_copy(status.name);
    return 0;
}

static void describe_passive(const struct recorder *recorder)
{
    FOR_EACH (track, recorder->timeline->tracks) {
        struct plan *plan = schema_append(&plan_schema, &recorder->result->plans);
        plan->target = text_copy(track->target);
        plan->action = text_format("Read the counters of %s, and do no I/O.", track->device);
        plan->seconds = recorder->job->request.seconds > 0 ? recorder->job->request.seconds : NAN;
    }
}

static int prepare(struct recorder *recorder, struct error *error)
{
    const struct contention_job *job = recorder->job;
    if ((job->victim && find_victim(job->victim, recorder->timeline, error) < 0) ||
        (job->victim_cgroup &&
         named_cgroup_find(job->victim_cgroup, &recorder->cgroup, error) < 0) ||
        placement_order(-1, &job->request.cpus, &recorder->cpus, error) < 0)
        return -1;
    recorder->timeline->victim_cgroup = text_copy(recorder->cgroup.path);
    if (job->passive ? passive_plan(job, recorder->timeline, &recorder->mounts, error) < 0
                     : !(recorder->probes = probes_plan(job, &recorder->cpus, recorder->timeline,
                                                        &recorder->mounts, error)))
        return -1;
    if (contention_use_baseline(recorder->timeline, &job->baseline, recorder->result, error) < 0 ||
        (!job->request.dry_run &&
         tracer_open(job->trace, TRACE_REQUESTS, &recorder->tracer, error) < 0))
        return -1;
    recorder->timeline->traced = recorder->tracer != NULL;
    describe_machine(recorder->result);
    if (job->passive && job->request.dry_run)
        describe_passive(recorder);
    return job->passive ? 0 : probes_prepare(recorder->probes, recorder->result, error);
}

static void conclude(const struct recorder *recorder)
{
    struct result *result = recorder->result;
    LIST_PUSH(result->timelines, recorder->timeline);
    if (recorder->tracer) {
        const struct trace_totals totals = tracer_totals(recorder->tracer);
        recorder->timeline->tracer_cpu_seconds = totals.cpu_seconds;
        recorder->timeline->tracer_dropped = (double)totals.dropped;
    }
    if (recorder->probes)
        probes_report(recorder->probes, result);
    contention_diagnose(recorder->timeline, result);
    if (recorder->suspended_seconds > 0)
        result_note(
            result, SEVERITY_WARNING, "suspended", NULL,
            "If nobody here stopped it, ask the provider whether the VM was paused or moved.",
            "ioceil or the whole machine stood still for %s. Those waits make no episode, but "
            "count in the probes' worst latencies.",
            format_seconds(recorder->suspended_seconds).text);
    if (recorder->victim_gone_seconds > 0)
        result_note(result, SEVERITY_INFO, "victim-ended", NULL, NULL,
                    "The victim (pid %d) ended after %s; from then on only the probes were judged.",
                    recorder->timeline->victim_pid,
                    format_seconds(recorder->victim_gone_seconds).text);
}

// A saver can stick on the file that it writes, or on a dead mount's as it exits. It must then not
// put its older result on top of a newer one.
static void dismiss_savers(struct pid_list *savers, double patience_seconds)
{
    size_t kept = 0;
    for (size_t i = 0; i < savers->count; i++) {
        const pid_t saver = savers->items[i];
        if (child_wait(saver, i + 1 == savers->count ? patience_seconds : 0))
            continue;
        kill(saver, SIGKILL);
        savers->items[kept++] = saver;
    }
    savers->count = kept;
}

// The child has its own copy of the result, which it can finish and save at the disk's leisure.
static void save_copy(void *context, int channel)
{
    (void)channel;
    const struct recorder *recorder = context;
    recorder->timeline->in_progress = true;
    conclude(recorder);
    recorder->result->complete = false;
    recorder->result->seconds = seconds_since(recorder->start_ns);
    result_mask_secrets(recorder->result);
    recorder->job->on_checkpoint(recorder->job->context, recorder->result);
}

static void save_checkpoint(struct recorder *recorder, double seconds)
{
    struct pid_list *savers = &recorder->savers;
    if (savers->count > 0 && child_wait(savers->items[savers->count - 1], 0))
        savers->count--;
    if (!recorder->job->on_checkpoint || seconds < recorder->save_at_seconds)
        return;
    recorder->save_at_seconds = seconds + fmin(seconds, CHECKPOINT_SECONDS);
    dismiss_savers(savers, 0);
    struct error ignored;
    const pid_t saver =
        savers->count < MAX_STUCK_SAVERS ? child_start(save_copy, recorder, NULL, &ignored) : -1;
    if (saver > 0)
        LIST_PUSH(*savers, saver);
}

static int take_sample(struct recorder *recorder, double suspended_seconds, struct error *error)
{
    struct timeline *timeline = recorder->timeline;
    const double seconds = round(seconds_since(recorder->start_ns) * 1e3) / 1e3;
    // Counters say little about a sliver of time, such as the one before a signal.
    if (seconds - timeline_start_of(timeline, timeline->end_seconds.count) <
        timeline->interval_seconds / 2)
        return 0;
    LIST_PUSH(timeline->end_seconds, seconds);
    recorder->suspended_seconds += suspended_seconds;
    if (recorder->probes && probes_sample(recorder->probes, suspended_seconds, error) < 0)
        return -1;
    sampler_take(recorder->sampler);
    if (recorder->victim_gone_seconds == 0 && sampler_victim_gone(recorder->sampler))
        recorder->victim_gone_seconds = seconds;
    timeline_shrink(timeline, TIMELINE_CAPACITY);
    recorder->unwanted =
        recorder->job->on_sample && !recorder->job->on_sample(recorder->job->context, timeline);
    return 0;
}

static int keep_recording(struct recorder *recorder, struct error *error)
{
    const double wanted = recorder->job->request.seconds;
    const uint64_t end_ns = wanted > 0 ? recorder->start_ns + ns_of(wanted) : UINT64_MAX;
    const double interval = recorder->timeline->interval_seconds;
    for (;;) {
        const double passed = floor(seconds_since(recorder->start_ns) / interval);
        const uint64_t due_ns = MIN(recorder->start_ns + ns_of((passed + 1) * interval), end_ns);
        suspension_mark(&recorder->suspension);
        while (clock_ns() < due_ns && !interrupt_signal())
            clock_sleep_until(due_ns);
        if (take_sample(recorder, suspension_since(&recorder->suspension, interval), error) < 0)
            return -1;
        if (interrupt_signal() || recorder->unwanted || clock_ns() >= end_ns)
            return 0;
        save_checkpoint(recorder, seconds_since(recorder->start_ns));
        progress_tick();
    }
}

static int record(struct recorder *recorder, struct error *error)
{
    recorder->sampler = sampler_start(recorder->timeline, &recorder->mounts, &recorder->cpus,
                                      &recorder->cgroup, recorder->tracer);
    progress_clear();
    if (!recorder->job->shows_samples) {
        progress_expect(recorder->job->request.seconds);
        progress_activity("recording; Ctrl-C ends it and keeps the result");
    }
    recorder->start_ns = clock_ns();
    recorder->timeline->started_at = clock_epoch_at(recorder->start_ns);
    if (recorder->probes)
        probes_go(recorder->probes);
    const int status = keep_recording(recorder, error);
    dismiss_savers(&recorder->savers, 1);
    free(recorder->savers.items);
    conclude(recorder);
    recorder->timeline = NULL; // now the result's
    return status;
}

int contention_record(const struct contention_job *job, struct result *result, struct error *error)
{
    struct recorder recorder = {job, result, schema_new(&timeline_schema),
                                .save_at_seconds = FIRST_CHECKPOINT_SECONDS};
    int status = prepare(&recorder, error);
    if (status == 0 && !job->request.dry_run)
        status = record(&recorder, error);
    sampler_free(recorder.sampler);
    probes_free(recorder.probes);
    tracer_close(recorder.tracer);
    schema_free_list(&mount_schema, &recorder.mounts);
    named_cgroup_free(&recorder.cgroup);
    schema_free(&timeline_schema, recorder.timeline);
    return status;
}
