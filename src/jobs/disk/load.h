// A disk load before it runs: what it may be, and what is chosen for it.
#pragma once

#include "jobs/disk/workers.h"

#define RANDOM_BLOCK 4096

// Refuses a load that the target cannot take as it is given.
int disk_load_check(const struct disk_session *session, const struct disk_load *load,
                    struct error *error);

// Fills in what a load leaves open and no search will find.
void disk_load_choose(const struct disk_session *session, struct disk_load *load);
