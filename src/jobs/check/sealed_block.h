// Blocks that carry their own offset, a run id and an xxHash sum, so that a wrong one tells what
// went wrong.
#pragma once

#include "model/trial.h"

#define SEALED_BLOCK_BYTES 4096

// Each pass over a file uses a run id of its own.
void sealed_block_write(void *block, uint64_t run, uint64_t offset);

// Whether the block is what sealed_block_write made. If not, its damage is added to the trial.
bool sealed_block_check(const void *block, uint64_t run, uint64_t offset,
                        struct readback_trial *trial);
