#include "jobs/net/endpoint.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "jobs/net/watch.h"
#include "jobs/serve/server.h"
#include "kernels/sockets.h"
#include "run/engine.h"
#include "run/window.h"
#include "wire/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PROBES_PER_SECOND 100
#define PROBE_BYTES 8
// How much longer than the request a follower goes on if it is never told to stop.
#define FOLLOWER_SPARE_SECONDS 120
// A window this short can be over before a follower has seen its own warm-up end.
#define BRIEF_SECONDS 0.25
#define SLOWEST_BYTES_PER_SECOND 1e6

struct endpoint_run {
    const struct net_endpoint *endpoint;
    struct net_report *report;
    int stop_fd;
    size_t group_count;
    struct worker_group groups[3];
    struct stream_parameters streams[2];
    struct rr_parameters rr, probe;
    struct udp_parameters udp;
    const struct worker_group *sender, *receiver, *prober;
    struct worker_pool *pool;
    struct net_watch watch;
    bool begun, cut_short;
};

static bool sends(const struct net_endpoint *endpoint)
{
    return endpoint->request->direction != (endpoint->client ? DIRECTION_RECEIVE : DIRECTION_SEND);
}

static bool receives(const struct net_endpoint *endpoint)
{
    return endpoint->request->direction != (endpoint->client ? DIRECTION_SEND : DIRECTION_RECEIVE);
}

// Whether this end has the window of a direction.
static bool net_endpoint_counts(const struct net_endpoint *endpoint)
{
    return endpoint->request->test == NET_RR ? endpoint->client
                                             : receives(endpoint) || endpoint->partner_is_mute;
}

static struct flows flows_of(const struct endpoint_run *run, bool sending)
{
    const struct net_endpoint *endpoint = run->endpoint;
    const bool second = net_request_is_two_way(endpoint->request) && sending != endpoint->client;
    return (struct flows){endpoint->fds + (second ? endpoint->request->flows : 0),
                          (unsigned)endpoint->request->flows, run->stop_fd,
                          endpoint->engine != ENGINE_SYNC};
}

static struct worker_group *add_group(struct endpoint_run *run, const struct kernel *kernel,
                                      const void *parameters, size_t buffer_bytes)
{
    const struct net_affinity *affinity = run->endpoint->affinity;
    struct worker_group *group = &run->groups[run->group_count];
    *group =
        (struct worker_group){kernel, parameters, affinity->workers,
                              affinity->cpus + run->group_count * affinity->workers, buffer_bytes};
    run->group_count++;
    return group;
}

static double rate_or_zero(const struct net_request *request)
{
    return known(request->rate) ? request->rate : 0;
}

static void add_stream_groups(struct endpoint_run *run)
{
    const struct net_endpoint *endpoint = run->endpoint;
    const struct net_request *request = endpoint->request;
    for (size_t sending = 0; sending < COUNT_OF(run->streams); sending++)
        run->streams[sending] = (struct stream_parameters){
            .flows = flows_of(run, sending),
            .block_bytes = request->block_bytes,
            .bytes_per_second = rate_or_zero(request),
            .zero_copy = request->zero_copy,
            .count_acknowledged = endpoint->partner_is_mute,
            .discard = request->discard,
        };
    const size_t buffer_bytes = roundup(request->block_bytes, HUGE_PAGE_BYTES);
    if (receives(endpoint))
        run->receiver = add_group(run, &stream_receive_kernel, &run->streams[0], buffer_bytes);
    if (sends(endpoint)) {
        struct worker_group *group =
            add_group(run, &stream_send_kernel, &run->streams[1], buffer_bytes);
        group->uncounted = receives(endpoint);
        run->sender = group;
    }
}

static void add_udp_group(struct endpoint_run *run)
{
    const struct net_request *request = run->endpoint->request;
    const bool sending = sends(run->endpoint);
    const size_t max_flows = howmany(request->flows, run->endpoint->affinity->workers);
    run->udp = (struct udp_parameters){flows_of(run, sending), request->block_bytes,
                                       (unsigned)request->batch, rate_or_zero(request)};
    *(sending ? &run->sender : &run->receiver) =
        add_group(run, sending ? &udp_send_kernel : &udp_receive_kernel, &run->udp,
                  max_flows * UDP_BATCH_BYTES);
}

static void add_groups(struct endpoint_run *run)
{
    const struct net_endpoint *endpoint = run->endpoint;
    const struct net_request *request = endpoint->request;
    const struct kernel *exchange = endpoint->client ? &rr_ask_kernel : &rr_answer_kernel;
    if (request->test == NET_RR) {
        run->rr = (struct rr_parameters){flows_of(run, true), request->request_bytes,
                                         request->response_bytes, rate_or_zero(request)};
        // At a set rate, only a window between two completions holds whole cycles.
        run->rr.in_parts = endpoint->client && !known(request->rate) &&
                           request->request_bytes + request->response_bytes > RR_WHOLE_BYTES;
        run->sender = run->receiver = add_group(run, exchange, &run->rr, RR_BUFFER_BYTES);
        return;
    }
    if (request->test == NET_STREAM)
        add_stream_groups(run);
    else
        add_udp_group(run);
    if (endpoint->probe_fd < 0)
        return;
    run->probe = (struct rr_parameters){
        .flows = {&endpoint->probe_fd, 1, run->stop_fd, endpoint->engine != ENGINE_SYNC},
        .request_bytes = PROBE_BYTES,
        .response_bytes = PROBE_BYTES,
        .per_second = PROBES_PER_SECOND,
        .probe = true,
    };
    run->groups[run->group_count++] = (struct worker_group){
        exchange, &run->probe, 1, &endpoint->affinity->probe_cpu, RR_BUFFER_BYTES, true};
    run->prober = &run->groups[run->group_count - 1];
}

static bool belongs_to(const struct endpoint_run *run, size_t worker,
                       const struct worker_group *group)
{
    return group && pool_group_of(run->pool, worker)->parameters == group->parameters;
}

static void close_window(struct endpoint_run *run)
{
    const struct net_endpoint *endpoint = run->endpoint;
    struct net_report *report = run->report;
    report->end.cpu = report->figures.cpu;
    net_watch_close(&run->watch, endpoint->same_machine, report);
    const bool early = run->cut_short || interrupt_signal() || pool_failure(run->pool);
    endpoint->partner->stop(endpoint->partner->context, early);
    eventfd_write(run->stop_fd, 1);
}

static void on_phase(void *context, enum phase phase)
{
    struct endpoint_run *run = context;
    const struct net_endpoint *endpoint = run->endpoint;
    if (!run->begun)
        endpoint->partner->go(endpoint->partner->context);
    run->begun = true;
    if (phase == PHASE_DRAIN)
        close_window(run);
    else
        net_watch_open(&run->watch);
}

static bool on_tick(void *context, enum phase phase)
{
    struct endpoint_run *run = context;
    const struct net_endpoint *endpoint = run->endpoint;
    if (phase == PHASE_DRAIN)
        return true;
    if (phase == PHASE_WINDOW && sends(endpoint))
        net_watch_sample(&run->watch);
    const enum partner_state state = endpoint->partner->listen(endpoint->partner->context);
    run->cut_short = state == PARTNER_GAVE_UP || state == PARTNER_LOST;
    if (phase == PHASE_WINDOW && !endpoint->client && !run->cut_short)
        run->report->overlapping_runs = MAX(run->report->overlapping_runs, server_other_runs());
    return !run->cut_short && (state == PARTNER_RUNNING || net_endpoint_counts(endpoint));
}

// Longer than the control connection's patience, so that a lost peer is called that.
static double patience(const struct net_request *request)
{
    const bool rr = request->test == NET_RR;
    const double each = (double)(request->block_bytes * MAX(request->batch, 1));
    const double gap =
        known(request->rate) ? (double)request->flows * (rr ? 1 : each) / request->rate : 0;
    const double transfer =
        rr ? (double)(request->request_bytes + request->response_bytes) / SLOWEST_BYTES_PER_SECOND
           : 0;
    return SILENCE_SECONDS + 1 + MIN(gap + transfer, FOLLOWER_SPARE_SECONDS / 2.0);
}

static struct window_plan plan_window(struct endpoint_run *run)
{
    const struct net_request *request = run->endpoint->request;
    const bool counts = net_endpoint_counts(run->endpoint);
    return (struct window_plan){
        .warm_up_seconds =
            counts || request->seconds >= BRIEF_SECONDS ? request->warm_up_seconds : 0,
        .seconds = request->seconds + (counts ? 0 : FOLLOWER_SPARE_SECONDS),
        .least_seconds = counts && request->least_seconds > 0 ? request->least_seconds : 0,
        .stall_seconds = counts ? patience(request) : request->seconds + FOLLOWER_SPARE_SECONDS,
        .op_bytes =
            run->rr.in_parts ? (double)(request->request_bytes + request->response_bytes) : 0,
        .headline = run->endpoint->headline,
        .on_phase = on_phase,
        .on_tick = on_tick,
        .context = run,
    };
}

static double whole_bytes(const struct endpoint_run *run, const struct worker_group *group,
                          bool sent)
{
    const struct net_request *request = run->endpoint->request;
    const uint64_t message_bytes =
        sent == run->endpoint->client ? request->request_bytes : request->response_bytes;
    uint64_t bytes = 0;
    for (size_t i = 0; i < pool_size(run->pool); i++) {
        const struct phase_counters *counters = pool_worker(run->pool, i)->counters;
        for (size_t phase = 0; phase < PHASE_COUNT && belongs_to(run, i, group); phase++)
            bytes += request->test == NET_RR ? counters[phase].ops * message_bytes
                                             : counters[phase].bytes;
    }
    return group ? (double)bytes : NAN;
}

static void report_datagrams(const struct endpoint_run *run, struct udp_evidence *udp)
{
    struct udp_report sum = {0};
    for (size_t i = 0; i < run->receiver->workers; i++) {
        const struct udp_report *one = pool_worker(run->pool, i)->report;
        sum.expected += one->expected;
        sum.reordered += one->reordered;
        sum.transit_changes += one->transit_changes;
        sum.transit_change_ns += one->transit_change_ns;
    }
    if (sum.expected == 0)
        return;
    udp->sent = (double)sum.expected;
    udp->lost = MAX(0, udp->sent - (double)pool_totals(run->pool, PHASE_WINDOW).ops);
    udp->loss_share = udp->lost / udp->sent;
    udp->reordered = (double)sum.reordered;
    udp->jitter_ns = round((double)sum.transit_change_ns / (double)sum.transit_changes);
}

static enum net_ending ending_of(const struct endpoint_run *run, enum window_end end)
{
    if (end == WINDOW_FAILED)
        return ENDING_FAILED;
    if (end == WINDOW_STALLED)
        return ENDING_STALLED;
    return end == WINDOW_INTERRUPTED || run->cut_short ? ENDING_CUT_SHORT : ENDING_DONE;
}

static void report_run(struct endpoint_run *run, enum window_end end)
{
    struct net_report *report = run->report;
    const struct worker *failure = pool_failure(run->pool);
    report->ending = ending_of(run, end);
    report->failure = failure ? text_copy(failure->error.message) : NULL;
    report->out_of_room = failure && failure->error.kind == ERROR_NO_ROOM;
    report->at_own_limit = failure && failure->error.kind == ERROR_OWN_LIMIT;
    report->shortfalls = pool_shortfalls(run->pool);
    report->end.engine = text_copy(engine_names[run->endpoint->engine]);
    report->end.cpu.reference_ns = report->figures.cpu.reference_ns;
    report->end.sent_bytes = whole_bytes(run, run->sender, true);
    report->end.received_bytes = whole_bytes(run, run->receiver, false);
    net_watch_finish(&run->watch, &report->end);
    if (run->endpoint->request->test == NET_UDP && run->receiver)
        report_datagrams(run, &report->udp);
    // Without a probe, TCP's own estimate stands.
    const struct worker *last = pool_worker(run->pool, pool_size(run->pool) - 1);
    if (run->prober && last->counters[PHASE_WINDOW].latency.max)
        latency_from_histogram(&report->rtt_ns, &last->counters[PHASE_WINDOW].latency);
}

static void list_cpus(const struct net_endpoint *endpoint, struct number_list *cpus)
{
    bool listed[MAX_CPUS] = {0};
    for (size_t i = 0; i < net_affinity_count(endpoint->request, endpoint->affinity); i++) {
        const int cpu = endpoint->affinity->cpus[i];
        if (!listed[cpu])
            LIST_PUSH(*cpus, cpu);
        listed[cpu] = true;
    }
}

int net_endpoint_run(const struct net_endpoint *endpoint, struct net_report *report,
                     struct error *error)
{
    struct endpoint_run run = {
        .endpoint = endpoint, .report = report, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (run.stop_fd < 0)
        return FAIL(error, "cannot start the workers: %s. Check `ulimit -n`.", strerror(errno));
    add_groups(&run);
    list_cpus(endpoint, &report->end.cpus);
    const struct flows watched = flows_of(&run, sends(endpoint));
    net_watch_start(&run.watch, watched.fds, watched.count, endpoint->request->test == NET_UDP);
    run.pool = pool_start(run.groups, run.group_count, error);
    const int status = run.pool ? endpoint->partner->begin(endpoint->partner->context) : -1;
    if (status == 0) {
        const struct window_plan plan = plan_window(&run);
        if (endpoint->start_at_ns)
            clock_sleep_until(endpoint->start_at_ns);
        report_run(&run, window_run(run.pool, &plan, &report->figures).end);
    }
    pool_free(run.pool);
    net_watch_free(&run.watch);
    close(run.stop_fd);
    return status;
}
