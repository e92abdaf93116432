#include "jobs/ingest/upload_job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/ingest/upload.h"
#include "jobs/ingest/protocol.h"
#include "jobs/ingest/upload.h"
#include "model/ingest_detail.h"
#include "model/plan.h"
#include "topo/placement.h"

#define NO_LIMIT_SECONDS 1e7 // a silent server is noticed request by request

struct uploads {
    struct workload workload;
    struct text_list bases;
    unsigned workers;
    int cpus[INGEST_MAX_WORKERS];
    struct result *result;
};

static void note_failure(struct result *result, const char *url, const char *advice,
                         const char *message)
{
    result->complete = false;
    if (!interrupt_signal())
        result_note(result, SEVERITY_FAILURE, "upload-failed", url, advice, "%s: %s", url, message);
}

static void count_failures(struct worker_pool *pool, struct measurement *measurement,
                           struct result *result)
{
    const struct http_reply *first = NULL;
    double failures = 0;
    for (size_t i = 0; i < pool_size(pool); i++) {
        const struct upload_report *report = pool_worker(pool, i)->report;
        failures += (double)report->failures;
        if (report->failures && !first)
            first = &report->first_failure;
    }
    measurement->ingest->failed_objects = failures;
    if (pool_failure(pool))
        note_failure(result, measurement->target, NULL, pool_failure(pool)->error.message);
    if (!first)
        return;
    measurement->incomplete = true;
    char *message = text_format("%.0f of %.0f uploads failed, and are not counted: %s.", failures,
                                failures + fmax(measurement->ops, 0), first->summary);
    note_failure(result, measurement->target, upload_remedy(first), message);
    free(message);
}

static int put_objects(const struct uploads *uploads, const char *url, struct upload_site *site,
                       struct error *error)
{
    const struct workload *workload = &uploads->workload;
    site->queue =
        (struct object_queue){workload->sizes.items, workload->sizes.count, workload->objects};
    const struct upload upload = {site, &workload->content};
    struct worker_pool *pool = pool_start(
        &(struct worker_group){&upload_kernel, &upload, uploads->workers, uploads->cpus}, 1, error);
    if (!pool)
        return -1;
    struct measurement *measurement =
        result_add(uploads->result, workload_measurement(workload, uploads->workers));
    measurement->resource = RESOURCE_APP;
    measurement->test = text_copy("http-put");
    measurement->direction = DIRECTION_WRITE;
    measurement->scope = SCOPE_TOTAL;
    measurement->name = text_copy(url);
    measurement->target = text_copy(url);
    const struct window_plan plan = {
        .seconds = NO_LIMIT_SECONDS, .stall_seconds = NO_LIMIT_SECONDS, .headline = true};
    ingest_window_run(pool, &plan, measurement);
    count_failures(pool, measurement, uploads->result);
    pool_free(pool);
    diagnose_upload(measurement, uploads->result);
    return 0;
}

static void measure(const struct uploads *uploads, const char *url, const char *base)
{
    struct error error;
    progress_expect(NAN);
    progress_activity("uploading to %s", url);
    struct upload_site *site = upload_site_new(base, &error);
    if (!site || upload_site_try(site, &error) < 0 || put_objects(uploads, url, site, &error) < 0)
        note_failure(uploads->result, url, NULL, error.message);
    progress_activity("deleting from %s", url);
    if (site && upload_site_remove(site, &error) < 0)
        result_note(uploads->result, SEVERITY_WARNING, "left-behind", url,
                    "Delete what remains of it.", "%s", error.message);
}

static void plan_upload(const struct uploads *uploads, const char *url)
{
    struct plan *plan = schema_append(&plan_schema, &uploads->result->plans);
    char *what = workload_describe(&uploads->workload);
    plan->test = text_copy("http-put");
    plan->target = text_copy(url);
    plan->space_bytes = workload_bytes(&uploads->workload);
    plan->action = text_format("put %s, %s in all, under a new prefix, and delete them", what,
                               format_size(plan->space_bytes).text);
    free(what);
}

static int prepare(struct uploads *uploads, const struct upload_job *job, struct error *error)
{
    FOR_EACH (url, job->urls) {
        char *base = http_base_url(url, error);
        if (!base)
            return -1;
        LIST_PUSH(uploads->bases, base);
    }
    struct cpu_list cpus;
    if (placement_order(-1, &job->request.cpus, &cpus, error) < 0 ||
        workload_make(&uploads->workload, &job->workload, error) < 0 ||
        workload_workers(&uploads->workload, job->request.workers,
                         workload_usual_workers(cpus.count), &uploads->workers, error) < 0)
        return -1;
    for (size_t i = 0; i < uploads->workers; i++)
        uploads->cpus[i] = cpus.ids[i % cpus.count];
    return 0;
}

int upload_job_run(const struct upload_job *job, struct result *result, struct error *error)
{
    struct uploads uploads = {.result = result};
    const int status = prepare(&uploads, job, error);
    for (size_t i = 0; status == 0 && i < uploads.bases.count && !interrupt_signal(); i++) {
        if (job->request.dry_run)
            plan_upload(&uploads, job->urls.items[i]);
        else
            measure(&uploads, job->urls.items[i], uploads.bases.items[i]);
    }
    text_list_free(&uploads.bases);
    workload_free(&uploads.workload);
    return status;
}
