// Gets a target ready for a load, within a time limit.
#pragma once

#include "jobs/disk/workers.h"

// Gives a seq-write new space for about `expected_bytes`, and gives other tests written data to
// work on: the whole span if the user set its size, and otherwise what `seconds` allow. False if
// the session stopped.
bool disk_prepare(struct disk_session *session, const struct disk_load *load, double seconds,
                  double expected_bytes);

// The whole blocks of this size that the load's test can work on.
uint64_t disk_blocks_available(const struct disk_session *session, const struct disk_load *load);

uint64_t disk_unwritten_blocks(const struct target *target, uint64_t block_bytes);
