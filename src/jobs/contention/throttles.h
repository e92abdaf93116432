// Follows the cgroup rules on some processes, which can come and go during a run.
#pragma once

#include "model/timeline.h"
#include "observe/process.h"

struct followed_rule {
    struct throttle_track *track; // the timeline's
    char *directory;
    double usage;
    bool in_force;
};

// All zeros follows none.
struct throttle_watch {
    LIST(struct followed_rule) rules;
};

// Looks for the rules on these processes that concern the CPUs or a track's device.
void throttles_find(struct throttle_watch *watch, struct timeline *timeline,
                    const struct pid_list *pids);

// Fills the timeline's last sample.
void throttles_sample(struct throttle_watch *watch, const struct timeline *timeline);
void throttles_free(struct throttle_watch *watch);
