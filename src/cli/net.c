#include "cli/command.h"
#include "cli/measuring.h"
#include "cli/token_option.h"
#include "jobs/hosts/job.h"
#include "jobs/net/job.h"
#include "kernels/sockets.h"
#include "topo/describe.h"

struct net_options {
    struct request request;
    struct net_job job;
    const char *token_file;
};

#define OPTIONS_OF struct net_options
static const struct option_spec net_option_specs[] = {
    OPTION_TEST(net_test_names, "stream, rr or udp (default: stream, or rr with its options)."),
    OPTION_TIME("The measured window of each test (default: 5s)."),
    OPTION("streams", "N,...", read_counts, job.streams,
           "Use N flows (default: one, then as many as it takes).", .most = NET_MAX_STREAMS),
    SWITCH("reverse", job.reverse, "Receive from the server instead of sending to it."),
    SWITCH("bidir", job.bidir, "Stream both ways at once."),
    OPTION("block", "S,...", read_sizes, job.blocks,
           "The size of each send (default: 1M), or of each datagram (default: what fits the MTU).",
           .most = NET_MAX_BLOCK_BYTES),
    OPTION("request", "S,...", read_sizes, job.requests,
           "For rr, the request's size (default: 64).", .most = NET_MAX_MESSAGE_BYTES),
    OPTION("response", "S,...", read_sizes, job.responses,
           "For rr, the response's size (default: 64).", .most = NET_MAX_MESSAGE_BYTES),
    OPTION("clients", "N,...", read_counts, job.clients,
           "For rr, connections with one request in flight each (default: search for the knee).",
           .most = NET_MAX_CLIENTS),
    OPTION_RATE,
    OPTION("congestion", "NAME", read_text, job.congestion,
           "TCP congestion control at both ends, such as cubic or bbr (default: each end's own)."),
    SWITCH("discard", job.discard, "Receive without copying, to see the link without that cost."),
    OPTION("zero-copy", "WHEN", read_choice, job.zero_copy,
           "Send without copying: auto, on or off (default: for blocks of 32k and more).",
           .choices = zero_copy_names),
    OPTION("batch", "N", read_count, job.batch,
           "For udp, hand the kernel N datagrams at once (default: as many as the rate allows).",
           .most = UDP_MAX_BATCH),
    OPTION("protocol", "NAME", read_choice, job.protocol,
           "ioceil; iperf3 for `iperf3 -s` (port 5201); raw for `iperf -s` or `nc -l` (port 5001).",
           .choices = net_protocol_names),
    OPTION("bind", "ADDRESS", read_text, job.bind,
           "Go through the interface that has this address or name (default: as the route says)."),
    OPTION_TOKEN_FILE,
    OPTION_CPUS,
    OPTION("far-cpus", "LIST", read_cpus, job.far_cpus,
           "Over loopback, pin the other end to these CPUs (default: those that this end leaves)."),
    OPTION_WORKERS,
    OPTION_PER_CORE("Also measure each core alone; over loopback it runs both ends."),
    OPTION_ENGINE,
    OPTION_DRY_RUN,
    {0},
};

static int run_net(const struct invocation *invocation, struct result *result, struct error *error)
{
    struct net_options *options = invocation->options;
    struct net_job *job = &options->job;
    if (invocation->operands.count > 1)
        return REFUSE(error, "net takes one HOST, but got %zu. For several machines, use --hosts.",
                      invocation->operands.count);
    struct token token = {0};
    job->request = options->request;
    job->peer = invocation->operands.count ? invocation->operands.items[0] : NULL;
    job->token = &token;
    struct step_list steps = {result, job->request.dry_run};
    int status = net_job_add(&steps, job, error);
    if (status == 0 && job->peer && job->protocol == PROTOCOL_IOCEIL)
        status = token_load(options->token_file, &token, error);
    describe_machine(result);
    status = steps_finish(&steps, status, error);
    job->token = NULL;
    return status;
}

static int choose_rounds(const struct invocation *invocation, struct hosts_job *job,
                         struct error *error)
{
    (void)error;
    struct net_options *given = invocation->options;
    given->job.request = given->request;
    job->seconds = given->request.seconds;
    job->net_tests = net_job_tests(&given->job);
    return 0;
}

const struct command net_command = {
    .name = "net",
    .operands = "[HOST[:PORT]]",
    .summary = "Measure a link's ceiling, request rate and latency under load.",
    .description =
        "Loads the path to HOST, where `ioceil serve` runs, and says what limited the flow. Rates "
        "are what the receiver got. Without HOST it measures loopback, which is the ceiling of "
        "this machine's network stack and not of a link.",
    .examples =
        (const char *const[]){
            "ioceil net vm-4",
            "ioceil net vm-4 --test rr --response 2k,4k,20k",
            "ioceil net vm-4 --test rr --rate 25%,50%,90%",
            "ioceil net vm-4 --protocol iperf3 --reverse",
            NULL,
        },
    .options = net_option_specs,
    .options_size = sizeof(struct net_options),
    .on_hosts = true,
    .choose_rounds = choose_rounds,
    .run = run_net,
};
