// What can be learnt of a FUSE mount without asking its program anything, which could block.
#pragma once

#include "topo/mount_table.h"

struct fuse_facts {
    LIST(const struct mount_entry *) stores; // the mounts that it keeps its files in, if known
    const char *drops_syncs;                 // why its syncs do nothing, or NULL
};

// Empty for any other mount. Free `stores.items`.
struct fuse_facts fuse_facts_of(const struct mount_table *table, const struct mount_entry *entry);
