// What a recording shows by itself, before any ceiling is known.
#pragma once

#include "model/recording.h"
#include "model/result.h"

// Adds the measurement that sums up a recording, and the findings about it.
struct measurement *recorded_summarise(struct result *result, struct recording *recording);

// Bytes that it moved over a link. The last bytes of each connection escape the samples, so what
// the interfaces carried for nobody else is added when it fits that.
double recorded_link_bytes(const struct recording *recording, bool sent);

// Bytes that it wrote and that reached a device.
double recorded_stored_bytes(const struct recording *recording);

// Whether these bytes count beside its largest flow to or from a disk or a link.
bool recorded_flow_matters(const struct recording *recording, double bytes);

// Running plus waiting to run, as a share of the run.
double recorded_thread_load(const struct recording *recording, const struct thread_record *thread);
// The thread for which that is highest, or NULL.
const struct thread_record *recorded_busiest_thread(const struct recording *recording);

// The thread that spent longest in this kind of wait, or NULL if none did.
const struct thread_record *recorded_longest_waiter(const struct recording *recording,
                                                    enum wait_kind kind);

// How it used its main mount. All zeros is "not known".
struct access_shape {
    double request_bytes; // at the device
    bool random;
};

struct access_shape recorded_shape(const struct recording *recording, bool writing);

// The busiest device under its main mount, or NULL.
const struct device_use *recorded_device(const struct recording *recording, bool writing);

bool is_random_test(const struct measurement *disk);

// Whether a disk test had that shape.
bool shape_is_like(struct access_shape shape, const struct measurement *disk);

// From this size on, a request's cost is its bytes and not its place or its count.
#define LARGE_REQUEST_BYTES (128.0 * 1024)
