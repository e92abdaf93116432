// Sends and receives on a worker's share of a run's sockets, through io_uring or through plain
// system calls and epoll. The socket kernels are written once, against this.
#pragma once

#include "kernels/buffer_ring.h"
#include "kernels/pages.h"
#include "kernels/ring.h"

// The sockets of a worker group; each worker takes an equal run of them.
struct flows {
    const int *fds;
    unsigned count;
    // An eventfd. Workers go on through the drain until it is written to, because the other end's
    // window may not have closed yet.
    int stop_fd;
    bool use_ring;
};

// Each flow has at most one send and one receive under way: more could reorder its bytes.
struct transfer {
    char *data; // NULL sends from `pages` instead
    uint32_t length;
    int flags;
    size_t offset;            // in `pages`
    bool parked;              // until the socket is ready
    struct mmsghdr *messages; // if set, `length` counts these, and so does the result
};

struct completion {
    unsigned flow;
    bool sent;
    int result; // bytes, or a negative errno
};

struct socket_io {
    struct ring ring;
    const int *fds;
    unsigned count;
    bool stopped; // the stop fd was written
    int epoll;
    struct pages pages;
    // Set by a kernel whose sends always fit the socket's buffer, so that one system call can
    // both send and wait for the answer.
    bool prompt_sends;
    bool fixed_files, continual, multishot;
    struct buffer_ring buffer_ring;
    unsigned queued_sends;
    struct transfer *transfers;
    unsigned *ready, ready_count;         // transfers to try with a plain system call
    unsigned *listening, listening_count; // receives that wait for the sends to be queued
    struct completion *completions;
};

int socket_io_open(struct socket_io *io, const struct flows *flows, struct worker *worker);
void socket_io_close(struct socket_io *io);

// Lets socket_io_send_pages send from the start of the worker's buffer.
int socket_io_load_pages(struct socket_io *io, struct worker *worker, size_t bytes);

void socket_io_send(struct socket_io *io, unsigned flow, const void *data, size_t length);
void socket_io_send_pages(struct socket_io *io, unsigned flow, size_t offset, size_t length);

// Several datagrams in one system call. The result is how many passed, which may be fewer.
void socket_io_send_messages(struct socket_io *io, unsigned flow, struct mmsghdr *messages,
                             unsigned count);
void socket_io_receive_messages(struct socket_io *io, unsigned flow, struct mmsghdr *messages,
                                unsigned count);

// Receives on every flow from now on, all into one buffer, for data that nobody reads.
void socket_io_receive_always(struct socket_io *io, void *data, size_t length, int flags);

// Starts what is queued, and waits for a completion, the stop fd, or `timeout_ns` (0 for no limit).
// Returns how many of socket I/O->completions it filled, or -1 after WORKER_FAIL.
int socket_io_wait(struct socket_io *io, struct worker *worker, uint64_t timeout_ns);

// What a kernel returns for a completion of 0 bytes or an error. In the drain that is just the
// other end finishing first.
int socket_io_broken(struct worker *worker, const struct completion *completion);
