// The far end of a read-back: reads stored objects past the page cache, undoes gzip and aes, and
// sends them. The socket's buffer lets the link work while the next piece is read. A worker runs
// until its connection ends.
#pragma once

#include "kernels/object_receive.h"

size_t object_serve_buffer_bytes(const struct object_receive *plan);

// It takes the receivers' parameters, and its report is a struct store_report.
extern const struct kernel object_serve_kernel;
