#include "jobs/explain_job.h"

#include "diagnose/explain.h"

int explain_job_check(const struct explain_job *job, struct error *error)
{
    (void)error;
    return job->measure ? REFUSE(error, "--measure is not built yet.") : 0;
}

int explain_job_run(const struct explain_job *job, struct result *result, struct error *error)
{
    (void)job;
    (void)error;
    explain_runs(result);
    return 0;
}
