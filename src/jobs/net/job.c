// Turns a network job's options into steps, and refuses those that contradict each other or could
// not be obeyed.
#include "jobs/net/job.h"

#include "jobs/net/link.h"
#include "topo/placement.h"
#include "wire/session.h"

#define DEFAULT_SECONDS 5.0
#define DEFAULT_MESSAGE_BYTES 64
#define DEFAULT_BLOCK_BYTES MIB
#define ONLY(test) (1U << (test))

const char *const net_protocol_names[] = {"ioceil", "iperf3", "raw", NULL};
const char *const zero_copy_names[] = {"auto", "on", "off", NULL};

struct choice_list net_job_tests(const struct net_job *job)
{
    const bool rr = job->requests.count || job->responses.count || job->clients.count;
    return job->request.tests.count ? job->request.tests
                                    : (struct choice_list){1, {rr ? NET_RR : NET_STREAM}};
}

static unsigned tests_of(const struct net_job *job)
{
    const struct choice_list tests = net_job_tests(job);
    unsigned mask = 0;
    for (size_t i = 0; i < tests.count; i++)
        mask |= ONLY(tests.items[i]);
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

static int check_congestion(const char *name, struct error *error)
{
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int status = fd < 0 ? 0 : socket_set_congestion(fd, name, error);
    socket_abort(fd);
    return status;
}

static int check_job(const struct net_job *job, struct error *error)
{
    struct address address;
    struct cpu_list cpus;
    if (job->peer && job->far_cpus.count)
        return REFUSE(error, "--far-cpus is only for loopback. Give --cpus to `ioceil serve`.");
    if (job->bind && !job->peer)
        return REFUSE(error, "--bind chooses the way to a HOST. Name one, or leave it out.");
    if (check_options_apply(job, error) < 0 || check_protocol(job, error) < 0 ||
        (job->peer && net_job_address(job, &address, error) < 0) ||
        (job->congestion && check_congestion(job->congestion, error) < 0) ||
        placement_order(-1, &job->request.cpus, &cpus, error) < 0 ||
        placement_order(-1, &job->far_cpus, &cpus, error) < 0)
        return -1;
    return 0;
}

static uint64_t item_or(const struct whole_list *list, size_t index, uint64_t otherwise)
{
    return list->count ? list->items[index] : otherwise;
}

static size_t choices(const struct whole_list *list)
{
    return MAX(list->count, 1);
}

static struct net_request base_request(const struct net_job *job, enum net_test test)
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

static int add_exchanges(struct step_list *steps, struct net_link *link, struct error *error)
{
    const struct net_job *job = link->job;
    struct net_request request = base_request(job, NET_RR);
    for (size_t i = 0; i < choices(&job->requests); i++)
        for (size_t j = 0; j < choices(&job->responses); j++)
            for (size_t k = 0; k < choices(&job->clients); k++) {
                request.request_bytes = item_or(&job->requests, i, DEFAULT_MESSAGE_BYTES);
                request.response_bytes = item_or(&job->responses, j, DEFAULT_MESSAGE_BYTES);
                request.flows = item_or(&job->clients, k, 0);
                if (net_step_add(steps, link, &request, error) < 0)
                    return -1;
            }
    return 0;
}

static int add_flows(struct step_list *steps, struct net_link *link, enum net_test test,
                     struct error *error)
{
    const struct net_job *job = link->job;
    struct net_request request = base_request(job, test);
    // `nc -l` takes one connection and exits, so it would not last through a search.
    const bool searched = test == NET_STREAM && job->protocol != PROTOCOL_RAW && !job->cores_only;
    for (size_t i = 0; i < choices(&job->blocks); i++)
        for (size_t j = 0; j < choices(&job->streams); j++) {
            request.block_bytes =
                item_or(&job->blocks, i, test == NET_UDP ? 0 : DEFAULT_BLOCK_BYTES);
            request.flows = item_or(&job->streams, j, searched ? 0 : MAX(request.workers, 1));
            if (net_step_add(steps, link, &request, error) < 0)
                return -1;
        }
    return 0;
}

int net_job_add(struct step_list *steps, const struct net_job *job, struct error *error)
{
    if (check_job(job, error) < 0)
        return -1;
    struct net_link *link = steps_share(steps, sizeof *link, net_link_close);
    *link = (struct net_link){job, steps->result};
    const struct choice_list tests = net_job_tests(job);
    for (size_t i = 0; i < tests.count; i++)
        if ((tests.items[i] == NET_RR ? add_exchanges(steps, link, error)
                                      : add_flows(steps, link, tests.items[i], error)) < 0)
            return -1;
    return 0;
}

int net_job_check(const struct net_job *job, struct error *error)
{
    struct step_list steps = {0};
    const int status = net_job_add(&steps, job, error);
    steps_free(&steps);
    return status;
}

double net_job_seconds(const struct net_job *job)
{
    struct step_list steps = {0};
    net_job_add(&steps, job, &(struct error){0});
    const double seconds = steps_seconds(&steps);
    steps_free(&steps);
    return seconds;
}

int net_job_run(const struct net_job *job, struct result *result, struct error *error)
{
    struct step_list steps = {result, job->request.dry_run, .nested = true};
    return steps_finish(&steps, net_job_add(&steps, job, error), error);
}

int net_job_reach(const struct net_job *job, struct error *error)
{
    struct address address;
    if (!job->peer || job->protocol != PROTOCOL_IOCEIL)
        return 0;
    if (net_job_address(job, &address, error) < 0)
        return -1;
    struct session *session = session_open(&address, job->token, "echo", error);
    const int status = session ? 0 : -1;
    session_close(session);
    return status;
}
