// Both ends of --hosts.
#include "cli/command.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "cli/ingest.h"
#include "jobs/hosts/agent.h"
#include "jobs/hosts/job.h"

#include <strings.h>
#include <unistd.h>

static int check_net(const struct hosts_job *job, struct error *error)
{
    const struct typed_option *protocol = hosts_job_option(job, "protocol");
    if (job->operands.count > 0)
        return REFUSE(error,
                      "net --hosts measures between the hosts. Add %s to them, or leave it out.",
                      job->operands.items[0]);
    if (job->hosts.count < 2)
        return REFUSE(error, "net --hosts measures between the hosts. Name at least two.");
    if (protocol && strcasecmp(protocol->value, "ioceil") != 0)
        return REFUSE(error, "net --hosts starts ioceil's own servers. Leave out --protocol.");
    if (hosts_job_option(job, "bind"))
        return REFUSE(error, "--bind is one machine's address. Leave it out, and name the hosts by "
                             "their addresses on the network to measure.");
    return 0;
}

static int read_ingest(const struct ingest_options *given, struct hosts_job *job,
                       struct error *error)
{
    struct ingest_job ingest;
    if (job->operands.count + (given->peers.count > 0) + (given->urls.count > 0) != 1)
        return REFUSE(error, "ingest --hosts needs one place to store objects. Give one directory "
                             "that all the hosts have, or --peer HOST, or --url URL.");
    if (job->operands.count && given->replicas > job->hosts.count)
        return REFUSE(error,
                      "cannot keep %.0f replicas on %zu host%s. Name more, or lower --replicas.",
                      (double)given->replicas, job->hosts.count, plural((double)job->hosts.count));
    if (given->workers.count > 1 || given->reads_back)
        return REFUSE(error, "%s is for one sender. Leave it out, or leave out --hosts.",
                      given->reads_back ? "--read-back" : "a list in --workers");
    if (ingest_options_read(given, &ingest, error) < 0)
        return -1;
    job->workload = ingest.workload;
    job->object_sizes = given->object_sizes;
    job->replicas = given->replicas;
    return 0;
}

// A --token-file is read here, and only the token travels.
static int read_job(const struct invocation *invocation, struct hosts_job *job, struct error *error)
{
    const struct command *command = invocation->command;
    const char *token_file = NULL;
    FOR_EACH (given, invocation->given) {
        if (text_equal(given.option->name, "token-file"))
            token_file = given.value;
        else
            LIST_PUSH(job->options, {given.option->name, given.value});
    }
    for (size_t i = 0; i < invocation->operands.count; i++)
        text_list_add(&job->operands, invocation->operands.items[i]);
    if (host_list_parse(invocation->hosts.hosts, &job->hosts, error) < 0) {
        error_prefix(error, "--hosts");
        return -1;
    }
    if (hosts_job_option(job, "peer") && token_load(token_file, &job->token, error) < 0)
        return -1;
    // One name is a different device on each host, so consent for one is not consent for all.
    if (hosts_job_option(job, "destroy-data") && job->hosts.count > 1)
        return REFUSE(error, "--destroy-data names one device, and that name may be another disk "
                             "on each host. Run it with one host at a time.");
    if (command->choose_rounds && command->choose_rounds(invocation, job, error) < 0)
        return -1;
    if (command == &net_command)
        return check_net(job, error);
    return command == &ingest_command ? read_ingest(invocation->options, job, error) : 0;
}

int hosts_run(const struct invocation *invocation, struct result *result, struct error *error)
{
    const struct hosts_options *given = &invocation->hosts;
    struct hosts_job job = {
        .command = invocation->command->name,
        .settings = {given->launcher, given->remote_path, given->connect_seconds},
        .skipped = given->skipped,
        .pair_rounds = given->pair_rounds,
    };
    const int status =
        read_job(invocation, &job, error) < 0 ? -1 : hosts_job_run(&job, result, error);
    host_list_free(&job.hosts);
    text_list_free(&job.operands);
    free(job.options.items);
    free(job.other_tests);
    free(job.job_file);
    return status;
}

static int run_request(const struct agent_request *request, struct result *result,
                       struct error *error)
{
    LIST(const char *) words = {0};
    LIST_PUSH(words, "ioceil");
    FOR_EACH (word, request->words)
        LIST_PUSH(words, word);
    struct invocation invocation;
    int status = invocation_parse(&invocation, (struct words){words.items, words.count}, error);
    if (status == 0 && (!invocation.command->on_hosts || invocation.hosts.hosts))
        status = REFUSE(error, "%s does not run on several hosts.", invocation.command->name);
    if (status == 0) {
        invocation.output = (struct output_options){.json = true, .quiet = true};
        invocation.senders = (unsigned)request->senders;
        status = invocation_run(&invocation, result, error);
    }
    invocation_free(&invocation);
    free((void *)words.items);
    return status;
}

int hosts_serve_as_agent(struct error *error)
{
    if (isatty(STDIN_FILENO))
        return REFUSE(error, "the agent is started by --hosts, and cannot work through a terminal. "
                             "Use a launcher without -t.");
    interrupt_catch();
    agent_run(run_request);
    return 0;
}
