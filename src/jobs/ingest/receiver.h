// What a server reports of its disk and its workers after a rung.
#pragma once

#include "model/ingest_detail.h"
#include "observe/mount_counters.h"
#include "run/worker_pool.h"

// The workers' reports are struct store_report, and `before` was read when they set off.
void receiver_describe(struct ingest_receiver *receiver, const struct mount *mount,
                       const struct worker_pool *pool, const struct mount_counters *before,
                       bool reads);
