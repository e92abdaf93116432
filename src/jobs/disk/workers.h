// A disk load, and how it turns into workers that a worker pool can run.
#pragma once

#include "jobs/disk/session.h"
#include "kernels/disk.h"
#include "run/worker_pool.h"

#define RANDOM_BLOCK 4096

struct disk_load {
    enum disk_test test;
    enum commit_shape commit;
    uint64_t block_bytes, depth, workers;
    size_t first_cpu;      // the workers take the session's CPUs from this position on
    double ops_per_second; // for an open loop; 0 for flat out
    double round_seconds;  // between the syncs of buffered writes; 0 for the usual
    bool once;             // a seq-write that stops when the space is full
    bool overwrite;        // a seq-write over the whole span, new or not
    bool log; // a commit that appends into reserved space with fdatasync, like a database's log
    unsigned read_percent;        // of a rand-mixed; 0 for the usual
    bool soaks;                   // a seq-write that is there to fill caches and spend credit
    uint64_t ops;                 // stop after so many in all; 0 for no limit
    const struct extents *span;   // exactly where to go, from its start; NULL for the usual
    struct disk_shuffle *shuffle; // a random order to go on in, so that no block comes twice
};

static inline bool disk_load_has_own_files(const struct disk_load *load)
{
    return load->test == DISK_FILES ||
           (load->test == DISK_COMMIT && load->commit != COMMIT_OVERWRITE);
}

static inline unsigned disk_write_percent(const struct disk_load *load)
{
    return load->read_percent ? 100 - load->read_percent : disk_traits[load->test].write_percent;
}

// Refuses a load that the target cannot take as it is given.
int disk_load_check(const struct disk_session *session, const struct disk_load *load,
                    struct error *error);

// Fills in what a load leaves open and no search will find.
void disk_load_choose(const struct disk_session *session, struct disk_load *load);

struct disk_group {
    struct worker_group group;
    struct disk_parameters parameters;
    int *cpus, *sqpoll_cpus;
    struct disk_region *regions; // NULL where the workers just divide the layout
    bool unwritten;              // the reads are of holes, for want of anything else
};

// A commit waits for its one write. A ring would hand that write, or its completion, to a kernel
// thread first, so commits use plain calls unless told otherwise.
enum engine disk_load_engine(const struct disk_session *session, const struct disk_load *load);

// The threads of a load: without io_uring, one for each operation in flight.
uint64_t disk_load_threads(const struct disk_session *session, const struct disk_load *load);

// A cgroup lets requests through in bursts. io_uring does not wait where those overflow the
// device's queue, but submits them again, and the cgroup then charges them twice: 3,000 IOPS gave
// 2,100.
bool disk_must_submit_blocking(const struct disk_session *session, uint64_t in_flight);

double disk_load_memory(const struct disk_session *session, const struct disk_load *load);

// A seq-write takes the target's unwritten space, and the other tests its written space, which must
// be there. The worker group points into itself, so it must not be moved. Free it whatever this
// returns.
int disk_group_prepare(struct disk_group *group, struct disk_session *session,
                       const struct disk_load *load, struct error *error);
void disk_group_free(struct disk_group *group, const struct disk_session *session);
