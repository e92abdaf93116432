// Enters in a timeline how much of each cgroup limit was used.
#pragma once

#include "model/timeline.h"
#include "observe/limit_watch.h"

// Fills the last sample, for the limits that concern the CPUs or a track's device.
void throttles_sample(struct limit_watch *watch, struct timeline *timeline);
