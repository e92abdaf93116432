// Estimates for a watched run. Steps that take turns add up, as their shares of the budget do;
// steps that overlap are each a bound, at the time for which they are occupied.
#include "diagnose/explain/predict.h"

#include "base/text.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/explain/rules.h"
#include "diagnose/explain/shapes.h"

// How far off a changed price may be, and the time that a change leaves alone.
#define PRICE_ERROR 0.1
#define TEST_ERROR 0.15
#define REMAINDER_ERROR 0.3
// A faster link delivers at least its factor to this power, if the far end keeps up in part.
#define FAR_END_EXPONENT 0.75
// Below this share, a load's own time is too thinly measured to be multiplied.
#define MEASURED_SHARE 0.05
// Other work with this share of the CPUs crowds the application.
#define CROWDING_SHARE 0.3
// To open, use and close a file costs about this many times what it costs to delete one.
#define CALLS_PER_FILE 2
// A range is worth a word of doubt when that widens it by this factor.
#define DOUBTFUL_FACTOR 1.2
// A disk's limit on requests holds those below this size, and its limit on bytes the rest.
#define BYTE_BOUND_REQUEST (64.0 * KIB)

// The new time, built up load by load. All are shares of the present time.
struct account {
    const struct forecast *forecast;
    double in_turn;
    struct estimate overlapped, largest;
};

static double leaning(const struct forecast *forecast, double value, double error)
{
    return value * pow(1 + error, -forecast->lean);
}

static void add_time(struct account *account, double share, double occupied, enum cause cause)
{
    account->in_turn += share;
    estimate_bound(&account->overlapped, occupied, cause);
    estimate_bound(&account->largest, share, cause);
}

// Whatever else goes on while a load is occupied is hidden behind it, and shrinks or grows with it
// until it becomes a bound itself. At worst it does not overlap after all.
static void add_changed(struct account *account, const struct budget_load *load, double occupied,
                        double factor, enum cause cause)
{
    add_time(account, load->share * factor, occupied * factor, cause);
    if ((factor < 1) != (account->forecast->lean == LEAN_WORSE) ||
        account->forecast->lean == LEAN_NONE)
        account->in_turn += fmax(occupied - load->share, 0) * (factor - 1);
}

// Read-ahead, writeback and asynchronous requests keep a full disk busy while no thread waits.
static double storage_occupied(const struct run *run, const struct budget_load *load,
                               enum cause cause)
{
    const struct device_use *device = device_of(run, load);
    double others = 0;
    FOR_EACH (other, run->budget->loads)
        others += other != load && other->mount == load->mount ? other->occupied : 0;
    return device && load == run->lead && cause == CAUSE_DISK
               ? fmax(load->occupied, device->busy_share - others)
               : load->occupied;
}

// Slower commits gather more requests each, until half of the clients wait while the rest commit.
// If commits follow one another without a gap, that is so already.
static double with_group_commit(const struct forecast *forecast, const struct budget_load *load,
                                double factor)
{
    const struct peer_use *clients = recorded_clients(forecast->run->recording);
    const double batch = clients ? clients->exchanges / price_of(forecast->run, load).count : NAN;
    if (!clients || factor <= 1 || reaches(load->occupied, LIKELY_SHARE) ||
        !(batch >= GROUPED_REQUESTS) || forecast->lean == LEAN_WORSE)
        return factor;
    const double full = fmax(batch, clients->busy_connections / 2);
    return fmax(factor * batch / full, pow(factor, forecast->lean == LEAN_BETTER ? 0 : 1.0 / 2));
}

static double commit_factor(const struct forecast *forecast, const struct budget_load *load)
{
    const struct run *run = forecast->run;
    const struct device_use *device = device_of(run, load);
    const struct price price = price_of(run, load);
    double factor = forecast->change->commit_seconds / price.seconds;
    if (!run->recording->tracing && !(device && known(device->commits_per_second))) {
        forecast_doubt(
            forecast,
            "Samples do not count commits, and one may take two flushes; tracing would tell.");
        factor /= forecast->lean == LEAN_BETTER ? 2 : 1;
    }
    return with_group_commit(forecast, load, leaning(forecast, factor, PRICE_ERROR));
}

static double device_demand(const struct device_use *device, struct rate rate)
{
    if (!device)
        return NAN;
    return (rate.unit == RATE_OPERATIONS
                ? device->reads_per_second + device->writes_per_second
                : device->read_bytes_per_second + device->write_bytes_per_second) /
           rate.value;
}

// A new rate for the disk changes only the waits that its rate decides.
static double disk_factor(const struct forecast *forecast, const struct budget_load *load,
                          enum cause cause)
{
    const struct run *run = forecast->run;
    const struct new_rate *disk = &forecast->change->disk;
    const struct bound *bound =
        bound_of(run, load, cause == CAUSE_THROTTLE ? CAUSE_THROTTLE : CAUSE_DISK);
    const bool reached = bound && reaches(share_while_in(bound, load), LIKELY_SHARE);
    if (cause == CAUSE_UNKNOWN && forecast->lean == LEAN_BETTER)
        forecast_doubt(
            forecast, "It is not known whether the disk's rate or its latency holds the requests.");
    else if (cause != CAUSE_DISK && cause != CAUSE_THROTTLE && !reached)
        return 1;
    if (disk->factor > 0)
        return leaning(forecast, 1 / disk->factor, PRICE_ERROR);
    if (reached && share_after(forecast, bound) != bound->share)
        return leaning(forecast, share_after(forecast, bound) / bound->share, PRICE_ERROR);
    const struct budget_load requests = {
        PART_DISK, load_writes(run, load) ? DIRECTION_WRITE : DIRECTION_READ, load->mount};
    const struct device_use *device = device_of(run, load);
    if (reached || (price_of(run, &requests).bytes < BYTE_BOUND_REQUEST) !=
                       (disk->rate.unit == RATE_OPERATIONS))
        return 1;
    double occupied = 0;
    FOR_EACH (other, run->budget->loads)
        occupied +=
            part_is_storage(other->part) && other->mount == load->mount ? other->occupied : 0;
    const double demand =
        device ? device_demand(device, disk->rate) : run->gap->bytes_per_second / disk->rate.value;
    return leaning(forecast,
                   demand / fmin(device && cause != CAUSE_THROTTLE
                                     ? fmax(occupied, device->busy_share)
                                     : occupied,
                                 1),
                   PRICE_ERROR);
}

// The seconds for one operation of a test, here and in the other directory.
struct two_prices {
    double here, there;
};

static struct two_prices test_prices(const struct forecast *forecast,
                                     const struct disk_shapes *shapes, enum shape_kind kind)
{
    const struct result *result = forecast->run->result;
    const struct disk_shape shape = shapes->kinds[kind];
    const struct measurement *here = shape_test(result, shape, NULL, shapes->mount->path);
    const struct measurement *there = shape_test(result, shape, forecast->change->data, NULL);
    forecast_cite(forecast, here);
    forecast_cite(forecast, there);
    return (struct two_prices){here ? 1 / here->ops_per_second : NAN,
                               there ? leaning(forecast, 1 / there->ops_per_second,
                                               TEST_ERROR + fmax(there->margin, 0) / 2)
                                     : NAN};
}

// Where the present mount was not tested, the application's own waits give its price.
static double observed_price(const struct run *run, const struct budget_load *load,
                             enum shape_kind kind, struct disk_shape shape)
{
    const struct price price = price_of(run, load);
    const double occupied = load->occupied * run->recording->seconds;
    if (kind == SHAPE_COMMIT)
        return price.seconds;
    if (kind == SHAPE_FILES)
        return run->recording->tracing
                   ? occupied / (CALLS_PER_FILE * run->recording->tracing->opens)
                   : NAN;
    const double bytes = kind == SHAPE_WRITE ? recorded_stored_bytes(run->recording)
                                             : recorded_read_bytes(run->recording);
    return occupied / bytes * (double)shape.block_bytes;
}

static double data_factor(const struct forecast *forecast, const struct budget_load *load,
                          const struct disk_shapes *shapes)
{
    const struct run *run = forecast->run;
    const enum shape_kind kind = shape_kind_of(run, load);
    const struct two_prices prices = test_prices(forecast, shapes, kind);
    const double factor =
        prices.there /
        (known(prices.here) ? prices.here : observed_price(run, load, kind, shapes->kinds[kind]));
    if (load->share < MEASURED_SHARE && !(factor < 1))
        return 1;
    return kind == SHAPE_COMMIT ? with_group_commit(forecast, load, factor) : factor;
}

static double measured_share(const struct run *run, const struct disk_shapes *shapes,
                             enum shape_kind kind)
{
    double share = 0;
    FOR_EACH (load, run->budget->loads)
        if (part_is_storage(load->part) && load->mount == shapes->mount &&
            shape_kind_of(run, load) == kind)
            share = fmax(share, load->share);
    return share;
}

static double extra_seconds(const struct forecast *forecast, const struct disk_shapes *shapes,
                            enum shape_kind kind, double count)
{
    const struct two_prices prices = test_prices(forecast, shapes, kind);
    return fmax(count * (prices.there - fmax(prices.here, 0)), 0);
}

// Work that costs next to nothing here may cost much on a slower mount. Only its counts show it.
static void add_hidden_work(struct account *account, const struct disk_shapes *shapes)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    const struct recording *recording = run->recording;
    const struct tracing *tracing = recording->tracing;
    const struct budget_load commits = {PART_SYNC, .mount = shapes->mount, .occupied = 1};
    double seconds[SHAPE_KINDS] = {
        [SHAPE_COMMIT] =
            extra_seconds(forecast, shapes, SHAPE_COMMIT, price_of(run, &commits).count),
        [SHAPE_WRITE] = extra_seconds(forecast, shapes, SHAPE_WRITE,
                                      recorded_stored_bytes(recording) /
                                          (double)shapes->kinds[SHAPE_WRITE].block_bytes),
        [SHAPE_READ] = extra_seconds(forecast, shapes, SHAPE_READ,
                                     recorded_read_bytes(recording) /
                                         (double)shapes->kinds[SHAPE_READ].block_bytes),
    };
    // Many opens are of libraries, on another mount.
    const double others =
        tracing ? (tracing->opens - tracing->creates) * (1 - forecast->lean) / 2 : NAN;
    const double names =
        tracing ? CALLS_PER_FILE * (tracing->creates + others) + tracing->name_changes : NAN;
    seconds[SHAPE_FILES] = extra_seconds(forecast, shapes, SHAPE_FILES, names);
    if (!tracing && seconds[SHAPE_COMMIT] + seconds[SHAPE_WRITE] + seconds[SHAPE_READ] > 0)
        forecast_doubt(forecast,
                       "Samples do not count calls on names, which a slower mount may make dear.");
    static const enum cause causes[SHAPE_KINDS] = {CAUSE_SYNC, CAUSE_DISK, CAUSE_DISK,
                                                   CAUSE_METADATA};
    for (enum shape_kind kind = 0; kind < SHAPE_KINDS; kind++) {
        if (measured_share(run, shapes, kind) >= MEASURED_SHARE)
            continue;
        const double share = seconds[kind] / recording->seconds;
        // Read-ahead and writeback go on while it computes.
        const bool overlaps = (kind == SHAPE_READ || kind == SHAPE_WRITE) &&
                              forecast->lean != LEAN_WORSE && !shapes->mount->direct &&
                              !test_is_random(shapes->kinds[kind].test);
        add_time(account, overlaps ? 0 : share, share, causes[kind]);
    }
}

static double storage_factor(const struct forecast *forecast, const struct budget_load *load,
                             enum cause cause, const struct disk_shapes *shapes)
{
    const struct what_if *change = forecast->change;
    if (load->mount != shapes->mount)
        return 1;
    if (change->data)
        return data_factor(forecast, load, shapes);
    if (known(change->commit_seconds) && shape_kind_of(forecast->run, load) == SHAPE_COMMIT)
        return commit_factor(forecast, load);
    return new_rate_is_set(change->disk) ? disk_factor(forecast, load, cause) : 1;
}

static double link_demand(const struct recording *recording, struct rate rate)
{
    return fmax(recorded_link_bytes(recording, true), recorded_link_bytes(recording, false)) /
           recording->seconds / rate.value;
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

static void add_network(struct account *account, const struct budget_load *load, enum cause cause)
{
    const struct forecast *forecast = account->forecast;
    double factor = 1;
    if (new_rate_is_set(forecast->change->net) && cause == CAUSE_NETWORK)
        factor = link_factor(forecast, load);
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
    add_changed(account, load, load->occupied, factor, cause);
}

static void add_longer_round_trips(struct account *account)
{
    double longest = 0;
    FOR_EACH (peer, account->forecast->run->recording->network.peers)
        longest = peer->serving ? fmax(longest, round_trip_change(account->forecast, peer))
                                : longest + fmax(round_trip_change(account->forecast, peer), 0);
    add_time(account, longest, longest, CAUSE_ROUND_TRIP);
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
    if (cpus > now && now > 1 && wanted > LIKELY_SHARE * now && wanted < now / LIKELY_SHARE) {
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

static void add_cpu(struct account *account)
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
        add_time(account, share, serial, CAUSE_CPU);
    else
        add_time(account, leaning(forecast, share * factor, PRICE_ERROR), 0, CAUSE_CPU);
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

// Each client asks again only when it has its answer, so the time that it spends away from the
// server stays, however fast that becomes.
static void bound_by_clients(const struct forecast *forecast, struct estimate *estimate)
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

static void bound_by_ceilings(struct account *account, const struct disk_shapes *shapes)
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
    const double disk =
        change->disk.rate.value > 0
            ? device_demand(recorded_device_under(run->recording, shapes->mount), change->disk.rate)
            : NAN;
    const double link =
        change->net.rate.value > 0 ? link_demand(run->recording, change->net.rate) : NAN;
    // At worst, bytes that took no time worth seeing now take their turn.
    if (forecast->lean == LEAN_WORSE && disk > 0 && run->verdict->cause != CAUSE_DISK &&
        run->verdict->cause != CAUSE_THROTTLE && !run->verdict->phases.count)
        account->in_turn += fmin(disk, 1) * fmin(disk, 1) / 2;
    if (forecast->lean == LEAN_WORSE && link > 0 && run->verdict->cause != CAUSE_NETWORK &&
        !run->verdict->phases.count)
        account->in_turn += fmin(link, 1) * fmin(link, 1) / 2;
    estimate_bound(&account->overlapped, disk, CAUSE_DISK);
    estimate_bound(&account->overlapped, link, CAUSE_NETWORK);
    if (change->disk.rate.value > 0 &&
        run->recording->dirty_bytes > recorded_stored_bytes(run->recording))
        forecast_doubt(forecast, "Most of what it wrote was still in the page cache; a longer run "
                                 "would wait for the disk.");
}

static void add_loads(struct account *account, const struct disk_shapes *shapes)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    FOR_EACH (load, run->budget->loads) {
        if (load->part == PART_CPU || load->part == PART_RUN_QUEUE || !(load->share > 0))
            continue;
        const enum cause cause = load == run->lead ? run->verdict->cause : cause_of_load(run, load);
        if (load->part == PART_NETWORK) {
            add_network(account, load, cause);
        } else if (load->part == PART_IDLE) {
            add_time(account, load->share, 0,
                     recorded_clients(run->recording)    ? CAUSE_LOAD_GENERATOR
                     : run->verdict->cause == CAUSE_NONE ? CAUSE_NONE
                                                         : CAUSE_UNKNOWN);
        } else {
            const double factor =
                part_is_storage(load->part) ? storage_factor(forecast, load, cause, shapes) : 1;
            add_changed(account, load, storage_occupied(run, load, cause), factor, cause);
        }
    }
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
    if (!(others >= CROWDING_SHARE) || !reaches(recording->overall.busy_share, CLEAR_SHARE) ||
        queued < MEASURED_SHARE)
        return;
    forecast_doubt(forecast, "Other work fills this machine's CPUs, and may not do so then.");
    estimate->time = leaning(forecast, estimate->time, fmin(queued / estimate->time, 1));
}

struct estimate estimate_watched(const struct forecast *forecast)
{
    const struct run *run = forecast->run;
    const struct what_if *change = forecast->change;
    const struct disk_shapes shapes = shapes_of_recording(run->recording);
    struct account account = {forecast};
    add_loads(&account, &shapes);
    add_cpu(&account);
    if (change->data && shapes.mount)
        add_hidden_work(&account, &shapes);
    if (known(change->commit_seconds) && !budget_load(run->budget, PART_SYNC) &&
        run->recording->tracing)
        add_time(&account,
                 fmax(run->recording->tracing->commits, 0) * change->commit_seconds /
                     run->recording->seconds,
                 0, CAUSE_SYNC);
    if (known(change->round_trip_seconds))
        add_longer_round_trips(&account);
    bound_by_ceilings(&account, &shapes);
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
    bound_by_clients(forecast, &estimate);
    return estimate;
}
