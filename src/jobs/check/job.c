#include "jobs/check/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/check/check.h"
#include "model/plan.h"
#include "run/leftovers.h"
#include "topo/describe.h"

#define LONGEST_TRIAL_SECONDS 0.5

static double trial_seconds(const struct check_job *job)
{
    const double window = job->request.seconds;
    return window > 0 ? MIN(window / 2, LONGEST_TRIAL_SECONDS) : LONGEST_TRIAL_SECONDS;
}

// What this process could keep busy: its CPUs, or a smaller quota.
static double usable_cpus(const struct machine *machine)
{
    double cpus = (double)machine->allowed_cpus.count;
    FOR_EACH (limit, machine->limits)
        if (limit->kind == LIMIT_CPU)
            cpus = MIN(cpus, limit->value);
    return cpus;
}

static struct checklist *add_checklist(const struct check_job *job, const char *directory,
                                       const struct machine *machine, struct result *result)
{
    struct checklist *checklist = schema_append(&checklist_schema, &result->checklists);
    checklist->host = text_copy(machine->host);
    checklist->target = text_copy(directory);
    checklist->expect_mount = job->expect_mount;
    FOR_EACH (profile, job->profiles)
        LIST_PUSH(checklist->profiles, schema_copy(&profile_schema, profile));
    FOR_EACH (given, job->requirements) {
        struct requirement *requirement = schema_copy(&requirement_schema, given);
        if (requirement->test)
            requirement->tolerance = job->tolerance;
        if (requirement->per_cpu)
            requirement->threshold *= usable_cpus(machine);
        LIST_PUSH(checklist->requirements, requirement);
    }
    return checklist;
}

static int plan(const struct check_job *job, struct result *result, struct error *error)
{
    FOR_EACH (checklist, result->checklists) {
        const bool writes = soundness_worth_trying(checklist);
        struct plan *step = schema_append(&plan_schema, &result->plans);
        step->target = text_copy(checklist->target);
        step->test = text_copy("trials");
        step->seconds = writes ? check_trials_seconds(trial_seconds(job)) : 0;
        step->action = text_copy(writes ? "write and read back scratch files, and try syncs, "
                                          "renames and locks"
                                        : "write nothing: it is read-only, full or not mounted");
        if (writes && check_speed_plan(job, checklist, result, error) < 0)
            return -1;
    }
    schema_free_list(&checklist_schema, &result->checklists);
    return 0;
}

// Planning refuses a block size, say, that one of the directories cannot take.
static int rehearse(const struct check_job *job, const struct result *result, struct error *error)
{
    struct result *unseen = result_new(result->command);
    int status = 0;
    FOR_EACH (checklist, result->checklists)
        if (status == 0 && soundness_worth_trying(checklist))
            status = check_speed_plan(job, checklist, unseen, error);
    result_free(unseen);
    return status;
}

static int check_one(const struct check_job *job, struct checklist *checklist,
                     const struct machine *machine, struct result *result, struct error *error)
{
    checklist->unfinished |= interrupt_signal() != 0;
    if (soundness_worth_trying(checklist) && !checklist->unfinished)
        check_trials_run(checklist, trial_seconds(job), result);
    soundness_judge_identity(checklist, machine, result);
    soundness_judge_behaviour(checklist, machine, result);
    int status = 0;
    if (soundness_worth_measuring(checklist))
        status = check_speed_measure(job, checklist, result, error);
    enough_judge(checklist, result);
    return status;
}

int check_job_run(const struct check_job *job, struct result *result, struct error *error)
{
    const struct machine *machine = describe_machine(result);
    if (check_speed_vet(job, result, error) < 0)
        return -1;
    for (size_t i = 0; i < job->directory_count; i++)
        leftovers_sweep(job->directories[i], job->request.dry_run, result);
    for (size_t i = 0; i < job->directory_count; i++)
        if (check_trials_locate(add_checklist(job, job->directories[i], machine, result), result,
                                error) < 0)
            return -1;
    if (job->request.dry_run)
        return plan(job, result, error);
    if (job->requirements.count > 0 && rehearse(job, result, error) < 0)
        return -1;

    int status = 0;
    for (size_t i = 0; i < result->checklists.count; i++) {
        struct checklist *checklist = result->checklists.items[i];
        progress_expect(check_trials_seconds(trial_seconds(job)));
        // One directory's failure does not stop the others, and the first error is the one told.
        struct error later;
        if (check_one(job, checklist, machine, result, status < 0 ? &later : error) < 0) {
            checklist->unfinished = true;
            status = -1;
        }
    }
    soundness_rank(result);
    return status;
}
