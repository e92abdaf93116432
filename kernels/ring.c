#include "kernels/ring.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/cpu_list.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#ifndef IORING_SETUP_NO_SQARRAY
#define IORING_SETUP_NO_SQARRAY (1U << 16)
#endif
#define DEFERRED                                                                                   \
    (IORING_SETUP_COOP_TASKRUN | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)

// Best first. Deferred task work runs completions in batches, only when the worker asks for them.
static const unsigned task_flags[] = {
    DEFERRED | IORING_SETUP_NO_SQARRAY, // 6.6
    DEFERRED,                           // 6.1
    IORING_SETUP_COOP_TASKRUN,          // 5.19
    0,
};

int ring_probe(void)
{
    struct io_uring uring;
    // A flag that every real kernel knows, because gVisor's io_uring accepts none and is too
    // slight.
    const int status = io_uring_queue_init(2, &uring, IORING_SETUP_CLAMP);
    if (status == 0)
        io_uring_queue_exit(&uring);
    return -status;
}

// Before 2.5, liburing's own set-up would write an index array over the header of a ring without
// one.
static int set_up_without_array(struct io_uring *uring, unsigned entries,
                                struct io_uring_params *parameters)
{
    const int fd = io_uring_setup(entries, parameters);
    if (fd < 0)
        return fd;
    const int status = io_uring_queue_mmap(fd, parameters, uring);
    if (status < 0) {
        close(fd);
        return status;
    }
    uring->ring_fd = uring->enter_ring_fd = fd;
    uring->flags = parameters->flags;
    uring->features = parameters->features;
    return 0;
}

static int set_up(struct ring *ring, const struct ring_options *options, unsigned flags)
{
    struct io_uring_params parameters = {.flags = flags};
    if (options->completion_entries) {
        parameters.flags |= IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP;
        parameters.cq_entries = options->completion_entries;
    }
    if (options->polled)
        parameters.flags |= IORING_SETUP_IOPOLL;
    if (options->sqpoll) {
        parameters.flags |= IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF;
        parameters.sq_thread_cpu = (unsigned)options->sqpoll_cpu;
        parameters.sq_thread_idle = 100;
    }
    if (flags & IORING_SETUP_NO_SQARRAY)
        return set_up_without_array(&ring->uring, options->entries, &parameters);
    return io_uring_queue_init_params(options->entries, &ring->uring, &parameters);
}

// io-wq threads do not inherit their creator's pinning.
static bool pin_helpers(struct ring *ring)
{
    cpu_set_t own[MAX_CPUS / CPU_SETSIZE];
    return sched_getaffinity(0, sizeof own, own) == 0 &&
           io_uring_register_iowq_aff(&ring->uring, sizeof own, own) == 0;
}

int ring_open(struct ring *ring, const struct ring_options *options, struct worker *worker)
{
    int status = -EINVAL;
    for (size_t i = 0; i < COUNT_OF(task_flags) && status == -EINVAL; i++)
        status = set_up(ring, options, task_flags[i]);
    if (status == -ENOMEM)
        return WORKER_FAIL(worker, ENOMEM,
                           "cannot set up io_uring: it needs more locked memory than this user may "
                           "have. Raise `ulimit -l`, or use --engine sync.");
    if (status < 0)
        return WORKER_FAIL(worker, -status, "cannot set up io_uring: %s. %s", strerror(-status),
                           options->sqpoll ? "--sqpoll needs Linux 5.13 or root; leave it out."
                                           : "Use --engine sync.");
    ring->open = true;
    if (!pin_helpers(ring))
        worker->shortfalls |= SHORTFALL_HELPER_PINNING;
    // Saves a descriptor look-up on each call, from Linux 5.18.
    io_uring_register_ring_fd(&ring->uring);
    return 0;
}

bool ring_register_buffer(struct ring *ring, struct worker *worker)
{
    const struct iovec whole = {worker->buffer, worker->buffer_bytes};
    if (io_uring_register_buffers(&ring->uring, &whole, 1) == 0)
        return true;
    worker->shortfalls |= SHORTFALL_FIXED_BUFFERS;
    return false;
}

int ring_submit_and_wait(struct ring *ring, unsigned completions, uint64_t timeout_ns)
{
    int status;
    const struct timespec span = timespec_of(timeout_ns);
    if (timeout_ns && !(ring->uring.features & IORING_FEAT_EXT_ARG)) {
        // On Linux 5.10 liburing would spend a submission entry on the timeout, and kernels prepare
        // their entries beforehand.
        status = io_uring_submit(&ring->uring);
        if (completions > 0)
            ppoll(&(struct pollfd){ring->uring.ring_fd, POLLIN, 0}, 1, &span, NULL);
    } else if (timeout_ns) {
        struct __kernel_timespec timeout = {span.tv_sec, span.tv_nsec};
        struct io_uring_cqe *first;
        status =
            io_uring_submit_and_wait_timeout(&ring->uring, &first, completions, &timeout, NULL);
    } else if (completions) {
        status = io_uring_submit_and_wait(&ring->uring, completions);
    } else {
        status = io_uring_submit_and_get_events(&ring->uring);
    }
    const bool passing =
        status == -EINTR || status == -ETIME || status == -EAGAIN || status == -EBUSY;
    return status >= 0 || passing ? 0 : status;
}

void ring_close(struct ring *ring)
{
    if (!ring->open)
        return;
    // Closing gives locked memory back only later, and the next run would find the limit spent.
    io_uring_unregister_buffers(&ring->uring);
    io_uring_unregister_files(&ring->uring);
    io_uring_queue_exit(&ring->uring);
    ring->open = false;
}
