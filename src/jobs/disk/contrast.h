// Glimpses of a tenth of a second that set one kind of block against another: oldest against
// newest, a first read against a second, and reads against durable writes.
#pragma once

#include "jobs/disk/workers.h"

#define GLIMPSE_SECONDS 0.1
#define GLIMPSE_DEPTH 4
#define CONTRAST 2.0
#define MEMORY_IOPS 5000 // no memory card reads so fast

// Small random reads show a cache before a medium that is short of IOPS, and large ones before a
// medium that is short of bandwidth. The rates are in bytes a second.
struct shape {
    struct disk_load load;
    double oldest, again, newest, overwrite;
    bool fits_cpu_cache;
    uint64_t again_ops; // the most that a second read has covered
};

struct look {
    struct disk_session *session;
    struct shape small, large;
    uint64_t slice_bytes;
    double moved_bytes;   // by glimpses since the last writing, which push old blocks out too
    double earlier_bytes; // read by the looks before this one
};

uint64_t look_data_bytes(const struct look *look);

// The rate of a first read of the slice, or NAN.
double look_read(struct look *look, const struct shape *shape, const struct extents *slice);

double shape_hot_rate(const struct shape *shape);

// Halfway between hot and cold, in proportion; INFINITY where the cache makes no difference.
double shape_dividing_rate(const struct shape *shape);

// The shape in which hot and cold differ more.
struct shape *look_clearer_shape(struct look *look);

// Whether the cache keeps what is written, and not only what is read.
bool shape_holds_writes(const struct shape *shape);

// Whether the oldest blocks are slower than the newest, or than themselves a moment later.
bool look_oldest_are_cold(struct look *look);

// The shape in which reads and overwrites differ more.
struct shape *look_more_lopsided(struct look *look);

// By how much reads outrun durable overwrites, as they do if a cache holds the whole file.
double look_lead_over_writes(struct look *look);

// Whether only a cache can explain that lead.
bool look_is_certain(const struct look *look, double lead);

// Whether the oldest blocks have come down towards the overwrites of an earlier look.
bool look_lost_lead(const struct look *look, const struct shape *lopsided);
