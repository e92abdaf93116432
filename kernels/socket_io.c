#include "kernels/socket_io.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define MAX_ENTRIES 256U
#define EPOLL_BATCH 256
#define STOP_FD UINT32_MAX
// Room for a multishot receive to complete many times in one call.
#define SPARE_COMPLETIONS 64

// Transfers are numbered twice the flow, plus one for its send.
static unsigned transfer_id(unsigned flow, bool send)
{
    return 2 * flow + send;
}

static unsigned capacity(const struct socket_io *io)
{
    return 2 * io->count + SPARE_COMPLETIONS;
}

static struct io_uring_sqe *next_entry(struct socket_io *io)
{
    struct io_uring_sqe *entry;
    while (!(entry = io_uring_get_sqe(&io->ring.uring)))
        io_uring_submit(&io->ring.uring);
    return entry;
}

static void set_blocking(const struct socket_io *io, bool blocking)
{
    for (unsigned i = 0; i < io->count; i++)
        fcntl(io->fds[i], F_SETFL, blocking ? 0 : O_NONBLOCK);
}

static int open_ring(struct socket_io *io, int stop_fd, struct worker *worker)
{
    const struct ring_options options = {.entries = MIN(2 * io->count + 2, MAX_ENTRIES),
                                         .completion_entries = capacity(io)};
    if (ring_open(&io->ring, &options, worker) < 0)
        return -1;
    // Older kernels answer EAGAIN for a non-blocking socket instead of waiting.
    set_blocking(io, true);
    io->fixed_files = io_uring_register_files(&io->ring.uring, io->fds, io->count) == 0;
    struct io_uring_sqe *entry = next_entry(io);
    io_uring_prep_poll_add(entry, stop_fd, POLLIN);
    entry->user_data = STOP_FD;
    io_uring_submit(&io->ring.uring);
    return 0;
}

static int open_epoll(struct socket_io *io, int stop_fd, struct worker *worker)
{
    io->epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.u32 = STOP_FD}};
    int status = epoll_ctl(io->epoll, EPOLL_CTL_ADD, stop_fd, &event);
    for (unsigned i = 0; i < io->count && status == 0; i++) {
        event = (struct epoll_event){EPOLLIN | EPOLLOUT | EPOLLET, {.u32 = i}};
        status = epoll_ctl(io->epoll, EPOLL_CTL_ADD, io->fds[i], &event);
    }
    if (status < 0)
        return WORKER_FAIL(worker, errno, "cannot watch %u connections: %s. Use fewer.", io->count,
                           strerror(errno));
    return 0;
}

int socket_io_open(struct socket_io *io, const struct flows *flows, struct worker *worker)
{
    const unsigned first = flows->count * worker->index / worker->count;
    const unsigned count = flows->count * (worker->index + 1) / worker->count - first;
    *io = (struct socket_io){
        .fds = flows->fds + first,
        .count = count,
        .epoll = -1,
        .transfers = alloc_zeroed(2 * (size_t)count, sizeof *io->transfers),
        .ready = alloc_zeroed(2 * (size_t)count, sizeof *io->ready),
        .listening = alloc_zeroed(count, sizeof *io->listening),
    };
    io->completions = alloc_zeroed(capacity(io), sizeof *io->completions);
    return flows->use_ring ? open_ring(io, flows->stop_fd, worker)
                           : open_epoll(io, flows->stop_fd, worker);
}

void socket_io_close(struct socket_io *io)
{
    if (!io->transfers)
        return;
    // Not ring_close: before Linux 6.13, unregistering waits for receives that may never end.
    if (io->ring.open)
        io_uring_queue_exit(&io->ring.uring);
    buffer_ring_close(&io->buffer_ring);
    if (io->epoll >= 0)
        close(io->epoll);
    pages_close(&io->pages);
    free(io->transfers);
    free(io->ready);
    free(io->listening);
    free(io->completions);
}

int socket_io_load_pages(struct socket_io *io, struct worker *worker, size_t bytes)
{
    if (pages_open(&io->pages, worker->buffer, bytes) < 0)
        return WORKER_FAIL(worker, errno,
                           "cannot prepare to send without copying: %s. Use "
                           "--zero-copy off.",
                           strerror(errno));
    set_blocking(io, false);
    return 0;
}

static void queue_plain(struct socket_io *io, unsigned id, struct transfer transfer)
{
    io->transfers[id] = transfer;
    io->ready[io->ready_count++] = id;
}

static struct io_uring_sqe *queue_entry(struct socket_io *io, int operation, unsigned id,
                                        const void *data, size_t length)
{
    struct io_uring_sqe *entry = next_entry(io);
    const unsigned flow = id / 2;
    io_uring_prep_rw(operation, entry, io->fixed_files ? (int)flow : io->fds[flow], data,
                     (unsigned)length, 0);
    entry->flags = io->fixed_files ? IOSQE_FIXED_FILE : 0;
    entry->user_data = id;
    return entry;
}

void socket_io_send(struct socket_io *io, unsigned flow, const void *data, size_t length)
{
    const unsigned id = transfer_id(flow, true);
    io->queued_sends++;
    if (io->ring.open)
        queue_entry(io, IORING_OP_SEND, id, data, length)->msg_flags = MSG_NOSIGNAL;
    else
        queue_plain(io, id, (struct transfer){(char *)data, (uint32_t)length, MSG_NOSIGNAL});
}

// io_uring would pass every splice to a helper thread, so it only does the waiting here.
void socket_io_send_pages(struct socket_io *io, unsigned flow, size_t offset, size_t length)
{
    queue_plain(io, transfer_id(flow, true),
                (struct transfer){.length = (uint32_t)length, .offset = offset});
}

static void socket_io_receive(struct socket_io *io, unsigned flow, void *data, size_t length)
{
    const unsigned id = transfer_id(flow, false);
    io->transfers[id] = (struct transfer){data, (uint32_t)length};
    io->listening[io->listening_count++] = id;
}

// io_uring keeps several sends in order only if they are linked, and then starts them one by one.
void socket_io_send_messages(struct socket_io *io, unsigned flow, struct mmsghdr *messages,
                             unsigned count)
{
    queue_plain(io, transfer_id(flow, true),
                (struct transfer){.length = count, .flags = MSG_NOSIGNAL, .messages = messages});
}

void socket_io_receive_messages(struct socket_io *io, unsigned flow, struct mmsghdr *messages,
                                unsigned count)
{
    queue_plain(io, transfer_id(flow, false),
                (struct transfer){.length = count, .messages = messages});
}

// A multishot receive stays armed, which measured 5 to 10% faster for small requests.
void socket_io_receive_always(struct socket_io *io, void *data, size_t length, int flags)
{
    io->continual = true;
    io->multishot =
        io->ring.open && flags == 0 &&
        buffer_ring_open(&io->buffer_ring, &io->ring.uring, data, (unsigned)length, capacity(io));
    for (unsigned flow = 0; flow < io->count; flow++) {
        socket_io_receive(io, flow, data, length);
        io->transfers[transfer_id(flow, false)].flags = flags;
    }
}

// After the sends, so that setting up a wait overlaps a message's flight instead of delaying it.
static void queue_receives(struct socket_io *io)
{
    for (unsigned i = 0; i < io->listening_count; i++) {
        const unsigned id = io->listening[i];
        const struct transfer *transfer = &io->transfers[id];
        if (io->multishot) {
            struct io_uring_sqe *entry = queue_entry(io, IORING_OP_RECV, id, NULL, 0);
            entry->flags |= IOSQE_BUFFER_SELECT;
            entry->buf_group = BUFFER_RING_GROUP;
            entry->ioprio = IORING_RECV_MULTISHOT;
        } else if (io->ring.open) {
            queue_entry(io, IORING_OP_RECV, id, transfer->data, transfer->length)->msg_flags =
                (unsigned)transfer->flags;
        } else {
            io->ready[io->ready_count++] = id;
        }
    }
    io->listening_count = 0;
}

static void carry_on(struct socket_io *io, unsigned id)
{
    if (io->continual && id % 2 == 0)
        io->listening[io->listening_count++] = id;
}

static int attempt(struct socket_io *io, unsigned id)
{
    const struct transfer *transfer = &io->transfers[id];
    const int fd = io->fds[id / 2];
    const int flags = transfer->flags | MSG_DONTWAIT;
    ssize_t result;
    if (transfer->messages)
        result = id % 2 ? sendmmsg(fd, transfer->messages, transfer->length, flags)
                        : recvmmsg(fd, transfer->messages, transfer->length, flags, NULL);
    else if (!transfer->data)
        result = pages_send(&io->pages, fd, transfer->offset, transfer->length);
    else if (id % 2)
        result = send(fd, transfer->data, transfer->length, flags);
    else
        result = recv(fd, transfer->data, transfer->length, flags);
    return result < 0 ? -errno : (int)result;
}

static unsigned try_ready(struct socket_io *io)
{
    unsigned done = 0;
    for (unsigned i = 0; i < io->ready_count; i++) {
        const unsigned id = io->ready[i];
        const int result = attempt(io, id);
        if (result != -EAGAIN) {
            io->completions[done++] = (struct completion){id / 2, id % 2, result};
            carry_on(io, id);
            continue;
        }
        io->transfers[id].parked = true;
        if (io->ring.open)
            queue_entry(io, IORING_OP_POLL_ADD, id, NULL, 0)->poll32_events =
                id % 2 ? POLLOUT : POLLIN;
    }
    io->ready_count = 0;
    return done;
}

static bool unpark(struct socket_io *io, unsigned id)
{
    if (!io->transfers[id].parked)
        return false;
    io->transfers[id].parked = false;
    io->ready[io->ready_count++] = id;
    return true;
}

// Whether the entry is a completion for the kernel, and not just the socket I/O's own business.
static bool digest(struct socket_io *io, const struct io_uring_cqe *entry)
{
    const unsigned id = (unsigned)entry->user_data;
    io->stopped |= entry->user_data == STOP_FD;
    if (entry->user_data == STOP_FD || unpark(io, id))
        return false;
    if (entry->flags & IORING_CQE_F_BUFFER)
        io_uring_buf_ring_advance(io->buffer_ring.ring, 1);
    if (!(entry->flags & IORING_CQE_F_MORE))
        carry_on(io, id);
    if (id % 2 || !io->buffer_ring.ring)
        return true;
    // Linux 5.19 has buffer rings, but no multishot receive.
    io->multishot &= entry->res != -EINVAL;
    return entry->res != -ENOBUFS && entry->res != -EINVAL;
}

static int wait_on_ring(struct socket_io *io, unsigned done, uint64_t timeout_ns)
{
    const unsigned wanted = done ? 0 : 1 + (io->prompt_sends ? io->queued_sends : 0);
    const int status = ring_submit_and_wait(&io->ring, wanted, done ? 0 : timeout_ns);
    if (status < 0)
        return status;
    unsigned head;
    unsigned seen = 0;
    struct io_uring_cqe *entry;
    io_uring_for_each_cqe (&io->ring.uring, head, entry) {
        const unsigned id = (unsigned)entry->user_data;
        if (done == capacity(io))
            break;
        seen++;
        if (digest(io, entry))
            io->completions[done++] = (struct completion){id / 2, id % 2, entry->res};
    }
    io_uring_cq_advance(&io->ring.uring, seen);
    return (int)done;
}

static int wait_on_epoll(struct socket_io *io, unsigned done, uint64_t timeout_ns)
{
    // epoll_wait counts only whole milliseconds.
    const struct timespec span = timespec_of(timeout_ns);
    if (!done && timeout_ns)
        ppoll(&(struct pollfd){io->epoll, POLLIN, 0}, 1, &span, NULL);
    struct epoll_event events[EPOLL_BATCH];
    const int count = epoll_wait(io->epoll, events, EPOLL_BATCH, done || timeout_ns ? 0 : -1);
    if (count < 0 && errno != EINTR)
        return -errno;
    for (int i = 0; i < count; i++) {
        const unsigned flow = events[i].data.u32;
        if (flow == STOP_FD) {
            io->stopped = true;
            continue;
        }
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            unpark(io, transfer_id(flow, false));
        if (events[i].events & ~(uint32_t)EPOLLIN)
            unpark(io, transfer_id(flow, true));
    }
    return (int)done;
}

int socket_io_wait(struct socket_io *io, struct worker *worker, uint64_t timeout_ns)
{
    queue_receives(io);
    const unsigned done = try_ready(io);
    const int count =
        io->ring.open ? wait_on_ring(io, done, timeout_ns) : wait_on_epoll(io, done, timeout_ns);
    io->queued_sends = 0;
    if (count < 0)
        return WORKER_FAIL(worker, -count, "cannot wait for the network: %s.", strerror(-count));
    return count;
}

int socket_io_broken(struct worker *worker, const struct completion *completion)
{
    if (worker_phase(worker) == PHASE_DRAIN)
        return 0;
    const int number = completion->result ? -completion->result : ECONNRESET;
    return WORKER_FAIL(worker, number, "cannot %s: %s.", completion->sent ? "send" : "receive",
                       strerror(number));
}
