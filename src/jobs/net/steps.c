// The step that loads a link.
#include "jobs/net/search.h"

#include "base/text.h"
#include "diagnose/net/net.h"
#include "run/rounds.h"
#include "topo/placement.h"
#include "wire/iperf3.h"

// Enough that requests at a set rate seldom wait for a connection.
#define OPEN_LOOP_CLIENTS 64
// Below this, handing pages over costs more than copying them.
#define MIN_ZERO_COPY_BYTES (32 * KIB)
#define PACED_BLOCK_SECONDS 0.001
#define SETTING_UP_SECONDS 0.1
// A rate that was clean for a short trial may not be for a whole window.
#define UDP_RETREAT 0.9

struct net_figure {
    struct net_run run;
    struct measurement *measurement;
    struct rounds rounds;
};

struct net_step {
    struct step step;
    struct net_link *link;
    struct net_request request;
    struct cpu_list cores;           // that get a row of their own
    LIST(struct net_figure) figures; // that await their rounds
};

static bool sends_pages(const struct net_job *job, const struct net_request *request)
{
    if (request->test != NET_STREAM || (job->reverse && job->protocol != PROTOCOL_IOCEIL))
        return false;
    return job->zero_copy == ZERO_COPY_AUTO ? request->block_bytes >= MIN_ZERO_COPY_BYTES
                                            : job->zero_copy == ZERO_COPY_ON;
}

// `ceiling` is in the request's own unit, for a share.
static struct net_request at_rate(const struct net_job *job, struct net_request request,
                                  struct rate rate, double ceiling)
{
    const bool rr = request.test == NET_RR;
    if (request.test == NET_UDP && rate.unit == RATE_OPERATIONS && !request.block_bytes)
        request.block_bytes = ETHERNET_DATAGRAM_BYTES;
    if (rate.unit == RATE_SHARE)
        request.rate = rate.value * ceiling;
    else if (rate.unit == RATE_OPERATIONS)
        request.rate = rate.value * (rr ? 1 : (double)request.block_bytes);
    else
        request.rate =
            rate.value / (rr ? (double)(request.request_bytes + request.response_bytes) : 1);

    if (rr && !job->clients.count)
        request.flows = MAX(MAX(request.flows, request.workers), OPEN_LOOP_CLIENTS);
    request.flows = MAX(request.flows, job->streams.count || rr ? 1 : MAX(request.workers, 1));
    if (request.test == NET_STREAM && !job->blocks.count && rate.unit != RATE_OPERATIONS) {
        while (request.block_bytes > KIB &&
               (double)request.block_bytes > request.rate * PACED_BLOCK_SECONDS)
            request.block_bytes /= 2;
        request.zero_copy = sends_pages(job, &request);
    }
    return request;
}

static char *describe_load(const struct net_job *job, const struct net_request *request)
{
    static const char *const verbs[] = {[DIRECTION_SEND] = "send",
                                        [DIRECTION_RECEIVE] = "receive",
                                        [DIRECTION_MIXED] = "send and receive"};
    const bool rr = request->test == NET_RR;
    char *text = NULL;
    if (rr)
        text_set(&text, "ask %s and get %s", format_size((double)request->request_bytes).text,
                 format_size((double)request->response_bytes).text);
    else
        text_set(&text, "%s %s %s", verbs[request->direction],
                 request->block_bytes ? format_size((double)request->block_bytes).text
                                      : "full-sized",
                 request->test == NET_UDP ? "datagrams" : "blocks");
    const struct rate_list *rates = &job->request.rates;
    const uint64_t flows = request->flows;
    if (flows)
        text_append(&text, " on %ju connection%s", (uintmax_t)flows, plural((double)flows));
    else
        text_append(&text, " on 1 to %d connections", rr ? NET_MAX_CLIENTS : NET_MAX_STREAMS);
    if (rates->count)
        text_append(&text, ", at %zu set rate%s", rates->count, plural((double)rates->count));
    else
        text_append(&text, ", as fast as %s allows", job->peer ? "the link" : "the CPU");
    if (job->request.per_core || job->cores_only)
        text_append(&text, job->cores_only ? ", on each core alone" : "; then on each core alone");
    return text;
}

static char *describe_iperf3(const struct net_job *job, struct net_request request)
{
    struct address address = {"127.0.0.1"};
    struct error ignored;
    if (request.test == NET_RR || (job->peer && net_job_address(job, &address, &ignored) < 0))
        return NULL;
    const double flows = (double)MAX(request.flows, 1);
    char *text =
        text_format("iperf3 -c %s -t %g -O 1 -P %g", address.host, ceil(request.seconds), flows);
    if (job->protocol == PROTOCOL_IPERF3)
        text_append(&text, " -p %u", address.port);
    if (request.block_bytes)
        text_append(&text, " -l %ju", (uintmax_t)request.block_bytes);
    if (request.test == NET_UDP || known(request.rate))
        text_append(&text, " -b %.0f", fmax(request.rate * 8 / flows, 0));
    text_append(&text, "%s%s%s%s", request.test == NET_UDP ? " -u" : "",
                request.zero_copy ? " -Z" : "", job->reverse ? " -R" : "",
                net_request_is_two_way(&request) ? " --bidir" : "");
    if (request.congestion) {
        char *word = text_as_shell_word(request.congestion);
        text_append(&text, " -C %s", word);
        free(word);
    }
    return text;
}

static void describe(const void *data, struct plan *plan)
{
    const struct net_step *step = data;
    const struct net_job *job = step->link->job;
    const struct rate_list *rates = &job->request.rates;
    const struct net_request first = rates_need_ceiling(rates)
                                         ? step->request
                                         : at_rate(job, step->request, rates->items[0], NAN);
    plan->test = text_copy(net_test_names[first.test]);
    plan->target = text_copy(job->peer ? job->peer : "loopback");
    plan->action = describe_load(job, &first);
    plan->equivalent = describe_iperf3(job, first);
}

static void conclude(struct net_step *step, const struct net_run *run,
                     const struct net_outcome *outcome)
{
    const struct net_link *link = step->link;
    if (link->job->in_rounds) {
        struct net_figure figure = {*run, outcome->measurements[0]};
        LIST_PUSH(figure.rounds, schema_copy(&measurement_schema, figure.measurement));
        LIST_PUSH(step->figures, figure);
        step->step.in_rounds = true;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(outcome->measurements) && outcome->measurements[i]; i++)
        diagnose_net_findings(link->result, outcome->measurements[i]);
}

static int measure(struct net_step *step, const struct net_run *run)
{
    struct net_outcome outcome;
    if (net_link_run(step->link, run, &outcome) < 0)
        return -1;
    conclude(step, run, &outcome);
    return 0;
}

static bool take_rounds(void *data, bool late)
{
    struct net_step *step = data;
    struct result *result = step->link->result;
    bool taken = false;
    FOR_EACH (figure, step->figures) {
        struct net_outcome outcome;
        if (!rounds_want_more(&figure.rounds, late))
            continue;
        if (net_link_run(step->link, &figure.run, &outcome) < 0) {
            step->step.list->ended = true;
            result->complete = false;
            return false;
        }
        // It is the last in the result, and belongs to the figure instead.
        result->measurements.count--;
        LIST_PUSH(figure_at->rounds, outcome.measurements[0]);
        taken = true;
    }
    return taken;
}

static void finish_figures(void *data)
{
    const struct net_step *step = data;
    FOR_EACH (figure, step->figures) {
        rounds_merge(&figure.rounds, figure.measurement);
        figure.measurement->incomplete = figure.rounds.count < MIN_ROUNDS;
        diagnose_net(figure.measurement, NULL);
        diagnose_net_findings(step->link->result, figure.measurement);
        rounds_free(&figure.rounds);
    }
    free(step->figures.items);
}

// Makes a step of a final run that turned out not to be the ceiling, and runs this one instead.
static int try_again(struct net_link *link, struct net_run *run, enum role role,
                     struct net_outcome *outcome)
{
    struct measurement *first = outcome->measurements[0];
    first->scope = SCOPE_STEP;
    text_set(&first->stage, "%s", role_names[role]);
    measurement_drop_bulk(first);
    run->second_try = true;
    return net_link_run(link, run, outcome);
}

static int search_then_measure(struct net_link *link, struct net_run *run,
                               struct net_outcome *outcome)
{
    struct knee knee = {0};
    if (net_search(link, run, &knee) < 0 || net_link_run(link, run, outcome) < 0)
        return -1;
    struct measurement *measurement = outcome->measurements[0];
    if (knee.clients)
        measurement->knee = knee;
    if (!run->searched || !net_is_lossy(measurement))
        return 0;
    run->request.rate = outcome->rate * UDP_RETREAT;
    run->overload = run->overload ? run->overload : measurement;
    return try_again(link, run, ROLE_SEARCH, outcome);
}

// `iperf3 -s -1` exits after one test, so the first must already be fit to report.
static int measure_then_search(struct net_link *link, struct net_run *run,
                               struct net_outcome *outcome)
{
    struct net_run fewest = *run;
    fewest.request.flows = MAX(run->request.workers, 1);
    if (net_link_run(link, &fewest, outcome) < 0 || net_search_above(link, run, outcome) < 0)
        return -1;
    if (run->request.flows == fewest.request.flows)
        return 0;
    return try_again(link, run, fewest.request.flows == 1 ? ROLE_ONE_FLOW : ROLE_SEARCH, outcome);
}

// Leaves the parameters that were found in the trial, and the ceiling of one direction in *ceiling.
static int measure_ceiling(struct net_step *step, struct net_run *run, double *ceiling)
{
    struct net_link *link = step->link;
    const struct net_job *job = link->job;
    if (job->cores_only)
        return net_search(link, run, &(struct knee){0});
    struct net_outcome outcome;
    const bool may_exit = job->protocol == PROTOCOL_IPERF3 && run->request.flows == 0;
    if ((may_exit ? measure_then_search : search_then_measure)(link, run, &outcome) < 0)
        return -1;
    *ceiling = outcome.measurements[1] ? outcome.rate / 2 : outcome.rate;
    if (!job->request.rates.count)
        conclude(step, run, &outcome);
    return 0;
}

static struct net_run final_run(const struct net_job *job, struct net_request request)
{
    return (struct net_run){
        .request = request,
        .scope = job->scope ? job->scope : SCOPE_TOTAL,
        .stage = job->stage,
        .final = true,
        .more_load_gain = NAN,
        .single_flow_bytes_per_second = NAN,
        .offered_share = NAN,
    };
}

static int measure_cores(struct net_step *step, struct net_request request)
{
    const struct net_job *job = step->link->job;
    struct net_run run = final_run(job, request);
    run.scope = SCOPE_CORE;
    run.request.workers = 1;
    if (request.test == NET_STREAM && !job->streams.count)
        run.request.flows = 1;
    for (size_t i = 0; i < step->cores.count; i++) {
        run.core = step->cores.ids[i];
        if (measure(step, &run) < 0)
            return -1;
    }
    return 0;
}

static int measure_step(struct net_step *step)
{
    const struct net_job *job = step->link->job;
    const struct rate_list *rates = &job->request.rates;
    struct net_run found = final_run(job, step->request);
    if (rates->count) {
        found.scope = SCOPE_STEP;
        found.stage = role_names[ROLE_CEILING];
    }
    double ceiling = NAN;
    if (rates_need_ceiling(rates) && measure_ceiling(step, &found, &ceiling) < 0)
        return -1;
    struct net_request last = found.request;
    for (size_t i = 0; i < rates->count; i++) {
        const struct rate rate = rates->items[i];
        last = at_rate(job, found.request, rate, ceiling);
        struct net_run run = final_run(job, last);
        run.offered_share = rate.unit == RATE_SHARE ? rate.value : NAN;
        if (!job->cores_only && measure(step, &run) < 0)
            return -1;
    }
    return measure_cores(step, last);
}

static int run_step(void *data, struct error *error)
{
    struct net_step *step = data;
    const int status = net_link_open(step->link, error) < 0 ? -1 : measure_step(step);
    step->step.list->ended = step->link->ended;
    return step->link->ended ? 0 : status;
}

static double seconds_of_step(const struct net_step *step)
{
    const struct net_job *job = step->link->job;
    const struct net_request *request = &step->request;
    const bool ceiling = rates_need_ceiling(&job->request.rates);
    const size_t totals = job->cores_only ? 0 : job->request.rates.count + ceiling;
    const size_t retries = ceiling && (request->test == NET_UDP ||
                                       (job->protocol == PROTOCOL_IPERF3 && !request->flows));
    const double each = SETTING_UP_SECONDS + request->warm_up_seconds + request->seconds;
    return (ceiling ? net_search_seconds(request) : 0) +
           each * (job->in_rounds ? MIN_ROUNDS : 1) *
               (double)(totals + retries + step->cores.count);
}

static int check_request(const struct net_job *job, struct net_request request, struct error *error)
{
    request.flows = request.flows ? request.flows : MAX(request.workers, 1);
    if (request.test == NET_UDP)
        net_request_settle_datagrams(&request, 0);
    if (job->protocol == PROTOCOL_IPERF3 && request.block_bytes > IPERF3_MAX_BLOCK_BYTES)
        return REFUSE(error, "iperf3 takes blocks of at most 1 MiB. Use a smaller --block.");
    if (net_request_check(&request, INFINITY, error) < 0 ||
        rate_check_window(net_request_sends_per_second(&request), request.seconds, error) < 0)
        return -1;
    return socket_allow(net_request_connections(&request), error);
}

int net_step_add(struct step_list *steps, struct net_link *link, const struct net_request *request,
                 struct error *error)
{
    static const struct step_type type = {sizeof(struct net_step), describe, run_step, take_rounds,
                                          finish_figures};
    const struct net_job *job = link->job;
    const struct rate_list *rates = &job->request.rates;
    struct net_step *step = steps_add(steps, &type, NULL, 0);
    if (steps_check_length(steps, rates->count, error) < 0)
        return -1;
    step->link = link;
    step->request = *request;
    step->request.zero_copy = sends_pages(job, request);
    if ((job->request.per_core || job->cores_only) &&
        placement_order(-1, &job->request.cpus, &step->cores, error) < 0)
        return -1;
    step->step.seconds = seconds_of_step(step);
    for (size_t i = 0; i < rates->count; i++)
        if (check_request(job, at_rate(job, step->request, rates->items[i], NAN), error) < 0)
            return -1;
    return check_request(job, step->request, error);
}
