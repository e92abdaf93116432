// Tracks with no probe, for --passive.
#pragma once

#include "jobs/contention/job.h"
#include "model/timeline.h"

// Adds a track and a mount for each of the job's directories, or without any for every device
// that has done I/O.
int passive_plan(const struct contention_job *job, struct timeline *timeline,
                 struct mount_list *mounts, struct error *error);

// The device of a track, and the layers on which a cgroup's rule would bind it.
void track_set_mount(struct track *track, const struct mount *mount);
