// The steps that load a disk.
#pragma once

#include "jobs/disk/measure.h"
#include "run/steps.h"

// A target that steps share. The first of them to run opens it, and the last closes it, so steps on
// several targets may come in any order.
struct disk_target {
    struct disk_session session; // before that, as it was found when it was added
    struct step_list *steps;
    const char *path;
    struct disk_mode mode;
    size_t steps_left;
    bool open;
    bool has_thorough_step; // whose time includes what is done once for the target
};

// Looks at the path without writing to it. NULL for a refusal. A target that is failing or stalled
// has a finding and a stopped session.
struct disk_target *disk_target_add(struct step_list *steps, const char *path,
                                    const struct disk_mode *mode, struct error *error);

// For other types of step, which count themselves in `steps_left`. Entering gives 1 if the target
// can be loaded, 0 if it has stopped, and -1 for a refusal. Leave it in any case.
int disk_target_enter(struct disk_target *target, struct error *error);
void disk_target_leave(struct disk_target *target);

struct disk_step {
    struct step step;
    struct disk_target *target;
    struct disk_load load; // as given, and once it has run, as found
    struct disk_options options;
    struct rate rate;                      // 0 for flat out
    const struct cpu_list *cpus;           // for each core alone; NULL for all
    const struct measurement *measurement; // once it has run, if it gave one
    bool looks_below;                      // it is the first on its target to do so
    LIST(struct disk_figure *) figures;    // that await their rounds
};

// One figure. NULL if the target cannot take the load.
struct disk_step *disk_step_add(struct disk_target *target, const struct disk_load *load,
                                const struct disk_options *options, struct error *error);

// The same at a set rate, and at the parameters that the ceiling's step found, if there is one.
struct disk_step *disk_step_add_rate(struct disk_target *target, const struct disk_load *load,
                                     const struct disk_options *options, struct rate rate,
                                     struct disk_step *ceiling, struct error *error);

// At the parameters of a ceiling: each of these CPUs alone; and 1, 2, 4... and all CPUs together.
struct disk_step *disk_step_add_cores(struct disk_step *ceiling, const struct cpu_list *cpus,
                                      const struct disk_options *options);
void disk_step_add_scaling(struct disk_step *ceiling, double seconds);

// Makes a step that has not run go on from another ceiling, on that one's target.
void disk_step_rebase(struct disk_step *step, struct disk_step *ceiling);

// What --dry-run says about a load.
void disk_plan_fill(const struct disk_session *session, const struct disk_load *load,
                    const struct disk_options *options, struct plan *plan);
