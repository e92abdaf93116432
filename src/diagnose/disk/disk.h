// Judges a disk measurement by the evidence that it carries.
#pragma once

#include "model/disk_detail.h"
#include "model/result.h"

#define DISK_REAL_GAIN 1.2 // from more depth or workers: the rate was still climbing

// Sets `trust` and its evidence.
void disk_judge_trust(struct measurement *measurement);

// Sets `limit` and its evidence, after the trust.
void disk_judge_limit(struct measurement *measurement);

// The I/O rule of which the run itself used the largest share, and that share; or NULL.
const struct cgroup_limit *disk_nearest_rule(const struct measurement *measurement, double *share);

// Adds the findings that follow from a judged measurement.
void disk_note_findings(struct result *result, const struct measurement *measurement);

// For a figure whose window the user set.
void disk_note_not_ruled_out(struct result *result, const struct measurement *measurement);

// Adds faster-mount for each target that writes much more slowly than the best.
void disk_note_faster_mount(struct result *result);

// The signs that findings share with the trust.
bool disk_went_through_cache(const struct measurement *measurement);
bool disk_skipped_flushes(const struct measurement *measurement);
