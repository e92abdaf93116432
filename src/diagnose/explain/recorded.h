// What a recording shows by itself, before any ceiling is known.
#pragma once

#include "model/recording.h"
#include "model/result.h"

// Bytes that it moved over a link. The last bytes of each connection escape the samples, so what
// the interfaces carried for nobody else is added when it fits that.
double recorded_link_bytes(const struct recording *recording, bool sent);
// Those of the busier direction.
double recorded_busier_link_bytes(const struct recording *recording);
bool recorded_mostly_receives(const struct recording *recording);

// Bytes that it wrote and that reached a device.
double recorded_stored_bytes(const struct recording *recording);

// What it wrote to files. The kernel counts whole pages, or whole folios, each time that one is
// dirtied, which for small commits is many times too much.
double recorded_written_bytes(const struct recording *recording);
// What it read from the mount that it read most, without its libraries.
double recorded_read_bytes(const struct recording *recording);

// Whether most of its reads bring back what a lack of memory evicted.
bool recorded_rereads(const struct recording *recording);

// The port on which it answered most, or NULL.
const struct peer_use *recorded_clients(const struct recording *recording);

// The requests that wait for the application's answer, on average while it has clients.
double recorded_pending_requests(const struct recording *recording);
// The lowest limit of a kind, or NULL.
const struct cgroup_limit *recorded_limit(const struct recording *recording, enum limit_kind kind);
// The CPUs that it may run on, or its quota if that is less.
double recorded_allowed_cpus(const struct recording *recording);

// Makes wait records from the threads' own, and a peer from the totals of its connections.
void recorded_derive_waits(const struct recording *recording, struct wait_list *waits,
                           struct peer_use *peer);

// Whether these bytes count beside its largest flow to or from a disk or a link.
bool recorded_flow_matters(const struct recording *recording, double bytes);

// The part of its CPU time that was in the kernel.
double recorded_kernel_share(const struct recording *recording);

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

const struct device_use *recorded_device_under(const struct recording *recording,
                                               const struct mount_use *mount);

// Whether a disk test had that shape.
bool shape_is_like(struct access_shape shape, const struct measurement *disk);

// From this size on, a request's cost is its bytes and not its place or its count.
#define LARGE_REQUEST_BYTES (128.0 * 1024)
