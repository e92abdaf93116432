// The client of a read-back. It asks the first peer that holds each object for it, and checks every
// byte.
#pragma once

#include "kernels/object_send.h"

struct fetch_report {
    uint64_t corrupt_objects;
    struct histogram first_byte;
};

// It takes the senders' parameters and buffer.
extern const struct kernel object_fetch_kernel;
