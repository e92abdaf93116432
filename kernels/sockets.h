// The socket kernels and their parameters.
#pragma once

#include "kernels/socket_io.h"

// Bulk TCP. The buffer is one block, which all of a worker's flows share.
struct stream_parameters {
    struct flows flows;
    size_t block_bytes;
    double bytes_per_second; // of the whole worker group; 0 for no limit
    bool zero_copy;
    bool count_acknowledged; // for a receiver that cannot report what it got
    bool discard;
};

extern const struct kernel stream_send_kernel, stream_receive_kernel;

// Requests and responses, one at a time on each flow. Larger ones pass through the buffer in parts.
#define RR_BUFFER_BYTES ((size_t)512 * 1024)

// Below this size, an exchange is not worth counting in parts.
#define RR_WHOLE_BYTES 8192

struct rr_parameters {
    struct flows flows;
    uint64_t request_bytes, response_bytes;
    double per_second; // of the whole worker group; 0 asks again as soon as an answer is in
    bool probe;        // time each request from when it was sent, not from when it was due
    bool in_parts;     // count an exchange's bytes as they arrive, since it may outlast the window
};

extern const struct kernel rr_ask_kernel, rr_answer_kernel;

// Numbered and timed datagrams. The buffer holds UDP_BATCH_BYTES for each flow.
#define UDP_MIN_BYTES 16
#define UDP_MAX_BYTES 65507
#define UDP_MAX_BATCH 64
#define UDP_BATCH_BYTES ((size_t)65536)

struct udp_parameters {
    struct flows flows;
    size_t datagram_bytes;
    unsigned batch;          // datagrams in one send, which the kernel or the NIC cuts apart
    double bytes_per_second; // of the whole worker group; 0 for no limit
};

// The report of a receiving worker, about the window.
struct udp_report {
    uint64_t expected, reordered;
    uint64_t transit_changes, transit_change_ns;
};

extern const struct kernel udp_send_kernel, udp_receive_kernel;
