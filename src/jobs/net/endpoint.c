#include "jobs/net/endpoint.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "jobs/net/watch.h"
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
// How much longer than the order a follower goes on if it is never told to stop.
#define FOLLOWER_SPARE_SECONDS 120
// A window this short can be over before a follower has seen its own warm-up end.
#define BRIEF_SECONDS 0.25
#define SLOWEST_BYTES_PER_SECOND 1e6

struct run {
    const struct net_side *side;
    struct net_report *report;
    int bell;
    size_t team_count;
    struct team teams[3];
    struct stream_parameters streams[2];
    struct rr_parameters rr, probe;
    struct udp_parameters udp;
    const struct team *sender, *receiver, *prober;
    struct crew *crew;
    struct net_watch watch;
    bool begun, cut_short;
};

static bool sends(const struct net_side *side)
{
    return side->order->direction != (side->client ? DIRECTION_RECEIVE : DIRECTION_SEND);
}

static bool receives(const struct net_side *side)
{
    return side->order->direction != (side->client ? DIRECTION_SEND : DIRECTION_RECEIVE);
}

// Whether this end has the window of a direction.
static bool net_side_counts(const struct net_side *side)
{
    return side->order->test == NET_RR ? side->client : receives(side) || side->partner_is_mute;
}

static struct flows flows_of(const struct run *run, bool sending)
{
    const struct net_side *side = run->side;
    const bool second = net_order_is_two_way(side->order) && sending != side->client;
    return (struct flows){side->fds + (second ? side->order->flows : 0),
                          (unsigned)side->order->flows, run->bell, side->engine != ENGINE_SYNC};
}

static struct team *add_team(struct run *run, const struct kernel *kernel, const void *parameters,
                             size_t buffer_bytes)
{
    const struct net_seats *seats = run->side->seats;
    struct team *team = &run->teams[run->team_count];
    *team = (struct team){kernel, parameters, seats->workers,
                          seats->cpus + run->team_count * seats->workers, buffer_bytes};
    run->team_count++;
    return team;
}

static double rate_or_zero(const struct net_order *order)
{
    return known(order->rate) ? order->rate : 0;
}

static void add_stream_teams(struct run *run)
{
    const struct net_side *side = run->side;
    const struct net_order *order = side->order;
    for (size_t sending = 0; sending < COUNT_OF(run->streams); sending++)
        run->streams[sending] = (struct stream_parameters){
            .flows = flows_of(run, sending),
            .block_bytes = order->block_bytes,
            .bytes_per_second = rate_or_zero(order),
            .zero_copy = order->zero_copy,
            .count_acknowledged = side->partner_is_mute,
            .discard = order->discard,
        };
    const size_t buffer_bytes = roundup(order->block_bytes, HUGE_PAGE_BYTES);
    if (receives(side))
        run->receiver = add_team(run, &stream_receive_kernel, &run->streams[0], buffer_bytes);
    if (sends(side)) {
        struct team *team = add_team(run, &stream_send_kernel, &run->streams[1], buffer_bytes);
        team->uncounted = receives(side);
        run->sender = team;
    }
}

static void add_udp_team(struct run *run)
{
    const struct net_order *order = run->side->order;
    const bool sending = sends(run->side);
    const size_t most_flows = howmany(order->flows, run->side->seats->workers);
    run->udp = (struct udp_parameters){flows_of(run, sending), order->block_bytes,
                                       (unsigned)order->batch, rate_or_zero(order)};
    *(sending ? &run->sender : &run->receiver) =
        add_team(run, sending ? &udp_send_kernel : &udp_receive_kernel, &run->udp,
                 most_flows * UDP_BATCH_BYTES);
}

static void add_teams(struct run *run)
{
    const struct net_side *side = run->side;
    const struct net_order *order = side->order;
    const struct kernel *exchange = side->client ? &rr_ask_kernel : &rr_answer_kernel;
    if (order->test == NET_RR) {
        run->rr = (struct rr_parameters){flows_of(run, true), order->request_bytes,
                                         order->response_bytes, rate_or_zero(order)};
        // At a set rate, only a window between two completions holds whole cycles.
        run->rr.in_parts = side->client && !known(order->rate) &&
                           order->request_bytes + order->response_bytes > RR_WHOLE_BYTES;
        run->sender = run->receiver = add_team(run, exchange, &run->rr, RR_BUFFER_BYTES);
        return;
    }
    if (order->test == NET_STREAM)
        add_stream_teams(run);
    else
        add_udp_team(run);
    if (side->probe_fd < 0)
        return;
    run->probe = (struct rr_parameters){
        .flows = {&side->probe_fd, 1, run->bell, side->engine != ENGINE_SYNC},
        .request_bytes = PROBE_BYTES,
        .response_bytes = PROBE_BYTES,
        .per_second = PROBES_PER_SECOND,
        .probe = true,
    };
    run->teams[run->team_count++] =
        (struct team){exchange, &run->probe, 1, &side->seats->probe_cpu, RR_BUFFER_BYTES, true};
    run->prober = &run->teams[run->team_count - 1];
}

static bool belongs_to(const struct run *run, size_t worker, const struct team *team)
{
    return team && crew_team_of(run->crew, worker)->parameters == team->parameters;
}

static void close_window(struct run *run)
{
    const struct net_side *side = run->side;
    struct net_report *report = run->report;
    report->end.cpu = report->figures.cpu;
    net_watch_close(&run->watch, side->same_machine, report);
    const bool early = run->cut_short || interrupt_signal() || crew_failure(run->crew);
    side->partner->stop(side->partner->context, early);
    eventfd_write(run->bell, 1);
}

static void on_phase(void *context, enum phase phase)
{
    struct run *run = context;
    const struct net_side *side = run->side;
    if (!run->begun)
        side->partner->go(side->partner->context);
    run->begun = true;
    if (side->on_phase)
        side->on_phase(side->context, phase);
    if (phase == PHASE_DRAIN)
        close_window(run);
    else
        net_watch_open(&run->watch);
}

static bool on_tick(void *context, enum phase phase)
{
    struct run *run = context;
    const struct net_side *side = run->side;
    if (phase == PHASE_DRAIN)
        return true;
    if (phase == PHASE_WINDOW && sends(side))
        net_watch_sample(&run->watch);
    const enum partner_state state = side->partner->listen(side->partner->context);
    run->cut_short = state == PARTNER_GAVE_UP || state == PARTNER_LOST ||
                     (side->on_tick && !side->on_tick(side->context, phase));
    return !run->cut_short && (state == PARTNER_RUNNING || net_side_counts(side));
}

// Longer than the control connection's patience, so that a lost peer is called that.
static double patience(const struct net_order *order)
{
    const bool rr = order->test == NET_RR;
    const double each = (double)(order->block_bytes * MAX(order->batch, 1));
    const double gap =
        known(order->rate) ? (double)order->flows * (rr ? 1 : each) / order->rate : 0;
    const double transfer =
        rr ? (double)(order->request_bytes + order->response_bytes) / SLOWEST_BYTES_PER_SECOND : 0;
    return SILENCE_SECONDS + 1 + MIN(gap + transfer, FOLLOWER_SPARE_SECONDS / 2.0);
}

static struct window_plan plan_window(struct run *run)
{
    const struct net_order *order = run->side->order;
    const bool counts = net_side_counts(run->side);
    return (struct window_plan){
        .warm_up_seconds = counts || order->seconds >= BRIEF_SECONDS ? order->warm_up_seconds : 0,
        .seconds = order->seconds + (counts ? 0 : FOLLOWER_SPARE_SECONDS),
        .least_seconds = counts && order->least_seconds > 0 ? order->least_seconds : 0,
        .stall_seconds = counts ? patience(order) : order->seconds + FOLLOWER_SPARE_SECONDS,
        .op_bytes = run->rr.in_parts ? (double)(order->request_bytes + order->response_bytes) : 0,
        .headline = run->side->headline,
        .on_phase = on_phase,
        .on_tick = on_tick,
        .context = run,
    };
}

static double whole_bytes(const struct run *run, const struct team *team, bool sent)
{
    const struct net_order *order = run->side->order;
    const uint64_t message_bytes =
        sent == run->side->client ? order->request_bytes : order->response_bytes;
    uint64_t bytes = 0;
    for (size_t i = 0; i < crew_size(run->crew); i++) {
        const struct tally *tallies = crew_worker(run->crew, i)->tallies;
        for (size_t phase = 0; phase < PHASE_COUNT && belongs_to(run, i, team); phase++)
            bytes +=
                order->test == NET_RR ? tallies[phase].ops * message_bytes : tallies[phase].bytes;
    }
    return team ? (double)bytes : NAN;
}

static void report_datagrams(const struct run *run, struct udp_evidence *udp)
{
    struct udp_report sum = {0};
    for (size_t i = 0; i < run->receiver->workers; i++) {
        const struct udp_report *one = crew_worker(run->crew, i)->report;
        sum.expected += one->expected;
        sum.reordered += one->reordered;
        sum.transit_changes += one->transit_changes;
        sum.transit_change_ns += one->transit_change_ns;
    }
    if (sum.expected == 0)
        return;
    udp->sent = (double)sum.expected;
    udp->lost = MAX(0, udp->sent - (double)crew_totals(run->crew, PHASE_WINDOW).ops);
    udp->loss_share = udp->lost / udp->sent;
    udp->reordered = (double)sum.reordered;
    udp->jitter_ns = round((double)sum.transit_change_ns / (double)sum.transit_changes);
}

static enum net_ending ending_of(const struct run *run, enum window_end end)
{
    if (end == WINDOW_FAILED)
        return ENDING_FAILED;
    if (end == WINDOW_STALLED)
        return ENDING_STALLED;
    return end == WINDOW_INTERRUPTED || run->cut_short ? ENDING_CUT_SHORT : ENDING_DONE;
}

static void report_run(struct run *run, enum window_end end)
{
    struct net_report *report = run->report;
    const struct worker *failure = crew_failure(run->crew);
    report->ending = ending_of(run, end);
    report->failure = failure ? text_copy(failure->error.message) : NULL;
    report->shortfalls = crew_shortfalls(run->crew);
    report->end.engine = text_copy(engine_names[run->side->engine]);
    report->end.sent_bytes = whole_bytes(run, run->sender, true);
    report->end.received_bytes = whole_bytes(run, run->receiver, false);
    net_watch_finish(&run->watch, &report->end);
    if (run->side->order->test == NET_UDP && run->receiver)
        report_datagrams(run, &report->udp);
    // Without a probe, TCP's own estimate stands.
    const struct worker *last = crew_worker(run->crew, crew_size(run->crew) - 1);
    if (run->prober && last->tallies[PHASE_WINDOW].latency.max)
        latency_from_histogram(&report->rtt_ns, &last->tallies[PHASE_WINDOW].latency);
}

static void list_cpus(const struct net_side *side, struct number_list *cpus)
{
    bool listed[MAX_CPUS] = {0};
    for (size_t i = 0; i < net_seats_count(side->order, side->seats); i++) {
        const int cpu = side->seats->cpus[i];
        if (!listed[cpu])
            LIST_PUSH(*cpus, cpu);
        listed[cpu] = true;
    }
}

int net_side_run(const struct net_side *side, struct net_report *report, struct error *error)
{
    struct run run = {.side = side, .report = report, .bell = eventfd(0, EFD_CLOEXEC)};
    if (run.bell < 0)
        return FAIL(error, "cannot start the workers: %s. Check `ulimit -n`.", strerror(errno));
    add_teams(&run);
    list_cpus(side, &report->end.cpus);
    const struct flows watched = flows_of(&run, sends(side));
    net_watch_start(&run.watch, watched.fds, watched.count, side->order->test == NET_UDP);
    run.crew = crew_start(run.teams, run.team_count, error);
    const int status = run.crew ? side->partner->begin(side->partner->context) : -1;
    if (status == 0) {
        const struct window_plan plan = plan_window(&run);
        if (side->start_at_ns)
            clock_sleep_until(side->start_at_ns);
        report_run(&run, window_run(run.crew, &plan, &report->figures).end);
    }
    crew_free(run.crew);
    net_watch_free(&run.watch);
    close(run.bell);
    return status;
}
