#include "kernels/payload.h"
#include "kernels/sockets.h"
#include "kernels/turns.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#define MAX_LAG_NS (50 * NS_PER_MS)
// Acknowledgements wake nobody, so they are looked for this often.
#define ACKNOWLEDGEMENT_NS (2 * NS_PER_MS)

struct stream {
    struct socket_io io;
    struct turns turns;
    size_t *offsets; // how much of its block each flow has sent
    uint64_t written, acknowledged, looked_ns;
};

static int prepare_to_send(struct worker *worker)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct stream *stream = worker->state;
    if (socket_io_open(&stream->io, &parameters->flows, worker) < 0)
        return -1;
    const double share = (double)stream->io.count / parameters->flows.count;
    turns_open(&stream->turns, stream->io.count,
               parameters->bytes_per_second * share / (double)parameters->block_bytes, MAX_LAG_NS);
    stream->offsets = alloc_zeroed(stream->io.count, sizeof *stream->offsets);
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, worker->buffer, parameters->block_bytes);
    return parameters->zero_copy
               ? socket_io_load_pages(&stream->io, worker, parameters->block_bytes)
               : 0;
}

static void send_rest(struct worker *worker, unsigned flow)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct stream *stream = worker->state;
    const size_t offset = stream->offsets[flow];
    if (parameters->zero_copy)
        socket_io_send_pages(&stream->io, flow, offset, parameters->block_bytes - offset);
    else
        socket_io_send(&stream->io, flow, worker->buffer + offset,
                       parameters->block_bytes - offset);
}

// A send that is still under way has bytes queued that are not yet in `written`, so this can lag
// for a moment, but never runs ahead.
static uint64_t newly_acknowledged(struct stream *stream, uint64_t now_ns)
{
    if (now_ns - stream->looked_ns < ACKNOWLEDGEMENT_NS / 2)
        return 0;
    stream->looked_ns = now_ns;
    uint64_t settled = stream->acknowledged;
    for (unsigned flow = 0; flow < stream->io.count; flow++) {
        int queued = 0;
        ioctl(stream->io.fds[flow], SIOCOUTQ, &queued);
        settled += (uint64_t)queued;
    }
    const uint64_t fresh = stream->written > settled ? stream->written - settled : 0;
    stream->acknowledged += fresh;
    return fresh;
}

static int run_sender(struct worker *worker)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct stream *stream = worker->state;
    for (uint64_t now_ns = clock_ns(); !stream->io.stopped;) {
        unsigned flow;
        uint64_t due_ns;
        while (turns_take(&stream->turns, now_ns, &flow, &due_ns))
            send_rest(worker, flow);
        uint64_t pause_ns = turns_pause_ns(&stream->turns, now_ns);
        if (parameters->count_acknowledged && (pause_ns == 0 || pause_ns > ACKNOWLEDGEMENT_NS))
            pause_ns = ACKNOWLEDGEMENT_NS;
        const int count = socket_io_wait(&stream->io, worker, pause_ns);
        if (count < 0)
            return -1;
        now_ns = clock_ns();
        uint64_t bytes = 0;
        const struct completion *broken = NULL;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &stream->io.completions[i];
            if (done->result <= 0) {
                broken = done; // what the other flows sent in this batch still counts
                continue;
            }
            bytes += (uint64_t)done->result;
            size_t *offset = &stream->offsets[done->flow];
            *offset = (*offset + (size_t)done->result) % parameters->block_bytes;
            if (*offset)
                send_rest(worker, done->flow);
            else
                turns_rejoin(&stream->turns, done->flow);
        }
        stream->written += bytes;
        if (parameters->count_acknowledged)
            bytes = newly_acknowledged(stream, now_ns);
        if (bytes)
            counters_add(&worker->counters[worker_phase(worker)], now_ns, 1, bytes);
        if (broken)
            return socket_io_broken(worker, broken);
    }
    return 0;
}

static int prepare_to_receive(struct worker *worker)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct socket_io *io = &((struct stream *)worker->state)->io;
    if (socket_io_open(io, &parameters->flows, worker) < 0)
        return -1;
    socket_io_receive_always(io, worker->buffer, parameters->block_bytes,
                             parameters->discard ? MSG_TRUNC : 0);
    return 0;
}

static int run_receiver(struct worker *worker)
{
    struct socket_io *io = &((struct stream *)worker->state)->io;
    while (!io->stopped) {
        const int count = socket_io_wait(io, worker, 0);
        if (count < 0)
            return -1;
        uint64_t bytes = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &io->completions[i];
            if (done->result <= 0)
                return socket_io_broken(worker, done);
            bytes += (uint64_t)done->result;
        }
        if (bytes)
            counters_add(&worker->counters[worker_phase(worker)], clock_ns(), (uint64_t)count,
                         bytes);
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct stream *stream = worker->state;
    socket_io_close(&stream->io);
    turns_close(&stream->turns);
    free(stream->offsets);
}

const struct kernel stream_send_kernel = {
    .state_bytes = sizeof(struct stream),
    .prepare = prepare_to_send,
    .run = run_sender,
    .release = release,
};

const struct kernel stream_receive_kernel = {
    .state_bytes = sizeof(struct stream),
    .prepare = prepare_to_receive,
    .run = run_receiver,
    .release = release,
};
