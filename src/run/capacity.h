// The finite things that a run draws on, and how much of each is free.
#pragma once

#include "base/error.h"
#include "model/storage.h"

#include <limits.h>

#define MAX_CAPACITIES 12

enum capacity_kind {
    CAPACITY_FILE_SYSTEM, // `place` is a directory on it
    CAPACITY_QUOTA,       // of this user, or of the group that new files there get; likewise
    CAPACITY_BACKING,     // the file system that holds a sparse loop file; `place` likewise
    CAPACITY_THIN_POOL,   // `place` is the pool's device
    CAPACITY_CGROUP,      // `place` is its directory
    CAPACITY_MEMORY,      // the machine's
};

struct capacity {
    enum capacity_kind kind;
    char place[PATH_MAX];
    uint64_t key;         // the same for every process of this machine that draws on it
    double reserve_bytes; // of a thin store, which is not counted as free
    double free_bytes;
};

// Holds no pointers, so a helper call can fill it.
struct capacities {
    struct capacity items[MAX_CAPACITIES];
    size_t count;
    double volume_bytes; // the size of the file system on top
    bool hidden_pool;    // a thin store lies below, and its free space cannot be read
};

// The machine's memory, and each cgroup with a limit that this process is in or under.
void capacities_add_memory(struct capacities *all);

// The mount's own space, any quota, and every thin store and memory below it. Blocks if the disk
// does.
void capacities_add_mount(struct capacities *all, const struct mount *mount, const char *directory);

// What is free now, or NAN. Page cache counts as free. Blocks if the disk does.
double capacity_read(const struct capacity *capacity);

bool capacity_is_memory(const struct capacity *capacity);

// "the 56 MiB of memory left in /sys/fs/cgroup/db", for the caller to free.
char *capacity_describe(const struct capacity *capacity, double free_bytes);
