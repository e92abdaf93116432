#include "jobs/fio/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/fio/group.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/read_cache.h"
#include "jobs/fio/options.h"
#include "jobs/fio/run.h"
#include "run/recency.h"
#include "run/window.h"

// What a group takes beside its window: starting, draining, and a trial at more depth.
#define EXTRA_SECONDS 1.5
// A shorter job has no steady rate that further trials could explain.
#define MIN_EXPLAINED_SECONDS 0.5

struct job_step {
    struct step step;
    const struct fio_load *load;
};

struct group_step {
    struct step step;
    const struct fio_load *loads;
    size_t count;
};

static double seconds_of_job(const struct fio_job *job)
{
    return job->seconds > 0 ? job->delay_seconds + job->ramp_seconds + job->seconds : NAN;
}

// A named file is the same for every clone.
static size_t file_count(const struct fio_load *load)
{
    return load->job->filename ? 1 : load->clones.count;
}

static void describe_work(const struct fio_load *load, char **text)
{
    const struct fio_job *job = load->job;
    text_set(text, "%s: %s %s blocks at depth %ju", job->name, job->direct ? "direct" : "buffered",
             format_size((double)fio_block_bytes(job)).text, (uintmax_t)job->depth);
    if (job->clones > 1)
        text_append(text, " in each of %ju clones", (uintmax_t)job->clones);
    if (job->reads && job->writes)
        text_append(text, ", %ju%% reads", (uintmax_t)job->read_percent);
    for (enum disk_side side = 0; side < DISK_SIDES; side++)
        if (fio_cap(load, side) > 0)
            text_append(text, ", at most %s %s a second", format_count(fio_cap(load, side)).text,
                        side == DISK_READS ? "reads" : "writes");
    const uint64_t every = fio_sync_every(job);
    if (job->writes && every)
        text_append(text, every > 1 ? ", a sync every %ju writes" : ", a sync after each",
                    (uintmax_t)every);
    const double ops = (double)load->clones.items[0].ops * (double)job->clones;
    if (ops > 0)
        text_append(text, ", until it has moved %s",
                    format_size(ops * (double)fio_block_bytes(job)).text);
}

// A reader gets written blocks, since holes never reach the disk. So does a writer for which fio
// would find them.
static bool is_filled(const struct fio_job *job, const struct fio_file *file)
{
    return job->reads || job->overwrite || file->laid_out;
}

static void describe_job(const void *data, struct plan *plan)
{
    const struct fio_load *load = ((const struct job_step *)data)->load;
    const struct fio_job *job = load->job;
    const struct fio_file *file = fio_first_file(load);
    const size_t files = file_count(load);
    const struct label size = format_size((double)file->bytes);
    plan->name = text_copy(job->name);
    plan->test = text_copy(test_names[fio_test(job)]);
    plan->target = text_copy(file->path);
    plan->space_bytes = file->scratch || job->writes ? (double)file->bytes * (double)files : 0;
    describe_work(load, &plan->action);
    if (file->scratch)
        text_append(&plan->action, "; on %zu nameless scratch file%s of %s%s", files,
                    plural((double)files), size.text,
                    is_filled(job, file) ? ", filled beforehand" : "");
    else if (job->writes)
        text_append(&plan->action, "; OVERWRITE up to the first %s of the device", size.text);
    else
        text_append(&plan->action, "; read the first %s, and write nothing", size.text);
}

static void lay_out(const struct fio_job *job, const struct fio_file *file)
{
    struct disk_session *session = &file->target->session;
    const bool filled = is_filled(job, file);
    const struct disk_load like = {filled ? DISK_RAND_READ : DISK_SEQ_WRITE, .block_bytes = 4 * KIB,
                                   .depth = 1, .workers = 1, .overwrite = true};
    if (file->scratch && (filled || !job->no_fallocate))
        disk_prepare(session, &like, 0, 0);
    if (file->scratch && !job->keeps_cache && !session->stopped)
        target_cached_share(&session->target, true);
}

static int prepare_job(void *data, struct error *error)
{
    const struct fio_load *load = ((const struct job_step *)data)->load;
    for (size_t i = 0; i < file_count(load); i++) {
        const struct fio_file *file = load->clones.items[i].file;
        const int ready = disk_target_enter(file->target, error);
        if (ready < 0)
            return -1;
        if (ready)
            lay_out(load->job, file);
    }
    return 0;
}

static bool can_run(const struct group_step *step)
{
    for (size_t i = 0; i < step->count; i++)
        FOR_EACH (clone, step->loads[i].clones)
            if (!clone.file->target->open || clone.file->target->session.stopped)
                return false;
    return !interrupt_signal();
}

static void mark_written(const struct fio_load *load)
{
    FOR_EACH (clone, load->clones) {
        struct disk_session *session = &clone.file->target->session;
        const uint64_t end = clone.offset + clone.blocks * fio_block_bytes(load->job);
        const struct extent whole_pages = {roundup(clone.offset, 4 * KIB),
                                           end / (4 * KIB) * (4 * KIB)};
        if (!clone.file->scratch || whole_pages.start >= whole_pages.end)
            continue;
        extents_add(&session->target.written, whole_pages.start, whole_pages.end);
        recency_touch(&session->below.recency, whole_pages);
    }
}

// Of what a job reads in an existing file or device.
static double blank_share(const struct fio_load *load)
{
    const struct target *target = &fio_session(load)->target;
    double all = 0;
    double written = 0;
    FOR_EACH (clone, load->clones) {
        const uint64_t end = clone.offset + clone.blocks * fio_block_bytes(load->job);
        all += (double)(end - clone.offset);
        FOR_EACH (extent, target->written)
            written +=
                fmax((double)MIN(extent.end, end) - (double)MAX(extent.start, clone.offset), 0);
    }
    return target->writable ? 0 : 1 - written / all;
}

static int run_jobs(const struct group_step *step, bool deeper, struct fio_figure *figures,
                    struct error *error)
{
    struct fio_run *runs = alloc_zeroed(step->count, sizeof *runs);
    for (size_t i = 0; i < step->count; i++)
        runs[i] = (struct fio_run){&step->loads[i], deeper};
    progress_activity("%s%s: %s", step->loads[0].job->name, step->count > 1 ? " and others" : "",
                      deeper ? "trying more depth" : "measuring");
    const int status = fio_run_together(runs, step->count, error);
    for (size_t i = 0; i < step->count; i++) {
        const struct fio_load *load = runs[i].load;
        struct measurement *measurement = runs[i].measurement;
        if (deeper) {
            if (measurement && !measurement->incomplete)
                figures[i].deeper_bytes_per_second = measurement->bytes_per_second;
            schema_free(&measurement_schema, measurement);
            continue;
        }
        figures[i] = (struct fio_figure){
            measurement,          load->job->new_group, runs[i].last_sync_seconds,
            runs[i].forced_syncs, blank_share(load),    NAN};
        if (runs[i].covered)
            mark_written(load);
    }
    free(runs);
    return status;
}

// Looks for the caches that counters cannot show: the page cache under direct I/O, and one below
// this machine. That look overwrites a little, so a device that the jobs write to gets none.
static void look_for_caches(const struct fio_load *load, struct measurement *measurement)
{
    const struct fio_job *job = load->job;
    struct disk_session *session = fio_session(load);
    struct target *target = &session->target;
    const bool scratch = fio_first_file(load)->scratch;
    if (job->direct && scratch && !job->keeps_cache)
        measurement->disk->cached_share = target_cached_share(target, false);
    if (!job->reads || measurement->seconds < MIN_EXPLAINED_SECONDS || !target->direct ||
        target->mount->memory_backed || measurement->disk->unwritten ||
        (target->writable && !scratch))
        return;
    if (!session->below.read_cache && !disk_find_read_cache(session, false))
        return;
    measurement->disk->cache = schema_copy(&cache_below_schema, session->below.read_cache);
}

// Other hosts would be stopping meanwhile, and that gain would pass for the gain from depth.
static bool can_try_deeper(const struct group_step *step, const struct fio_figure *figures)
{
    bool long_enough = false;
    for (size_t i = 0; i < step->count; i++)
        long_enough |=
            figures[i].measurement && figures[i].measurement->seconds >= MIN_EXPLAINED_SECONDS;
    return long_enough && can_run(step) && !window_has_gate() && fio_has_io_uring(step->loads);
}

// One job that is missing would make the others' figures those of another load.
static int run_group(void *data, struct error *error)
{
    const struct group_step *step = data;
    struct fio_figure *figures = alloc_zeroed(step->count, sizeof *figures);
    int status = can_run(step) ? run_jobs(step, false, figures, error) : 0;
    for (size_t i = 0; status == 0 && i < step->count && can_run(step); i++)
        if (figures[i].measurement)
            look_for_caches(&step->loads[i], figures[i].measurement);
    if (status == 0 && can_try_deeper(step, figures) &&
        fio_needs_deeper_trial(figures, step->count))
        status = run_jobs(step, true, figures, error);
    fio_conclude(step->step.list->result, figures, step->count);
    free(figures);
    for (size_t i = 0; i < step->count; i++)
        for (size_t file = 0; file < file_count(&step->loads[i]); file++)
            disk_target_leave(step->loads[i].clones.items[file].file->target);
    return status;
}

static void describe_group(const void *data, struct plan *plan)
{
    plan->test = text_copy(role_names[ROLE_TOGETHER]);
    plan->action =
        text_format("run the %zu jobs above at once", ((const struct group_step *)data)->count);
}

static void add_group(struct step_list *steps, const struct fio_load *loads, size_t count)
{
    static const struct step_type job = {sizeof(struct job_step), describe_job, prepare_job};
    static const struct step_type alone = {sizeof(struct group_step), .run = run_group};
    static const struct step_type together = {sizeof(struct group_step), describe_group, run_group};
    struct job_step *last = NULL;
    double seconds = 0;
    double looking_seconds = 0;
    for (const struct fio_load *load = loads; load < loads + count; load++) {
        last = steps_add(steps, &job, NULL, count == 1 ? 0 : NAN);
        last->load = load;
        for (size_t i = 0; i < file_count(load); i++)
            load->clones.items[i].file->target->steps_left++;
        looking_seconds += load->job->reads ? READ_CACHE_SECONDS : 0;
        const double own = seconds_of_job(load->job);
        seconds = known(own + seconds) ? fmax(seconds, own) : NAN;
    }
    struct group_step *group = steps_add(steps, count == 1 ? &alone : &together, last,
                                         seconds + looking_seconds + EXTRA_SECONDS);
    group->loads = loads;
    group->count = count;
}

static int check_engine(const struct fio_load *load, struct error *error)
{
    const struct fio_job *job = load->job;
    struct cpu_list cpus;
    if (fio_cpus(load, &cpus, error) < 0)
        return -1;
    if (fio_has_io_uring(load))
        return 0;
    if (job->polled || job->sqpoll)
        return REFUSE(error, "hipri and sqthread_poll need io_uring, which is not allowed here.");
    bool enough = fio_threads(load) <= MAX_WORKERS;
    FOR_EACH (clone, load->clones)
        enough &= clone.blocks >= job->depth && (!clone.ops || clone.ops >= job->depth);
    if (!enough)
        return REFUSE(error,
                      "without io_uring it takes %ju threads, which is over %d or more than it "
                      "has blocks. Lower iodepth or numjobs.",
                      (uintmax_t)fio_threads(load), MAX_WORKERS);
    return 0;
}

static int check_loads(const struct fio_layout *layout, struct fio_jobs *jobs, struct error *error)
{
    double memory = 0;
    for (size_t i = 0; i < layout->loads.count; i++) {
        const struct fio_load *load = &layout->loads.items[i];
        const struct fio_job *job = load->job;
        const double threads = (double)fio_threads(load);
        const uint64_t depth = fio_has_io_uring(load) ? job->depth : 1;
        memory =
            pool_memory_bytes(threads, (double)disk_buffer_bytes(fio_block_bytes(job), depth)) +
            (i > 0 && load[-1].group == load->group ? memory : 0);
        if (check_engine(load, error) < 0 ||
            budget_check_memory(memory, "the buffers for bs, iodepth and numjobs", error) < 0)
            return fio_blame(job, job->where, error);
        if (job->engine == FIO_LIBAIO)
            fio_override(jobs, "ioengine=libaio", job->where,
                         threads > (double)job->clones
                             ? "runs it on a thread for each operation in flight"
                         : fio_has_io_uring(load) ? "runs it on io_uring"
                                                  : "runs it with plain system calls");
        if (!job->direct && !job->keeps_cache && !fio_first_file(load)->scratch)
            fio_override(jobs, "invalidate", job->where,
                         "drops only its own scratch files from the page cache");
    }
    return 0;
}

static void release(void *layout)
{
    fio_layout_free(layout);
}

int fio_job_add(struct step_list *steps, struct fio_jobs *jobs, const struct fio_consent *consent,
                struct error *error)
{
    struct fio_layout *layout = steps_share(steps, sizeof *layout, release);
    if (fio_layout_make(layout, jobs, consent, steps, error) < 0 ||
        check_loads(layout, jobs, error) < 0)
        return -1;
    const struct fio_load *loads = layout->loads.items;
    for (size_t first = 0, end = 0; first < layout->loads.count; first = end) {
        while (end < layout->loads.count && loads[end].group == loads[first].group)
            end++;
        add_group(steps, loads + first, end - first);
    }
    FOR_EACH (override, jobs->overrides)
        result_note(steps->result, SEVERITY_INFO, "option-overridden", override.option, NULL,
                    "%s (%s): ioceil %s.", override.option, override.where, override.instead);
    return 0;
}
