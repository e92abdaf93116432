#include "kernels/arrivals.h"
#include "kernels/payload.h"
#include "kernels/turns.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>

// A longer burst to make up for a late wake-up would itself cause loss.
#define MAX_LAG_NS (10 * NS_PER_MS)
#define RECEIVE_BUFFER_BYTES (8 << 20)
#define MAX_MESSAGES 32 // in one system call
// A receiver that waits on its socket must be woken for nearly every packet, at the cost of the
// core that delivers them. This is no longer than an idle core can take to wake, so no buffer
// fills.
#define NAP_NS UINT64_C(20000)

struct udp_flow {
    uint64_t next_number;
    unsigned sent, stamped; // messages of the turn that is under way
    struct arrivals arrivals;
};

// What a message's header points to.
struct message_parts {
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
};

struct udp {
    struct socket_io io;
    struct turns turns;
    struct udp_flow *flows;
    unsigned per_flow; // messages, each of which is a batch or a single datagram
    struct mmsghdr *messages;
    struct message_parts *parts;
};

static struct mmsghdr *messages_of(const struct udp *udp, unsigned flow)
{
    return udp->messages + (size_t)flow * udp->per_flow;
}

static int set_option(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value);
}

// Divides each flow's part of the buffer into messages of this size.
static int open_flows(struct worker *worker, size_t message_bytes)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    if (socket_io_open(&udp->io, &parameters->flows, worker) < 0)
        return -1;
    udp->per_flow =
        parameters->batch > 1 ? 1 : (unsigned)MIN(UDP_BATCH_BYTES / message_bytes, MAX_MESSAGES);
    const size_t count = (size_t)udp->io.count * udp->per_flow;
    udp->flows = alloc_zeroed(udp->io.count, sizeof *udp->flows);
    udp->messages = alloc_zeroed(count, sizeof *udp->messages);
    udp->parts = alloc_zeroed(count, sizeof *udp->parts);
    for (size_t i = 0; i < count; i++) {
        char *buffer = worker->buffer + i / udp->per_flow * UDP_BATCH_BYTES;
        udp->parts[i].data =
            (struct iovec){buffer + i % udp->per_flow * message_bytes, message_bytes};
        udp->messages[i].msg_hdr = (struct msghdr){.msg_iov = &udp->parts[i].data, .msg_iovlen = 1};
    }
    return 0;
}

static int prepare_to_send(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    const size_t batch_bytes = parameters->batch * parameters->datagram_bytes;
    if (open_flows(worker, batch_bytes) < 0)
        return -1;
    const double share = (double)udp->io.count / parameters->flows.count;
    turns_open(&udp->turns, udp->io.count,
               parameters->bytes_per_second * share / (double)batch_bytes, MAX_LAG_NS);
    for (unsigned flow = 0; flow < udp->io.count && parameters->batch > 1; flow++)
        if (set_option(udp->io.fds[flow], SOL_UDP, UDP_SEGMENT, (int)parameters->datagram_bytes))
            return WORKER_FAIL(worker, EIO, "cannot batch datagrams: %s.", strerror(errno));
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, worker->buffer, udp->io.count * UDP_BATCH_BYTES);
    return 0;
}

static void send_rest(struct udp *udp, unsigned flow)
{
    const struct udp_flow *state = &udp->flows[flow];
    socket_io_send_messages(&udp->io, flow, messages_of(udp, flow) + state->sent,
                            state->stamped - state->sent);
}

// Only what is already due goes together, so a set rate is as even as the sender can keep it.
static void send_turn(struct worker *worker, unsigned flow, uint64_t now_ns)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    struct udp_flow *state = &udp->flows[flow];
    state->sent = 0;
    state->stamped = 1 + turns_take_more(&udp->turns, now_ns, udp->per_flow - 1);
    char *first = messages_of(udp, flow)->msg_hdr.msg_iov->iov_base;
    for (size_t i = 0; i < (size_t)state->stamped * parameters->batch; i++)
        stamp_write(first + i * parameters->datagram_bytes, state->next_number++, now_ns);
    send_rest(udp, flow);
}

static int run_sender(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    for (uint64_t now_ns = clock_ns(); !udp->io.stopped;) {
        unsigned flow;
        uint64_t due_ns;
        while (turns_take(&udp->turns, now_ns, &flow, &due_ns))
            send_turn(worker, flow, now_ns);
        const int count = socket_io_wait(&udp->io, worker, turns_pause_ns(&udp->turns, now_ns));
        if (count < 0)
            return -1;
        now_ns = clock_ns();
        uint64_t sent = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &udp->io.completions[i];
            // A full queue on the way out is loss, which the receiver sees in the numbers.
            const int messages = done->result == -ENOBUFS ? 1 : done->result;
            if (messages <= 0)
                return socket_io_broken(worker, done);
            struct udp_flow *state = &udp->flows[done->flow];
            sent += (uint64_t)messages * parameters->batch;
            state->sent += (unsigned)messages;
            if (state->sent < state->stamped)
                send_rest(udp, done->flow);
            else
                turns_rejoin(&udp->turns, done->flow);
        }
        if (sent)
            counters_add(&worker->counters[worker_phase(worker)], now_ns, sent,
                         sent * parameters->datagram_bytes);
    }
    return 0;
}

static int prepare_to_receive(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    const bool batches = parameters->batch > 1;
    if (open_flows(worker, batches ? UDP_BATCH_BYTES : parameters->datagram_bytes) < 0)
        return -1;
    for (unsigned flow = 0; flow < udp->io.count; flow++) {
        // These only help. The kernel caps the buffer at net.core.rmem_max.
        set_option(udp->io.fds[flow], SOL_UDP, UDP_GRO, batches);
        set_option(udp->io.fds[flow], SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES);
        set_option(udp->io.fds[flow], SOL_SOCKET, SO_TIMESTAMPNS, 1);
    }
    for (size_t i = 0; i < (size_t)udp->io.count * udp->per_flow; i++) {
        udp->messages[i].msg_hdr.msg_control = udp->parts[i].control;
        udp->messages[i].msg_hdr.msg_controllen = sizeof udp->parts[i].control;
    }
    return 0;
}

// By the kernel's clock, so that the time spent in the socket's queue is no part of the jitter.
static uint64_t take_arrival_ns(struct msghdr *header, uint64_t now_ns)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    header->msg_controllen = CMSG_SPACE(sizeof(struct timespec));
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_TIMESTAMPNS)
        return now_ns;
    struct timespec arrived;
    memcpy(&arrived, CMSG_DATA(control), sizeof arrived);
    return (uint64_t)arrived.tv_sec * NS_PER_SECOND + (uint64_t)arrived.tv_nsec;
}

// Returns how many of our datagrams the messages held.
static uint64_t note_arrivals(struct worker *worker, const struct completion *done, uint64_t now_ns,
                              struct udp_report *report)
{
    const size_t size = ((const struct udp_parameters *)worker->parameters)->datagram_bytes;
    struct udp *udp = worker->state;
    uint64_t received = 0;
    for (int i = 0; i < done->result; i++) {
        struct mmsghdr *message = messages_of(udp, done->flow) + i;
        const uint64_t arrival_ns = take_arrival_ns(&message->msg_hdr, now_ns);
        const char *batch = message->msg_hdr.msg_iov->iov_base;
        // Ours begin with a zero byte; a late copy of the hello does not.
        for (size_t at = 0; at + size <= message->msg_len && !batch[at]; at += size) {
            arrivals_note(&udp->flows[done->flow].arrivals, batch + at, arrival_ns, report);
            received++;
        }
    }
    return received;
}

static int run_receiver(struct worker *worker)
{
    const size_t size = ((const struct udp_parameters *)worker->parameters)->datagram_bytes;
    struct udp *udp = worker->state;
    struct udp_report outside_window = {0};
    for (unsigned flow = 0; flow < udp->io.count; flow++)
        socket_io_receive_messages(&udp->io, flow, messages_of(udp, flow), udp->per_flow);
    while (!udp->io.stopped) {
        const int count = socket_io_wait(&udp->io, worker, 0);
        if (count < 0)
            return -1;
        const uint64_t now_ns = clock_ns();
        const enum phase phase = worker_phase(worker);
        struct udp_report *report = phase == PHASE_WINDOW ? worker->report : &outside_window;
        uint64_t received = 0;
        int most = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &udp->io.completions[i];
            if (done->result < 0)
                return socket_io_broken(worker, done);
            received += note_arrivals(worker, done, now_ns, report);
            most = MAX(most, done->result);
            socket_io_receive_messages(&udp->io, done->flow, messages_of(udp, done->flow),
                                       udp->per_flow);
        }
        if (received)
            counters_add(&worker->counters[phase], now_ns, received, received * size);
        // Packets come faster than wake-ups, and every queue is empty.
        if (most > 1 && most < (int)udp->per_flow)
            clock_sleep_until(now_ns + NAP_NS);
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct udp *udp = worker->state;
    socket_io_close(&udp->io);
    turns_close(&udp->turns);
    free(udp->flows);
    free(udp->messages);
    free(udp->parts);
}

const struct kernel udp_send_kernel = {
    .state_bytes = sizeof(struct udp),
    .prepare = prepare_to_send,
    .run = run_sender,
    .release = release,
};

const struct kernel udp_receive_kernel = {
    .state_bytes = sizeof(struct udp),
    .report_bytes = sizeof(struct udp_report),
    .prepare = prepare_to_receive,
    .run = run_receiver,
    .release = release,
};
