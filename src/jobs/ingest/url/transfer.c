#include "jobs/ingest/url/transfer.h"

#include "base/clock.h"
#include "jobs/ingest/url/client.h"

#define SILENT_SECONDS 60
// Counted over all workers. An error is a 5xx or no answer, which is how a full disk often shows.
#define MAX_ERRORS_IN_A_ROW 3
#define MAX_REFUSALS_IN_A_ROW 20

// A request that is all sent is heard out, since only its answer shows that it can be deleted.
static bool goes_on(void *context, bool sent)
{
    const struct worker *worker = context;
    const struct transfer *transfer = worker->parameters;
    return sent || (worker_phase(worker) != PHASE_DRAIN && !transfer->halted);
}

static int prepare(struct worker *worker)
{
    const struct transfer *transfer = worker->parameters;
    struct site_client *client = worker->state;
    *client = (struct site_client){transfer->site, worker->index, goes_on, worker};
    return client_open(client, SILENT_SECONDS, &worker->error);
}

static void count_success(struct worker *worker, struct transfer *transfer,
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
    if (transfer->errors_in_a_row || transfer->refusals_in_a_row)
        transfer->errors_in_a_row = transfer->refusals_in_a_row = 0;
}

static void count_failure(struct transfer_report *report, struct transfer *transfer,
                          const struct http_reply *reply)
{
    if (report->failures++ == 0)
        report->failure = *reply;
    const bool is_error = !reply->status || reply->status >= 500 || reply->status == 429;
    if (reply->full || reply->timed_out ||
        (is_error ? ++transfer->errors_in_a_row >= MAX_ERRORS_IN_A_ROW
                  : ++transfer->refusals_in_a_row >= MAX_REFUSALS_IN_A_ROW)) {
        report->failure = *reply;
        report->halted = transfer->halted = true;
    }
}

static int run(struct worker *worker)
{
    struct transfer *transfer = (struct transfer *)worker->parameters;
    struct transfer_report *report = worker->report;
    struct site_client *client = worker->state;
    uint64_t number;
    uint64_t bytes;
    while (goes_on(worker, false) && object_queue_take(transfer->queue, &number, &bytes)) {
        const uint64_t start_ns = clock_ns();
        const struct http_reply reply =
            (transfer->reads ? client_get : client_put)(client, transfer->content, number, bytes);
        report->throttled_requests = client->throttled_requests;
        report->retries = client->retries;
        if (reply.differs)
            report->corrupt_objects++;
        else if (http_succeeded(&reply))
            count_success(worker, transfer, &reply, start_ns, bytes);
        else if (!reply.abandoned)
            count_failure(report, transfer, &reply);
    }
    return 0;
}

static void release(struct worker *worker)
{
    client_close(worker->state);
}

const struct kernel transfer_kernel = {
    .state_bytes = sizeof(struct site_client),
    .report_bytes = sizeof(struct transfer_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
