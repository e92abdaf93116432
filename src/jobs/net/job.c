#include "jobs/net/job.h"

#include "base/text.h"
#include "diagnose/net/net.h"
#include "jobs/net/plan.h"
#include "jobs/net/search.h"
#include "wire/session.h"

// A rate that was clean for a short trial may not be for a whole window.
#define UDP_RETREAT 0.9

const char *const net_protocol_names[] = {"ioceil", "iperf3", "raw", NULL};
const char *const zero_copy_names[] = {"auto", "on", "off", NULL};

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

static void note_findings(struct net_link *link, const struct net_outcome *outcome)
{
    for (size_t i = 0; i < COUNT_OF(outcome->measurements) && outcome->measurements[i]; i++)
        diagnose_net_findings(link->result, outcome->measurements[i]);
}

static int measure(struct net_link *link, const struct net_trial *trial)
{
    struct net_outcome outcome;
    if (net_trial_run(link, trial, &outcome) < 0)
        return -1;
    note_findings(link, &outcome);
    return 0;
}

// Makes a step of a final run that turned out not to be the ceiling, and runs the trial instead.
static int try_again(struct net_link *link, struct net_trial *trial, const char *stage,
                     struct net_outcome *outcome)
{
    struct measurement *first = outcome->measurements[0];
    first->scope = SCOPE_STEP;
    text_set(&first->stage, "%s", stage);
    measurement_drop_bulk(first);
    trial->second_try = true;
    return net_trial_run(link, trial, outcome);
}

static int search_then_measure(struct net_link *link, struct net_trial *trial,
                               struct net_outcome *outcome)
{
    struct knee knee = {0};
    if (net_search(link, trial, &knee) < 0 || net_trial_run(link, trial, outcome) < 0)
        return -1;
    struct measurement *measurement = outcome->measurements[0];
    if (knee.clients)
        measurement->knee = knee;
    if (!trial->searched || !net_is_lossy(measurement))
        return 0;
    trial->order.rate = outcome->rate * UDP_RETREAT;
    trial->overload = trial->overload ? trial->overload : measurement;
    return try_again(link, trial, "search", outcome);
}

// `iperf3 -s -1` exits after one test, so the first must already be fit to report.
static int measure_then_search(struct net_link *link, struct net_trial *trial,
                               struct net_outcome *outcome)
{
    struct net_trial fewest = *trial;
    fewest.order.flows = MAX(trial->order.workers, 1);
    if (net_trial_run(link, &fewest, outcome) < 0 || net_search_above(link, trial, outcome) < 0)
        return -1;
    if (trial->order.flows == fewest.order.flows)
        return 0;
    return try_again(link, trial, fewest.order.flows == 1 ? "one-flow" : "search", outcome);
}

// Leaves the parameters that were found in the trial, and the ceiling of one direction in *ceiling.
static int measure_ceiling(struct net_link *link, struct net_trial *trial, double *ceiling)
{
    const struct net_job *job = link->job;
    if (job->cores_only)
        return net_search(link, trial, &(struct knee){0});
    struct net_outcome outcome;
    const bool may_exit = job->protocol == PROTOCOL_IPERF3 && trial->order.flows == 0;
    if ((may_exit ? measure_then_search : search_then_measure)(link, trial, &outcome) < 0)
        return -1;
    *ceiling = outcome.measurements[1] ? outcome.rate / 2 : outcome.rate;
    if (!job->request.rates.count)
        note_findings(link, &outcome);
    return 0;
}

static struct net_trial final_trial(const struct net_job *job, struct net_request order)
{
    return (struct net_trial){
        .order = order,
        .scope = job->scope ? job->scope : SCOPE_TOTAL,
        .stage = job->stage,
        .final = true,
        .more_load_gain = NAN,
        .single_flow_bytes_per_second = NAN,
        .offered_share = NAN,
    };
}

static int measure_cores(struct net_link *link, struct net_request order)
{
    const struct net_job *job = link->job;
    struct cpu_list cores;
    if (net_plan_cores(job, &cores, link->error) < 0)
        return -1;
    struct net_trial trial = final_trial(job, order);
    trial.scope = SCOPE_CORE;
    trial.order.workers = 1;
    if (order.test == NET_STREAM && !job->streams.count)
        trial.order.flows = 1;
    for (size_t i = 0; i < cores.count; i++) {
        trial.core = cores.ids[i];
        if (measure(link, &trial) < 0)
            return -1;
    }
    return 0;
}

static int run_order(const struct net_request *order, void *context)
{
    struct net_link *link = context;
    const struct net_job *job = link->job;
    const struct rate_list *rates = &job->request.rates;
    struct net_trial found = final_trial(job, *order);
    if (rates->count) {
        found.scope = SCOPE_STEP;
        found.stage = role_names[ROLE_CEILING];
    }
    double ceiling = NAN;
    if (rates_need_ceiling(&job->request.rates) && measure_ceiling(link, &found, &ceiling) < 0)
        return -1;
    struct net_request last = found.order;
    for (size_t i = 0; i < rates->count; i++) {
        const struct rate rate = rates->items[i];
        last = net_plan_at_rate(job, found.order, rate, ceiling);
        struct net_trial trial = final_trial(job, last);
        trial.offered_share = rate.unit == RATE_SHARE ? rate.value : NAN;
        if (!job->cores_only && measure(link, &trial) < 0)
            return -1;
    }
    return measure_cores(link, last);
}

int net_job_run(const struct net_job *job, struct result *result, struct error *error)
{
    if (net_job_check(job, error) < 0)
        return -1;
    if (job->request.dry_run) {
        net_plan_describe(job, result);
        return 0;
    }
    struct net_link link;
    int status = net_link_open(&link, job, result, error);
    if (status == 0)
        status = net_plan_visit(job, run_order, &link);
    net_link_close(&link);
    return link.ended ? 0 : status;
}
