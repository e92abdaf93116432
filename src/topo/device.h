// Block devices, from sysfs, by their kernel names. Texts are the caller's to free.
#pragma once

#include "model/storage.h"

#include <sys/types.h>

#define SYS_BLOCK "/sys/class/block/%s"

// NULL if there is no such device.
char *device_named_by_number(dev_t number);
// From a path such as /dev/vda1 or /dev/mapper/vg-data.
char *device_named_by_path(const char *path);

// The disk of a partition; any other device is its own.
char *device_whole(const char *name);

// Each appends names that the list does not have yet.
void device_partitions(const char *name, struct text_list *partitions);
void device_below(const char *name, struct text_list *below);
void device_leaves(const char *name, struct text_list *leaves);
// The hidden nvmeXcYnZ disks that carry a multipath namespace's I/O.
void device_paths(const char *name, struct text_list *paths);

// The NUMA node that all its disks share, or -1.
int device_node(const char *name);
// The node of a sysfs device directory or of its nearest parent that has one, or -1.
int device_node_of_directory(const char *directory);

// Whether the kernel keeps its counters up.
bool device_is_counted(const char *name);

// The CPU that takes the completion interrupts of a disk with a single queue, or -1.
int device_interrupt_cpu(const char *name);

// Appends the device and all that it is made of, unless they are there.
void device_describe(const char *name, struct device_list *devices);
// The same for every device that has a size.
void device_describe_all(struct device_list *devices);

// The layers of a mount: which count its bytes, which its flushes, and where a limit can sit.
// Adds a block device that holds the mount's files, with all that is below it.
void layers_add(struct mount *mount, const char *device);
// Call it once the last device is added.
void layers_finish(struct mount *mount);
