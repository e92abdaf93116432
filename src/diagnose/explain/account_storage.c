// New prices for waits on storage.
#include "diagnose/explain/account.h"

#include "base/text.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"

// How far a disk test may be from what the application would get.
#define TEST_ERROR 0.15
// To find, open, stamp and close a file costs about this many times what it costs to delete one.
#define CALLS_PER_FILE 4
// Programs differ by this factor in how many calls they make for a file.
#define CALLS_SPREAD 2
// A disk's limit on requests holds those below this size, and its limit on bytes the rest.
#define BYTE_BOUND_REQUEST (64.0 * KIB)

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

static const struct budget_load *largest_on_mount(const struct run *run,
                                                  const struct mount_use *mount)
{
    FOR_EACH (load, run->budget->loads)
        if (part_is_storage(load->part) && load->mount == mount)
            return load;
    return NULL;
}

// A commit, or a direct request, lasts at least as long as its bytes take.
static double slower_disk_factor(const struct forecast *forecast, const struct budget_load *load)
{
    const struct rate rate = forecast->change->disk.rate;
    const bool waits_for_bytes = load->part == PART_SYNC || (load->mount && load->mount->direct);
    return rate.value > 0 && waits_for_bytes && load == largest_on_mount(forecast->run, load->mount)
               ? fmax(device_demand(device_of(forecast->run, load), rate) / load->occupied, 1)
               : 1;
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
        return slower_disk_factor(forecast, load);
    if (disk->factor > 0)
        return leaning(forecast, 1 / disk->factor, PRICE_ERROR);
    if (reached && share_after(forecast, bound) != bound->share)
        return leaning(forecast, share_after(forecast, bound) / bound->share, PRICE_ERROR);
    const struct device_use *device = device_of(run, load);
    if (reached || (request_price(run, load).bytes < BYTE_BOUND_REQUEST) !=
                       (disk->rate.unit == RATE_OPERATIONS))
        return slower_disk_factor(forecast, load);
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
    bool steady_here;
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
    return (struct two_prices){
        here ? 1 / here->ops_per_second : NAN,
        there ? leaning(forecast, 1 / there->ops_per_second,
                        TEST_ERROR + fmin(fmax(there->margin, 0) / 2, TEST_ERROR))
              : NAN,
        here && !(kind == SHAPE_COMMIT && here->margin > TEST_ERROR)};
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
    const double observed = observed_price(run, load, kind, shapes->kinds[kind]);
    const bool tested = known(prices.here) && (prices.steady_here || !known(observed));
    double factor = prices.there / (tested ? prices.here : observed);
    // What its commits cost beyond the test's may follow the mount's speed, or may stay.
    if (tested && kind == SHAPE_COMMIT && observed > prices.here) {
        const double staying = (observed - prices.here + prices.there) / observed;
        factor = forecast->lean == LEAN_WORSE    ? fmax(factor, staying)
                 : forecast->lean == LEAN_BETTER ? fmin(factor, staying)
                                                 : sqrt(factor * staying);
    }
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
static void add_hidden_work(struct account *account)
{
    const struct disk_shapes *shapes = &account->shapes;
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
    const struct measurement *files =
        shape_test(run->result, shapes->kinds[SHAPE_FILES], forecast->change->data, NULL);
    const bool fuse =
        files && files->disk->file_system && text_starts(files->disk->file_system, "fuse");
    // A local file system answers from memory, whatever its disk. FUSE also passes each write on.
    if (files && (fuse || !files->disk->device)) {
        const double calls = names + (fuse ? fmax(recording->write_calls, 0) : 0);
        seconds[SHAPE_FILES] = leaning(
            forecast, extra_seconds(forecast, shapes, SHAPE_FILES, calls), CALLS_SPREAD - 1);
    }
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
        account_add(account, overlaps ? 0 : share, share, causes[kind]);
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

// A test's commit includes the kernel's work on it and the wait to run again afterwards, which the
// budget has under the CPU. That part moves with the mount too.
static void add_commit_overhead(struct account *account, const struct budget_load *load,
                                double factor)
{
    const struct forecast *forecast = account->forecast;
    const struct run *run = forecast->run;
    const struct two_prices prices = test_prices(forecast, &account->shapes, SHAPE_COMMIT);
    const double beyond = load->occupied * (prices.here / price_of(run, load).seconds - 1);
    const double computing =
        budget_share(run->budget, PART_RUN_QUEUE) +
        budget_share(run->budget, PART_CPU) * recorded_kernel_share(run->recording);
    if (prices.steady_here && beyond > 0 && (factor > 1 || forecast->lean != LEAN_WORSE))
        account->in_turn += fmin(beyond, fmin(computing, 1 - load->occupied)) * (factor - 1);
}

void account_storage(struct account *account, const struct budget_load *load, enum cause cause)
{
    const struct forecast *forecast = account->forecast;
    const double factor = storage_factor(forecast, load, cause, &account->shapes);
    if (forecast->change->data && load->mount && load->mount == account->shapes.mount &&
        load->share >= MEASURED_SHARE && shape_kind_of(forecast->run, load) == SHAPE_COMMIT)
        add_commit_overhead(account, load, factor);
    const bool outrun = new_rate_is_set(forecast->change->disk) &&
                        !known(forecast->change->commit_seconds) && factor > 1 + PRICE_ERROR;
    account_change(account, load, storage_occupied(forecast->run, load, cause), factor,
                   outrun && cause != CAUSE_THROTTLE ? CAUSE_DISK : cause);
}

void account_unseen_storage(struct account *account)
{
    const struct forecast *forecast = account->forecast;
    const struct what_if *change = forecast->change;
    const struct recording *recording = forecast->run->recording;
    if (change->data && account->shapes.mount)
        add_hidden_work(account);
    if (known(change->commit_seconds) && !budget_load(forecast->run->budget, PART_SYNC) &&
        recording->tracing)
        account_add(account,
                    fmax(recording->tracing->commits, 0) * change->commit_seconds /
                        recording->seconds,
                    0, CAUSE_SYNC);
    if (!(change->disk.rate.value > 0))
        return;
    account_demand(
        account,
        device_demand(recorded_device_under(recording, account->shapes.mount), change->disk.rate),
        CAUSE_DISK);
    if (recording->dirty_bytes > recorded_stored_bytes(recording))
        forecast_doubt(forecast, "Most of what it wrote was still in the page cache; a longer run "
                                 "would wait for the disk.");
}
