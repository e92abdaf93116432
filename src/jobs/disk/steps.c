#include "jobs/disk/steps.h"

#include "base/text.h"
#include "jobs/disk/burst.h"
#include "jobs/disk/read_cache.h"
#include "jobs/disk/search.h"
#include "run/leftovers.h"

// What a run on one core takes beside its window.
#define CORE_EXTRA_SECONDS 0.3

static void close_target(void *state)
{
    struct disk_target *target = state;
    disk_session_close(&target->session);
    target->open = false;
}

struct disk_target *disk_target_add(struct step_list *steps, const char *path,
                                    const struct disk_mode *mode, struct error *error)
{
    struct disk_target *target = steps_share(steps, sizeof *target, close_target);
    target->steps = steps;
    target->path = path;
    target->mode = *mode;
    if (path)
        leftovers_sweep(path, steps->dry_run, steps->result);
    struct disk_mode looking = *mode;
    looking.target.dry_run = true;
    const int status = disk_session_open(&target->session, path, &looking, steps->result, error);
    // What was found stays for planning, while the descriptor and the mount are let go.
    struct target found = target->session.target;
    target->session.target.written = (struct extents){0};
    disk_session_close(&target->session);
    found.fd = -1;
    found.mount = NULL;
    target->session.target = found;
    return status < 0 ? NULL : target;
}

int disk_target_enter(struct disk_target *target, struct error *error)
{
    struct result *result = target->steps->result;
    if (target->open || target->session.stopped)
        return !target->session.stopped;
    // A stall has been reported, and would only be waited for again.
    if (target->path && result_find(result, "stalled", target->path))
        return 0;
    close_target(target);
    target->open = true;
    if (disk_session_open(&target->session, target->path, &target->mode, result, error) < 0)
        return -1;
    return !target->session.stopped;
}

void disk_target_leave(struct disk_target *target)
{
    if (--target->steps_left == 0)
        close_target(target);
}

static int run_on_target(struct disk_step *step, void (*measure)(struct disk_step *step),
                         struct error *error)
{
    const int ready = disk_target_enter(step->target, error);
    if (ready > 0)
        measure(step);
    if (!step->step.in_rounds)
        disk_target_leave(step->target);
    return MIN(ready, 0);
}

static const struct measurement *add_figure(struct disk_step *step, struct disk_load *load)
{
    struct disk_figure *figure = alloc_zeroed(1, sizeof *figure);
    const bool can_wait = disk_figure_begin(figure, &step->target->session, load, &step->options);
    const struct measurement *measurement = figure->measurement;
    *load = figure->load;
    // A figure goes on from its ceiling's evidence, so it cannot finish before that.
    const struct step *ceiling = step->step.base;
    if (step->options.interleaved && (can_wait || (ceiling && ceiling->in_rounds))) {
        LIST_PUSH(step->figures, figure);
        step->step.in_rounds = true;
    } else {
        disk_figure_finish(figure, true);
        free(figure);
    }
    return measurement;
}

static bool take_rounds(void *data, bool late)
{
    const struct disk_step *step = data;
    bool taken = false;
    FOR_EACH (figure, step->figures)
        taken |= disk_figure_round(figure, late);
    return taken;
}

static void finish_figures(void *data)
{
    const struct disk_step *step = data;
    FOR_EACH (figure, step->figures) {
        disk_figure_finish(figure, false);
        free(figure);
    }
    free((void *)step->figures.items);
    disk_target_leave(step->target);
}

static struct disk_step *add(struct disk_target *target, const struct step_type *type,
                             struct disk_step *ceiling, double seconds)
{
    struct disk_step *step = steps_add(target->steps, type, ceiling, seconds);
    step->target = target;
    target->steps_left++;
    return step;
}

// The step's load with all that can be chosen filled in. A rate in bytes needs a block before it is
// a rate of operations.
static struct disk_load load_of(const struct disk_step *step)
{
    const struct disk_session *session = &step->target->session;
    const struct disk_step *ceiling = step->step.base;
    const struct rate rate = step->rate;
    struct disk_load load = ceiling ? ceiling->load : step->load;
    if (rate.unit == RATE_SHARE && ceiling && ceiling->measurement) {
        load.ops_per_second = rate.value * ceiling->measurement->ops_per_second;
    } else if (rate.unit != RATE_SHARE && rate.value > 0) {
        struct disk_load chosen = load;
        chosen.ops_per_second = 1;
        disk_load_choose(session, &chosen);
        load.block_bytes = chosen.block_bytes;
        load.ops_per_second =
            rate.unit == RATE_OPERATIONS ? rate.value : rate.value / (double)load.block_bytes;
    }
    disk_load_choose(session, &load);
    return load;
}

static void describe_load(const void *data, struct plan *plan)
{
    const struct disk_step *step = data;
    const struct disk_load load = load_of(step);
    disk_plan_fill(&step->target->session, &load, &step->options, plan);
    const struct target *target = &step->target->session.target;
    if (!step->looks_below || !target->writable)
        return;
    plan->space_bytes = fmax(plan->space_bytes, (double)target->size);
    text_append(&plan->action,
                "; first, write for %s to up to %s, and behind a cache take longer%s",
                format_seconds(BURST_SECONDS).text, format_size((double)target->size).text,
                target->kind == TARGET_DIRECTORY && !step->target->mode.target.size
                    ? " and up to half of the free space"
                    : "");
}

static void measure_load(struct disk_step *step)
{
    const struct disk_step *ceiling = step->step.base;
    step->load = load_of(step);
    step->options.like = ceiling ? ceiling->measurement : NULL;
    if (!(step->options.seconds > 0) &&
        disk_spoils_other_loads(&step->target->session, &step->load))
        steps_take_rounds(step->step.list, 0);
    step->measurement = add_figure(step, &step->load);
}

static int run_load(void *step, struct error *error)
{
    return run_on_target(step, measure_load, error);
}

struct disk_step *disk_step_add_rate(struct disk_target *target, const struct disk_load *load,
                                     const struct disk_options *options, struct rate rate,
                                     struct disk_step *ceiling, struct error *error)
{
    static const struct step_type type = {sizeof(struct disk_step), describe_load, run_load,
                                          take_rounds, finish_figures};
    struct disk_step *step = add(target, &type, ceiling, 0);
    step->load = *load;
    step->rate = rate;
    step->options = *options;
    step->options.offered_share = rate.unit == RATE_SHARE ? rate.value : 0;
    const struct disk_load chosen = load_of(step);
    const struct disk_load unsearched = {load->test, load->commit, 1, 1, 1};
    step->step.seconds = disk_measure_seconds(rate.value > 0 ? &unsearched : &chosen, options);
    // A long write, a look for a read cache, and a long run of small requests.
    if (!(options->seconds > 0) && !target->has_thorough_step && !target->mode.no_op &&
        load->test != DISK_FILES) {
        step->step.seconds += 2 * BURST_SECONDS + READ_CACHE_SECONDS;
        target->has_thorough_step = step->looks_below = true;
    }
    if (steps_check_length(target->steps, 1, error) < 0 ||
        rate_check_window(chosen.ops_per_second, disk_options_plan(options).seconds, error) < 0)
        return NULL;
    return disk_load_check(&target->session, &chosen, error) < 0 ? NULL : step;
}

struct disk_step *disk_step_add(struct disk_target *target, const struct disk_load *load,
                                const struct disk_options *options, struct error *error)
{
    return disk_step_add_rate(target, load, options, (struct rate){0}, NULL, error);
}

// A depth that was searched is shared out again, so that neither one worker is starved nor many
// put more in flight than the disk can drain.
static struct disk_load with_workers(const struct disk_step *ceiling, uint64_t workers)
{
    struct disk_load load = ceiling->load;
    const bool depth_is_free = text_list_has(&ceiling->measurement->searched, "depth");
    if (depth_is_free && workers == 1)
        load.depth = MIN(load.depth * load.workers, DISK_MAX_DEPTH);
    load.workers = workers;
    while (depth_is_free && load.depth > 1 &&
           ((double)(load.depth * workers) >
                ceiling->measurement->ops_per_second * DISK_DRAIN_SECONDS ||
            disk_load_threads(&ceiling->target->session, &load) > DISK_MAX_THREADS))
        load.depth /= 2;
    return load;
}

static void measure_cores(struct disk_step *step)
{
    struct disk_session *session = &step->target->session;
    const struct disk_step *ceiling = step->step.base;
    step->options.like = ceiling->measurement;
    for (size_t i = 0; ceiling->measurement && i < session->cpus.count; i++) {
        if (step->cpus && !cpu_list_has(step->cpus, session->cpus.ids[i]))
            continue;
        struct disk_load alone = with_workers(ceiling, 1);
        alone.first_cpu = i;
        add_figure(step, &alone);
    }
}

static int run_cores(void *step, struct error *error)
{
    return run_on_target(step, measure_cores, error);
}

struct disk_step *disk_step_add_cores(struct disk_step *ceiling, const struct cpu_list *cpus,
                                      const struct disk_options *options)
{
    static const struct step_type type = {sizeof(struct disk_step), NULL, run_cores, take_rounds,
                                          finish_figures};
    const double seconds =
        options->seconds > 0 ? options->seconds : MIN_ROUNDS * options->round_seconds;
    const double cores = (double)(cpus ? cpus : &ceiling->target->session.cpus)->count;
    struct disk_step *step =
        add(ceiling->target, &type, ceiling, cores * (seconds + CORE_EXTRA_SECONDS));
    step->cpus = cpus;
    step->options = *options;
    step->options.scope = SCOPE_CORE;
    return step;
}

static void measure_scaling(struct disk_step *step)
{
    struct disk_session *session = &step->target->session;
    const struct disk_step *ceiling = step->step.base;
    step->options.like = ceiling->measurement;
    for (uint64_t workers = 1; ceiling->measurement;
         workers = MIN(workers * 2, session->cpus.count)) {
        struct disk_load together = with_workers(ceiling, workers);
        struct error no_room;
        if (disk_load_check(session, &together, &no_room) < 0 ||
            !disk_measure(session, &together, &step->options) || workers == session->cpus.count)
            return;
    }
}

static int run_scaling(void *step, struct error *error)
{
    return run_on_target(step, measure_scaling, error);
}

void disk_step_add_scaling(struct disk_step *ceiling, double seconds)
{
    static const struct step_type type = {sizeof(struct disk_step), .run = run_scaling};
    const double runs = ceil(log2((double)ceiling->target->session.cpus.count)) + 1;
    add(ceiling->target, &type, ceiling, runs * (seconds + CORE_EXTRA_SECONDS))->options =
        (struct disk_options){seconds, .scope = SCOPE_STEP, .stage = "scaling"};
}

void disk_step_rebase(struct disk_step *step, struct disk_step *ceiling)
{
    ceiling->target->steps_left++;
    disk_target_leave(step->target);
    step->target = ceiling->target;
    step->step.base = ceiling;
}
