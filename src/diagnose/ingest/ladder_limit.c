// What held each rung down. docs/ingest.md states these rules.
#include "base/text.h"
#include "base/units.h"
#include "diagnose/ingest/ladder.h"
#include "model/ingest_detail.h"

#define NEAR 0.8      // of a lower rung's rate or a cgroup's allowance, to be held by it
#define SATURATED 0.9 // of a CPU
#define ROUND_TRIPS_BIND 0.5
#define ROUND_TRIPS_MATTER 0.1

PRINTF_LIKE(3)
static bool name_limit(struct measurement *rung, enum cause cause, const char *evidence, ...)
{
    va_list arguments;
    va_start(arguments, evidence);
    rung->limit = cause;
    rung->limit_evidence = text_vformat(evidence, arguments);
    va_end(arguments);
    return true;
}

// Workers that share a CPU can fill it while none of them is always running.
static double load_of(const struct cpu_cost *cpu, double seconds, double cpus)
{
    const double load = fmax(cpu->busiest_share, cpu->seconds / seconds / cpus);
    return load > 1 ? 1 : load;
}

static bool blame_cpu(struct measurement *rung)
{
    double busy_cpus = rung->cpu.seconds / rung->seconds;
    double cpus = (double)rung->cpus.count;
    FOR_EACH (receiver, rung->ingest->receivers) {
        const double load = load_of(&receiver->cpu, receiver->seconds, (double)receiver->cpu_count);
        if (load >= SATURATED)
            return name_limit(rung, CAUSE_CPU, "The receiver's CPUs were %s busy.",
                              format_percent(load).text);
        busy_cpus += receiver->cpu.seconds / receiver->seconds;
        cpus = fmax(cpus, (double)receiver->cpu_count);
    }
    const double load = load_of(&rung->cpu, rung->seconds, (double)rung->cpus.count);
    if (rung->ingest->loopback && fmax(load, busy_cpus / cpus) >= SATURATED)
        return name_limit(rung, CAUSE_CPU, "Sending and receiving kept this machine's CPUs busy.");
    return load >= SATURATED &&
           name_limit(rung, CAUSE_LOAD_GENERATOR, "The sender's CPUs were %s busy.",
                      format_percent(load).text);
}

static bool blame_throttle(struct measurement *rung)
{
    FOR_EACH (receiver, rung->ingest->receivers) {
        const double allowed_seconds =
            fmax(receiver->stored_bytes / receiver->throttle_bytes_per_second,
                 receiver->device_writes / receiver->throttle_ops_per_second);
        if (allowed_seconds >= NEAR * receiver->seconds && receiver->throttle_rule)
            return name_limit(rung, CAUSE_THROTTLE, "The disk under %s is held to %s.",
                              receiver->peer, receiver->throttle_rule);
    }
    return false;
}

static void limit_network(struct measurement *rung)
{
    // Each worker waits for an acknowledgement before it sends again.
    const double round_trips =
        rung->ops_per_second * rung->ingest->round_trip_ns / 1e9 / (double)rung->workers;
    const struct label round_trip = format_ns(rung->ingest->round_trip_ns);
    if (blame_cpu(rung))
        return;
    if (rung->ingest->loopback)
        name_limit(rung, CAUSE_CPU, "Loopback has no link: it costs only CPU time.");
    else if (round_trips >= ROUND_TRIPS_BIND)
        name_limit(
            rung, CAUSE_CONCURRENCY,
            "Workers spent %s of their time on round trips of %s. More --workers would go faster.",
            format_percent(round_trips).text, round_trip.text);
    else if (round_trips >= ROUND_TRIPS_MATTER)
        name_limit(rung, CAUSE_UNKNOWN,
                   "It may be the link, or waiting for round trips of %s. A run with more "
                   "--workers would tell.",
                   round_trip.text);
    else
        name_limit(rung, CAUSE_NETWORK, "The link carried %s, with CPU to spare at both ends.",
                   format_byte_rate(rung->bytes_per_second).text);
}

static void limit_disk(struct measurement *rung)
{
    if (blame_throttle(rung) || blame_cpu(rung))
        return;
    FOR_EACH (receiver, rung->ingest->receivers)
        if (receiver->memory_backed &&
            name_limit(rung, CAUSE_CPU, "Files in memory cost only CPU time."))
            return;
    name_limit(rung, CAUSE_DISK, "The disk took %s in these objects, with CPU to spare.",
               format_byte_rate(rung->bytes_per_second).text);
}

// gzip spares the disk, but not the link.
static double stored_share(const struct measurement *rung)
{
    double stored = 0;
    double received = 0;
    FOR_EACH (receiver, rung->ingest->receivers) {
        stored += receiver->stored_bytes;
        received += receiver->received_bytes;
    }
    return text_list_has(&rung->ingest->stages, "gzip") && received > 0 ? stored / received : 1;
}

// How fully a rung used what a lower one showed to be there. Every replica loads it again.
static double share_of(const struct ladder *ladder, size_t at, size_t lower)
{
    const struct measurement *rung = ladder->rungs[at];
    return rung->bytes_per_second * (double)MAX(rung->replicas, 1) *
           (lower == LADDER_DISK ? stored_share(rung) : 1) / ladder->rungs[lower]->bytes_per_second;
}

static bool inherit(const struct ladder *ladder, size_t at, size_t lower)
{
    const struct measurement *source = ladder->rungs[lower];
    const double share = share_of(ladder, at, lower);
    return share >= NEAR && source->limit_evidence &&
           name_limit(ladder->rungs[at], source->limit,
                      "It used %s of what the %s rung reached. %s", format_percent(share).text,
                      source->stage, source->limit_evidence);
}

// Commits and stages are blamed only if the receivers really spent their time there.
static bool blame_added_work(struct measurement *rung, double lost_share)
{
    double stages = 0;
    double commits = 0;
    FOR_EACH (receiver, rung->ingest->receivers) {
        stages = fmax(stages, receiver->stage_share);
        commits = fmax(commits, receiver->commit_share);
    }
    if (!(fmax(stages, commits) >= lost_share / 2))
        return false;
    if (commits > stages)
        return name_limit(rung, CAUSE_SYNC,
                          "The receivers spent %s of their time waiting for commits.",
                          format_percent(commits).text);
    char *names = text_join(&rung->ingest->stages, ", ");
    name_limit(rung, CAUSE_CPU, "The receivers spent %s of their time in %s.",
               format_percent(stages).text, names);
    free(names);
    return true;
}

void diagnose_rung_limit(const struct ladder *ladder, size_t at)
{
    struct measurement *rung = ladder->rungs[at];
    if (at < LADDER_BOTH) {
        (at == LADDER_NETWORK ? limit_network : limit_disk)(rung);
        return;
    }
    const size_t tighter = share_of(ladder, at, LADDER_NETWORK) > share_of(ladder, at, LADDER_DISK)
                               ? LADDER_NETWORK
                               : LADDER_DISK;
    const double share = share_of(ladder, at, tighter);
    if (inherit(ladder, at, tighter) || blame_throttle(rung) || blame_added_work(rung, 1 - share) ||
        blame_cpu(rung))
        return;
    name_limit(rung, CAUSE_UNKNOWN,
               "It used only %s of what the %s rung reached, with CPU to spare. The link and the "
               "disk may share a path, their speed may vary, or more --workers may be needed.",
               format_percent(share).text, ladder->rungs[tighter]->stage);
}
