#include "diagnose/explain/account.h"

#include "diagnose/explain/recorded.h"
#include "diagnose/explain/rules.h"

// How far off the time may be that a change leaves alone.
#define REMAINDER_ERROR 0.3

double leaning(const struct forecast *forecast, double value, double error)
{
    return value * pow(1 + error, -forecast->lean);
}

void account_add(struct account *account, double share, double occupied, enum cause cause)
{
    account->in_turn += share;
    estimate_bound(&account->overlapped, occupied, cause);
    estimate_bound(&account->largest, share, cause);
}

// Whatever else goes on while a load is occupied is hidden behind it, and shrinks or grows with it
// until it becomes a bound itself. At worst it does not overlap after all.
void account_change(struct account *account, const struct budget_load *load, double occupied,
                    double factor, enum cause cause)
{
    account_add(account, load->share * factor, occupied * factor, cause);
    if ((factor < 1) != (account->forecast->lean == LEAN_WORSE) ||
        account->forecast->lean == LEAN_NONE)
        account->in_turn += fmax(occupied - load->share, 0) * (factor - 1);
}

void account_demand(struct account *account, double demand, enum cause cause)
{
    const struct verdict *verdict = account->forecast->run->verdict;
    const bool waited =
        verdict->cause == cause || verdict->cause == CAUSE_THROTTLE || verdict->phases.count > 0;
    // At worst, bytes that took no time worth seeing queue at the new ceiling as they near it.
    if (account->forecast->lean == LEAN_WORSE && demand > 0 && !waited)
        account->in_turn += pow(fmin(demand, 1), 2) / 2;
    estimate_bound(&account->overlapped, demand, cause);
}

static void bound_by_ceilings(struct account *account)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    const struct what_if *change = forecast->change;
    FOR_EACH (bound, run->gap->bounds) {
        const bool left_behind =
            change->data && bound->cause != CAUSE_NETWORK && bound->limit != LIMIT_CPU;
        const double share = share_after(forecast, bound);
        if (bound_applies(bound) && !left_behind &&
            !(bound->rough && forecast->lean == LEAN_BETTER))
            estimate_bound(&account->overlapped, share == bound->share ? fmin(share, 1) : share,
                           bound->cause);
    }
}

static void add_loads(struct account *account)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    FOR_EACH (load, run->budget->loads) {
        if (load->part == PART_CPU || load->part == PART_RUN_QUEUE || !(load->share > 0))
            continue;
        const enum cause cause = load == run->lead ? run->verdict->cause : cause_of_load(run, load);
        if (load->part == PART_NETWORK) {
            account_network(account, load, cause);
        } else if (load->part == PART_IDLE) {
            account_add(account, load->share, 0,
                        recorded_clients(run->recording)    ? CAUSE_LOAD_GENERATOR
                        : run->verdict->cause == CAUSE_NONE ? CAUSE_NONE
                                                            : CAUSE_UNKNOWN);
        } else if (part_is_storage(load->part)) {
            account_storage(account, load, cause);
        } else {
            account_add(account, load->share, load == run->lead ? load->occupied : 0, cause);
        }
    }
}

struct estimate estimate_watched(const struct forecast *forecast)
{
    const struct run *run = forecast->run;
    const struct what_if *change = forecast->change;
    struct account account = {forecast, shapes_of_recording(run->recording)};
    add_loads(&account);
    account_cpu(&account);
    account_unseen_storage(&account);
    account_unseen_network(&account);
    bound_by_ceilings(&account);
    if (!known(account.in_turn)) {
        forecast_doubt(forecast, change->data
                                     ? "That directory, or the present one, has not been measured."
                                     : "The recording does not count what this changes.");
        return (struct estimate){NAN, CAUSE_UNKNOWN};
    }

    struct estimate estimate = {account.in_turn, account.largest.cause};
    // An application with time to spare does the same work in the same time, until that runs out.
    if (run->verdict->cause == CAUSE_NONE && forecast->lean != LEAN_WORSE)
        estimate = (struct estimate){
            fmax(account.in_turn - budget_share(run->budget, PART_IDLE), 1), estimate.cause};
    // The more of its time a change removes, the more the rest matters, and that is known least
    // well.
    const double rest =
        1 - run->lead_share + (run->recording->tracing ? 0 : 1 / run->recording->samples);
    if (estimate.time < 1)
        estimate.time -=
            forecast->lean * REMAINDER_ERROR * fmin(rest, estimate.time) * (1 - estimate.time);
    allow_for_crowding(forecast, &estimate);
    estimate_bound(&estimate, account.overlapped.time, account.overlapped.cause);
    allow_for_clients(forecast, &estimate);
    return estimate;
}
