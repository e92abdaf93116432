#include "kernels/arrivals.h"
#include "kernels/payload.h"
#include "kernels/turns.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>

// A longer burst to make up for a late wake-up would itself cause loss.
#define MAX_LAG_NS (10 * NS_PER_MS)
#define RECEIVE_BUFFER_BYTES (8 << 20)

struct udp {
    struct socket_io io;
    struct turns turns;
    uint64_t *numbers;
    struct arrivals *arrivals;
};

static char *buffer_of(const struct worker *worker, unsigned flow)
{
    return worker->buffer + flow * UDP_BATCH_BYTES;
}

static int set_option(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value);
}

static int prepare_to_send(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    if (socket_io_open(&udp->io, &parameters->flows, worker) < 0)
        return -1;
    const double share = (double)udp->io.count / parameters->flows.count;
    const double batch_bytes = (double)(parameters->batch * parameters->datagram_bytes);
    turns_open(&udp->turns, udp->io.count, parameters->bytes_per_second * share / batch_bytes,
               MAX_LAG_NS);
    udp->numbers = alloc_zeroed(udp->io.count, sizeof *udp->numbers);
    for (unsigned flow = 0; flow < udp->io.count && parameters->batch > 1; flow++)
        if (set_option(udp->io.fds[flow], SOL_UDP, UDP_SEGMENT, (int)parameters->datagram_bytes))
            return WORKER_FAIL(worker, EIO, "cannot batch datagrams: %s.", strerror(errno));
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, worker->buffer, udp->io.count * UDP_BATCH_BYTES);
    return 0;
}

static int run_sender(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    const size_t size = parameters->datagram_bytes;
    struct udp *udp = worker->state;
    for (uint64_t now_ns = clock_ns(); !udp->io.stopped;) {
        unsigned flow;
        uint64_t due_ns;
        while (turns_take(&udp->turns, now_ns, &flow, &due_ns)) {
            char *batch = buffer_of(worker, flow);
            for (unsigned i = 0; i < parameters->batch; i++)
                stamp_write(batch + i * size, udp->numbers[flow]++, now_ns);
            socket_io_send(&udp->io, flow, batch, parameters->batch * size);
        }
        const int count = socket_io_wait(&udp->io, worker, turns_pause_ns(&udp->turns, now_ns));
        if (count < 0)
            return -1;
        now_ns = clock_ns();
        for (int i = 0; i < count; i++) {
            const struct completion *done = &udp->io.completions[i];
            // A full queue on the way out is loss, which the receiver sees in the numbers.
            if (done->result <= 0 && done->result != -ENOBUFS)
                return socket_io_broken(worker, done);
            turns_rejoin(&udp->turns, done->flow);
        }
        const uint64_t sent = (uint64_t)count * parameters->batch;
        if (sent)
            counters_add(&worker->counters[worker_phase(worker)], now_ns, sent, sent * size);
    }
    return 0;
}

static int prepare_to_receive(struct worker *worker)
{
    const struct udp_parameters *parameters = worker->parameters;
    struct udp *udp = worker->state;
    if (socket_io_open(&udp->io, &parameters->flows, worker) < 0)
        return -1;
    udp->arrivals = alloc_zeroed(udp->io.count, sizeof *udp->arrivals);
    for (unsigned flow = 0; flow < udp->io.count; flow++) {
        // Both only help. The kernel caps the buffer at net.core.rmem_max.
        set_option(udp->io.fds[flow], SOL_UDP, UDP_GRO, 1);
        set_option(udp->io.fds[flow], SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES);
    }
    return 0;
}

static int run_receiver(struct worker *worker)
{
    const size_t size = ((const struct udp_parameters *)worker->parameters)->datagram_bytes;
    struct udp *udp = worker->state;
    struct udp_report outside_window = {0};
    for (unsigned flow = 0; flow < udp->io.count; flow++)
        socket_io_receive(&udp->io, flow, buffer_of(worker, flow), UDP_BATCH_BYTES);
    while (!udp->io.stopped) {
        const int count = socket_io_wait(&udp->io, worker, 0);
        if (count < 0)
            return -1;
        const uint64_t now_ns = clock_ns();
        const enum phase phase = worker_phase(worker);
        struct udp_report *report = phase == PHASE_WINDOW ? worker->report : &outside_window;
        uint64_t received = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &udp->io.completions[i];
            if (done->result < 0)
                return socket_io_broken(worker, done);
            char *batch = buffer_of(worker, done->flow);
            // Ours begin with a zero byte; a late copy of the hello does not.
            for (size_t at = 0; at + size <= (size_t)done->result && !batch[at]; at += size) {
                arrivals_note(&udp->arrivals[done->flow], batch + at, now_ns, report);
                received++;
            }
            socket_io_receive(&udp->io, done->flow, batch, UDP_BATCH_BYTES);
        }
        if (received)
            counters_add(&worker->counters[phase], now_ns, received, received * size);
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct udp *udp = worker->state;
    socket_io_close(&udp->io);
    turns_close(&udp->turns);
    free(udp->numbers);
    free(udp->arrivals);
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
