// The whole question in one run: an upload, a watch of its server, the floor, and the gap.
#include "jobs/ingest/job.h"

#include "base/file.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "jobs/explain/job.h"
#include "jobs/explain/watch.h"
#include "jobs/ingest/protocol.h"
#include "jobs/ingest/url/upload.h"
#include "model/ingest_detail.h"
#include "model/json.h"
#include "model/mount_path.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_ANSWER_BYTES (64 * MIB)
// A server writes at least this share of an upload, however well it compresses.
#define MIN_HANDLED_SHARE 0.03

struct watched {
    const struct ingest_job *job;
    struct upload *upload;
    struct watch_job watch;
    int answer; // a memfd, in which the watch's child leaves the upload's result

    const struct recording *recording;
    struct measurement *total; // of the upload
    char *directory;           // where the floor is measured
};

struct watched_step {
    struct step step;
    struct watched *watched;
};

static int drive(void *context)
{
    const struct watched *watched = context;
    struct result *result = result_new("ingest");
    interrupt_catch();
    upload_send(watched->upload, result);
    char *text = schema_to_text(&result_schema, result, false);
    const int status = file_write_all(watched->answer, text, strlen(text));
    free(text);
    result_free(result);
    return status < 0;
}

static int collect_upload(struct watched *watched, struct result *result, struct error *error)
{
    size_t length;
    lseek(watched->answer, 0, SEEK_SET);
    char *text = file_read_descriptor(watched->answer, MAX_ANSWER_BYTES, &length);
    struct result *load = text && length ? result_parse(text, length, error) : NULL;
    free(text);
    if (!load)
        return FAIL(error, "the upload ended without a result.");
    watched->total = load->measurements.count ? load->measurements.items[0] : NULL;
    result->complete &= load->complete;
    result_absorb(result, load);
    return 0;
}

// The watch can only count the server's bytes. The upload knows what they were for.
static void join(struct measurement *server, struct measurement *upload)
{
    text_list_add(&upload->ingest->measurements, server->id);
    text_set(&server->stage, "uploaded");
    server->direction = DIRECTION_WRITE;
    server->bytes = upload->bytes;
    server->ops = upload->ops;
    server->seconds = upload->seconds;
    server->bytes_per_second = upload->bytes_per_second;
    server->ops_per_second = upload->ops_per_second;
    server->object_bytes = upload->object_bytes;
    server->clients = upload->clients;
    server->latency_ns = upload->latency_ns;
    server->cpu.ns_per_byte = server->cpu.seconds * 1e9 / upload->bytes;
}

static void describe_upload(const void *data, struct plan *plan)
{
    const struct watched *watched = ((const struct watched_step *)data)->watched;
    upload_describe(watched->upload, plan);
    text_append(&plan->action, "; watch process %.0f meanwhile", (double)watched->job->pid);
}

static int watch_upload(struct watched *watched, struct result *result, struct error *error)
{
    progress_activity("uploading to %s, and watching its server", watched->job->urls.items[0]);
    watched->recording = watch_job_run(&watched->watch, result, error);
    return watched->recording ? collect_upload(watched, result, error) : -1;
}

static double written_bytes(const struct recording *recording)
{
    return fmax(recording->write_bytes, recording->write_call_bytes);
}

static bool is_part_of_upload(const struct watched *watched, double bytes)
{
    return bytes >= MIN_HANDLED_SHARE * watched->total->bytes;
}

// The trial object and the last deletion are no part of the load, and so are not watched.
static int run_upload(void *data, struct error *error)
{
    const struct watched_step *step = data;
    struct watched *watched = step->watched;
    struct result *result = step->step.list->result;
    const int status =
        upload_open(watched->upload, result) ? watch_upload(watched, result, error) : 0;
    upload_close(watched->upload, result);
    if (status < 0 || !watched->total || watched->total->incomplete) {
        step->step.list->ended = true;
        return status;
    }
    const struct recording *recording = watched->recording;
    const struct network_use *network = &recording->network;
    if (!is_part_of_upload(watched, fmax(fmax(written_bytes(recording), recording->read_call_bytes),
                                         fmax(network->received_bytes, network->loopback_bytes))))
        return FAIL(error,
                    "process %.0f was not seen to take the upload, so it cannot explain it. Give "
                    "--pid the server's process, or its parent.",
                    (double)watched->job->pid);
    join(result_measurement(result, recording->measurement), watched->total);
    return 0;
}

// As near to the top of the mount as is allowed, to keep out of the repository's own tree.
static char *writable_directory(const struct mount_use *mount, struct error *error)
{
    const bool below = mount->directory && path_below(mount->directory, mount->path);
    const char *deepest = below ? mount->directory : mount->path;
    for (size_t length = strlen(mount->path);; length += 1 + strcspn(deepest + length + 1, "/")) {
        char *directory = text_copy_part(deepest, length);
        if (ingest_offer_make(directory, &(struct ingest_offer){0}, error) == 0)
            return directory;
        free(directory);
        if (!deepest[length])
            return NULL;
    }
}

static int measure_floor(struct watched *watched, struct result *result, struct error *error)
{
    const struct mount_use *mount = recording_main_mount(watched->recording, true);
    const bool stores =
        mount && mount->path && is_part_of_upload(watched, written_bytes(watched->recording));
    if (!watched->job->directory && !stores)
        return FAIL(error, "process %.0f was not seen to write the objects to files.",
                    (double)watched->job->pid);
    watched->directory = watched->job->directory ? text_copy(watched->job->directory)
                                                 : writable_directory(mount, error);
    if (!watched->directory)
        return -1;
    struct ingest_job job = *watched->job;
    job.directory = watched->directory;
    // The workload as it was sent, or as much of it as there is room for at once.
    struct workload workload = *upload_workload(watched->upload);
    workload.count_is_ours = !workload.sizes_from;
    const uint64_t workers = job.workers.count ? watched->total->workers : 0;
    struct step_list ladder = {result};
    return steps_finish(&ladder, ladder_add(&ladder, &job, &workload, workers, error), error);
}

static void describe_floor(const void *data, struct plan *plan)
{
    const struct watched *watched = ((const struct watched_step *)data)->watched;
    plan->test = text_copy(test_names[TEST_INGEST]);
    plan->target = text_copy(watched->job->directory ? watched->job->directory : "its mount");
    plan->space_bytes = workload_footprint(upload_workload(watched->upload));
    plan->action = text_copy("measure the floor there with the same objects, in a new directory, "
                             "and explain the gap");
}

static int run_floor(void *data, struct error *error)
{
    const struct watched_step *step = data;
    struct watched *watched = step->watched;
    struct result *result = step->step.list->result;
    const bool measured = measure_floor(watched, result, error) == 0;
    if (!measured && !interrupt_signal())
        result_note(result, SEVERITY_WARNING, "not-measured", watched->directory,
                    "Name a directory on the server's disk after the options.",
                    "The floor was not measured: %s", error->message);
    const struct explain_job explain = {
        .measure = measured, .watched = true, .data = measured ? watched->directory : NULL};
    return explain_job_run(&explain, result, error);
}

static void release(void *state)
{
    struct watched *watched = state;
    if (watched->answer >= 0)
        close(watched->answer);
    free(watched->directory);
}

int watched_ingest_add(struct step_list *steps, const struct ingest_job *job,
                       const struct workload *workload, struct error *error)
{
    static const struct step_type types[] = {
        {sizeof(struct watched_step), describe_upload, run_upload},
        {sizeof(struct watched_step), describe_floor, run_floor},
    };
    struct upload *upload = upload_new(steps, job, workload, job->urls.items[0], error);
    if (!upload)
        return -1;
    struct watched *watched = steps_share(steps, sizeof *watched, release);
    *watched = (struct watched){job,
                                upload,
                                {.pid = job->pid, .drive = drive, .context = watched},
                                memfd_create("upload", MFD_CLOEXEC)};
    if (watched->answer < 0)
        return FAIL(error, "cannot start the upload: %s.", strerror(errno));
    if (watch_job_check(&watched->watch, error) < 0 ||
        (job->directory && ingest_offer_make(job->directory, &(struct ingest_offer){0}, error) < 0))
        return -1;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct watched_step *step = steps_add(steps, &types[i], NULL, NAN);
        step->watched = watched;
    }
    return 0;
}
