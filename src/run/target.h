// What a disk test is aimed at. A directory gets a scratch file. An existing file or device is
// opened read-only, unless it is a device that the user has given up.
#pragma once

#include "base/error.h"
#include "kernels/extents.h"
#include "model/storage.h"
#include "run/budget.h"

enum target_kind {
    TARGET_DIRECTORY,
    TARGET_FILE,
    TARGET_DEVICE,
};

struct target_options {
    uint64_t size;       // the span; 0 to choose
    bool wants_writes;   // refuse a target that cannot be written
    const char *destroy; // the value of --destroy-data
    bool dry_run;
    bool no_side_files;
    bool buffered;     // it will be used through the page cache
    uint64_t max_size; // of a span that is chosen; 0 for the usual
};

struct target {
    const char *path;
    enum target_kind kind;
    int fd;
    struct mount *mount;
    struct workdir *workdir; // holds the scratch files where they need names; otherwise NULL
    bool writable, buffered;
    bool direct;   // O_DIRECT is accepted and not known to be ignored, which proves nothing
    bool reserved; // a scratch file's space has been set aside
    bool stalled;  // an operation on it never returned
    bool compressed;
    uint64_t alignment, size;
    uint64_t side_bytes, side_files; // what appends and small files may take beside that span
    struct extents written;
    struct claim *claim; // on the budget, for all of those
    bool thin;
    double cost; // both as in struct room
};

// Close the target whatever this returns.
int target_open(struct target *target, const char *path, const struct target_options *options,
                struct error *error);
void target_close(struct target *target);

// Forgets what was written and, in a scratch file, makes the whole span new space again.
int target_renew(struct target *target, struct error *error);

// Changes the span of a scratch file, and keeps what was written. It grows as far as the budget
// allows, which is to half of the free space. Shrink it only before anything is written.
void target_resize(struct target *target, uint64_t size);

// Another scratch file beside the first, or -1. Close it with helper_close.
int target_open_side_file(struct target *target, struct error *error);

// The share of the written data that is in the page cache, or NAN. `forget` drops it first.
double target_cached_share(struct target *target, bool forget);

// Switches a descriptor between direct and buffered I/O.
bool descriptor_set_direct(int fd, bool direct);
