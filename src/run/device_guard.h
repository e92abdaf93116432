// Stands between a write test and a block device.
#pragma once

#include "base/error.h"

// Refuses unless `consent` (from --destroy-data; may be NULL) names this same device, and nothing
// uses the device or any part of it. The device must still be opened with O_EXCL.
int device_guard_writing(const char *device, const char *consent, struct error *error);
