// Keeps a session's runs behind the caches that it has found: reads go to the blocks that were
// touched longest ago, and writes stay away from those.
#pragma once

#include "jobs/disk/workers.h"

// Where the load should go, in order, or nothing if anywhere will do. It may set the load's
// shuffle. free(items) releases the answer.
struct extents working_set_choose(struct disk_session *session, struct disk_load *load);

// Before reads, lets a write cache empty. False if the session stopped.
bool working_set_await(struct disk_session *session, const struct disk_load *load);

// Takes note of what a run touched.
void working_set_record(struct disk_session *session, const struct disk_load *load,
                        const struct disk_group *group, const struct worker_pool *pool);

// Sets aside the oldest data for random reads, once a read cache has been seen.
void working_set_reserve_cold(struct disk_session *session);

void working_set_free(struct disk_below *below);
