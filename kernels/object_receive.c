#include "kernels/object_receive.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kernels/payload.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#define INBOX_BYTES STORE_MIN_PIECE_BYTES
#define ANSWER_EVERY_NS (2 * NS_PER_MS)

struct receiver {
    const struct object_receive *plan;
    struct worker *worker;
    int socket; // -1 when the objects are made up here
    struct ring ring;
    struct store store;
    struct stage_chain *chain;
    struct payload payload;
    char *inbox; // for gzip, which cannot work in place; NULL without it

    bool receiving, ended;
    int received;
    uint64_t number; // of the object in hand
    uint64_t counted_bytes, answered_ns;
};

size_t object_receive_buffer_bytes(const struct object_receive *plan)
{
    return plan->stores ? store_buffer_bytes(&plan->store) + INBOX_BYTES
                        : plan->store.max_piece_bytes;
}

static void answer(struct receiver *receiver, uint64_t word, uint64_t now_ns)
{
    word = htole64(word);
    receiver->answered_ns = now_ns;
    if (receiver->socket >= 0 &&
        send(receiver->socket, &word, sizeof word, MSG_NOSIGNAL) != sizeof word)
        receiver->ended = true;
}

static void count_progress(struct receiver *receiver, uint64_t done_bytes)
{
    if (done_bytes == receiver->counted_bytes)
        return;
    const uint64_t now_ns = clock_ns();
    counters_add(&receiver->worker->counters[worker_phase(receiver->worker)], now_ns, 0,
                 done_bytes - receiver->counted_bytes);
    receiver->counted_bytes = done_bytes;
    if (now_ns - receiver->answered_ns >= ANSWER_EVERY_NS)
        answer(receiver, done_bytes, now_ns);
}

static int await_completions(struct receiver *receiver)
{
    const int status = ring_submit_and_wait(&receiver->ring, 1, 0);
    if (status < 0)
        return WORKER_FAIL(receiver->worker, -status, "io_uring failed: %s. Use --engine sync.",
                           strerror(-status));
    struct io_uring_cqe *completion;
    while (io_uring_peek_cqe(&receiver->ring.uring, &completion) == 0) {
        struct store_slot *slot = io_uring_cqe_get_data(completion);
        const int outcome = completion->res;
        io_uring_cqe_seen(&receiver->ring.uring, completion);
        if (!slot) {
            receiver->receiving = false;
            receiver->received = outcome;
        } else if (store_written(&receiver->store, slot, outcome) < 0) {
            return -1;
        } else {
            count_progress(receiver, receiver->store.done_bytes);
        }
    }
    return 0;
}

static int await_writes(struct receiver *receiver)
{
    while (receiver->store.in_flight)
        if (await_completions(receiver) < 0)
            return -1;
    return 0;
}

// Returns the bytes that came. A connection that ends, in whatever way, is the client's to report.
static ssize_t receive(struct receiver *receiver, void *into, size_t most)
{
    ssize_t got;
    if (receiver->ring.open) {
        struct io_uring_sqe *request = io_uring_get_sqe(&receiver->ring.uring);
        io_uring_prep_recv(request, receiver->socket, into, most, 0);
        io_uring_sqe_set_data(request, NULL);
        for (receiver->receiving = true; receiver->receiving;)
            if (await_completions(receiver) < 0)
                return -1;
        got = receiver->received;
    } else {
        got = recv(receiver->socket, into, most, 0);
        got = got < 0 ? -errno : got;
    }
    receiver->ended |= got <= 0 && got != -EINTR && got != -EAGAIN;
    return MAX(got, 0);
}

static ssize_t obtain(struct receiver *receiver, char *into, size_t most)
{
    if (most == 0)
        return 0;
    if (receiver->socket >= 0)
        return receive(receiver, into, most);
    if (receiver->ring.open)
        io_uring_submit(&receiver->ring.uring);
    payload_fill(&receiver->payload, into, most);
    return (ssize_t)most;
}

static bool working(const struct receiver *receiver)
{
    return !receiver->ended && worker_phase(receiver->worker) != PHASE_DRAIN;
}

// These two return 1 for a whole object, and 0 for one that was cut short.
static int discard_object(struct receiver *receiver, uint64_t bytes)
{
    const struct worker *worker = receiver->worker;
    for (uint64_t done = 0; done < bytes;) {
        if (!working(receiver))
            return 0;
        const ssize_t got =
            receive(receiver, worker->buffer, MIN(bytes - done, worker->buffer_bytes));
        if (got < 0)
            return -1;
        done += (uint64_t)got;
        if (done < bytes)
            count_progress(receiver, done);
    }
    return 1;
}

static int store_object(struct receiver *receiver, uint64_t bytes)
{
    struct store *store = &receiver->store;
    stage_chain_start(receiver->chain, receiver->number);
    if (store_create(store, receiver->number, bytes, !receiver->inbox) < 0)
        return -1;
    uint64_t left = bytes;
    do {
        while (!store_has_room(store))
            if (await_completions(receiver) < 0)
                return -1;
        if (!working(receiver))
            return 0;
        size_t room;
        char *slot = store_room(store, &room);
        char *piece = receiver->inbox ? receiver->inbox : slot;
        const ssize_t got =
            obtain(receiver, piece, MIN(left, receiver->inbox ? INBOX_BYTES : room));
        if (got < 0)
            return -1;
        left -= (uint64_t)got;
        const uint64_t start_ns = clock_ns();
        const size_t length = stage_chain_feed(receiver->chain, piece, (size_t)got, !left, slot);
        counter_add(&store->report->stage_ns, clock_ns() - start_ns);
        if (store_append(store, length, (uint64_t)got, !left) < 0)
            return -1;
        if (left)
            count_progress(receiver, store->done_bytes);
    } while (left);
    const unsigned char *sha512 = stage_chain_digest(receiver->chain, STAGE_SHA512);
    return await_writes(receiver) < 0 || store_finish(store, sha512) < 0 ? -1 : 1;
}

// Returns 1 with the object's size, or 0 when there are no more.
static int next_object(struct receiver *receiver, uint64_t *bytes)
{
    if (receiver->socket < 0)
        return working(receiver) &&
               object_queue_take(receiver->plan->queue, &receiver->number, bytes);
    uint64_t header[2];
    const size_t length = receiver->plan->numbered ? sizeof header : sizeof *header;
    for (size_t held = 0; held < length;) {
        if (!working(receiver))
            return 0;
        const ssize_t got = receive(receiver, (char *)header + held, length - held);
        if (got < 0)
            return -1;
        held += (size_t)got;
    }
    *bytes = le64toh(header[0]);
    receiver->number =
        receiver->plan->numbered ? le64toh(header[1]) : receiver->number + receiver->worker->count;
    return 1;
}

// Returns why the object may not be stored, or NULL.
static const char *objection(const struct object_receive *plan, uint64_t bytes)
{
    struct object_budget *budget = plan->budget;
    const int64_t footprint =
        (int64_t)object_footprint(MIN(bytes, OBJECT_MAX_BYTES), plan->store.layout);
    const int64_t files = (int64_t)object_files(plan->store.layout);
    const int64_t before = atomic_fetch_sub(&budget->bytes, footprint);
    if (bytes > OBJECT_MAX_BYTES || before < footprint ||
        atomic_fetch_sub(&budget->objects, files) < files)
        return "an ingest may take only half of the free space and inodes";
    return NULL;
}

static int take_object(struct receiver *receiver, uint64_t bytes)
{
    const struct object_receive *plan = receiver->plan;
    struct worker *worker = receiver->worker;
    struct store_report *report = worker->report;
    const char *refusal = plan->stores ? objection(plan, bytes) : NULL;
    if (refusal && receiver->socket < 0)
        return 0;
    if (refusal)
        return WORKER_FAIL(
            worker, ENOSPC,
            "cannot store another object: %s. Free some space, or use fewer --objects.", refusal);
    const uint64_t start_ns = clock_ns();
    receiver->counted_bytes = 0;
    const int whole =
        plan->stores ? store_object(receiver, bytes) : discard_object(receiver, bytes);
    const uint64_t now_ns = clock_ns();
    counter_add(&report->busy_ns, now_ns - start_ns);
    if (whole <= 0)
        return whole;
    struct phase_counters *counters = &worker->counters[worker_phase(worker)];
    histogram_add(&counters->latency, now_ns - start_ns, 1);
    counters_add(counters, now_ns, 1, bytes - receiver->counted_bytes);
    answer(receiver, OBJECT_ACKNOWLEDGED, now_ns);
    return 1;
}

static int run(struct worker *worker)
{
    struct receiver *receiver = worker->state;
    uint64_t bytes = 0;
    int status;
    while ((status = next_object(receiver, &bytes)) > 0 &&
           (status = take_object(receiver, bytes)) > 0)
        continue;
    if (status == 0)
        status = await_writes(receiver);
    // A sync that queued behind the others' writes would be charged for their time.
    _Atomic unsigned *finished = receiver->plan->finished;
    for (++*finished; status == 0 && *finished < worker->count;)
        clock_sleep_until(clock_ns() + NS_PER_MS);
    if (status < 0)
        return -1;
    const uint64_t start_ns = clock_ns();
    status = store_settle(&receiver->store);
    worker->settle_ns = clock_ns() - start_ns;
    return status;
}

static int prepare(struct worker *worker)
{
    const struct object_receive *plan = worker->parameters;
    struct receiver *receiver = worker->state;
    receiver->plan = plan;
    receiver->worker = worker;
    receiver->socket = plan->sockets ? plan->sockets[worker->index] : -1;
    receiver->store.fd = -1;
    receiver->number = (uint64_t)worker->index - worker->count;
    if (receiver->socket >= 0)
        fcntl(receiver->socket, F_SETFL, 0);
    payload_seed(&receiver->payload, random_seed());
    if (plan->stores)
        store_start(&receiver->store, &plan->store, worker,
                    plan->io_uring ? &receiver->ring : NULL);
    if (stage_list_has(&plan->stages, STAGE_GZIP))
        receiver->inbox = worker->buffer + worker->buffer_bytes - INBOX_BYTES;
    receiver->chain = stage_chain_new(&plan->stages, &worker->error);
    if (!receiver->chain)
        return -1;
    const struct ring_options options = {.entries = 2 * STORE_SLOTS};
    return plan->io_uring ? ring_open(&receiver->ring, &options, worker) : 0;
}

static void release(struct worker *worker)
{
    struct receiver *receiver = worker->state;
    ring_close(&receiver->ring);
    store_stop(&receiver->store);
    stage_chain_free(receiver->chain);
}

const struct kernel object_receive_kernel = {
    .state_bytes = sizeof(struct receiver),
    .report_bytes = sizeof(struct store_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
