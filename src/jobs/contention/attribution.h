// Who used a disk, and who the CPUs. The tracer counts each request. Without it, the kernel gives
// only each process's bytes on all disks together, and a disk's own counts are shared out.
#pragma once

#include "base/cpu_list.h"
#include "jobs/contention/actors.h"
#include "observe/counters.h"
#include "observe/tracer.h"

// `moved` is what the disk did in `seconds`, apart from the probes' own I/O, and `places` are its
// names as open_files_places gives them.
struct user_list attribute_by_files(const struct process_table *processes,
                                    const struct text_list *places,
                                    const struct device_counters *moved, double seconds);

// From the rows of the `top` devices. Those of the `bottom` ones add who reaches them another way.
struct user_list attribute_by_trace(const struct process_table *processes,
                                    const struct traced_io_list *rows,
                                    const struct number_list *top,
                                    const struct number_list *bottom);

// The amounts are seconds of CPU.
struct user_list attribute_cpus(const struct process_table *processes, const struct cpu_list *cpus,
                                double seconds);
