#include "jobs/net/search.h"

#include "base/clock.h"
#include "diagnose/net/net.h"

#define TRIAL_WARM_UP_SECONDS 0.1
#define TRIAL_SECONDS 0.25
// One flow's figure is reported too, so it gets longer than a trial.
#define ONE_FLOW_SHARE 0.3
#define MAX_RUNGS 12
#define STRIDE 4
#define WORTHWHILE_GAIN 1.05
#define NEAR_CEILING 0.98
#define KNEE 0.95
#define MAX_UDP_TRIALS 7
#define UDP_HEADROOM 0.99

struct search_level {
    uint64_t flows;
    struct net_outcome outcome;
};

struct search {
    struct net_link *link;
    struct net_trial step;
    uint64_t deadline_ns, last_trial_ns;
    size_t count;
    struct search_level rungs[MAX_RUNGS];
};

static bool searches(const struct net_request *order)
{
    return order->test == NET_UDP ? !known(order->rate) : order->flows == 0;
}

static double one_flow_seconds(const struct net_request *order)
{
    return CLAMP(order->seconds * ONE_FLOW_SHARE, MIN(TRIAL_SECONDS, order->seconds), 5);
}

double net_search_seconds(const struct net_request *order)
{
    if (!searches(order))
        return 0;
    return order->test == NET_STREAM ? 1.8 + one_flow_seconds(order) : 2.2;
}

static int try(struct search *search, struct net_outcome *outcome)
{
    const uint64_t start_ns = clock_ns();
    const int status = net_trial_run(search->link, &search->step, outcome);
    search->last_trial_ns = clock_ns() - start_ns;
    return status;
}

static bool has_time(const struct search *search)
{
    return clock_ns() + search->last_trial_ns < search->deadline_ns;
}

static int climb_to(struct search *search, uint64_t flows)
{
    struct search_level *rung = &search->rungs[search->count++];
    rung->flows = search->step.order.flows = flows;
    search->step.optional = rung > search->rungs;
    if (try(search, &rung->outcome) < 0)
        return -1;
    if (!rung->outcome.measurements[0]) {
        search->count--;
        search->deadline_ns = 0;
    }
    return 0;
}

// The rung with the fewest flows that comes within `share` of the best.
static const struct search_level *least_near_best(const struct search *search, double share)
{
    double best = 0;
    for (size_t i = 0; i < search->count; i++)
        best = fmax(best, search->rungs[i].outcome.rate);
    const struct search_level *least = NULL;
    for (const struct search_level *rung = search->rungs; rung < search->rungs + search->count;
         rung++)
        if (rung->outcome.rate >= best * share && (!least || rung->flows < least->flows))
            least = rung;
    return least ? least : search->rungs;
}

// What the best rung with more flows added to this one; NAN if there is none.
static double gain_above(const struct search *search, const struct search_level *base)
{
    double best = NAN;
    for (const struct search_level *rung = search->rungs; rung < search->rungs + search->count;
         rung++)
        if (rung->flows > base->flows)
            best = fmax(best, rung->outcome.rate);
    return best / base->outcome.rate - 1;
}

// Long strides, because two flows may hash to one path or queue where four do not.
static int climb(struct search *search, uint64_t most_flows)
{
    const struct search_level *top = search->rungs;
    while (top->flows < most_flows && has_time(search)) {
        if (climb_to(search, MIN(top->flows * STRIDE, most_flows)) < 0)
            return -1;
        top++;
        if (!(top->outcome.rate > top[-1].outcome.rate * WORTHWHILE_GAIN))
            break;
    }
    const struct search_level *knee = least_near_best(search, KNEE);
    if (knee == search->rungs || !has_time(search) || knee->flows / 2 <= knee[-1].flows)
        return 0;
    return climb_to(search, knee->flows / 2);
}

// Each rung's limit is clearer once those above it are known.
static void review(const struct search *search)
{
    for (const struct search_level *rung = search->rungs; rung < search->rungs + search->count;
         rung++) {
        for (size_t i = 0; i < 2 && rung->outcome.measurements[i]; i++) {
            rung->outcome.measurements[i]->net->more_load_gain = gain_above(search, rung);
            diagnose_net(rung->outcome.measurements[i], NULL);
        }
    }
}

static int try_fewest_streams(struct search *search, const struct net_request *order)
{
    const struct net_trial brief = search->step;
    search->step.stage = order->workers > 1 ? brief.stage : "one-flow";
    search->step.order.seconds = one_flow_seconds(order);
    const int status = climb_to(search, MAX(order->workers, 1));
    search->step = brief;
    search->last_trial_ns = 0;
    return status;
}

static int search_streams(struct search *search, struct net_trial *trial)
{
    if (climb(search, NET_MAX_STREAMS) < 0)
        return -1;
    review(search);
    const struct search_level *fewest = search->rungs;
    const struct search_level *chosen = least_near_best(search, KNEE);
    trial->order.flows = chosen->flows;
    trial->searched = "streams";
    trial->more_load_gain = gain_above(search, chosen);
    trial->single_flow_bytes_per_second = fewest->flows == 1 ? fewest->outcome.rate : NAN;
    return 0;
}

// Just enough clients to fill a link leave it idle whenever a worker is late. If more were seen
// to keep it full, the ceiling is measured with those.
static const struct search_level *ceiling_rung(const struct search *search)
{
    const struct search_level *least = least_near_best(search, NEAR_CEILING);
    for (const struct search_level *rung = search->rungs; rung < search->rungs + search->count;
         rung++)
        if (rung->flows >= least->flows && rung->outcome.rate >= least->outcome.rate * KNEE &&
            rung->outcome.measurements[0]->limit == CAUSE_NETWORK)
            return rung;
    return least;
}

static int search_clients(struct search *search, struct net_trial *trial, struct knee *knee)
{
    if (climb_to(search, MAX(trial->order.workers, 1)) < 0 || climb(search, NET_MAX_CLIENTS) < 0)
        return -1;
    review(search);
    const struct search_level *chosen = ceiling_rung(search);
    const struct measurement *at_knee = least_near_best(search, KNEE)->outcome.measurements[0];
    trial->order.flows = chosen->flows;
    trial->searched = "clients";
    trial->more_load_gain = gain_above(search, chosen);
    // A last stride that gained little shows a plateau. One that gained much, before time ran out,
    // says nothing about the next.
    if (!known(trial->more_load_gain) && chosen > search->rungs &&
        chosen->flows > chosen[-1].flows &&
        chosen->outcome.rate <= chosen[-1].outcome.rate * WORTHWHILE_GAIN)
        trial->more_load_gain = chosen->outcome.rate / chosen[-1].outcome.rate - 1;
    *knee = (struct knee){.workers = at_knee->workers,
                          .clients = at_knee->clients,
                          .ops_per_second = at_knee->ops_per_second,
                          .latency_ns = at_knee->latency_ns};
    return 0;
}

bool net_is_lossy(const struct measurement *measurement)
{
    return measurement->net->udp.loss_share > UDP_LOSS_ALLOWED;
}

// What arrives of a flood is the first guess: a bottleneck passes about its own rate.
static int search_udp_rate(struct search *search, struct net_trial *trial)
{
    struct net_outcome outcome;
    if (try(search, &outcome) < 0)
        return -1;
    const double flood = outcome.rate;
    trial->searched = "offered_ops_per_second";
    if (!net_is_lossy(outcome.measurements[0]))
        return 0;
    trial->overload = outcome.measurements[0];
    double clean = 0;
    double lossy = flood;
    double rate = flood * UDP_HEADROOM;
    for (unsigned i = 1; i < MAX_UDP_TRIALS && clean < lossy * KNEE && has_time(search); i++) {
        search->step.order.rate = rate;
        if (try(search, &outcome) < 0)
            return -1;
        if (net_is_lossy(outcome.measurements[0])) {
            lossy = MIN(rate, MAX(outcome.rate, clean));
            trial->overload = outcome.measurements[0];
        } else {
            clean = rate;
        }
        rate = clean > 0 ? (clean + lossy) / 2 : lossy * (i == 1 ? KNEE : 0.6);
    }
    // A path that loses at every rate is measured near its capacity, and the loss is reported.
    trial->order.rate = clean > 0 ? clean : flood * KNEE;
    return 0;
}

static struct search start(struct net_link *link, const struct net_trial *trial)
{
    struct search search = {
        .link = link,
        .step = *trial,
        .deadline_ns = clock_ns() + ns_of(net_search_seconds(&trial->order)),
    };
    struct net_request *order = &search.step.order;
    search.step.final = false;
    search.step.scope = SCOPE_STEP;
    search.step.stage = "search";
    order->warm_up_seconds = MIN(TRIAL_WARM_UP_SECONDS, order->warm_up_seconds);
    order->seconds = MIN(TRIAL_SECONDS, order->seconds);
    order->least_seconds = NAN;
    return search;
}

int net_search(struct net_link *link, struct net_trial *trial, struct knee *knee)
{
    if (!searches(&trial->order))
        return 0;
    struct search search = start(link, trial);
    if (trial->order.test == NET_RR)
        return search_clients(&search, trial, knee);
    if (trial->order.test == NET_UDP)
        return search_udp_rate(&search, trial);
    return try_fewest_streams(&search, &trial->order) < 0 ? -1 : search_streams(&search, trial);
}

int net_search_above(struct net_link *link, struct net_trial *trial,
                     const struct net_outcome *fewest)
{
    struct search search = start(link, trial);
    search.rungs[search.count++] = (struct search_level){fewest->measurements[0]->streams, *fewest};
    return search_streams(&search, trial);
}
