// New prices for waits on peers.
#include "diagnose/explain/account.h"

#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"

static double link_demand(const struct recording *recording, struct rate rate)
{
    return recorded_busier_link_bytes(recording) / recording->seconds / rate.value;
}

static double link_factor(const struct forecast *forecast, const struct budget_load *load)
{
    const struct new_rate *net = &forecast->change->net;
    const struct bound *bound = bound_of(forecast->run, load, CAUSE_NETWORK);
    double factor = net->factor > 0
                        ? 1 / net->factor
                        : link_demand(forecast->run->recording, net->rate) / load->occupied;
    if (bound && reaches(share_while_in(bound, load), LIKELY_SHARE))
        factor = share_after(forecast, bound) / bound->share;
    if (pow(factor, FAR_END_EXPONENT - 1) > DOUBTFUL_FACTOR)
        forecast_doubt(forecast, "The far end was not watched, and may not keep up.");
    return leaning(forecast,
                   factor < 1 && forecast->lean == LEAN_WORSE ? pow(factor, FAR_END_EXPONENT)
                                                              : factor,
                   PRICE_ERROR);
}

// What the new round trip adds to the time, with as many requests in flight as now.
static double round_trip_change(const struct forecast *forecast, const struct peer_use *peer)
{
    const struct run *run = forecast->run;
    const struct budget_load *load = NULL;
    FOR_EACH (other, run->budget->loads)
        load = other->peer == peer ? other : load;
    const double in_flight =
        load && !peer->serving ? price_of(run, load).in_flight : fmax(peer->busy_connections, 1);
    const double change = peer->exchanges *
                          (forecast->change->round_trip_seconds - peer->round_trip_ns / 1e9) /
                          in_flight / run->recording->seconds;
    if (peer->internal || !known(change))
        return 0;
    // Requests that queue for a full server would only spend their time on the way instead.
    const double queueing = peer->serving && run->verdict->cause != CAUSE_SYNC
                                ? fmax(peer->unanswered - 1, 0) / in_flight
                                : 0;
    // A wait that the path explains only in part may hold more exchanges than were counted.
    const double counted = change * pow(1 + PRICE_ERROR, change > 0 ? -forecast->lean : 0);
    return change > 0 ? fmax(counted - (forecast->lean == LEAN_WORSE ? queueing / 2 : queueing), 0)
                      : counted;
}

void account_network(struct account *account, const struct budget_load *load, enum cause cause)
{
    const struct forecast *forecast = account->forecast;
    double factor = 1;
    if (new_rate_is_set(forecast->change->net) && cause == CAUSE_NETWORK)
        factor = link_factor(forecast, load);
    const bool bulk = price_of(forecast->run, load).bytes >= LARGE_REQUEST_BYTES && load->peer &&
                      !load->peer->loopback &&
                      !(load->peer->receiver_limited_seconds > load->peer->seconds / 2);
    if (new_rate_is_set(forecast->change->net) && cause == CAUSE_UNKNOWN && bulk) {
        forecast_doubt(forecast, "It is not known whether the link or the far end sets its pace.");
        factor = link_factor(forecast, load);
        factor = forecast->lean == LEAN_WORSE ? fmax(factor, 1) : factor;
    }
    if (known(forecast->change->round_trip_seconds) && load->peer) {
        const double change = round_trip_change(forecast, load->peer);
        const double least =
            forecast->change->round_trip_seconds / (load->peer->round_trip_ns / 1e9);
        if (change < 0 && cause != CAUSE_NETWORK)
            factor *= leaning(forecast, fmax(1 + change / load->occupied, least), PRICE_ERROR);
        if (cause == CAUSE_NETWORK && least > 1)
            forecast_doubt(forecast,
                           "Over a longer round trip, TCP's windows may not fill the link.");
    }
    account_change(account, load, load->occupied, factor, cause);
}

static void add_longer_round_trips(struct account *account)
{
    double longest = 0;
    FOR_EACH (peer, account->forecast->run->recording->network.peers)
        longest = peer->serving ? fmax(longest, round_trip_change(account->forecast, peer))
                                : longest + fmax(round_trip_change(account->forecast, peer), 0);
    account_add(account, longest, longest, CAUSE_ROUND_TRIP);
}

void account_unseen_network(struct account *account)
{
    const struct what_if *change = account->forecast->change;
    if (known(change->round_trip_seconds))
        add_longer_round_trips(account);
    if (change->net.rate.value > 0)
        account_demand(account, link_demand(account->forecast->run->recording, change->net.rate),
                       CAUSE_NETWORK);
}

// Each client asks again only when it has its answer, so the time that it spends away from the
// server stays, however fast that becomes.
void allow_for_clients(const struct forecast *forecast, struct estimate *estimate)
{
    const struct recording *recording = forecast->run->recording;
    const struct peer_use *clients = recorded_clients(recording);
    if (!clients || estimate->time >= 1 || known(forecast->change->round_trip_seconds) ||
        forecast->run->verdict->cause == CAUSE_NETWORK)
        return;
    const double on_path = fmin(clients->exchanges * clients->round_trip_ns / 1e9 /
                                    clients->busy_connections / recording->seconds,
                                1);
    const double away = fmax(1 - clients->unanswered / clients->busy_connections, 0);
    const double fixed = forecast->lean == LEAN_WORSE ? fmax(away / 2, on_path) : on_path;
    const double idle = budget_share(forecast->run->budget, PART_IDLE) +
                        budget_share(forecast->run->budget, PART_NETWORK);
    if (fixed > idle)
        estimate->time += (fixed - idle) * (1 - estimate->time);
    if (!recording->driver && estimate->time < 1 / DOUBTFUL_FACTOR) {
        forecast_doubt(forecast, "Its clients were not watched: they may not send that much more.");
        estimate->time =
            forecast->lean == LEAN_WORSE ? pow(estimate->time, FAR_END_EXPONENT) : estimate->time;
    }
}
