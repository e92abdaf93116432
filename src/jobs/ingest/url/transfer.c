// The timed loop of a pass.
#include "jobs/ingest/url/pass.h"

#include "base/clock.h"
#include "jobs/ingest/url/client.h"
#include "jobs/ingest/url/tasks.h"

#define SILENT_SECONDS 60
// Counted over all workers. An error is a 5xx or no answer, which is how a full disk often shows.
#define MAX_ERRORS_IN_A_ROW 3
#define MAX_REFUSALS_IN_A_ROW 20

// A request that is all sent is heard out, since only its answer shows that it can be deleted.
static bool goes_on(void *context, bool sent)
{
    const struct worker *worker = context;
    const struct http_transfer *transfer = worker->parameters;
    return sent || (worker_phase(worker) != PHASE_DRAIN && !transfer->halted);
}

struct connections {
    struct site_client *items;
    size_t count;
};

static int prepare(struct worker *worker)
{
    const struct http_transfer *transfer = worker->parameters;
    struct connections *connections = worker->state;
    connections->count = howmany(transfer->connections - worker->index, worker->count);
    connections->items = alloc_zeroed(connections->count, sizeof *connections->items);
    for (unsigned i = 0; i < connections->count; i++) {
        struct site_client *client = &connections->items[i];
        *client = (struct site_client){transfer->site, i * worker->count + worker->index, goes_on,
                                       worker};
        if (client_open(client, SILENT_SECONDS, &worker->error) < 0)
            return -1;
    }
    return 0;
}

static void count_success(struct worker *worker, struct http_transfer *transfer,
                          const struct http_reply *reply, uint64_t start_ns, uint64_t bytes)
{
    struct transfer_report *report = worker->report;
    struct phase_counters *counters = &worker->counters[worker_phase(worker)];
    const uint64_t now_ns = clock_ns();
    histogram_add(&counters->latency, now_ns - start_ns, 1);
    counters_add(counters, now_ns, 1, bytes);
    if (transfer->reads)
        histogram_add(&report->first_byte, (reply->first_ns ? reply->first_ns : now_ns) - start_ns,
                      1);
    if (transfer->errors_in_a_row || transfer->refusals_in_a_row) {
        transfer->errors_in_a_row = 0;
        transfer->refusals_in_a_row = 0;
    }
}

static void count_failure(struct transfer_report *report, struct http_transfer *transfer,
                          const struct http_reply *reply)
{
    if (report->failures++ == 0)
        report->failure = *reply;
    const bool is_error = !reply->status || reply->status >= 500 || reply->status == 429;
    if (reply->full || reply->timed_out ||
        (is_error ? ++transfer->errors_in_a_row >= MAX_ERRORS_IN_A_ROW
                  : ++transfer->refusals_in_a_row >= MAX_REFUSALS_IN_A_ROW)) {
        report->failure = *reply;
        report->halted = true;
        transfer->halted = true;
    }
}

static void move_objects(void *context, unsigned index)
{
    struct worker *worker = context;
    struct http_transfer *transfer = (struct http_transfer *)worker->parameters;
    struct transfer_report *report = worker->report;
    struct site_client *client = &((struct connections *)worker->state)->items[index];
    uint64_t number;
    uint64_t bytes;
    while (goes_on(worker, false) && object_queue_take(transfer->queue, &number, &bytes)) {
        const uint64_t start_ns = clock_ns();
        const struct http_reply reply =
            (transfer->reads ? client_get : client_put)(client, transfer->content, number, bytes);
        report->throttled_requests += client->throttled_requests;
        report->retries += client->retries;
        client->throttled_requests = client->retries = 0;
        if (reply.differs)
            report->corrupt_objects++;
        else if (http_succeeded(&reply))
            count_success(worker, transfer, &reply, start_ns, bytes);
        else if (!reply.abandoned)
            count_failure(report, transfer, &reply);
    }
}

static int run(struct worker *worker)
{
    const struct connections *connections = worker->state;
    return tasks_run(move_objects, worker, (unsigned)connections->count, &worker->error);
}

static void release(struct worker *worker)
{
    const struct connections *connections = worker->state;
    for (size_t i = 0; i < connections->count; i++)
        client_close(&connections->items[i]);
    free(connections->items);
}

const struct kernel transfer_kernel = {
    .state_bytes = sizeof(struct connections),
    .report_bytes = sizeof(struct transfer_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
