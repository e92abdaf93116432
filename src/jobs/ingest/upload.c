#include "jobs/ingest/upload.h"

#include "base/clock.h"

#include <stdlib.h>

#define SILENT_SECONDS 60
// A worker gives up after this many failures in a row.
#define MAX_REFUSALS 20
#define MAX_UNANSWERED 2

struct uploader {
    struct http_client *client;
    struct content_stream content;
};

static bool goes_on(void *worker)
{
    return worker_phase(worker) != PHASE_DRAIN;
}

static int prepare(struct worker *worker)
{
    const struct upload *plan = worker->parameters;
    struct uploader *uploader = worker->state;
    content_stream_start(&uploader->content, plan->content);
    uploader->client =
        http_open(&(struct http_settings){plan->site->digest, SILENT_SECONDS, goes_on, worker},
                  &worker->error);
    return uploader->client ? 0 : -1;
}

static struct http_reply put_object(struct worker *worker, uint64_t number, uint64_t bytes)
{
    const struct upload *plan = worker->parameters;
    struct uploader *uploader = worker->state;
    char *url = upload_site_url(plan->site, number);
    const uint64_t start_ns = clock_ns();
    const struct http_reply reply = http_put(uploader->client, url, &uploader->content, bytes);
    const uint64_t now_ns = clock_ns();
    free(url);
    if (http_succeeded(&reply)) {
        struct phase_counters *counters = &worker->counters[worker_phase(worker)];
        histogram_add(&counters->latency, now_ns - start_ns, 1);
        counters_add(counters, now_ns, 1, bytes);
    }
    return reply;
}

static int run(struct worker *worker)
{
    const struct upload *plan = worker->parameters;
    struct upload_report *report = worker->report;
    unsigned in_a_row = 0;
    uint64_t number;
    uint64_t bytes;
    while (goes_on(worker) && object_queue_take(&plan->site->queue, &number, &bytes)) {
        const struct http_reply reply = put_object(worker, number, bytes);
        if (http_succeeded(&reply) || !goes_on(worker)) {
            in_a_row = 0;
            continue;
        }
        if (report->failures++ == 0)
            report->first_failure = reply;
        if (++in_a_row >= (reply.status ? MAX_REFUSALS : MAX_UNANSWERED))
            break;
    }
    return 0;
}

static void release(struct worker *worker)
{
    struct uploader *uploader = worker->state;
    http_close(uploader->client);
}

const struct kernel upload_kernel = {
    .state_bytes = sizeof(struct uploader),
    .report_bytes = sizeof(struct upload_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
