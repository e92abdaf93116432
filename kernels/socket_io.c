#include "kernels/socket_io.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define MOST_ENTRIES 256U
#define EPOLL_BATCH 256
#define BELL UINT32_MAX
// Room for a multishot receive to complete many times in one call.
#define SPARE_COMPLETIONS 64

// Transfers are numbered twice the flow, plus one for its send.
static unsigned transfer_id(unsigned flow, bool send)
{
    return 2 * flow + send;
}

static unsigned capacity(const struct pump *pump)
{
    return 2 * pump->count + SPARE_COMPLETIONS;
}

static struct io_uring_sqe *next_entry(struct pump *pump)
{
    struct io_uring_sqe *entry;
    while (!(entry = io_uring_get_sqe(&pump->ring.uring)))
        io_uring_submit(&pump->ring.uring);
    return entry;
}

static void set_blocking(const struct pump *pump, bool blocking)
{
    for (unsigned i = 0; i < pump->count; i++)
        fcntl(pump->fds[i], F_SETFL, blocking ? 0 : O_NONBLOCK);
}

static int open_ring(struct pump *pump, int bell, struct worker *worker)
{
    const struct ring_options options = {.entries = MIN(2 * pump->count + 2, MOST_ENTRIES),
                                         .completion_entries = capacity(pump)};
    if (ring_open(&pump->ring, &options, worker) < 0)
        return -1;
    // Older kernels answer EAGAIN for a non-blocking socket instead of waiting.
    set_blocking(pump, true);
    pump->fixed_files = io_uring_register_files(&pump->ring.uring, pump->fds, pump->count) == 0;
    struct io_uring_sqe *entry = next_entry(pump);
    io_uring_prep_poll_add(entry, bell, POLLIN);
    entry->user_data = BELL;
    io_uring_submit(&pump->ring.uring);
    return 0;
}

static int open_epoll(struct pump *pump, int bell, struct worker *worker)
{
    pump->epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.u32 = BELL}};
    int status = epoll_ctl(pump->epoll, EPOLL_CTL_ADD, bell, &event);
    for (unsigned i = 0; i < pump->count && status == 0; i++) {
        event = (struct epoll_event){EPOLLIN | EPOLLOUT | EPOLLET, {.u32 = i}};
        status = epoll_ctl(pump->epoll, EPOLL_CTL_ADD, pump->fds[i], &event);
    }
    if (status < 0)
        return WORKER_FAIL(worker, errno, "cannot watch %u connections: %s. Use fewer.",
                           pump->count, strerror(errno));
    return 0;
}

int pump_open(struct pump *pump, const struct flows *flows, struct worker *worker)
{
    const unsigned first = flows->count * worker->index / worker->count;
    const unsigned count = flows->count * (worker->index + 1) / worker->count - first;
    *pump = (struct pump){
        .fds = flows->fds + first,
        .count = count,
        .epoll = -1,
        .transfers = alloc_zeroed(2 * (size_t)count, sizeof *pump->transfers),
        .ready = alloc_zeroed(2 * (size_t)count, sizeof *pump->ready),
        .listening = alloc_zeroed(count, sizeof *pump->listening),
    };
    pump->completions = alloc_zeroed(capacity(pump), sizeof *pump->completions);
    return flows->use_ring ? open_ring(pump, flows->bell, worker)
                           : open_epoll(pump, flows->bell, worker);
}

void pump_close(struct pump *pump)
{
    if (!pump->transfers)
        return;
    // Not ring_close: before Linux 6.13, unregistering waits for receives that may never end.
    if (pump->ring.open)
        io_uring_queue_exit(&pump->ring.uring);
    refill_close(&pump->refill);
    if (pump->epoll >= 0)
        close(pump->epoll);
    pages_close(&pump->pages);
    free(pump->transfers);
    free(pump->ready);
    free(pump->listening);
    free(pump->completions);
}

int pump_load_pages(struct pump *pump, struct worker *worker, size_t bytes)
{
    if (pages_open(&pump->pages, worker->buffer, bytes) < 0)
        return WORKER_FAIL(worker, errno,
                           "cannot prepare to send without copying: %s. Use "
                           "--zero-copy off.",
                           strerror(errno));
    set_blocking(pump, false);
    return 0;
}

static void queue_plain(struct pump *pump, unsigned id, struct transfer transfer)
{
    pump->transfers[id] = transfer;
    pump->ready[pump->ready_count++] = id;
}

static struct io_uring_sqe *queue_entry(struct pump *pump, int operation, unsigned id,
                                        const void *data, size_t length)
{
    struct io_uring_sqe *entry = next_entry(pump);
    const unsigned flow = id / 2;
    io_uring_prep_rw(operation, entry, pump->fixed_files ? (int)flow : pump->fds[flow], data,
                     (unsigned)length, 0);
    entry->flags = pump->fixed_files ? IOSQE_FIXED_FILE : 0;
    entry->user_data = id;
    return entry;
}

void pump_send(struct pump *pump, unsigned flow, const void *data, size_t length)
{
    const unsigned id = transfer_id(flow, true);
    pump->queued_sends++;
    if (pump->ring.open)
        queue_entry(pump, IORING_OP_SEND, id, data, length)->msg_flags = MSG_NOSIGNAL;
    else
        queue_plain(pump, id, (struct transfer){(char *)data, (uint32_t)length, MSG_NOSIGNAL});
}

// io_uring would pass every splice to a helper thread, so it only does the waiting here.
void pump_send_pages(struct pump *pump, unsigned flow, size_t offset, size_t length)
{
    queue_plain(pump, transfer_id(flow, true),
                (struct transfer){.length = (uint32_t)length, .offset = offset});
}

void pump_receive(struct pump *pump, unsigned flow, void *data, size_t length)
{
    const unsigned id = transfer_id(flow, false);
    pump->transfers[id] = (struct transfer){data, (uint32_t)length};
    pump->listening[pump->listening_count++] = id;
}

// A multishot receive stays armed, which measured 5 to 10% faster for small requests.
void pump_receive_always(struct pump *pump, void *data, size_t length, int flags)
{
    pump->continual = true;
    pump->multishot =
        pump->ring.open && flags == 0 &&
        refill_open(&pump->refill, &pump->ring.uring, data, (unsigned)length, capacity(pump));
    for (unsigned flow = 0; flow < pump->count; flow++) {
        pump_receive(pump, flow, data, length);
        pump->transfers[transfer_id(flow, false)].flags = flags;
    }
}

// After the sends, so that setting up a wait overlaps a message's flight instead of delaying it.
static void queue_receives(struct pump *pump)
{
    for (unsigned i = 0; i < pump->listening_count; i++) {
        const unsigned id = pump->listening[i];
        const struct transfer *transfer = &pump->transfers[id];
        if (pump->multishot) {
            struct io_uring_sqe *entry = queue_entry(pump, IORING_OP_RECV, id, NULL, 0);
            entry->flags |= IOSQE_BUFFER_SELECT;
            entry->buf_group = REFILL_GROUP;
            entry->ioprio = IORING_RECV_MULTISHOT;
        } else if (pump->ring.open) {
            queue_entry(pump, IORING_OP_RECV, id, transfer->data, transfer->length)->msg_flags =
                (unsigned)transfer->flags;
        } else {
            pump->ready[pump->ready_count++] = id;
        }
    }
    pump->listening_count = 0;
}

static void carry_on(struct pump *pump, unsigned id)
{
    if (pump->continual && id % 2 == 0)
        pump->listening[pump->listening_count++] = id;
}

static int attempt(struct pump *pump, unsigned id)
{
    const struct transfer *transfer = &pump->transfers[id];
    const int fd = pump->fds[id / 2];
    const int flags = transfer->flags | MSG_DONTWAIT;
    ssize_t result;
    if (!transfer->data)
        result = pages_send(&pump->pages, fd, transfer->offset, transfer->length);
    else if (id % 2)
        result = send(fd, transfer->data, transfer->length, flags);
    else
        result = recv(fd, transfer->data, transfer->length, flags);
    return result < 0 ? -errno : (int)result;
}

static unsigned try_ready(struct pump *pump)
{
    unsigned done = 0;
    for (unsigned i = 0; i < pump->ready_count; i++) {
        const unsigned id = pump->ready[i];
        const int result = attempt(pump, id);
        if (result != -EAGAIN) {
            pump->completions[done++] = (struct completion){id / 2, id % 2, result};
            carry_on(pump, id);
            continue;
        }
        pump->transfers[id].parked = true;
        if (pump->ring.open)
            queue_entry(pump, IORING_OP_POLL_ADD, id, NULL, 0)->poll32_events = POLLOUT;
    }
    pump->ready_count = 0;
    return done;
}

static bool unpark(struct pump *pump, unsigned id)
{
    if (!pump->transfers[id].parked)
        return false;
    pump->transfers[id].parked = false;
    pump->ready[pump->ready_count++] = id;
    return true;
}

// Whether the entry is a completion for the kernel, and not just the pump's own business.
static bool digest(struct pump *pump, const struct io_uring_cqe *entry)
{
    const unsigned id = (unsigned)entry->user_data;
    pump->stopped |= entry->user_data == BELL;
    if (entry->user_data == BELL || unpark(pump, id))
        return false;
    if (entry->flags & IORING_CQE_F_BUFFER)
        io_uring_buf_ring_advance(pump->refill.ring, 1);
    if (!(entry->flags & IORING_CQE_F_MORE))
        carry_on(pump, id);
    if (id % 2 || !pump->refill.ring)
        return true;
    // Linux 5.19 has buffer rings, but no multishot receive.
    pump->multishot &= entry->res != -EINVAL;
    return entry->res != -ENOBUFS && entry->res != -EINVAL;
}

static int wait_on_ring(struct pump *pump, unsigned done, uint64_t timeout_ns)
{
    const unsigned wanted = done ? 0 : 1 + (pump->prompt_sends ? pump->queued_sends : 0);
    const int status = ring_submit_and_wait(&pump->ring, wanted, done ? 0 : timeout_ns);
    if (status < 0)
        return status;
    unsigned head;
    unsigned seen = 0;
    struct io_uring_cqe *entry;
    io_uring_for_each_cqe (&pump->ring.uring, head, entry) {
        const unsigned id = (unsigned)entry->user_data;
        if (done == capacity(pump))
            break;
        seen++;
        if (digest(pump, entry))
            pump->completions[done++] = (struct completion){id / 2, id % 2, entry->res};
    }
    io_uring_cq_advance(&pump->ring.uring, seen);
    return (int)done;
}

static int wait_on_epoll(struct pump *pump, unsigned done, uint64_t timeout_ns)
{
    // epoll_wait counts only whole milliseconds.
    const struct timespec span = timespec_of(timeout_ns);
    if (!done && timeout_ns)
        ppoll(&(struct pollfd){pump->epoll, POLLIN, 0}, 1, &span, NULL);
    struct epoll_event events[EPOLL_BATCH];
    const int count = epoll_wait(pump->epoll, events, EPOLL_BATCH, done || timeout_ns ? 0 : -1);
    if (count < 0 && errno != EINTR)
        return -errno;
    for (int i = 0; i < count; i++) {
        const unsigned flow = events[i].data.u32;
        if (flow == BELL) {
            pump->stopped = true;
            continue;
        }
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            unpark(pump, transfer_id(flow, false));
        if (events[i].events & ~(uint32_t)EPOLLIN)
            unpark(pump, transfer_id(flow, true));
    }
    return (int)done;
}

int pump_wait(struct pump *pump, struct worker *worker, uint64_t timeout_ns)
{
    queue_receives(pump);
    const unsigned done = try_ready(pump);
    const int count = pump->ring.open ? wait_on_ring(pump, done, timeout_ns)
                                      : wait_on_epoll(pump, done, timeout_ns);
    pump->queued_sends = 0;
    if (count < 0)
        return WORKER_FAIL(worker, -count, "cannot wait for the network: %s.", strerror(-count));
    return count;
}

int pump_broken(struct worker *worker, const struct completion *completion)
{
    if (worker_phase(worker) == PHASE_DRAIN)
        return 0;
    const int number = completion->result ? -completion->result : ECONNRESET;
    return WORKER_FAIL(worker, number, "cannot %s: %s.", completion->sent ? "send" : "receive",
                       strerror(number));
}
