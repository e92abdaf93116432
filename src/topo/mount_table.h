// This process's mount table, read without touching any mount. The home of libmount.
#pragma once

#include "base/alloc.h"

#include <sys/types.h>

struct mount_entry {
    int id, parent; // `parent` is -1 if that mount is out of sight
    dev_t number;
    char *path, *source, *type, *options;
    char *root;  // the directory of the file system that is mounted here
    char *upper; // an overlay's writable layer, or NULL
    bool read_only, network, pseudo;
};

struct mount_table {
    struct mount_entry **items;
    size_t count;
};

// In the order of mounting; empty if it cannot be read.
struct mount_table mount_table_read(void);
void mount_table_free(struct mount_table *table);

// The mount that an absolute path without links falls under, leaving out `except`; or NULL.
const struct mount_entry *mount_table_find(const struct mount_table *table, const char *path,
                                           const struct mount_entry *except);

// What can be learnt of a FUSE mount without asking its program anything, which could block.
struct fuse_facts {
    LIST(const struct mount_entry *) stores; // the mounts that it keeps its files in, if known
    const char *drops_syncs;                 // why its syncs do nothing, or NULL
};

// Empty for any other mount. Free `stores.items`.
struct fuse_facts fuse_facts_of(const struct mount_table *table, const struct mount_entry *entry);
