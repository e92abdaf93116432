#include "kernels/object_send.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

// One replica of the object in flight.
struct delivery {
    size_t sent;        // of the piece in the buffer
    uint64_t confirmed; // the receiver's last word
    char answers[64 * sizeof(uint64_t)];
    size_t answer_bytes;
};

struct sender {
    struct object_content object;
    struct delivery deliveries[OBJECT_MAX_PEERS];
    struct pollfd sockets[OBJECT_MAX_PEERS];
    unsigned replicas;
    size_t piece_bytes;
    uint64_t loaded, unsent;
};

int object_connection_lost(struct worker *worker, int number)
{
    return WORKER_FAIL(worker, number, "a data connection broke: %s.", strerror(number));
}

static void load_piece(struct worker *worker, size_t header_bytes)
{
    struct sender *sender = worker->state;
    const size_t bytes = MIN(sender->unsent, OBJECT_SEND_PIECE_BYTES);
    content_fill(sender->object, sender->loaded, worker->buffer + header_bytes, bytes);
    sender->loaded += bytes;
    sender->unsent -= bytes;
    sender->piece_bytes = header_bytes + bytes;
    for (unsigned i = 0; i < sender->replicas; i++)
        sender->deliveries[i].sent = 0;
}

// Returns how many replicas still lack part of the piece.
static int offer_piece(struct worker *worker)
{
    struct sender *sender = worker->state;
    int behind = 0;
    for (unsigned i = 0; i < sender->replicas; i++) {
        size_t *sent = &sender->deliveries[i].sent;
        if (*sent < sender->piece_bytes) {
            const ssize_t taken = send(sender->sockets[i].fd, worker->buffer + *sent,
                                       sender->piece_bytes - *sent, MSG_NOSIGNAL);
            if (taken < 0 && errno != EAGAIN && errno != EINTR)
                return object_connection_lost(worker, errno);
            *sent += (size_t)MAX(taken, 0);
        }
        sender->sockets[i].events = *sent < sender->piece_bytes ? POLLIN | POLLOUT : POLLIN;
        behind += *sent < sender->piece_bytes;
    }
    return behind;
}

static int read_answers(struct worker *worker, int fd, struct delivery *delivery)
{
    const ssize_t got = recv(fd, delivery->answers + delivery->answer_bytes,
                             sizeof delivery->answers - delivery->answer_bytes, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got <= 0)
        return object_connection_lost(worker, got ? errno : ECONNRESET);
    const size_t held = delivery->answer_bytes + (size_t)got;
    delivery->answer_bytes = held % sizeof(uint64_t);
    const size_t whole = held - delivery->answer_bytes;
    if (whole) {
        uint64_t word;
        memcpy(&word, delivery->answers + whole - sizeof word, sizeof word);
        delivery->confirmed = MAX(delivery->confirmed, le64toh(word));
        memmove(delivery->answers, delivery->answers + whole, delivery->answer_bytes);
    }
    return 0;
}

// Sets *confirmed to how far the slowest replica has come.
static int await_answers(struct worker *worker, int milliseconds, uint64_t *confirmed)
{
    struct sender *sender = worker->state;
    const bool stirred = poll(sender->sockets, sender->replicas, milliseconds) > 0;
    *confirmed = OBJECT_ACKNOWLEDGED;
    for (unsigned i = 0; i < sender->replicas; i++) {
        if (stirred && sender->sockets[i].revents & ~POLLOUT &&
            read_answers(worker, sender->sockets[i].fd, &sender->deliveries[i]) < 0)
            return -1;
        *confirmed = MIN(*confirmed, sender->deliveries[i].confirmed);
    }
    return 0;
}

static void begin_object(struct worker *worker, uint64_t number, uint64_t bytes)
{
    const struct object_send *plan = worker->parameters;
    struct sender *sender = worker->state;
    for (unsigned i = 0; i < sender->replicas; i++) {
        const size_t peer = (number + i) % plan->peers;
        sender->sockets[i].fd = plan->sockets[peer * worker->count + worker->index];
        sender->deliveries[i].confirmed = 0;
    }
    const uint64_t header[] = {htole64(bytes), htole64(number)};
    memcpy(worker->buffer, header, sizeof header);
    sender->object = content_of_object(plan->content, plan->seed, number);
    sender->loaded = 0;
    sender->unsent = bytes;
    load_piece(worker, plan->numbered ? sizeof header : sizeof *header);
}

// A sample ends at once, in the middle of an object: finishing it could take minutes.
static int send_object(struct worker *worker, uint64_t number, uint64_t bytes)
{
    struct sender *sender = worker->state;
    const uint64_t start_ns = clock_ns();
    begin_object(worker, number, bytes);
    for (uint64_t counted = 0; worker_phase(worker) != PHASE_DRAIN;) {
        const int behind = offer_piece(worker);
        const bool next_piece = behind == 0 && sender->unsent > 0;
        uint64_t confirmed;
        if (behind < 0 ||
            await_answers(worker, next_piece ? 0 : OBJECT_PHASE_CHECK_MS, &confirmed) < 0)
            return -1;
        const bool acknowledged = confirmed == OBJECT_ACKNOWLEDGED;
        confirmed = MIN(confirmed, bytes);
        if (acknowledged || confirmed > counted) {
            const uint64_t now_ns = clock_ns();
            struct phase_counters *counters = &worker->counters[worker_phase(worker)];
            if (acknowledged)
                histogram_add(&counters->latency, now_ns - start_ns, 1);
            counters_add(counters, now_ns, acknowledged, confirmed - counted);
            counted = confirmed;
        }
        if (acknowledged)
            break;
        if (next_piece)
            load_piece(worker, 0);
    }
    return 0;
}

static int prepare(struct worker *worker)
{
    const struct object_send *plan = worker->parameters;
    struct sender *sender = worker->state;
    sender->replicas = plan->replicas;
    return 0;
}

int object_move_each(struct worker *worker, object_mover *move)
{
    const struct object_send *plan = worker->parameters;
    uint64_t number;
    uint64_t bytes;
    while (worker_phase(worker) != PHASE_DRAIN && object_queue_take(plan->queue, &number, &bytes))
        if (move(worker, number, bytes) < 0)
            return -1;
    return 0;
}

static int run(struct worker *worker)
{
    return object_move_each(worker, send_object);
}

const struct kernel object_send_kernel = {
    .state_bytes = sizeof(struct sender),
    .prepare = prepare,
    .run = run,
};
