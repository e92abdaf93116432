// Follows the traffic beside a timeline's round-trip probe, and the processes that cause it.
#pragma once

#include "model/timeline.h"
#include "observe/process_table.h"

struct link_watch;

// NULL if there is no such probe; the others accept that.
struct link_watch *link_watch_start(struct timeline *timeline);
void link_watch_sample(struct link_watch *watch, const struct process_table *processes);

// Whether a busy connection has lately turned up that no known process holds.
bool link_watch_wants_owner(const struct link_watch *watch);
void link_watch_free(struct link_watch *watch);
