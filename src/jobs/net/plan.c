#include "jobs/net/plan.h"

#include "base/text.h"
#include "jobs/net/client.h"
#include "jobs/net/search.h"
#include "jobs/net/trial.h"
#include "model/plan.h"
#include "topo/placement.h"

#define DEFAULT_SECONDS 5.0
#define DEFAULT_MESSAGE_BYTES 64
#define DEFAULT_BLOCK_BYTES MIB
#define ETHERNET_ROOM_BYTES 1472
// Enough that requests at a set rate seldom wait for a connection.
#define OPEN_LOOP_CLIENTS 64
// Below this, handing pages over costs more than copying them.
#define MIN_ZERO_COPY_BYTES (32 * KIB)
#define PACED_BLOCK_SECONDS 0.001
#define SETTING_UP_SECONDS 0.1

static uint64_t item_or(const struct whole_list *list, size_t index, uint64_t otherwise)
{
    return list->count ? list->items[index] : otherwise;
}

static size_t choices(const struct whole_list *list)
{
    return MAX(list->count, 1);
}

static bool sends_pages(const struct net_job *job, const struct net_request *order)
{
    if (order->test != NET_STREAM || (job->reverse && job->protocol != PROTOCOL_IOCEIL))
        return false;
    return job->zero_copy == ZERO_COPY_AUTO ? order->block_bytes >= MIN_ZERO_COPY_BYTES
                                            : job->zero_copy == ZERO_COPY_ON;
}

static struct net_request base_order(const struct net_job *job, enum net_test test)
{
    const double seconds = job->request.seconds > 0 ? job->request.seconds : DEFAULT_SECONDS;
    const enum direction one_way = job->reverse ? DIRECTION_RECEIVE : DIRECTION_SEND;
    return (struct net_request){
        .test = test,
        .direction =
            test == NET_RR || (test == NET_STREAM && job->bidir) ? DIRECTION_MIXED : one_way,
        .workers = job->request.workers,
        .batch = test == NET_UDP ? job->batch : 0,
        .rate = NAN,
        .warm_up_seconds =
            job->warm_up_seconds > 0 ? job->warm_up_seconds : CLAMP(seconds / 5, 0.1, 0.5),
        .seconds = seconds,
        .least_seconds =
            job->least_seconds > 0 && !job->bidir ? MIN(job->least_seconds, seconds) : NAN,
        .discard = test == NET_STREAM && job->discard,
        .engine = job->request.engine,
        .congestion = test == NET_UDP ? NULL : (char *)job->congestion,
    };
}

static int visit_exchanges(const struct net_job *job, net_visitor *visit, void *context)
{
    struct net_request order = base_order(job, NET_RR);
    for (size_t i = 0; i < choices(&job->requests); i++)
        for (size_t j = 0; j < choices(&job->responses); j++)
            for (size_t k = 0; k < choices(&job->clients); k++) {
                order.request_bytes = item_or(&job->requests, i, DEFAULT_MESSAGE_BYTES);
                order.response_bytes = item_or(&job->responses, j, DEFAULT_MESSAGE_BYTES);
                order.flows = item_or(&job->clients, k, 0);
                if (visit(&order, context) < 0)
                    return -1;
            }
    return 0;
}

static int visit_flows(const struct net_job *job, enum net_test test, net_visitor *visit,
                       void *context)
{
    struct net_request order = base_order(job, test);
    // `nc -l` takes one connection and exits, so it would not last through a search.
    const bool searched = test == NET_STREAM && job->protocol != PROTOCOL_RAW && !job->cores_only;
    for (size_t i = 0; i < choices(&job->blocks); i++)
        for (size_t j = 0; j < choices(&job->streams); j++) {
            order.block_bytes = item_or(&job->blocks, i, test == NET_UDP ? 0 : DEFAULT_BLOCK_BYTES);
            order.flows = item_or(&job->streams, j, searched ? 0 : MAX(order.workers, 1));
            order.zero_copy = sends_pages(job, &order);
            if (visit(&order, context) < 0)
                return -1;
        }
    return 0;
}

int net_plan_visit(const struct net_job *job, net_visitor *visit, void *context)
{
    const struct choice_list *tests = &job->request.tests;
    for (size_t i = 0; i < MAX(tests->count, 1); i++) {
        const enum net_test test = tests->count ? tests->items[i] : NET_STREAM;
        if ((test == NET_RR ? visit_exchanges(job, visit, context)
                            : visit_flows(job, test, visit, context)) < 0)
            return -1;
    }
    return 0;
}

struct net_request net_plan_at_rate(const struct net_job *job, struct net_request order,
                                    struct rate rate, double ceiling)
{
    const bool rr = order.test == NET_RR;
    if (order.test == NET_UDP && rate.unit == RATE_OPERATIONS && !order.block_bytes)
        order.block_bytes = ETHERNET_ROOM_BYTES;
    if (rate.unit == RATE_SHARE)
        order.rate = rate.value * ceiling;
    else if (rate.unit == RATE_OPERATIONS)
        order.rate = rate.value * (rr ? 1 : (double)order.block_bytes);
    else
        order.rate = rate.value / (rr ? (double)(order.request_bytes + order.response_bytes) : 1);

    if (rr && !job->clients.count)
        order.flows = MAX(MAX(order.flows, order.workers), OPEN_LOOP_CLIENTS);
    order.flows = MAX(order.flows, job->streams.count || rr ? 1 : MAX(order.workers, 1));
    if (order.test == NET_STREAM && !job->blocks.count && rate.unit != RATE_OPERATIONS) {
        while (order.block_bytes > KIB &&
               (double)order.block_bytes > order.rate * PACED_BLOCK_SECONDS)
            order.block_bytes /= 2;
        order.zero_copy = sends_pages(job, &order);
    }
    return order;
}

int net_plan_cores(const struct net_job *job, struct cpu_list *cores, struct error *error)
{
    cores->count = 0;
    if (!job->request.per_core && !job->cores_only)
        return 0;
    return placement_order(-1, &job->request.cpus, cores, error);
}

static double seconds_for(const struct net_job *job, const struct net_request *order)
{
    struct cpu_list cores;
    struct error ignored; // net_job_check reports it
    net_plan_cores(job, &cores, &ignored);
    const bool ceiling = rates_need_ceiling(&job->request.rates);
    const size_t totals = job->cores_only ? 0 : job->request.rates.count + ceiling;
    const size_t retries =
        ceiling && (order->test == NET_UDP || (job->protocol == PROTOCOL_IPERF3 && !order->flows));
    const double each = SETTING_UP_SECONDS + order->warm_up_seconds + order->seconds;
    return (ceiling ? net_search_seconds(order) : 0) +
           each * (double)(totals + retries + cores.count);
}

struct estimate {
    const struct net_job *job;
    struct result *result;
    double seconds;
};

static int add_seconds(const struct net_request *order, void *context)
{
    struct estimate *estimate = context;
    estimate->seconds += seconds_for(estimate->job, order);
    return 0;
}

double net_job_seconds(const struct net_job *job)
{
    struct estimate estimate = {job};
    net_plan_visit(job, add_seconds, &estimate);
    return estimate.seconds;
}

static char *describe_load(const struct net_job *job, const struct net_request *order)
{
    static const char *const verbs[] = {[DIRECTION_SEND] = "send",
                                        [DIRECTION_RECEIVE] = "receive",
                                        [DIRECTION_MIXED] = "send and receive"};
    const bool rr = order->test == NET_RR;
    char *text = NULL;
    if (rr)
        text_set(&text, "ask %s and get %s", format_size((double)order->request_bytes).text,
                 format_size((double)order->response_bytes).text);
    else
        text_set(&text, "%s %s %s", verbs[order->direction],
                 order->block_bytes ? format_size((double)order->block_bytes).text : "full-sized",
                 order->test == NET_UDP ? "datagrams" : "blocks");
    const struct rate_list *rates = &job->request.rates;
    const uint64_t flows = order->flows;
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

static char *describe_iperf3(const struct net_job *job, struct net_request order)
{
    struct address address = {"127.0.0.1"};
    struct error ignored;
    if (order.test == NET_RR || (job->peer && net_job_address(job, &address, &ignored) < 0))
        return NULL;
    const double flows = (double)MAX(order.flows, 1);
    char *text =
        text_format("iperf3 -c %s -t %g -O 1 -P %g", address.host, ceil(order.seconds), flows);
    if (job->protocol == PROTOCOL_IPERF3)
        text_append(&text, " -p %u", address.port);
    if (order.block_bytes)
        text_append(&text, " -l %ju", (uintmax_t)order.block_bytes);
    if (order.test == NET_UDP || known(order.rate))
        text_append(&text, " -b %.0f", fmax(order.rate * 8 / flows, 0));
    text_append(&text, "%s%s%s%s", order.test == NET_UDP ? " -u" : "", order.zero_copy ? " -Z" : "",
                job->reverse ? " -R" : "", net_request_is_two_way(&order) ? " --bidir" : "");
    if (order.congestion) {
        char *word = text_as_shell_word(order.congestion);
        text_append(&text, " -C %s", word);
        free(word);
    }
    return text;
}

static int add_plan(const struct net_request *order, void *context)
{
    const struct estimate *estimate = context;
    const struct net_job *job = estimate->job;
    struct plan *plan = schema_append(&plan_schema, &estimate->result->plans);
    plan->test = text_copy(net_test_names[order->test]);
    plan->target = text_copy(job->peer ? job->peer : "loopback");
    const struct net_request first =
        rates_need_ceiling(&job->request.rates)
            ? *order
            : net_plan_at_rate(job, *order, job->request.rates.items[0], NAN);
    plan->action = describe_load(job, &first);
    plan->seconds = seconds_for(job, order);
    plan->equivalent = describe_iperf3(job, first);
    return 0;
}

void net_plan_describe(const struct net_job *job, struct result *result)
{
    net_plan_visit(job, add_plan, &(struct estimate){job, result});
}
