// The probes of a recording. They run in a child process, since a disk may never answer them.
#pragma once

#include "base/cpu_list.h"
#include "jobs/contention/job.h"
#include "model/timeline.h"

struct probes;

// The device of a track, and the layers on which a cgroup's rule would bind it.
void track_set_mount(struct track *track, const struct mount *mount);

// For --passive, in place of probes: adds a track and a mount for each of the job's directories, or
// without any for every device that has done I/O.
int passive_plan(const struct contention_job *job, struct timeline *timeline,
                 struct mount_list *mounts, struct error *error);

// Adds a track for each probe, with its mount or NULL, and sets the interval. Touches no target.
struct probes *probes_plan(const struct contention_job *job, const struct cpu_list *cpus,
                           struct timeline *timeline, struct mount_list *mounts,
                           struct error *error);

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
