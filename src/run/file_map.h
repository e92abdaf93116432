// Where a file's data really is: on the device, and in the page cache.
#pragma once

#include "kernels/extents.h"

// The written parts of the first `size` bytes. Holes and unwritten extents read as zeros without
// reaching the device, so they are left out. Returns whether any of the data is compressed.
bool file_map_written(int fd, uint64_t size, struct extents *written);

// The share of those extents that is in the page cache, from a sample; NAN if the kernel won't say.
double file_map_cached_share(int fd, const struct extents *extents);
