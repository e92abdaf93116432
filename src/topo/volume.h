// From a path to its mount, partition and disks.
#pragma once

#include "base/error.h"
#include "model/machine.h"

// The mount that holds a file or directory, or for a block device the device itself (its `path`
// is then absent). Free it with schema_free.
struct mount *volume_of(const char *path, struct error *error);

// Every mount that stores files, each file system once, as a list of mount_schema.
void volume_list(struct mount_list *mounts);

// What libblkid finds on a block device, such as "an ext4 file system labelled data" or "a gpt
// partition table", for the caller to free. NULL if it finds nothing.
char *volume_signature(const char *device);

// Why a block device must not be written to: it, a partition of it, its disk or a holder is
// mounted, swapped on, or held by device mapper, md or a loop device. NULL if it is free.
char *volume_in_use(const char *device);
