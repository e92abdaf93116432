#include "jobs/net/search.h"

#include "diagnose/net/net.h"
#include "run/search.h"

#define TRIAL_WARM_UP_SECONDS 0.1
#define TRIAL_SECONDS 0.25
// One flow's figure is reported too, so it gets longer than a trial.
#define ONE_FLOW_SHARE 0.3
#define NEAR_CEILING 0.98
#define MAX_UDP_TRIALS 7
#define UDP_HEADROOM 0.99

struct link_search {
    struct search search;
    struct net_link *link;
    struct net_run step;
    int status;
};

static bool searches(const struct net_request *request)
{
    return request->test == NET_UDP ? !known(request->rate) : request->flows == 0;
}

static double one_flow_seconds(const struct net_request *request)
{
    return CLAMP(request->seconds * ONE_FLOW_SHARE, MIN(TRIAL_SECONDS, request->seconds), 5);
}

double net_search_seconds(const struct net_request *request)
{
    if (!searches(request))
        return 0;
    return request->test == NET_STREAM ? 1.8 + one_flow_seconds(request) : 2.2;
}

static struct search_point with_flows(uint64_t flows)
{
    return (struct search_point){.block_bytes = 1, .depth = flows, .workers = 1};
}

static struct search_trial trial_of(uint64_t flows, const struct net_outcome *outcome)
{
    return (struct search_trial){
        with_flows(flows), outcome->rate, {outcome->measurements[0], outcome->measurements[1]}};
}

static bool run_trial(struct search *search, struct search_trial *trial)
{
    struct link_search *net = search->context;
    struct net_outcome outcome = {0};
    net->step.request.flows = trial->point.depth;
    net->step.optional = search->trials.count > 0 && net->step.request.test != NET_UDP;
    net->status = net_link_run(net->link, &net->step, &outcome);
    *trial = trial_of(trial->point.depth, &outcome);
    return net->status == 0 && outcome.measurements[0];
}

static const struct search_trial *fewest_within(const struct search *search, double share)
{
    const struct search_trial *fewest =
        search_lightest(search, 1, search_best(search)->rate * share);
    return fewest ? fewest : search->trials.items;
}

// Long strides, because two flows may hash to one path or queue where four do not.
static int climb(struct link_search *net, uint64_t max_flows)
{
    struct search *search = &net->search;
    if (search->trials.count == 0)
        return -1;
    search_climb(search, search->trials.items[0].point,
                 (struct search_climb){AXIS_DEPTH, SEARCH_STRIDE, max_flows});
    search_knee(search, 1, search_best(search)->rate);
    if (net->status < 0)
        return -1;
    // Each trial's limit is clearer once those above it are known.
    FOR_EACH (trial, search->trials) {
        for (size_t i = 0; i < 2 && trial.measurements[i]; i++) {
            trial.measurements[i]->net->more_load_gain = search_gain_above(search, &trial) - 1;
            diagnose_net(trial.measurements[i], NULL);
        }
    }
    return 0;
}

static void try_fewest_streams(struct link_search *net, const struct net_request *request)
{
    const struct net_run brief = net->step;
    net->step.stage = request->workers > 1 ? brief.stage : role_names[ROLE_ONE_FLOW];
    net->step.request.seconds = one_flow_seconds(request);
    search_try(&net->search, with_flows(MAX(request->workers, 1)));
    net->step = brief;
    net->search.last_seconds = 0;
}

static int search_streams(struct link_search *net, struct net_run *run)
{
    if (climb(net, NET_MAX_STREAMS) < 0)
        return -1;
    const struct search_trial *fewest = net->search.trials.items;
    const struct search_trial *chosen = fewest_within(&net->search, KNEE_SHARE);
    run->request.flows = chosen->point.depth;
    run->searched = "streams";
    run->more_load_gain = search_gain_above(&net->search, chosen) - 1;
    run->single_flow_bytes_per_second = fewest->point.depth == 1 ? fewest->rate : NAN;
    return 0;
}

// Just enough clients to fill a link leave it idle whenever a worker is late. If more were seen
// to keep it full, the ceiling is measured with those.
static const struct search_trial *choose_clients(const struct search *search)
{
    const struct search_trial *least = fewest_within(search, NEAR_CEILING);
    FOR_EACH (trial, search->trials)
        if (trial.point.depth >= least->point.depth && trial.rate >= least->rate * KNEE_SHARE &&
            trial.measurements[0]->limit == CAUSE_NETWORK)
            return trial_at;
    return least;
}

static int search_clients(struct link_search *net, struct net_run *run, struct knee *knee)
{
    const struct search *search = &net->search;
    search_try(&net->search, with_flows(MAX(run->request.workers, 1)));
    if (climb(net, NET_MAX_CLIENTS) < 0)
        return -1;
    const struct search_trial *chosen = choose_clients(search);
    const struct measurement *at_knee = fewest_within(search, KNEE_SHARE)->measurements[0];
    run->request.flows = chosen->point.depth;
    run->searched = "clients";
    run->more_load_gain = search_gain_above(search, chosen) - 1;
    // A last stride that gained little shows a plateau. One that gained much, before time ran out,
    // says nothing about the next.
    if (!known(run->more_load_gain) && chosen > search->trials.items &&
        chosen->point.depth > chosen[-1].point.depth &&
        chosen->rate <= chosen[-1].rate * SEARCH_GROWTH)
        run->more_load_gain = chosen->rate / chosen[-1].rate - 1;
    *knee = (struct knee){.workers = at_knee->workers,
                          .clients = at_knee->clients,
                          .ops_per_second = at_knee->ops_per_second,
                          .latency_ns = at_knee->latency_ns};
    return 0;
}

// What arrives of a flood is the first guess: a bottleneck passes about its own rate.
static int search_udp_rate(struct link_search *net, struct net_run *run)
{
    const struct search_point point = with_flows(run->request.flows);
    const struct search_trial *tried = search_try(&net->search, point);
    if (!tried)
        return -1;
    const double flood = tried->rate;
    run->searched = "offered_ops_per_second";
    if (!net_is_lossy(tried->measurements[0]))
        return 0;
    run->overload = tried->measurements[0];
    double clean = 0;
    double lossy = flood;
    double rate = flood * UDP_HEADROOM;
    for (unsigned i = 1;
         i < MAX_UDP_TRIALS && clean < lossy * KNEE_SHARE && search_has_time(&net->search, point);
         i++) {
        net->step.request.rate = rate;
        tried = search_try(&net->search, point);
        if (!tried)
            return -1;
        if (net_is_lossy(tried->measurements[0])) {
            lossy = MIN(rate, MAX(tried->rate, clean));
            run->overload = tried->measurements[0];
        } else {
            clean = rate;
        }
        rate = clean > 0 ? (clean + lossy) / 2 : lossy * (i == 1 ? KNEE_SHARE : 0.6);
    }
    // A path that loses at every rate is measured near its capacity, and the loss is reported.
    run->request.rate = clean > 0 ? clean : flood * KNEE_SHARE;
    return 0;
}

static void start(struct link_search *net, struct net_link *link, const struct net_run *run)
{
    static const struct search_subject subject = {run_trial};
    *net = (struct link_search){search_start(&subject, net, net_search_seconds(&run->request)),
                                link, *run};
    struct net_request *request = &net->step.request;
    net->step.final = false;
    net->step.scope = SCOPE_STEP;
    net->step.stage = role_names[ROLE_SEARCH];
    request->warm_up_seconds = MIN(TRIAL_WARM_UP_SECONDS, request->warm_up_seconds);
    request->seconds = MIN(TRIAL_SECONDS, request->seconds);
    request->least_seconds = NAN;
}

int net_search(struct net_link *link, struct net_run *run, struct knee *knee)
{
    if (!searches(&run->request))
        return 0;
    struct link_search net;
    start(&net, link, run);
    int status;
    if (run->request.test == NET_RR) {
        status = search_clients(&net, run, knee);
    } else if (run->request.test == NET_UDP) {
        status = search_udp_rate(&net, run);
    } else {
        try_fewest_streams(&net, &run->request);
        status = search_streams(&net, run);
    }
    search_free(&net.search);
    return status;
}

int net_search_above(struct net_link *link, struct net_run *run, const struct net_outcome *fewest)
{
    struct link_search net;
    start(&net, link, run);
    LIST_PUSH(net.search.trials, trial_of(fewest->measurements[0]->streams, fewest));
    const int status = search_streams(&net, run);
    search_free(&net.search);
    return status;
}
