// Follows the disks under a timeline's tracks: what each did, and for whom.
#pragma once

#include "model/timeline.h"
#include "observe/cpu_budget.h"
#include "observe/process_table.h"
#include "observe/tracer.h"

struct disk_watch;

// `mounts` holds the mount of each track, or NULL. The tracer may be NULL.
struct disk_watch *disk_watch_start(struct timeline *timeline, const struct mount_list *mounts,
                                    struct tracer *tracer);

// Both fill the timeline's last sample: first the counters, and then who caused them.
void disk_watch_count(struct disk_watch *watch);
void disk_watch_attribute(struct disk_watch *watch, const struct process_table *processes,
                          enum urgency urgency);

// Between those two: whether a busy disk has lately done much more than its known users account
// for.
bool disk_watch_wants_owner(const struct disk_watch *watch);

// Whether the tracer covers every disk, so that nobody's open files matter.
bool disk_watch_is_traced(const struct disk_watch *watch);
void disk_watch_free(struct disk_watch *watch);
