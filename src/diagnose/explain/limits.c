// Ceilings that count requests, and those that a watched run's cgroups set.
#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"

#include <limits.h>

// A cgroup limit that is used less than this is beside the point.
#define NOTABLE_LIMIT_SHARE 0.02
// Up to this many blocks, an object costs about what one does.
#define LIKE_SIZE 2

static struct bound *add_share(struct run *run, enum cause cause, double share, double used)
{
    struct bound *bound = run_add_bound(run, cause, used / share, used);
    bound->share = share;
    bound->floor_seconds = share * run->gap->seconds;
    return bound;
}

// A watched run's requests are its device's. Of any other run, each operation is taken as one.
static double requests_of(const struct run *run, const struct measurement *ceiling)
{
    const struct measurement *figures = run->figures;
    const bool given = test_of(ceiling) == TEST_GIVEN;
    if (run->recording) {
        const struct device_use *device =
            recorded_device(run->recording, figures->direction != DIRECTION_READ &&
                                                run->recording->write_bytes > 0);
        return given && device ? device->reads_per_second + device->writes_per_second : NAN;
    }
    const bool reads = figures->direction == DIRECTION_READ;
    // An object much larger than the test's block is several requests, or held by bandwidth.
    const bool like_size = figures->object_bytes
                               ? figures->object_bytes <= LIKE_SIZE * ceiling->block_bytes
                               : !known(run->gap->bytes_per_second);
    if (!given && (!like_size || reads != (ceiling->direction == DIRECTION_READ)))
        return NAN;
    return run->gap->ops_per_second * (reads ? 1 : (double)MAX(figures->replicas, 1)) /
           (double)MAX(figures->nodes, 1);
}

// What was typed comes first, then the nearest to the data, then the highest.
static const struct measurement *best_rate(const struct run *run,
                                           const struct measurement_set *rates, bool commits)
{
    const struct measurement *best = NULL;
    int best_match = 0;
    FOR_EACH (ceiling, *rates) {
        const int match = test_of(ceiling) == TEST_GIVEN ? INT_MAX : disk_closeness(run, ceiling);
        if (counts_commits(ceiling) != commits || match < best_match ||
            !known(requests_of(run, ceiling)))
            continue;
        if (!best || match > best_match || request_rate_of(ceiling) > request_rate_of(best))
            best = ceiling;
        best_match = match;
    }
    return best;
}

void bound_by_requests(struct run *run, const struct measurement_set *rates)
{
    for (int commits = 0; commits <= 1; commits++) {
        const struct measurement *ceiling = best_rate(run, rates, commits);
        if (!ceiling)
            continue;
        struct bound *bound = add_share(run, commits ? CAUSE_SYNC : CAUSE_DISK,
                                        requests_of(run, ceiling) / request_rate_of(ceiling),
                                        run->gap->bytes_per_second);
        bound->ops_per_second = request_rate_of(ceiling);
        bound->measurement = text_copy(ceiling->id);
        bound->name =
            text_format("%s%s%s", commits ? "commit rate" : "disk's request rate",
                        ceiling->target ? " on " : "", ceiling->target ? ceiling->target : "");
        bound->basis = origin_of(ceiling);
        bound->rough = !run->recording;
        if (!run->recording)
            text_append(&bound->basis, "; if each operation is one %s",
                        commits ? "commit" : "request");
    }
}

static bool limits_writes(const struct cgroup_limit *limit)
{
    return limit->kind == LIMIT_WRITE_BYTES || limit->kind == LIMIT_WRITE_OPS;
}

// What the application asked of an I/O limit, in the limit's own unit, each second.
static double demand_on(const struct recording *recording, const struct cgroup_limit *limit,
                        double *bytes_per_second)
{
    const bool writes = limits_writes(limit);
    const double own =
        (writes ? recorded_stored_bytes(recording) : recording->read_bytes) / recording->seconds;
    FOR_EACH (device, recording->devices) {
        if (!text_equal(device->name, limit->device))
            continue;
        const double all = writes ? device->write_bytes_per_second : device->read_bytes_per_second;
        const double requests = writes ? device->writes_per_second : device->reads_per_second;
        *bytes_per_second = fmin(own, all);
        if (limit->kind == LIMIT_READ_BYTES || limit->kind == LIMIT_WRITE_BYTES)
            return *bytes_per_second;
        // Requests are counted only by device, so the application's part is taken by bytes.
        return requests * *bytes_per_second / all;
    }
    return NAN;
}

// The cgroup's own count holds on any layer of a stack, but misses what came before the limit was
// found, and says nothing for an application that leaves that device alone.
static double share_of_limit(const struct run *run, size_t position, double *used)
{
    const struct recording *recording = run->recording;
    const struct cgroup_limit *limit = recording->limits.items[position];
    if (limit->kind == LIMIT_CPU)
        return recording->overall.running_cpus / limit->value;
    if (!limit->device)
        return NAN;
    const double counted = position < recording->limit_usage.count &&
                                   recording->read_bytes + recording->write_bytes > 0
                               ? recording->limit_usage.items[position] / recording->seconds
                               : NAN;
    return fmax(limit_is_rate(limit) ? demand_on(recording, limit, used) : NAN, counted) /
           limit->value;
}

void bound_by_limits(struct run *run)
{
    for (size_t i = 0; run->recording && i < run->recording->limits.count; i++) {
        const struct cgroup_limit *limit = run->recording->limits.items[i];
        double used = run->gap->bytes_per_second;
        const double share = share_of_limit(run, i, &used);
        if (!(share >= NOTABLE_LIMIT_SHARE) || !isfinite(share))
            continue;
        struct bound *bound = add_share(run, CAUSE_THROTTLE, share, used);
        bound->limit = limit->kind;
        if (limit->device && limit_is_rate(limit))
            bound->direction = limits_writes(limit) ? DIRECTION_WRITE : DIRECTION_READ;
        if (limit->kind == LIMIT_READ_OPS || limit->kind == LIMIT_WRITE_OPS)
            bound->ops_per_second = limit->value;
        bound->name =
            limit->device
                ? text_format("%s limit on %s",
                              bound->direction ? direction_names[bound->direction] : "I/O",
                              limit->device)
                : text_copy("CPU quota");
        char *amount = limit_describe(limit);
        bound->basis = text_format("%s, by %s in %s", amount, limit->rule ? limit->rule : "a rule",
                                   limit->cgroup ? limit->cgroup : "its cgroup");
        free(amount);
    }
}
