// The probes of a recording. They run in a child process, since a disk may never answer them.
#pragma once

#include "base/cpu_list.h"
#include "jobs/contention/job.h"
#include "model/timeline.h"

struct probes;

// Adds a track to the timeline for each probe, and sets its interval. Touches no target.
struct probes *probes_plan(const struct contention_job *job, const struct cpu_list *cpus,
                           struct timeline *timeline, struct error *error);

// The mount under each track, or NULL for one that has none.
const struct mount_list *probes_mounts(const struct probes *probes);

// Makes the scratch files, reaches the peer, and leaves the probes waiting for probes_go. A dry run
// only checks the paths, and adds plans.
int probes_prepare(struct probes *probes, struct result *result, struct error *error);
void probes_go(struct probes *probes);

// Fills the timeline's last sample. Fails only if the probes' process has died.
int probes_sample(struct probes *probes, double suspended_seconds, struct error *error);

// Adds a measurement for each probe, and a finding for each that failed or no longer answers.
void probes_report(const struct probes *probes, struct result *result);

// Accepts NULL, and does not wait for a stuck probe.
void probes_free(struct probes *probes);
