// Refuses a network job whose parameters contradict each other or could not be obeyed.
#include "jobs/net/client.h"
#include "jobs/net/plan.h"
#include "jobs/net/trial.h"
#include "topo/placement.h"
#include "wire/iperf3.h"

#define ONLY(test) (1U << (test))

struct checking {
    const struct net_job *job;
    struct error *error;
};

static unsigned tests_of(const struct net_job *job)
{
    const struct choice_list *tests = &job->request.tests;
    unsigned mask = tests->count ? 0 : ONLY(NET_STREAM);
    for (size_t i = 0; i < tests->count; i++)
        mask |= ONLY(tests->items[i]);
    return mask;
}

static int check_options_apply(const struct net_job *job, struct error *error)
{
    const unsigned flows = ONLY(NET_STREAM) | ONLY(NET_UDP);
    const struct {
        bool given;
        unsigned tests;
        const char *option, *where;
    } options[] = {
        {job->streams.count, flows, "streams", "stream and udp; rr has --clients"},
        {job->blocks.count, flows, "block", "stream and udp; rr has --request and --response"},
        {job->reverse, flows, "reverse", "stream and udp"},
        {job->bidir, ONLY(NET_STREAM), "bidir", "stream"},
        {job->discard, ONLY(NET_STREAM), "discard", "stream"},
        {job->zero_copy, ONLY(NET_STREAM), "zero-copy", "stream"},
        {job->requests.count, ONLY(NET_RR), "request", "rr"},
        {job->responses.count, ONLY(NET_RR), "response", "rr"},
        {job->clients.count, ONLY(NET_RR), "clients", "rr; the others have --streams"},
        {job->congestion, ONLY(NET_STREAM) | ONLY(NET_RR), "congestion", "stream and rr"},
        {job->batch, ONLY(NET_UDP), "batch", "udp"},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].given && !(options[i].tests & tests_of(job)))
            return REFUSE(error, "--%s is only for %s. Leave it out, or change --test.",
                          options[i].option, options[i].where);
    if (job->reverse && job->bidir)
        return REFUSE(error, "--bidir already loads both directions. Leave out --reverse.");
    return 0;
}

static int check_protocol(const struct net_job *job, struct error *error)
{
    const char *name = net_protocol_names[job->protocol];
    if (job->protocol == PROTOCOL_IOCEIL)
        return 0;
    if (!job->peer)
        return REFUSE(error, "--protocol %s needs a server. Give its HOST[:PORT].", name);
    const char *lacked = NULL;
    if (tests_of(job) != ONLY(NET_STREAM))
        lacked = "any test but stream";
    else if (job->bidir)
        lacked = "--bidir";
    else if (job->reverse && job->protocol == PROTOCOL_RAW)
        lacked = "--reverse";
    else if (job->reverse && (job->request.rates.count || job->zero_copy))
        lacked = "--rate or --zero-copy with --reverse";
    else if (!job->reverse && job->discard)
        lacked = "--discard at the far end";
    if (lacked)
        return REFUSE(error,
                      "--protocol %s cannot do %s. Run `ioceil serve` at the far end for that.",
                      name, lacked);
    return 0;
}

static int check_order(const struct checking *checking, struct net_request order)
{
    order.flows = order.flows ? order.flows : MAX(order.workers, 1);
    if (order.test == NET_UDP)
        net_request_settle_datagrams(&order, 0);
    if (checking->job->protocol == PROTOCOL_IPERF3 && order.block_bytes > IPERF3_MAX_BLOCK_BYTES)
        return REFUSE(checking->error,
                      "iperf3 takes blocks of at most 1 MiB. Use a smaller --block.");
    if (net_request_check(&order, INFINITY, checking->error) < 0)
        return -1;
    return socket_allow(net_request_connections(&order), checking->error);
}

static int check_orders(const struct net_request *order, void *context)
{
    const struct checking *checking = context;
    const struct net_job *job = checking->job;
    const struct rate_list *rates = &job->request.rates;
    for (size_t i = 0; i < rates->count; i++)
        if (check_order(checking, net_plan_at_rate(job, *order, rates->items[i], NAN)) < 0)
            return -1;
    return check_order(checking, *order);
}

static int check_congestion(const char *name, struct error *error)
{
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int status = fd < 0 ? 0 : socket_set_congestion(fd, name, error);
    socket_abort(fd);
    return status;
}

int net_job_check(const struct net_job *job, struct error *error)
{
    struct address address;
    struct cpu_list cpus;
    if (job->peer && job->far_cpus.count)
        return REFUSE(error, "--far-cpus is only for loopback. Give --cpus to `ioceil serve`.");
    if (check_options_apply(job, error) < 0 || check_protocol(job, error) < 0 ||
        (job->peer && net_job_address(job, &address, error) < 0) ||
        (job->congestion && check_congestion(job->congestion, error) < 0) ||
        placement_order(-1, &job->request.cpus, &cpus, error) < 0 ||
        placement_order(-1, &job->far_cpus, &cpus, error) < 0)
        return -1;
    return net_plan_visit(job, check_orders, &(struct checking){job, error});
}
