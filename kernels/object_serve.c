#include "kernels/object_serve.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define UNPACKED_BYTES STORE_MIN_PIECE_BYTES

struct object_server {
    const struct object_receive *plan;
    struct worker *worker;
    struct store_report *report;
    struct stage_chain *chain;
    int socket;
    bool ended;
    uint64_t sent_ns; // when the last object was handed to the socket

    uint64_t unsent; // of what the client expects of this object
    bool misshapen;  // the file held more than that, or could not be unpacked
};

size_t object_serve_buffer_bytes(const struct object_receive *plan)
{
    return plan->store.max_piece_bytes + UNPACKED_BYTES;
}

// A connection that ends, in whatever way, is the client's to report.
static void send_all(struct object_server *server, const char *data, size_t bytes, int flags)
{
    for (size_t done = 0; done < bytes && !server->ended;) {
        const ssize_t sent = send(server->socket, data + done, bytes - done, MSG_NOSIGNAL | flags);
        server->ended = sent < 0 && errno != EINTR;
        done += (size_t)MAX(sent, 0);
    }
}

static void send_piece(struct object_server *server, const char *data, size_t bytes)
{
    server->misshapen |= bytes > server->unsent;
    bytes = MIN(bytes, server->unsent);
    server->unsent -= bytes;
    // The last piece shares its packet with the word that follows.
    send_all(server, data, bytes, server->unsent ? 0 : MSG_MORE);
    counters_add(&server->worker->counters[worker_phase(server->worker)], clock_ns(), 0, bytes);
}

static void restore_and_send(struct object_server *server, char *stored, size_t bytes)
{
    char *unpacked = stored + server->plan->store.max_piece_bytes;
    uint64_t start_ns = clock_ns();
    stage_chain_load(server->chain, stored, bytes);
    for (;; start_ns = clock_ns()) {
        char *piece;
        const ssize_t length = stage_chain_restore(server->chain, unpacked, UNPACKED_BYTES, &piece);
        counter_add(&server->report->stage_ns, clock_ns() - start_ns);
        server->misshapen |= length < 0;
        if (length <= 0 || server->misshapen || server->ended)
            return;
        send_piece(server, piece, (size_t)length);
    }
}

static int open_uncached(struct object_server *server, uint64_t number)
{
    const struct store_settings *settings = &server->plan->store;
    const int fd = openat(settings->directory, store_path(settings, number).text,
                          O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (settings->direct && fcntl(fd, F_SETFL, O_DIRECT) < 0)
        server->report->refused_direct = true;
    // Also after O_DIRECT, which some file systems accept and ignore.
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return fd;
}

// The first piece is small, so that the first byte does not wait for a large one.
static int send_file(struct object_server *server, int fd)
{
    char *buffer = server->worker->buffer;
    size_t wanted = STORE_MIN_PIECE_BYTES;
    for (off_t offset = 0; !server->ended && !server->misshapen;) {
        const uint64_t start_ns = clock_ns();
        const ssize_t got = pread(fd, buffer, wanted, offset);
        counter_add(&server->report->read_ns, clock_ns() - start_ns);
        if (got < 0)
            return -1;
        counter_add(&server->report->stored_bytes, (uint64_t)got);
        restore_and_send(server, buffer, (size_t)got);
        if ((size_t)got < wanted)
            break;
        offset += got;
        wanted = server->plan->store.max_piece_bytes;
    }
    return 0;
}

static int serve_object(struct object_server *server, uint64_t number, uint64_t bytes)
{
    struct worker *worker = server->worker;
    const uint64_t start_ns = clock_ns();
    server->unsent = bytes;
    server->misshapen = false;
    stage_chain_start(server->chain, number);
    const int fd = open_uncached(server, number);
    counter_add(&server->report->read_ns, clock_ns() - start_ns);
    const int cause = fd < 0 || send_file(server, fd) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (cause)
        return WORKER_FAIL(worker, cause,
                           "cannot read object %" PRIu64
                           " back: %s. Look for the cause in the receiver's kernel log.",
                           number, strerror(cause));
    const uint64_t word = htole64(server->misshapen || server->unsent ? 0 : OBJECT_ACKNOWLEDGED);
    while (server->unsent && !server->ended)
        send_piece(server, worker->buffer, MIN(server->unsent, worker->buffer_bytes));
    send_all(server, (const char *)&word, sizeof word, 0);
    const uint64_t now_ns = clock_ns();
    // The wait for a request counts, since the last object was still on the link meanwhile.
    counter_add(&server->report->busy_ns, now_ns - (server->sent_ns ? server->sent_ns : start_ns));
    server->sent_ns = now_ns;
    counters_add(&worker->counters[worker_phase(worker)], now_ns, 1, 0);
    return 0;
}

static int run(struct worker *worker)
{
    struct object_server *server = worker->state;
    uint64_t header[2];
    while (!server->ended && worker_phase(worker) != PHASE_DRAIN &&
           recv(server->socket, header, sizeof header, MSG_WAITALL) == sizeof header)
        if (serve_object(server, le64toh(header[1]), le64toh(header[0])) < 0)
            return -1;
    return 0;
}

static int prepare(struct worker *worker)
{
    const struct object_receive *plan = worker->parameters;
    struct object_server *server = worker->state;
    *server = (struct object_server){plan, worker, worker->report,
                                     stage_chain_new(&plan->stages, &worker->error),
                                     plan->sockets[worker->index]};
    fcntl(server->socket, F_SETFL, 0);
    return server->chain ? 0 : -1;
}

static void release(struct worker *worker)
{
    const struct object_server *server = worker->state;
    stage_chain_free(server->chain);
}

const struct kernel object_serve_kernel = {
    .state_bytes = sizeof(struct object_server),
    .report_bytes = sizeof(struct store_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
