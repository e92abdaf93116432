// Which figures are ceilings, and which of those apply to a run.
#pragma once

#include "diagnose/explain/run.h"

struct ceilings {
    struct measurement_set disks, links, links_per_node, ladders;
    struct measurement_set request_rates; // a disk's IOPS or commits, whatever their size
};

// Sorts the result's figures, and notes those that look like ceilings and are not.
void ceilings_collect(struct result *result, struct ceilings *ceilings);
void ceilings_free(struct ceilings *ceilings);

// Each adds the run's bounds of one kind.
void bound_by_disks(struct run *run, const struct measurement_set *disks);
void bound_by_links(struct run *run, const struct ceilings *ceilings);
void bound_by_ladders(struct run *run, const struct measurement_set *ladders);
void bound_by_requests(struct run *run, const struct measurement_set *rates);
void bound_by_limits(struct run *run);

// A bound from a measurement, allowing `nodes` times its rate and `copies` of each byte.
struct bound *bound_from(struct run *run, const struct measurement *ceiling, enum cause cause,
                         double used, double nodes, double copies);

// Such as "seq-write" or "dd in runs.txt". The caller frees it.
char *origin_of(const struct measurement *figure);
// Whether each small write waited to be durable.
bool counts_commits(const struct measurement *figure);
// Operations a second, from bytes where the tool gave only those.
double request_rate_of(const struct measurement *figure);
// How surely the run's data is on that disk: above 0 for the closer match, 0 if nothing tells, and
// below 0 if it is elsewhere.
int disk_closeness(const struct run *run, const struct measurement *disk);

// Names the imported figures that no run was set against, with the reason.
void note_unused_figures(struct result *result);
// Notes a disk that writes much faster than another.
void note_faster_mount(struct result *result, const struct measurement_set *disks);
