// Shares out a disk's bytes, and the CPUs' time, among the processes that can have used them.
#pragma once

#include "base/cpu_list.h"
#include "model/timeline.h"
#include "observe/process_table.h"

// What a disk moved in the timeline's last sample, apart from the probes' own I/O.
struct disk_traffic {
    const char *device;             // as the tracks name it
    const struct text_list *places; // see open_files_places
    double read_bytes, write_bytes; // NAN without device counters
};

struct attribution {
    double victim_bytes, named_bytes;
};

// Both enter the heaviest processes as actors in the timeline's last sample.
struct attribution attribute_disk(struct timeline *timeline, struct process_table *processes,
                                  const struct disk_traffic *traffic);
void attribute_cpus(struct timeline *timeline, const struct process_table *processes,
                    const struct cpu_list *cpus);

// Enters a whole cgroup in the same way.
void attribute_to_cgroup(struct timeline *timeline, const char *device, const char *cgroup,
                         double bytes);
