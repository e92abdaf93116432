// Block devices in words, for the caller to free.
#pragma once

#include "model/storage.h"

// What a mount stands on, top first, such as "dm-0 (lvm vg-data) > md0 (raid1) > [sda1 > sda,
// sdb1 > sdb]"; or "memory", or a server's name.
char *stack_describe(const struct mount *mount, const struct device_list *devices);
