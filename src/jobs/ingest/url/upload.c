#include "jobs/ingest/url/upload.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "jobs/ingest/url/pass.h"
#include "topo/placement.h"

// With fewer objects than this for each worker, a run is mostly its start and its end.
#define MIN_OBJECTS_PER_WORKER 4
#define MIN_SHRUNK_BYTES (4 * KIB)

struct upload {
    const struct ingest_job *job;
    const char *url;
    struct location location;
    struct cpu_list cpus;
    struct workload workload; // borrows all but `size`
    uint64_t size;            // of every object, if it is ours to choose
    double room_bytes;        // what may be on the server at a time
    bool room_is_quota;
    struct whole_list workers;
    struct site *site;
};

struct upload_step {
    struct step step;
    struct upload *upload;
};

static uint64_t max_workers(const struct whole_list *workers)
{
    uint64_t most = 0;
    for (size_t i = 0; i < workers->count; i++)
        most = MAX(most, workers->items[i]);
    return most;
}

static double objects_in_room(const struct upload *upload)
{
    const struct workload *workload = &upload->workload;
    return floor(upload->room_bytes / (workload_bytes(workload) / (double)workload->objects));
}

static int refuse_for_room(const struct upload *upload, uint64_t objects, double bytes,
                           struct error *error)
{
    const bool quota = upload->room_is_quota;
    return REFUSE(error,
                  "cannot have %.0f object%s of %s in flight: %s %s. Use %sa smaller "
                  "--object-size%s.",
                  (double)objects, plural((double)objects), format_size(bytes).text,
                  quota ? "half of the free space that the server states is"
                        : "without --objects, what is kept on a server at a time is",
                  format_size(upload->room_bytes).text, objects > 1 ? "fewer --workers or " : "",
                  quota || upload->workload.sizes_from ? "" : ", or give --objects");
}

// What the user chose is kept or refused. The usual size and workers give way to the room.
static int fit_to_room(struct upload *upload, struct error *error)
{
    struct workload *workload = &upload->workload;
    const uint64_t asked = max_workers(&upload->job->workers);
    const unsigned usual = workload_default_workers(upload->cpus.count);
    if (upload->size && objects_in_room(upload) < (double)MAX(asked, 1)) {
        const double each = upload->room_bytes / (double)(2 * (asked ? asked : usual));
        upload->size = (uint64_t)fmax(exp2(floor(log2(each))), MIN_SHRUNK_BYTES);
    }
    const double largest = (double)workload_largest(workload);
    if (upload->room_is_quota && largest > upload->room_bytes)
        return refuse_for_room(upload, 1, largest, error);
    const double fitting = fmax(objects_in_room(upload), 1);
    if ((double)asked > fitting)
        return refuse_for_room(upload, asked, workload_bytes(workload) / (double)workload->objects,
                               error);
    unsigned workers;
    if (workload_workers(workload, asked, (unsigned)fmin(usual, fitting), &workers, error) < 0)
        return -1;
    upload->workers = asked ? upload->job->workers : (struct whole_list){1, {workers}};
    return 0;
}

void upload_describe(const struct upload *upload, struct plan *plan)
{
    const struct workload *workload = &upload->workload;
    const double bytes = workload_bytes(workload);
    char *what = workload_describe(workload);
    plan->test = text_copy(test_names[TEST_HTTP_PUT]);
    plan->target = text_copy(upload->url);
    plan->space_bytes = fmin(bytes, fmax(upload->room_bytes, (double)workload_largest(workload)));
    plan->action =
        text_format("put %s, %s in all, under a new prefix", what, format_size(bytes).text);
    if (upload->location.bucket_url)
        text_append(&plan->action, " at %s", upload->location.bucket_url);
    text_append(&plan->action, ",%s and delete them",
                upload->job->reads_back ? " read them back," : "");
    if (plan->space_bytes < bytes)
        text_append(&plan->action, ", %s at a time", format_size(plan->space_bytes).text);
    if (upload->workers.count > 1)
        text_append(&plan->action, ", once for each number of workers");
    free(what);
}

static int open_site(struct upload *upload, struct result *result, struct error *error)
{
    const uint64_t largest = workload_largest(&upload->workload);
    double free_bytes;
    upload->site = site_new(&upload->location, error);
    if (!upload->site ||
        site_try(upload->site, largest, upload->job->reads_back, &free_bytes, error) < 0)
        return -1;
    const double share = free_bytes / 2 / MAX(upload->job->senders, 1);
    if (share < upload->room_bytes) {
        upload->room_bytes = share;
        upload->room_is_quota = true;
        if (fit_to_room(upload, error) < 0)
            return -1;
    }
    if (upload->size && upload->size < WORKLOAD_DEFAULT_BYTES)
        result_note(result, SEVERITY_INFO, "smaller-objects", upload->url, NULL,
                    "Objects for %s are %s and not the usual %s, so that those in flight fit in "
                    "the %s that is kept there at a time.",
                    upload->url, format_size((double)upload->size).text,
                    format_size(WORKLOAD_DEFAULT_BYTES).text, format_size(upload->room_bytes).text);
    return 0;
}

bool upload_open(struct upload *upload, struct result *result)
{
    struct error error;
    progress_expect(NAN);
    progress_activity("trying %s", upload->url);
    if (open_site(upload, result, &error) == 0)
        return true;
    pass_note_failure(result, upload->url, NULL, error.message);
    return false;
}

void upload_send(const struct upload *upload, struct result *result)
{
    struct pass pass = {upload->site,  upload->url,        &upload->workload,
                        &upload->cpus, upload->room_bytes, upload->job->reads_back};
    struct error error;
    int status = 1;
    for (size_t i = 0; i < upload->workers.count && status > 0; i++) {
        pass.workers = (unsigned)upload->workers.items[i];
        pass.is_last = i + 1 == upload->workers.count;
        status = pass_run(&pass, result, &error);
    }
    if (status < 0)
        pass_note_failure(result, upload->url, NULL, error.message);
}

void upload_close(struct upload *upload, struct result *result)
{
    struct error error;
    progress_activity("deleting from %s", upload->url);
    if (upload->site && site_remove(upload->site, &error) < 0)
        result_note(result, SEVERITY_WARNING, "left-behind", upload->url,
                    "Delete what remains of it.", "%s", error.message);
    upload->site = NULL;
}

const struct workload *upload_workload(const struct upload *upload)
{
    return &upload->workload;
}

static void release(void *state)
{
    struct upload *upload = state;
    location_free(&upload->location);
}

struct upload *upload_new(struct step_list *steps, const struct ingest_job *job,
                          const struct workload *workload, const char *url, struct error *error)
{
    struct upload *upload = steps_share(steps, sizeof *upload, release);
    *upload = (struct upload){job, url, .workload = *workload, .room_bytes = INFINITY};
    if (!job->workload.objects)
        upload->room_bytes = (double)UPLOAD_DEFAULT_BYTES / MAX(job->senders, 1);
    if (workload->count_is_ours)
        upload->workload.objects =
            MAX(workload->objects, MIN_OBJECTS_PER_WORKER * max_workers(&job->workers));
    if (!job->object_sizes.count && !workload->sizes_from) {
        upload->size = workload_largest(workload);
        upload->workload.sizes.items = &upload->size;
    }
    if (location_read(&upload->location, url, error) < 0 ||
        placement_order(-1, &job->request.cpus, &upload->cpus, error) < 0 ||
        fit_to_room(upload, error) < 0)
        return NULL;
    return upload;
}

static void describe(const void *step, struct plan *plan)
{
    upload_describe(((const struct upload_step *)step)->upload, plan);
}

static int run(void *data, struct error *error)
{
    (void)error;
    const struct upload_step *step = data;
    struct result *result = step->step.list->result;
    if (upload_open(step->upload, result))
        upload_send(step->upload, result);
    upload_close(step->upload, result);
    return 0;
}

int upload_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, const char *url, struct error *error)
{
    static const struct step_type type = {sizeof(struct upload_step), describe, run};
    struct upload *upload = upload_new(steps, job, workload, url, error);
    if (!upload)
        return -1;
    struct upload_step *step = steps_add(steps, &type, NULL, NAN);
    step->upload = upload;
    return 0;
}
