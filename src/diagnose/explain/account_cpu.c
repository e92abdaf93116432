// CPU time on more CPUs or fewer.
#include "diagnose/explain/account.h"

#include "diagnose/explain/recorded.h"

// Other work with this share of the CPUs crowds the application.
#define OTHER_WORK_SHARE 0.3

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

void account_cpu(struct account *account)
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
    const bool quota =
        cpus < (double)recording->allowed_cpus && (changes ? cpus != floor(cpus) : true);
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
void allow_for_crowding(const struct forecast *forecast, struct estimate *estimate)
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
