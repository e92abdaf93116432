#include "jobs/hosts/coordinator.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/hosts.h"
#include "import/text/decode.h"
#include "jobs/check/profile.h"

#include <unistd.h>

const char *const hosts_part_names[] = {"alone",       "scaling", "grouping", "pairs",
                                        "many-to-one", "servers", NULL};

const struct typed_option *hosts_job_option(const struct hosts_job *job, const char *name)
{
    for (size_t i = 0; i < job->options.count; i++)
        if (text_equal(job->options.items[i].name, name))
            return &job->options.items[i];
    return NULL;
}

static bool profile_is_built_in(const char *name)
{
    const struct builtin_profile *profile = builtin_profiles;
    while (profile->name && !text_equal(profile->name, name))
        profile++;
    return profile->name != NULL;
}

// A profile that is a file here goes with the request. Any other is built in, or on the hosts.
static int request_profiles(const struct hosts_job *job, struct agent_request *request,
                            struct error *error)
{
    FOR_EACH (option, job->options) {
        if (!text_equal(option.name, "profile"))
            continue;
        if (profile_is_built_in(option.value) || access(option.value, F_OK) < 0) {
            request_option(request, option.name, option.value);
            continue;
        }
        size_t length;
        char *bytes = file_read(option.value, MIB, &length, error);
        char *text = bytes ? decode_text(bytes, length, error) : NULL;
        if (!text)
            return -1;
        request_file(request, option.name, option.value, text);
        free(text);
    }
    return 0;
}

// check and contention are the user's command on each host, all at once. Under --matrix's full
// load, though, hosts would disturb each other, so they take turns.
static int run_on_each(struct coordinator *coordinator, struct error *error)
{
    const struct hosts_job *job = coordinator->job;
    const bool in_turn = hosts_job_option(job, "matrix") && !coordinator->steps.dry_run;
    struct round all = coordinator_hosts(coordinator);
    int status = 0;
    for (size_t i = 0; status == 0 && i < all.count; i++) {
        struct agent_request *request =
            remote_request(coordinator, all.items[i], job->command, "profile");
        request->gate_first = text_equal(job->command, "contention") && !coordinator->steps.dry_run;
        status = request_profiles(job, request, error);
        FOR_EACH (operand, job->operands)
            request_operand(request, operand);
    }
    for (size_t i = 0; status == 0 && i < all.count; i += in_turn ? 1 : all.count) {
        struct round round = {all.items + i, in_turn ? 1 : all.count};
        if (in_turn)
            progress_activity("%s: full load (%zu of %zu)", all.items[i]->name, i + 1, all.count);
        else
            progress_activity("%s on %zu hosts", job->command, all.count);
        round_run(coordinator, &round);
        FOR_EACH (remote, round)
            remote_file(coordinator, remote,
                        &(struct filing){SCOPE_HOST, ROLE_OTHER, KEEP_ALL_FINDINGS}, NULL);
    }
    free(all.items);
    diagnose_shared_episodes(coordinator->result);
    return status;
}

static int run_job(struct coordinator *coordinator, struct error *error)
{
    const struct hosts_job *job = coordinator->job;
    if (text_equal(job->command, "ingest"))
        return measure_ingest(coordinator, error);
    if (!job->disks && !job->net_tests.count)
        return run_on_each(coordinator, error);
    if (job->disks)
        add_disk_rounds(coordinator);
    if (job->net_tests.count)
        add_network_rounds(coordinator);
    return steps_finish(&coordinator->steps, 0, error);
}

// Then the fault is the command's, and one host's reason stands for all.
static int refuse_if_all_did(const struct result *result, struct error *error)
{
    FOR_EACH (host, result->cluster->hosts)
        if (host->state != HOST_REFUSED)
            return 0;
    const struct finding *first =
        result_find(result, "peer-lost", result->cluster->hosts.items[0]->host);
    if (!first || result->measurements.count > 0)
        return 0;
    return REFUSE(error, "%s%s", first->message,
                  result->cluster->hosts.count > 1 ? " Every other host refused too." : "");
}

int hosts_job_run(const struct hosts_job *job, struct result *result, struct error *error)
{
    struct coordinator coordinator = {
        .job = job,
        .result = result,
        .seconds = job->seconds > 0 ? job->seconds : ROUND_SECONDS,
        .steps = {result, hosts_job_option(job, "dry-run") != NULL},
    };
    int status = agents_open(&coordinator.agents, &job->hosts, &job->settings, result, error);
    if (status == 0)
        status = run_job(&coordinator, error);
    agents_close(&coordinator.agents);
    text_map_free(&coordinator.noted);
    // A probe's rate is set, and a matrix's loads are compared by their own rules.
    if (!text_equal(job->command, "contention"))
        diagnose_slow_hosts(result);
    return status < 0 ? -1 : refuse_if_all_did(result, error);
}
