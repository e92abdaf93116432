#include "jobs/ingest/url/pass.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/ingest/upload.h"
#include "model/ingest_detail.h"
#include "process/child.h"
#include "stats/series.h"

#include <sys/mman.h>

#define CONNECTION_BYTES ((size_t)512 << 10)
#define NO_LIMIT_SECONDS 1e7 // a silent server is noticed request by request

// The uploads or the downloads of a pass, over its batches.
struct pass_counters {
    struct measurement *total; // NULL before the first
    struct number_list rates;  // of the batches
    struct histogram latency;
    struct transfer_report report; // of all the workers
};

void pass_note_failure(struct result *result, const char *url, const char *advice,
                       const char *message)
{
    result->complete = false;
    if (!interrupt_signal())
        result_note(result, SEVERITY_FAILURE, "upload-failed", url, advice, "%s: %s", url, message);
}

static struct measurement *new_measurement(const struct pass *pass, bool reads)
{
    const struct repository *kind = pass->site->kind;
    struct measurement *measurement = workload_measurement(pass->workload, pass->workers);
    measurement->resource = RESOURCE_APP;
    measurement->test = text_copy(test_names[reads ? TEST_HTTP_GET : TEST_HTTP_PUT]);
    measurement->direction = reads ? DIRECTION_READ : DIRECTION_WRITE;
    measurement->scope = SCOPE_TOTAL;
    measurement->name = text_format("%s%s", pass->url, reads ? ", read back" : "");
    measurement->target = text_copy(pass->url);
    measurement->ingest->protocol = text_copy(kind->name);
    if (!reads && kind->part_bytes)
        measurement->ingest->part_bytes = kind->part_bytes(workload_largest(pass->workload));
    return measurement;
}

static void add_report(struct transfer_report *sum, const struct transfer_report *report)
{
    if (report->failures && (!sum->failures || (report->halted && !sum->halted)))
        sum->failure = report->failure;
    sum->halted |= report->halted;
    sum->failures += report->failures;
    sum->corrupt_objects += report->corrupt_objects;
    sum->throttled_requests += report->throttled_requests;
    sum->retries += report->retries;
    histogram_merge(&sum->first_byte, &report->first_byte);
}

static double blend(double total, double batch, double weight)
{
    return known(total + batch) ? total + (batch - total) * weight : fmax(total, batch);
}

static void add_batch(struct measurement *total, const struct measurement *batch)
{
    total->incomplete |= batch->incomplete;
    if (!known(batch->seconds))
        return;
    total->seconds = fmax(total->seconds, 0) + batch->seconds;
    total->bytes = fmax(total->bytes, 0) + batch->bytes;
    total->ops = fmax(total->ops, 0) + batch->ops;
    total->margin = fmax(total->margin, batch->margin);
    if (known(batch->suspended_seconds))
        total->suspended_seconds = fmax(total->suspended_seconds, 0) + batch->suspended_seconds;
    const double weight = batch->seconds / total->seconds;
    struct cpu_cost *cpu = &total->cpu;
    cpu->seconds += batch->cpu.seconds;
    cpu->busiest_share = blend(cpu->busiest_share, batch->cpu.busiest_share, weight);
    cpu->wait_share = blend(cpu->wait_share, batch->cpu.wait_share, weight);
    cpu->interrupt_share = blend(cpu->interrupt_share, batch->cpu.interrupt_share, weight);
    cpu->steal_share = blend(cpu->steal_share, batch->cpu.steal_share, weight);
    cpu->others_share = blend(cpu->others_share, batch->cpu.others_share, weight);
    cpu->throttled_share = blend(cpu->throttled_share, batch->cpu.throttled_share, weight);
    if (batch->series.interval_seconds != total->series.interval_seconds)
        return;
    FOR_EACH (rate, batch->series.bytes_per_second)
        if (total->series.bytes_per_second.count < SERIES_CAPACITY)
            LIST_PUSH(total->series.bytes_per_second, rate);
}

static void count_batch(struct pass_counters *counters, const struct worker_pool *pool,
                        struct measurement *batch)
{
    pool_latency(pool, PHASE_WINDOW, &counters->latency);
    for (size_t i = 0; i < pool_size(pool); i++)
        add_report(&counters->report, pool_worker(pool, i)->report);
    if (known(batch->seconds))
        LIST_PUSH(counters->rates, batch->bytes_per_second);
    if (counters->total) {
        add_batch(counters->total, batch);
        schema_free(&measurement_schema, batch);
    } else {
        counters->total = batch;
    }
    counters->total->ingest->batches++;
}

static int run_workers(const struct pass *pass, const struct http_transfer *transfer,
                       struct pass_counters *counters, struct error *error)
{
    const unsigned threads = (unsigned)MIN(pass->workers, pass->cpus->count);
    // The budget of memory counts libcurl's buffers as it does dirty pages: neither is the pool's.
    const struct worker_group group = {&transfer_kernel, transfer, threads, pass->cpus->ids,
                                       .dirty_bytes =
                                           howmany(pass->workers, threads) * CONNECTION_BYTES};
    struct worker_pool *pool = pool_start(&group, 1, error);
    if (!pool)
        return -1;
    struct measurement *batch = new_measurement(pass, transfer->reads);
    const struct window_plan plan = {.seconds = NO_LIMIT_SECONDS,
                                     .stall_seconds = NO_LIMIT_SECONDS,
                                     .headline = !counters->total};
    ingest_window_run(pool, &plan, batch);
    pass->site->cut_off |= !pool_finished(pool);
    count_batch(counters, pool, batch);
    const struct worker *broken = pool_failure(pool);
    if (broken)
        *error = broken->error;
    pool_free(pool);
    return broken ? -1 : 0;
}

// The queue of uploads is the site's own, by which it knows what to delete.
static int move_batch(const struct pass *pass, uint64_t first, uint64_t end, bool reads,
                      struct pass_counters *counters, struct error *error)
{
    const struct workload *workload = pass->workload;
    struct http_transfer *transfer = child_shared_memory(sizeof *transfer, error);
    if (!transfer)
        return -1;
    struct object_queue queue = {workload->sizes.items, workload->sizes.count, end, first};
    if (!reads)
        pass->site->queue = queue;
    *transfer = (struct http_transfer){pass->site, &workload->content,
                                       reads ? &queue : &pass->site->queue, reads, pass->workers};
    progress_activity("%s %s", reads ? "reading back from" : "uploading to", pass->url);
    const int status = run_workers(pass, transfer, counters, error);
    munmap(transfer, sizeof *transfer);
    return status;
}

// As many objects as fit, and at least one. Whole rounds of the workers keep them all busy.
static uint64_t batch_end(const struct pass *pass, uint64_t first, uint64_t last)
{
    uint64_t end = first + 1;
    double bytes = (double)workload_size(pass->workload, first);
    for (; end < last; end++) {
        bytes += (double)workload_size(pass->workload, end);
        if (bytes > pass->room_bytes)
            return end - (end - first > pass->workers ? (end - first) % pass->workers : 0);
    }
    return end;
}

static void sum_up(struct pass_counters *counters)
{
    struct measurement *total = counters->total;
    struct ingest_detail *detail = total->ingest;
    total->bytes_per_second = total->bytes / total->seconds;
    total->ops_per_second = total->ops / total->seconds;
    total->cpu.ns_per_op = total->cpu.seconds * 1e9 / total->ops;
    total->cpu.ns_per_byte = total->bytes > 0 ? total->cpu.seconds * 1e9 / total->bytes : NAN;
    if (counters->rates.count > 2)
        total->margin = series_margin(counters->rates.items, counters->rates.count);
    if (total->ops > 0) {
        schema_clear(&distribution_schema, &total->histogram);
        latency_from_histogram(&total->latency_ns, &counters->latency);
        distribution_from_histogram(&total->histogram, &counters->latency);
    }
    if (total->direction == DIRECTION_READ) {
        if (total->ops > 0)
            latency_from_histogram(&detail->first_byte_ns, &counters->report.first_byte);
        detail->corrupt_objects = (double)counters->report.corrupt_objects;
    }
    detail->failed_objects = (double)counters->report.failures;
    detail->throttled_requests = (double)counters->report.throttled_requests;
    detail->retries = (double)counters->report.retries;
}

static void note_failures(const struct pass_counters *counters, struct result *result)
{
    const struct measurement *total = counters->total;
    const struct transfer_report *report = &counters->report;
    const double failures = (double)report->failures;
    char *message =
        text_format("%.0f of %.0f %s failed, and are not counted: %s.%s", failures,
                    failures + (double)report->corrupt_objects + fmax(total->ops, 0),
                    total->direction == DIRECTION_READ ? "reads" : "uploads",
                    report->failure.summary, report->halted ? " The run stopped there." : "");
    pass_note_failure(result, total->target, report->failure.remedy, message);
    free(message);
}

// Frees the counters.
static void finish(struct pass_counters *counters, struct result *result)
{
    struct measurement *total = counters->total;
    if (total) {
        sum_up(counters);
        total->incomplete |= !(total->ops >= (double)total->objects);
        result->complete &= !total->incomplete;
        if (counters->report.failures)
            note_failures(counters, result);
        diagnose_upload(result_add(result, total), result);
    }
    free(counters->rates.items);
    free(counters);
}

// Returns as pass_run does.
static int run_batches(const struct pass *pass, struct pass_counters *puts,
                       struct pass_counters *gets, struct error *error)
{
    // Numbers go on from the pass before, so that no name is used twice.
    const uint64_t start = pass->site->cleared;
    const uint64_t last = start + pass->workload->objects;
    for (uint64_t first = start, end; first < last; first = end) {
        end = batch_end(pass, first, last);
        const uint64_t failures = puts->report.failures;
        if (site_open(pass->site, error) < 0 ||
            move_batch(pass, first, end, false, puts, error) < 0)
            return -1;
        // Only a batch that is all there is read back.
        if (pass->reads_back && puts->report.failures == failures && !interrupt_signal() &&
            move_batch(pass, first, end, true, gets, error) < 0)
            return -1;
        if (puts->report.halted || gets->report.halted || interrupt_signal())
            return 0;
        progress_activity("deleting from %s", pass->url);
        if (!(end == last && pass->is_last) && site_clear(pass->site, error) < 0)
            return -1;
        const double seconds = puts->total->seconds + (gets->total ? gets->total->seconds : 0);
        progress_expect(seconds * (double)(last - end) / (double)(end - start));
    }
    return 1;
}

int pass_run(const struct pass *pass, struct result *result, struct error *error)
{
    struct pass_counters *puts = alloc_zeroed(1, sizeof *puts);
    struct pass_counters *gets = alloc_zeroed(1, sizeof *gets);
    const int status = run_batches(pass, puts, gets, error);
    finish(puts, result);
    finish(gets, result);
    return status;
}
