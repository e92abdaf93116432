#include "diagnose/explain/account.h"

#include "diagnose/explain/recorded.h"
#include "diagnose/explain/rules.h"

// How far off the time may be that a change leaves alone.
#define REMAINDER_ERROR 0.3

// Other work with this share of the CPUs crowds the application.
#define OTHER_WORK_SHARE 0.3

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

static double new_cpus(const struct forecast *forecast)
{
    const struct new_rate *cpus = &forecast->change->cpus;
    const double now = recorded_allowed_cpus(forecast->run->recording);
    return cpus->rate.value > 0 ? cpus->rate.value : cpus->factor > 0 ? now * cpus->factor : now;
}

// The threads that are runnable at once can use that many CPUs, and no more.
static double cpu_factor(const struct forecast *forecast)
{
    const struct recording *recording = forecast->run->recording;
    const struct activity *overall = &recording->overall;
    const double now = recorded_allowed_cpus(recording);
    const double cpus = new_cpus(forecast);
    const double runnable = fmin(fmax(recording->runnable_share, overall->running_cpus / now), 1);
    double wanted = fmax((overall->running_cpus + fmax(overall->waiting_cpus, 0)) / runnable, 1);
    if (cpus > now && now > 1 && runnable >= LIKELY_SHARE && wanted > LIKELY_SHARE * now &&
        wanted < now / LIKELY_SHARE) {
        forecast_doubt(forecast, "It may start more threads on more CPUs, or contend more.");
        wanted = forecast->lean == LEAN_BETTER  ? cpus
                 : forecast->lean == LEAN_WORSE ? fmin(wanted, sqrt(now * cpus))
                                                : wanted;
    }
    const double after = overall->running_cpus / fmin(fmax(cpus, 1), wanted);
    // Without a quota, other work slows it now as it will then.
    const bool throttled =
        overall->throttled_share > 0 || forecast->run->verdict->cause == CAUSE_THROTTLE;
    const double factor =
        throttled ? after / runnable : fmin(now, wanted) / fmin(fmax(cpus, 1), wanted);
    return known(factor) ? factor : 1;
}

// CPU time on more CPUs or fewer.
static void account_cpu(struct account *account)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    const struct recording *recording = run->recording;
    const double cpus = new_cpus(forecast);
    const bool changes = new_rate_is_set(forecast->change->cpus);
    const double share =
        budget_share(run->budget, PART_CPU) + budget_share(run->budget, PART_RUN_QUEUE);
    const double factor = changes ? cpu_factor(forecast) : 1;
    const struct thread_record *busiest = recorded_busiest_thread(recording);
    const double serial = busiest && busiest->count <= 1 && !changes
                              ? thread_share(recording, busiest, busiest->running_seconds)
                              : 0;
    if (factor == 1)
        account_add(account, share, serial, CAUSE_CPU);
    else
        account_add(account, leaning(forecast, share * factor, PRICE_ERROR),
                    leaning(forecast, factor < 1 ? share * factor : 0, PRICE_ERROR), CAUSE_CPU);
    const bool quota = cpus < (double)recording->allowed_cpus && (!changes || cpus != floor(cpus));
    estimate_bound(
        &account->overlapped,
        leaning(forecast, recording->overall.running_cpus / cpus, changes ? 2 * PRICE_ERROR : 0),
        quota ? CAUSE_THROTTLE : CAUSE_CPU);
    // A load generator on this machine needs its own CPU time, on what the application leaves.
    const double driving = fmax(recording->driver_cpu_seconds, 0) / recording->seconds;
    estimate_bound(&account->overlapped, fmin(driving, 1), CAUSE_LOAD_GENERATOR);
    estimate_bound(&account->overlapped,
                   fmin((driving + recording->overall.running_cpus) /
                            fmax((double)recording->allowed_cpus, cpus),
                        1),
                   CAUSE_CPU);
}

// Time behind other work on the CPUs comes and goes with that work.
static void allow_for_crowding(const struct forecast *forecast, struct estimate *estimate)
{
    const struct recording *recording = forecast->run->recording;
    const double others = recording->overall.busy_share -
                          (recording->overall.running_cpus +
                           fmax(recording->driver_cpu_seconds, 0) / recording->seconds) /
                              (double)recording->allowed_cpus;
    const double queued = budget_share(forecast->run->budget, PART_RUN_QUEUE);
    if (!(others >= OTHER_WORK_SHARE) || !reaches(recording->overall.busy_share, CLEAR_SHARE) ||
        queued < MEASURED_SHARE)
        return;
    forecast_doubt(forecast, "Other work fills this machine's CPUs, and may not do so then.");
    estimate->time = leaning(forecast, estimate->time, fmin(queued / estimate->time, 1));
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
