#include "kernels/object_fetch.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

// Returns the bytes that came, or 0 when the run is over.
static ssize_t receive(struct worker *worker, int fd, char *into, size_t most)
{
    while (worker_phase(worker) != PHASE_DRAIN) {
        const ssize_t got = recv(fd, into, most, 0);
        if (got > 0)
            return got;
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return object_connection_lost(worker, got ? errno : ECONNRESET);
        poll(&(struct pollfd){fd, POLLIN}, 1, OBJECT_PHASE_CHECK_MS);
    }
    return 0;
}

static int fetch_object(struct worker *worker, uint64_t number, uint64_t bytes)
{
    const struct object_send *plan = worker->parameters;
    struct fetch_report *report = worker->report;
    const int fd = plan->sockets[number % plan->peers * worker->count + worker->index];
    const struct object_content object = content_of_object(plan->content, plan->seed, number);
    const uint64_t header[] = {htole64(bytes), htole64(number)};
    const uint64_t start_ns = clock_ns();
    if (send(fd, header, sizeof header, MSG_NOSIGNAL) != sizeof header)
        return object_connection_lost(worker, errno);
    bool right = true;
    for (uint64_t done = 0, end = bytes + sizeof(uint64_t); done < end;) {
        const ssize_t got =
            receive(worker, fd, worker->buffer, MIN(end - done, worker->buffer_bytes));
        if (got <= 0)
            return (int)got;
        const uint64_t now_ns = clock_ns();
        if (done == 0)
            histogram_add(&report->first_byte, now_ns - start_ns, 1);
        const size_t content = MIN((size_t)got, bytes - MIN(done, bytes));
        right &= content_matches(object, done, worker->buffer, content);
        for (size_t i = content; i < (size_t)got; i++)
            right &= (unsigned char)worker->buffer[i] == (unsigned char)OBJECT_ACKNOWLEDGED;
        done += (uint64_t)got;
        struct phase_counters *counters = &worker->counters[worker_phase(worker)];
        if (done == end)
            histogram_add(&counters->latency, now_ns - start_ns, 1);
        counters_add(counters, now_ns, done == end && right, content);
    }
    report->corrupt_objects += !right;
    return 0;
}

static int run(struct worker *worker)
{
    return object_move_each(worker, fetch_object);
}

const struct kernel object_fetch_kernel = {
    .report_bytes = sizeof(struct fetch_report),
    .run = run,
};
