// The rules about a disk or a link. Only load that is new in an episode can be its cause: whoever
// was there before, and now gets less, is a victim.
#include "base/units.h"
#include "diagnose/contention/blame_rules.h"
#include "diagnose/contention/suspects.h"

#define NEW_LOAD_SHARE 0.25
#define RISE 1.5
#define FALL 0.8
// Less than this cannot fill even a slow disk or link.
#define MIN_BYTES_PER_SECOND 150e3
// Requests in flight, on average, for a load to be in anyone's way.
#define MIN_QUEUE 0.4
#define FULL_QUEUE 0.8

static struct track_level level_during(const struct blame *blame)
{
    return stretches_level(blame->timeline, blame->track, blame->trouble.during);
}

static const char *device_of(const struct blame *blame)
{
    return blame->track->device ? blame->track->device : "the device";
}

// Whether this many bytes a second kept the device occupied. Without counters, assume so.
static bool in_the_way(const struct track_level *level, double bytes_per_second)
{
    return bytes_per_second >= MIN_BYTES_PER_SECOND &&
           !(level->queue * bytes_per_second / level->bytes_per_second < MIN_QUEUE);
}

static bool rose(const struct track_level *level, double rate, double calm_rate)
{
    const double before = fmax(calm_rate, 0);
    return rate >= RISE * before && in_the_way(level, rate - before) &&
           !(rate - before < NEW_LOAD_SHARE * level->bytes_per_second);
}

// If the device did much less in all, then a newcomer here is not the whole story.
static bool weakened(const struct track_level *now, const struct track_level *calm)
{
    return now->ops_per_second < calm->ops_per_second / 2 &&
           now->bytes_per_second < calm->bytes_per_second / 2;
}

// The time in which the device held requests and completed none, which leaves it with no wait.
static double frozen_seconds(const struct blame *blame)
{
    double seconds = 0;
    for (size_t i = blame->trouble.during.first; i < blame->trouble.during.end; i++)
        if (column_at(&blame->track->queue, i) > 0 && !known(column_at(&blame->track->wait_ns, i)))
            seconds += timeline_seconds(blame->timeline, (struct stretch){i, i + 1});
    return seconds;
}

void blame_describe_device(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    const struct track_level calm = blame_calm_level(blame);
    if (!known(now.queue))
        return;
    const double frozen = frozen_seconds(blame);
    if (frozen >= timeline_seconds(blame->timeline, blame->trouble.during) / 2)
        blame_evidence(blame, "%s completed nothing for %s, with requests in flight.",
                       device_of(blame), format_seconds(frozen).text);
    else
        blame_evidence(blame, "%s took %s a request with %s in flight, and did %s (%s).",
                       device_of(blame), format_ns(now.wait_ns).text, format_number(now.queue).text,
                       format_iops(now.ops_per_second).text,
                       format_byte_rate(now.bytes_per_second).text);
    if (known(calm.wait_ns))
        blame_evidence(blame, "When quiet it took %s with %s in flight, and did %s (%s).",
                       format_ns(calm.wait_ns).text, format_number(calm.queue).text,
                       format_iops(calm.ops_per_second).text,
                       format_byte_rate(calm.bytes_per_second).text);
    if (calm.victim_bytes_per_second > 0 && known(now.victim_bytes_per_second))
        blame_evidence(blame, "The victim moved %s, against %s when quiet.",
                       format_byte_rate(now.victim_bytes_per_second).text,
                       format_byte_rate(calm.victim_bytes_per_second).text);
}

static bool conclude_process(const struct blame *blame, enum confidence confidence,
                             const char *when)
{
    double share = 0;
    char *names = suspects_names(blame->verdict, &share);
    blame_conclude(blame, CAUSE_LOCAL_PROCESS, confidence, "%s did %s of the I/O on %s%s.", names,
                   format_percent(share).text, device_of(blame), when);
    free(names);
    return blame_advise(blame, "Move that work to another time or disk, or limit it with ionice "
                               "or a cgroup's io.max.");
}

static bool acquit(const struct blame *blame)
{
    schema_free_list(&suspect_schema, &blame->verdict->suspects);
    return false;
}

bool blame_new_process(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    const struct track_level calm = blame_calm_level(blame);
    const double share =
        suspects_new(blame->timeline, blame->track, blame->trouble, blame->verdict);
    const double whole = fmax(now.bytes_per_second, now.other_bytes_per_second);
    if (share < NEW_LOAD_SHARE || !in_the_way(&now, share * whole))
        return acquit(blame);

    const bool clear = share >= 0.5 && known(now.queue) && !weakened(&now, &calm);
    return conclude_process(blame, clear ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY, "");
}

bool blame_crowding(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    if (!(now.victim_bytes_per_second > 0) || !(now.queue >= 2 * FULL_QUEUE))
        return false;
    if (suspects_present(blame->timeline, blame->track, blame->trouble.during, blame->verdict) <
        0.6)
        return acquit(blame);
    blame_describe_device(blame);
    blame_evidence(blame,
                   "The victim had %s of its bytes. With no quiet stretch, the cost to it "
                   "is not known.",
                   format_percent(now.victim_bytes_per_second / now.bytes_per_second).text);
    return conclude_process(blame, CONFIDENCE_LIKELY, " from start to end");
}

bool blame_victim_itself(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    const double before = blame_calm_level(blame).victim_bytes_per_second;
    // A victim's writes bring journal and metadata writes that no process is charged for, so its
    // own share need not be large.
    const bool led = now.victim_bytes_per_second >= RISE * fmax(before, 0) &&
                     now.victim_bytes_per_second >= 0.1 * now.bytes_per_second &&
                     in_the_way(&now, now.victim_bytes_per_second + now.other_bytes_per_second);
    if (!led)
        return false;
    return blame_conclude(blame, CAUSE_NONE, CONFIDENCE_CLEAR,
                          "The victim's own I/O (%s) filled %s; nobody else was in its way.",
                          format_byte_rate(now.victim_bytes_per_second).text, device_of(blame));
}

bool blame_unseen_load(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    const struct track_level calm = blame_calm_level(blame);
    if (!rose(&now, now.other_bytes_per_second, calm.other_bytes_per_second) ||
        weakened(&now, &calm))
        return false;
    const struct label rate = format_byte_rate(now.other_bytes_per_second);
    blame_advise(blame,
                 blame->timeline->processes_hidden
                     ? "Run as root to see which process it is."
                     : "Look outside this container, and at the kernel's own I/O: writeback, "
                       "swap, a RAID check.");
    if (blame->timeline->victim_hidden)
        return blame_conclude(
            blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
            "This machine's load on %s rose to %s, which may be the victim's own.",
            device_of(blame), rate.text);
    return blame_conclude(blame, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
                          "Something on this machine that could not be named put %s on %s.",
                          rate.text, device_of(blame));
}

static bool conclude_unknown(const struct blame *blame, const char *summary, const char *advice)
{
    blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT, "%s", summary);
    return blame_advise(blame, advice);
}

bool blame_device(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    const struct track_level calm = blame_calm_level(blame);
    if (!known(now.queue))
        return conclude_unknown(
            blame, "The mount slowed, and has no device whose counters could say where.",
            "Run ioceil contention on the machine or disk that serves it.");

    const double added_ns = now.wait_ns - fmax(calm.wait_ns, 0);
    const bool slowed = frozen_seconds(blame) > 0 || now.queue >= fmax(calm.queue, 0) + MIN_QUEUE ||
                        added_ns >= 0.1 * blame_delay_ns(blame) || now.wait_ns >= 2 * calm.wait_ns;
    if (!slowed)
        return conclude_unknown(blame,
                                "The probe slowed while the device did not, so the time went "
                                "above it: in the file system, or in a rule that cannot be read.",
                                "Look for a snapshot or freeze, memory pressure, and limits on "
                                "this container.");

    const bool was_full = calm.queue >= FULL_QUEUE && calm.bytes_per_second >= MIN_BYTES_PER_SECOND;
    if (was_full && now.ops_per_second >= FALL * calm.ops_per_second &&
        now.bytes_per_second >= FALL * calm.bytes_per_second)
        return conclude_unknown(blame,
                                "Requests piled up while the device did as much as before. Either "
                                "the work here asked for more at once, or each request got slower.",
                                "Run again while that work is steady or stopped.");

    blame_evidence(blame, "No new load on %s came from this machine, and no cgroup rule bound.",
                   device_of(blame));
    blame_describe_cpus(blame);
    blame_advise(blame, "Ask the provider about other tenants on this storage, and whether the "
                        "volume's burst credits were spent.");
    return blame_conclude(blame, CAUSE_OUTSIDE, CONFIDENCE_LIKELY,
                          "%s slowed while nothing on this machine explains it, which is "
                          "consistent with a neighbour.",
                          device_of(blame));
}

static void describe_link(const struct blame *blame)
{
    const double retransmits = blame_mean(blame, &blame->timeline->retransmits_per_second);
    const double traffic = level_during(blame).bytes_per_second;
    if (known(traffic))
        blame_evidence(blame, "This machine's traffic was %s, against %s when quiet.",
                       format_bit_rate(traffic).text,
                       format_bit_rate(blame_calm_level(blame).bytes_per_second).text);
    if (retransmits > 0)
        blame_evidence(blame, "TCP sent %s segments a second again.",
                       format_number(retransmits).text);
}

bool blame_link_load(const struct blame *blame)
{
    const struct track_level now = level_during(blame);
    if (!rose(&now, now.bytes_per_second, blame_calm_level(blame).bytes_per_second))
        return false;
    describe_link(blame);
    const char *advice = "The kernel does not count traffic by process; ss -tip shows the busy "
                         "connections.";
    if (timeline_has_victim(blame->timeline))
        return conclude_unknown(
            blame, "This machine's own traffic filled the link, and it may be the victim's.",
            advice);
    blame_conclude(blame, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
                   "This machine's own traffic rose to %s, and round trips waited behind it.",
                   format_bit_rate(now.bytes_per_second).text);
    return blame_advise(blame, advice);
}

bool blame_path(const struct blame *blame)
{
    describe_link(blame);
    blame_describe_cpus(blame);
    blame_advise(blame, "Run ioceil contention on the peer too. If it is quiet, ask the provider "
                        "about the network between them.");
    return blame_conclude(
        blame, CAUSE_OUTSIDE, CONFIDENCE_LIKELY,
        "The network or the peer slowed while nothing on this machine explains it.");
}
