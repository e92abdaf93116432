// Reads the kernel's counters into a timeline. It never touches the directories themselves.
#pragma once

#include "base/cpu_list.h"
#include "model/timeline.h"
#include "observe/named_cgroup.h"
#include "observe/tracer.h"

struct sampler;

// Takes the first readings. The timeline has all its tracks, and `mounts` holds the mount of each,
// or NULL. All of them must outlive the sampler. The tracer may be NULL.
struct sampler *sampler_start(struct timeline *timeline, const struct mount_list *mounts,
                              const struct cpu_list *cpus, const struct named_cgroup *cgroup,
                              struct tracer *tracer);

// Fills the timeline's last sample, whose end has been set.
void sampler_take(struct sampler *sampler);

// Whether the victim and all of its descendants have ended.
bool sampler_victim_gone(const struct sampler *sampler);

// Accepts NULL.
void sampler_free(struct sampler *sampler);
