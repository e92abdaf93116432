#include "kernels/payload.h"
#include "kernels/sockets.h"
#include "kernels/turns.h"

#include <linux/tcp.h> // the C library's copy lacks the newer fields
#include <netinet/in.h>

// The first half of the buffer is what is sent; the second takes what is received.
#define HALF (RR_BUFFER_BYTES / 2)
// Fits the smallest send buffer that Linux allows.
#define PROMPT_BYTES 2048
// Between looks at how far large requests have got.
#define LOOK_NS UINT64_C(10000000)

struct exchange {
    uint64_t unsent, received, started_ns;
    uint64_t counted;             // of this exchange's bytes
    uint64_t acknowledged_before; // on the connection, when it began
};

struct rr {
    struct socket_io io;
    struct turns turns;
    struct exchange *exchanges;
    uint64_t looked_ns;
};

static uint64_t acknowledged_on(int fd)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length);
    return info.tcpi_bytes_acked;
}

static int prepare(struct worker *worker, uint64_t outgoing_bytes)
{
    const struct rr_parameters *parameters = worker->parameters;
    struct rr *rr = worker->state;
    if (socket_io_open(&rr->io, &parameters->flows, worker) < 0)
        return -1;
    socket_io_receive_always(&rr->io, worker->buffer + HALF, HALF, 0);
    rr->io.prompt_sends = outgoing_bytes <= PROMPT_BYTES;
    const double share = (double)rr->io.count / parameters->flows.count;
    turns_open(&rr->turns, rr->io.count, parameters->per_second * share,
               parameters->probe ? 0 : UINT64_MAX);
    rr->exchanges = alloc_zeroed(rr->io.count, sizeof *rr->exchanges);
    for (unsigned flow = 0; flow < rr->io.count; flow++)
        rr->exchanges[flow].acknowledged_before = acknowledged_on(rr->io.fds[flow]);
    struct payload payload;
    payload_seed(&payload, random_seed());
    payload_fill(&payload, worker->buffer, HALF);
    return 0;
}

static int prepare_to_ask(struct worker *worker)
{
    return prepare(worker, ((const struct rr_parameters *)worker->parameters)->request_bytes);
}

static int prepare_to_answer(struct worker *worker)
{
    return prepare(worker, ((const struct rr_parameters *)worker->parameters)->response_bytes);
}

static void send_part(struct worker *worker, struct rr *rr, unsigned flow)
{
    socket_io_send(&rr->io, flow, worker->buffer, MIN(rr->exchanges[flow].unsent, HALF));
}

static void send_message(struct worker *worker, struct rr *rr, unsigned flow, uint64_t bytes)
{
    const bool sending = rr->exchanges[flow].unsent > 0;
    rr->exchanges[flow].unsent += bytes;
    if (!sending)
        send_part(worker, rr, flow);
}

// Carries the flow on, and says whether a whole message has now come in.
static bool advance(struct worker *worker, struct rr *rr, const struct completion *done,
                    uint64_t incoming_bytes)
{
    struct exchange *exchange = &rr->exchanges[done->flow];
    if (done->sent) {
        exchange->unsent -= (uint64_t)done->result;
        if (exchange->unsent > 0)
            send_part(worker, rr, done->flow);
        return false;
    }
    exchange->received += (uint64_t)done->result;
    if (exchange->received < incoming_bytes)
        return false;
    exchange->received -= incoming_bytes;
    return true;
}

// How many more bytes are known to have arrived, now that `arrived` of the exchange's have.
static uint64_t count_up_to(struct exchange *exchange, uint64_t arrived)
{
    const uint64_t fresh = arrived - MIN(exchange->counted, arrived);
    exchange->counted += fresh;
    return fresh;
}

static uint64_t count_requests_under_way(struct rr *rr, uint64_t request_bytes, uint64_t now_ns)
{
    if (now_ns - rr->looked_ns < LOOK_NS)
        return 0;
    rr->looked_ns = now_ns;
    uint64_t fresh = 0;
    for (unsigned flow = 0; flow < rr->io.count; flow++) {
        struct exchange *exchange = &rr->exchanges[flow];
        if (!exchange->started_ns || now_ns - exchange->started_ns < LOOK_NS ||
            exchange->counted >= request_bytes)
            continue;
        const uint64_t total = acknowledged_on(rr->io.fds[flow]);
        const uint64_t own = total - MIN(exchange->acknowledged_before, total);
        fresh += count_up_to(exchange, MIN(own, request_bytes));
    }
    return fresh;
}

static int run_asker(struct worker *worker)
{
    const struct rr_parameters *parameters = worker->parameters;
    const uint64_t exchange_bytes = parameters->request_bytes + parameters->response_bytes;
    const bool follows_requests =
        parameters->in_parts && parameters->request_bytes > RR_WHOLE_BYTES;
    struct rr *rr = worker->state;
    for (uint64_t now_ns = clock_ns(); !rr->io.stopped;) {
        unsigned flow;
        uint64_t due_ns;
        while (turns_take(&rr->turns, now_ns, &flow, &due_ns)) {
            rr->exchanges[flow].started_ns = due_ns;
            send_message(worker, rr, flow, parameters->request_bytes);
        }
        uint64_t pause_ns = turns_pause_ns(&rr->turns, now_ns);
        if (follows_requests && (pause_ns == 0 || pause_ns > LOOK_NS))
            pause_ns = LOOK_NS;
        const int count = socket_io_wait(&rr->io, worker, pause_ns);
        if (count < 0)
            return -1;
        now_ns = clock_ns();
        struct phase_counters *counters = &worker->counters[worker_phase(worker)];
        uint64_t answered = 0;
        uint64_t bytes = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &rr->io.completions[i];
            if (done->result <= 0)
                return socket_io_broken(worker, done);
            struct exchange *exchange = &rr->exchanges[done->flow];
            const bool whole = advance(worker, rr, done, parameters->response_bytes);
            if (done->sent || !exchange->started_ns || (!whole && !parameters->in_parts))
                continue;
            bytes += count_up_to(exchange, whole ? exchange_bytes
                                                 : parameters->request_bytes + exchange->received);
            if (!whole)
                continue;
            histogram_add(&counters->latency, now_ns - exchange->started_ns, 1);
            exchange->started_ns = exchange->counted = 0;
            exchange->acknowledged_before += parameters->request_bytes;
            turns_rejoin(&rr->turns, done->flow);
            answered++;
        }
        if (follows_requests)
            bytes += count_requests_under_way(rr, parameters->request_bytes, now_ns);
        if (bytes)
            counters_add(counters, now_ns, answered, bytes);
    }
    return 0;
}

static int run_answerer(struct worker *worker)
{
    const struct rr_parameters *parameters = worker->parameters;
    const uint64_t exchange_bytes = parameters->request_bytes + parameters->response_bytes;
    struct rr *rr = worker->state;
    while (!rr->io.stopped) {
        const int count = socket_io_wait(&rr->io, worker, 0);
        if (count < 0)
            return -1;
        uint64_t asked = 0;
        for (int i = 0; i < count; i++) {
            const struct completion *done = &rr->io.completions[i];
            if (done->result <= 0)
                return socket_io_broken(worker, done);
            if (advance(worker, rr, done, parameters->request_bytes)) {
                send_message(worker, rr, done->flow, parameters->response_bytes);
                asked++;
            }
        }
        if (asked)
            counters_add(&worker->counters[worker_phase(worker)], clock_ns(), asked,
                         asked * exchange_bytes);
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct rr *rr = worker->state;
    socket_io_close(&rr->io);
    turns_close(&rr->turns);
    free(rr->exchanges);
}

const struct kernel rr_ask_kernel = {
    .state_bytes = sizeof(struct rr),
    .prepare = prepare_to_ask,
    .run = run_asker,
    .release = release,
};

const struct kernel rr_answer_kernel = {
    .state_bytes = sizeof(struct rr),
    .prepare = prepare_to_answer,
    .run = run_answerer,
    .release = release,
};
