// Turns a checklist's recorded evidence into its lines and findings.
#pragma once

#include "model/checklist.h"
#include "model/result.h"

// Whether a volume was expected there, and none is mounted.
static inline bool soundness_mount_missing(const struct checklist *checklist)
{
    return checklist->expect_mount && !checklist->trials.space.mount_point;
}

// Whether there is any sense in writing there: not on a read-only, full or missing volume.
bool soundness_worth_trying(const struct checklist *checklist);

// Whether the trials left it fit for a load.
bool soundness_worth_measuring(const struct checklist *checklist);

// What the mount is.
void soundness_judge_identity(struct checklist *checklist, const struct machine *machine,
                              struct result *result);

// What it does and keeps. A trial that never ran gives "cannot tell".
void soundness_judge_behaviour(struct checklist *checklist, const struct machine *machine,
                               struct result *result);

// Sets the requirement's value, interval and outcome. It passes or fails only if the whole 95%
// interval is on one side of the threshold, as its tolerance moves it. A suspect figure never
// passes.
void enough_weigh(struct requirement *requirement, const struct measurement *measurement);

// Adds a line for each requirement, weighed by the measurement that it cites, and the findings.
void enough_judge(struct checklist *checklist, struct result *result);

// Sets each checklist's outcome and rank: sound before unsound, and then by sequential writes.
void soundness_rank(struct result *result);
