// Single blocks of a device, read at random to learn about it. It is only ever opened read-only,
// and of what is read nothing is kept but whether it was all zeros.
#pragma once

#include "run/target.h"

// A thin device answers for blocks that were never written without any I/O. This narrows
// `written` to the parts in which no sample was blank, and returns the share of such samples.
double device_find_written(struct target *target);

// The device's other blocks, set against some of the target's own.
struct cold_reference {
    bool taken;     // the device could be read, and had other data
    bool is_colder; // that data was far slower, but only the first time
    double own_ns, cold_ns;
};

struct cold_reference device_cold_reference(struct target *target, const struct extents *own);
