#include "kernels/payload.h"
#include "kernels/sockets.h"
#include "kernels/turns.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#define MOST_LAG_NS (50 * NS_PER_MS)
// Acknowledgements wake nobody, so they are looked for this often.
#define ACKNOWLEDGEMENT_NS (2 * NS_PER_MS)

struct stream {
    struct pump pump;
    struct turns turns;
    size_t *offsets; // how much of its block each flow has sent
    uint64_t written, acknowledged, looked_ns;
};

static int prepare_to_send(struct worker *worker)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct stream *stream = worker->state;
    if (pump_open(&stream->pump, &parameters->flows, worker) < 0)
        return -1;
    const double share = (double)stream->pump.count / parameters->flows.count;
    turns_open(&stream->turns, stream->pump.count,
               parameters->bytes_per_second * share / (double)parameters->block_bytes, MOST_LAG_NS);
    stream->offsets = alloc_zeroed(stream->pump.count, sizeof *stream->offsets);
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, worker->buffer, parameters->block_bytes);
    return parameters->zero_copy ? pump_load_pages(&stream->pump, worker, parameters->block_bytes)
                                 : 0;
}

static void send_rest(struct worker *worker, unsigned flow)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct stream *stream = worker->state;
    const size_t offset = stream->offsets[flow];
    if (parameters->zero_copy)
        pump_send_pages(&stream->pump, flow, offset, parameters->block_bytes - offset);
    else
        pump_send(&stream->pump, flow, worker->buffer + offset, parameters->block_bytes - offset);
}

// A send that is still under way has bytes queued that are not yet in `written`, so this can lag
// for a moment, but never runs ahead.
static uint64_t newly_acknowledged(struct stream *stream, uint64_t now_ns)
{
    if (now_ns - stream->looked_ns < ACKNOWLEDGEMENT_NS / 2)
        return 0;
    stream->looked_ns = now_ns;
    uint64_t settled = stream->acknowledged;
    for (unsigned flow = 0; flow < stream->pump.count; flow++) {
        int queued = 0;
        ioctl(stream->pump.fds[flow], SIOCOUTQ, &queued);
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
    for (uint64_t now_ns = clock_ns(); !stream->pump.stopped;) {
        unsigned flow;
        uint64_t due_ns;
        while (turns_take(&stream->turns, now_ns, &flow, &due_ns))
            send_rest(worker, flow);
        uint64_t pause_ns = turns_pause_ns(&stream->turns, now_ns);
        if (parameters->count_acknowledged && (pause_ns == 0 || pause_ns > ACKNOWLEDGEMENT_NS))
            pause_ns = ACKNOWLEDGEMENT_NS;
        const int count = pump_wait(&stream->pump, worker, pause_ns);
        if (count < 0)
            return -1;
        now_ns = clock_ns();
        uint64_t bytes = 0;
        const struct completion *broken = NULL;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &stream->pump.completions[i];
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
            tally_count(&worker->tallies[worker_phase(worker)], now_ns, 1, bytes);
        if (broken)
            return pump_broken(worker, broken);
    }
    return 0;
}

static int prepare_to_receive(struct worker *worker)
{
    const struct stream_parameters *parameters = worker->parameters;
    struct pump *pump = &((struct stream *)worker->state)->pump;
    if (pump_open(pump, &parameters->flows, worker) < 0)
        return -1;
    pump_receive_always(pump, worker->buffer, parameters->block_bytes,
                        parameters->discard ? MSG_TRUNC : 0);
    return 0;
}

static int run_receiver(struct worker *worker)
{
    struct pump *pump = &((struct stream *)worker->state)->pump;
    while (!pump->stopped) {
        const int count = pump_wait(pump, worker, 0);
        if (count < 0)
            return -1;
        uint64_t bytes = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &pump->completions[i];
            if (done->result <= 0)
                return pump_broken(worker, done);
            bytes += (uint64_t)done->result;
        }
        if (bytes)
            tally_count(&worker->tallies[worker_phase(worker)], clock_ns(), (uint64_t)count, bytes);
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct stream *stream = worker->state;
    pump_close(&stream->pump);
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
