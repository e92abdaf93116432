// The objects of an ingest: how many, how large, and what is in them.
#pragma once

#include "base/alloc.h"
#include "kernels/content.h"
#include "kernels/object.h"
#include "model/result.h"

#define WORKLOAD_DEFAULT_OBJECTS 100
#define WORKLOAD_DEFAULT_BYTES (UINT64_C(50) << 20)
#define WORKLOAD_MAX_OBJECTS 50000000

// What the user asked for. Zero or NULL takes the default.
struct workload_options {
    uint64_t objects, object_bytes;
    const char *sizes_from; // a list of sizes, or a tree whose files give them
    const char *sample;     // a file to take the contents from
    double compressibility;
    enum object_layout layout;
};

// All zeros is empty.
struct workload {
    LIST(uint64_t) sizes; // object N has size number N modulo their count
    uint64_t objects;
    bool count_is_ours; // the user did not choose `objects`, so it may be lowered
    struct content content;
    double compressibility;
    const char *sizes_from, *sample;
    enum object_layout layout; // for the space that it takes
};

// Free the workload whatever this returns.
int workload_make(struct workload *workload, const struct workload_options *options,
                  struct error *error);
void workload_free(struct workload *workload);

static inline uint64_t workload_size(const struct workload *workload, uint64_t number)
{
    return workload->sizes.items[number % workload->sizes.count];
}

static inline double workload_object_footprint(const struct workload *workload, uint64_t bytes)
{
    return (double)object_footprint(bytes, workload->layout);
}

double workload_bytes(const struct workload *workload);
double workload_footprint(const struct workload *workload);
uint64_t workload_largest(const struct workload *workload);

static inline double workload_largest_footprint(const struct workload *workload)
{
    return workload_object_footprint(workload, workload_largest(workload));
}

// Enough that the others go on while one commits, and that the stages can use the cores.
static inline unsigned workload_default_workers(size_t cpus)
{
    return (unsigned)CLAMP(cpus, 4, 16);
}

// Obeys `asked` or refuses it. For 0, it is `usual` or one for each object, whichever is less.
int workload_workers(const struct workload *workload, uint64_t asked, unsigned usual,
                     unsigned *workers, struct error *error);

// A new measurement that describes the workload, with its `ingest` section.
struct measurement *workload_measurement(const struct workload *workload, unsigned workers);

// "100 objects of 50 MiB", for the caller to free.
char *workload_describe(const struct workload *workload);
