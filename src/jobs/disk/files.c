#include "jobs/disk/files.h"

#include "base/progress.h"
#include "base/text.h"
#include "jobs/disk/run.h"
#include "kernels/files.h"
#include "run/workdir.h"

#define MAX_FILES 100000
#define LATER_PHASE_SECONDS 0.7 // reading and deleting are far quicker than creating
#define REMOVAL_SECONDS 10

static const struct {
    const char *stage;
    enum direction direction;
} phases[FILES_PHASE_COUNT] = {
    {"create", DIRECTION_WRITE},
    {"read", DIRECTION_READ},
    {"delete", DIRECTION_MIXED},
};

// Deleting moves no data, so it has a rate of files only.
static void forget_bytes(struct measurement *measurement)
{
    measurement->disk->counters.issued_read_bytes = 0;
    measurement->bytes = measurement->bytes_per_second = measurement->cpu.ns_per_byte = NAN;
    measurement->series.interval_seconds = NAN;
    measurement->series.bytes_per_second.count = 0;
}

static void note_early_end(struct disk_session *session, const struct measurement *created,
                           const struct disk_options *options)
{
    if (session->stopped || !(created->seconds < 0.9 * options->seconds))
        return;
    result_note_on(session->result, created, SEVERITY_INFO, "fewer-files", created->target, NULL,
                   "files on %s ended after %s of the %s asked for, at its limit of %.0f "
                   "files: the room for scratch data, or %d at most.",
                   created->target, format_seconds(created->seconds).text,
                   format_seconds(options->seconds).text, created->ops, MAX_FILES);
}

static struct measurement *run_phase(struct disk_session *session, const struct disk_load *load,
                                     struct disk_options options, const struct worker_group *group,
                                     uint64_t *counts)
{
    const enum files_phase phase = ((const struct files_parameters *)group->parameters)->phase;
    struct window_plan plan = disk_options_plan(&options);
    // Every file is counted, and there may be few of them.
    plan.warm_up_seconds = 0;
    if (phase != FILES_CREATE)
        plan = (struct window_plan){.seconds = LATER_PHASE_SECONDS, .interval_seconds = 0.002};
    struct measurement *measurement = disk_measurement_new(session, load);
    measurement->direction = phases[phase].direction;
    text_set(&measurement->engine, "sync");
    measurement->disk->buffered = true;
    measurement->disk->direct_refused = measurement->disk->polled = measurement->disk->sqpoll =
        false;
    progress_activity("files on %s: %s", session->target.path, phases[phase].stage);
    struct worker_pool *pool =
        disk_run_group(session, group, phase == FILES_CREATE, &plan, measurement);
    if (!pool) {
        schema_free(&measurement_schema, measurement);
        return NULL;
    }
    for (size_t i = 0; phase == FILES_CREATE && i < group->workers; i++) {
        const struct phase_counters *counters = pool_worker(pool, i)->counters;
        counts[i] = counters[PHASE_WINDOW].ops + counters[PHASE_DRAIN].ops;
    }
    pool_free(pool);
    if (phase == FILES_DELETE)
        forget_bytes(measurement);
    options.stage = phases[phase].stage;
    return disk_conclude(session, measurement, &options);
}

struct measurement *disk_files_measure(struct disk_session *session, const struct disk_load *load,
                                       const struct disk_options *options)
{
    const struct target *target = &session->target;
    struct workdir workdir;
    struct error error;
    if (workdir_make(&workdir, target->path, &error) < 0) {
        disk_session_stop(session, "files", &error);
        return NULL;
    }
    const uint64_t space = target->side_bytes + (target->reserved ? 0 : target->size);
    const uint64_t most =
        MIN(MIN(space / roundup(load->block_bytes, 4096), target->side_files), MAX_FILES);
    uint64_t *counts = alloc_zeroed(load->workers, sizeof *counts);
    int *cpus = alloc_zeroed(load->workers, sizeof *cpus);
    for (size_t i = 0; i < load->workers; i++) {
        counts[i] = MAX(most / load->workers, 1);
        cpus[i] = session->cpus.ids[(load->first_cpu + i) % session->cpus.count];
    }
    struct files_parameters parameters = {workdir.path, FILES_CREATE, load->block_bytes, counts};
    const struct worker_group group = {&files_kernel, &parameters, (unsigned)load->workers, cpus,
                                       load->block_bytes};
    struct measurement *created = run_phase(session, load, *options, &group, counts);
    note_early_end(session, created, options);
    while (++parameters.phase < FILES_PHASE_COUNT && !session->stopped)
        run_phase(session, load, *options, &group, counts);
    workdir_remove(&workdir, target->stalled ? 0 : REMOVAL_SECONDS);
    free(cpus);
    free(counts);
    return created;
}
