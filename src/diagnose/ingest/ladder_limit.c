// What held each rung down.
#include "base/text.h"
#include "base/units.h"
#include "diagnose/ingest/ladder.h"
#include "diagnose/rule.h"
#include "diagnose/thresholds.h"
#include "kernels/stage.h"
#include "model/ingest_detail.h"

#define NEAR 0.8 // of a lower rung's rate or a cgroup's allowance, to be held by it
// Of a worker's time. From the first share, more workers would go faster; from the second, they
// may.
#define ROUND_TRIPS_BIND 0.5
#define ROUND_TRIPS_MATTER 0.1
// A server that reads for less of its time than this is mostly waiting to send.
#define READS_BIND_SHARE 0.5

struct rung_facts {
    struct measurement *rung;
    const struct measurement
        *tighter; // of the network and disk rungs, the one that it came nearest
    double share; // how near
};

// Workers that share a CPU can fill it while none of them is always running.
static double load_of(const struct cpu_cost *cpu, double seconds, double cpus)
{
    const double load = fmax(cpu->busiest_share, cpu->seconds / seconds / cpus);
    return load > 1 ? 1 : load;
}

static bool by_cpu(const struct rung_facts *facts)
{
    struct measurement *rung = facts->rung;
    double busy_cpus = rung->cpu.seconds / rung->seconds;
    double cpus = (double)rung->cpus.count;
    FOR_EACH (receiver, rung->ingest->receivers) {
        const double load = load_of(&receiver->cpu, receiver->seconds, (double)receiver->cpu_count);
        if (load >= FULL_SHARE)
            return name_limit(rung, CAUSE_CPU, "The receiver's CPUs were %s busy.",
                              format_percent(load).text);
        busy_cpus += receiver->cpu.seconds / receiver->seconds;
        cpus = fmax(cpus, (double)receiver->cpu_count);
    }
    const double load = load_of(&rung->cpu, rung->seconds, (double)rung->cpus.count);
    if (rung->ingest->loopback && fmax(load, busy_cpus / cpus) >= FULL_SHARE)
        return name_limit(rung, CAUSE_CPU, "Sending and receiving kept this machine's CPUs busy.");
    return load >= FULL_SHARE &&
           name_limit(rung, CAUSE_LOAD_GENERATOR, "The sender's CPUs were %s busy.",
                      format_percent(load).text);
}

static bool by_throttle(const struct rung_facts *facts)
{
    struct measurement *rung = facts->rung;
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

static bool by_link(const struct rung_facts *facts)
{
    struct measurement *rung = facts->rung;
    // Each worker waits for an acknowledgement before it sends again.
    const double round_trips =
        rung->ops_per_second * rung->ingest->round_trip_ns / 1e9 / (double)rung->workers;
    const struct label round_trip = format_ns(rung->ingest->round_trip_ns);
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
    return true;
}

static bool by_disk(const struct rung_facts *facts)
{
    struct measurement *rung = facts->rung;
    FOR_EACH (receiver, rung->ingest->receivers)
        if (receiver->memory_backed)
            return name_limit(rung, CAUSE_CPU, "Files in memory cost only CPU time.");
    return name_limit(rung, CAUSE_DISK, "The disk took %s in these objects, with CPU to spare.",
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
    return text_list_has(&rung->ingest->stages, stage_names[STAGE_GZIP]) && received > 0
               ? stored / received
               : 1;
}

// How fully a rung used what a lower one showed to be there. Every replica loads it again.
static double share_of(const struct ladder *ladder, size_t at, size_t lower)
{
    const struct measurement *rung = ladder->rungs[at];
    return rung->bytes_per_second * (double)MAX(rung->replicas, 1) *
           (lower == LADDER_DISK ? stored_share(rung) : 1) / ladder->rungs[lower]->bytes_per_second;
}

static bool by_lower_rung(const struct rung_facts *facts)
{
    const struct measurement *source = facts->tighter;
    return facts->share >= NEAR && source->limit_evidence &&
           name_limit(facts->rung, source->limit, "It used %s of what the %s rung reached. %s",
                      format_percent(facts->share).text, source->stage, source->limit_evidence);
}

// Commits and stages are blamed only if the receivers really spent their time there.
static bool by_added_work(const struct rung_facts *facts)
{
    struct measurement *rung = facts->rung;
    double stages = 0;
    double commits = 0;
    FOR_EACH (receiver, rung->ingest->receivers) {
        stages = fmax(stages, receiver->stage_share);
        commits = fmax(commits, receiver->commit_share);
    }
    if (!(fmax(stages, commits) >= (1 - facts->share) / 2))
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

static bool by_layout(const struct rung_facts *facts)
{
    double layout = 0;
    FOR_EACH (receiver, facts->rung->ingest->receivers)
        if (receiver->layout_share > fmax(receiver->stage_share, receiver->commit_share))
            layout = fmax(layout, receiver->layout_share);
    if (!(layout > 0 && layout >= (1 - facts->share) / 2))
        return false;
    return by_cpu(facts) ||
           name_limit(facts->rung, CAUSE_METADATA,
                      "The receivers spent %s of their time on OCFL's inventories, directories "
                      "and renames.",
                      format_percent(layout).text);
}

static bool by_reads(const struct rung_facts *facts)
{
    FOR_EACH (receiver, facts->rung->ingest->receivers)
        if (receiver->read_share >= READS_BIND_SHARE && !receiver->memory_backed)
            return name_limit(facts->rung, CAUSE_DISK,
                              "The server spent %s of its time waiting for the disk under %s.",
                              format_percent(receiver->read_share).text, receiver->peer);
    return false;
}

static bool by_default(const struct rung_facts *facts)
{
    return name_limit(
        facts->rung, CAUSE_UNKNOWN,
        "It used only %s of what the %s rung reached, with CPU to spare. The link and the "
        "disk may share a path, their speed may vary, or more --workers may be needed.",
        format_percent(facts->share).text, facts->tighter->stage);
}

static RULES_OF(const struct rung_facts) network_rules[] = {
    {"cpu", by_cpu},
    {"link", by_link},
};

static RULES_OF(const struct rung_facts) disk_rules[] = {
    {"throttle", by_throttle},
    {"cpu", by_cpu},
    {"disk", by_disk},
};

static RULES_OF(const struct rung_facts) upper_rules[] = {
    {"lower-rung", by_lower_rung}, {"throttle", by_throttle}, {"layout", by_layout},
    {"added-work", by_added_work}, {"cpu", by_cpu},           {"default", by_default},
};

static RULES_OF(const struct rung_facts) read_back_rules[] = {
    {"throttle", by_throttle},
    {"cpu", by_cpu},
    {"reads", by_reads},
    {"link", by_link},
};

void diagnose_read_back_limit(struct measurement *read_back)
{
    const struct rung_facts facts = {.rung = read_back};
    FIRST_RULE(read_back_rules, &facts);
}

void diagnose_rung_limit(const struct ladder *ladder, size_t at)
{
    struct rung_facts facts = {.rung = ladder->rungs[at]};
    if (at == LADDER_NETWORK) {
        FIRST_RULE(network_rules, &facts);
    } else if (at == LADDER_DISK) {
        FIRST_RULE(disk_rules, &facts);
    } else {
        const double of_network = share_of(ladder, at, LADDER_NETWORK);
        const double of_disk = share_of(ladder, at, LADDER_DISK);
        facts.tighter = ladder->rungs[of_network > of_disk ? LADDER_NETWORK : LADDER_DISK];
        facts.share = of_network > of_disk ? of_network : of_disk;
        FIRST_RULE(upper_rules, &facts);
    }
}
