#include "jobs/ingest/job.h"

#include "diagnose/ingest/knee.h"
#include "jobs/ingest/url/upload.h"

static void release_workload(void *workload)
{
    workload_free(workload);
}

static int add_size(struct step_list *steps, const struct ingest_job *job, uint64_t object_bytes,
                    struct error *error)
{
    struct workload *workload = steps_share(steps, sizeof *workload, release_workload);
    struct workload_options options = job->workload;
    options.object_bytes = object_bytes;
    int status = workload_make(workload, &options, error);
    if (status == 0 && job->pid)
        return watched_ingest_add(steps, job, workload, error);
    for (size_t i = 0; i < job->urls.count && status == 0; i++)
        status = upload_add(steps, job, workload, job->urls.items[i], error);
    for (size_t i = 0; !job->urls.count && i < MAX(job->workers.count, 1) && status == 0; i++)
        status = ladder_add(steps, job, workload, job->workers.items[i], error);
    return status;
}

int ingest_job_run(const struct ingest_job *job, struct result *result, struct error *error)
{
    struct step_list steps = {result, job->request.dry_run};
    int status = 0;
    for (size_t i = 0; i < MAX(job->object_sizes.count, 1) && status == 0; i++)
        status = add_size(&steps, job, job->object_sizes.items[i], error);
    status = steps_finish(&steps, status, error);
    diagnose_knees(result);
    return status;
}
