// The rules about a disk. It is to blame only if it fell short; otherwise this machine's load is,
// and of that only what is new: whoever was there before, and now gets less, is a victim.
#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame.h"
#include "diagnose/rule.h"

// New load that takes this share of a disk's time is the cause, and from the lesser share it is
// the likely one if there is no other.
#define NEW_LOAD_SHARE 0.25
#define SLIGHT_LOAD_SHARE 0.1
#define CLEAR_LOAD_SHARE 0.5
// A load that nobody owns must have risen by this factor to be more than the disk's own drift.
#define UNOWNED_RISE 1.5
// Requests in flight, on average, for a load to be in anyone's way.
#define IN_THE_WAY_QUEUE 0.2
// Others crowd a victim out when they hold this share of a disk that has a queue.
#define CROWDING_SHARE 0.6
#define CROWDED_QUEUE 1.6
// A rate within this share of its quiet level has not changed.
#define SAME_RATE_SHARE 0.8
// A device that accounts for less of a delay than this did not cause it.
#define DEVICE_DELAY_SHARE 0.1

static const char *device_of(const struct blame *blame)
{
    return blame->track->device ? blame->track->device : "the device";
}

static struct usage_survey survey_of(const struct blame *blame)
{
    return suspects_survey(blame->timeline, blame->track, device_of(blame), &blame->trouble);
}

// The time in which the device held requests and completed none, which leaves it with no wait.
static double frozen_seconds(const struct blame *blame)
{
    double seconds = 0;
    for (size_t i = blame->trouble.during.first; i < blame->trouble.during.end; i++)
        if (column_at(&blame->track->queue, i) > 0 && !known(column_at(&blame->track->wait_ns, i)))
            seconds += sample_seconds(blame->timeline, i);
    return seconds;
}

// "500 IOPS (2 MB/s) and 40 flushes a second", for the caller to free.
static char *describe_load(const struct track_level *level)
{
    char *text = text_format("%s (%s)", format_iops(level->ops_per_second).text,
                             format_byte_rate(level->bytes_per_second).text);
    if (level->flushes_per_second >= 1)
        text_append(&text, ", with %s flushes a second",
                    format_count(round(level->flushes_per_second)).text);
    if (level->discard_share >= SLIGHT_LOAD_SHARE)
        text_append(&text, ", and discarded for %s of the time",
                    format_percent(fmin(level->discard_share, 1)).text);
    return text;
}

static void describe_victim(const struct blame *blame)
{
    const struct track *track = blame->track;
    const double wait = blame_mean(blame, &track->victim_wait_ns);
    const double calm_wait = blame_calm_mean(blame, &track->victim_wait_ns);
    if (known(wait + calm_wait))
        blame_evidence(blame, "The victim's own requests took %s, against %s when quiet.",
                       format_ns(wait).text, format_ns(calm_wait).text);
    const double commits = blame_mean(blame, &track->victim_flushes_per_second);
    const double calm_commits = blame_calm_mean(blame, &track->victim_flushes_per_second);
    const double bytes = blame_mean(blame, &track->victim_bytes_per_second);
    const double calm_bytes = blame_calm_level(blame).victim_bytes_per_second;
    // Bytes are a poor measure of a victim that commits, and more of them are no sign of health.
    if (calm_commits >= 1 && known(commits) && blame->timeline->traced)
        blame_evidence(blame, "Its commits flushed the disk %s times a second, against %s.",
                       format_number(commits).text, format_number(calm_commits).text);
    else if (bytes < SAME_RATE_SHARE * calm_bytes)
        blame_evidence(blame, "The victim moved %s, against %s when quiet.",
                       format_byte_rate(bytes).text, format_byte_rate(calm_bytes).text);
}

void blame_describe_device(const struct blame *blame)
{
    const struct track_level now = blame_level(blame);
    const struct track_level calm = blame_calm_level(blame);
    if (!known(now.queue))
        return;
    const double frozen = frozen_seconds(blame);
    char *load = describe_load(&now);
    char *calm_load = describe_load(&calm);
    if (frozen >= timeline_seconds(blame->timeline, blame->trouble.during) / 2)
        blame_evidence(blame, "%s completed nothing for %s, with requests in flight.",
                       device_of(blame), format_seconds(frozen).text);
    else
        blame_evidence(blame, "%s took %s a request with %s in flight, and did %s.",
                       device_of(blame), format_ns(now.wait_ns).text, format_number(now.queue).text,
                       load);
    if (known(calm.wait_ns))
        blame_evidence(blame, "When quiet it took %s with %s in flight, and did %s.",
                       format_ns(calm.wait_ns).text, format_number(calm.queue).text, calm_load);
    free(load);
    free(calm_load);
    describe_victim(blame);
}

static bool conclude_process(const struct blame *blame, const struct usage_survey *users,
                             bool only_new, enum confidence confidence, const char *when)
{
    const double share = suspects_add(users, only_new, blame->verdict);
    if (blame->verdict->suspects.count == 0)
        return false;
    double discards = 0;
    FOR_EACH (user, users->users)
        discards += user.load.discards;
    const bool trimming = discards > 0 && !(blame_level(blame).discard_share < NEW_LOAD_SHARE);
    char *names = suspects_names(blame->verdict);
    blame_conclude(blame, CAUSE_LOCAL_PROCESS, confidence, "%s did %s of the I/O on %s%s.", names,
                   format_percent(share).text, device_of(blame), when);
    free(names);
    return blame_advise(
        blame, trimming ? "Trim at a quieter time (fstrim.timer), or in smaller steps."
                        : "Move that work to another time or disk, or limit it with ionice "
                          "or a cgroup's io.max.");
}

bool blame_crowding(const struct blame *blame)
{
    const struct track_level now = blame_level(blame);
    if (!(now.victim_bytes_per_second > 0) || !(now.queue >= CROWDED_QUEUE))
        return false;
    struct usage_survey users = survey_of(blame);
    const bool crowded =
        users.share >= CROWDING_SHARE &&
        conclude_process(blame, &users, false, CONFIDENCE_LIKELY, " from start to end");
    if (crowded) {
        blame_describe_device(blame);
        blame_evidence(
            blame, "The victim had %s of it. With no quiet stretch, the cost to it is not known.",
            format_percent(users.victim.share).text);
    }
    suspects_survey_free(&users);
    return crowded;
}

// A disk that did not fall short, with the load on it.
struct loaded_disk {
    const struct blame *blame;
    const struct usage_survey *users;
    struct track_level now, calm;
};

// Without counters, assume so.
static bool in_the_way(const struct loaded_disk *disk, double share)
{
    return !(disk->now.queue * share < IN_THE_WAY_QUEUE);
}

static bool by_new_process(const struct loaded_disk *disk)
{
    const double share = disk->users->new_share;
    if (share < NEW_LOAD_SHARE || share < disk->users->victim.new_share / 2 ||
        !in_the_way(disk, share))
        return false;
    const bool clear = share >= CLEAR_LOAD_SHARE && known(disk->now.queue);
    return conclude_process(disk->blame, disk->users, true,
                            clear ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY, "");
}

static bool by_victim_itself(const struct loaded_disk *disk)
{
    const struct resource_user *victim = &disk->users->victim;
    if (victim->new_share < SLIGHT_LOAD_SHARE || victim->new_share < disk->users->new_share ||
        !in_the_way(disk, 1))
        return false;
    return blame_conclude(disk->blame, CAUSE_NONE, CONFIDENCE_CLEAR,
                          "The victim's own I/O (%s) filled %s; nobody else was in its way.",
                          format_byte_rate(victim->load.bytes).text, device_of(disk->blame));
}

static bool by_slight_process(const struct loaded_disk *disk)
{
    return disk->users->new_share >= SLIGHT_LOAD_SHARE && in_the_way(disk, 1) &&
           conclude_process(disk->blame, disk->users, true, CONFIDENCE_LIKELY, "");
}

static bool by_unowned_load(const struct loaded_disk *disk)
{
    const struct blame *blame = disk->blame;
    const bool discarding = disk->now.discard_share >= NEW_LOAD_SHARE &&
                            !(disk->calm.discard_share >= SLIGHT_LOAD_SHARE);
    const bool flushing =
        disk->now.flush_share >= NEW_LOAD_SHARE &&
        disk->now.flushes_per_second > UNOWNED_RISE * fmax(disk->calm.flushes_per_second, 0);
    // Without a quiet load to compare with, only what the victim does not own can be new.
    const bool victims =
        !known(disk->calm.ops_per_second) && disk->users->victim.share >= CLEAR_LOAD_SHARE;
    if (!known(disk->now.queue) || !in_the_way(disk, 1) || victims ||
        !(discarding || flushing || load_rose(&disk->now, &disk->calm, UNOWNED_RISE)))
        return false;
    blame_advise(blame,
                 blame->timeline->processes_hidden
                     ? "Run as root to see which process it is."
                     : "Look outside this container, and at the kernel's own I/O: swap, a RAID "
                       "check, or discards after a deletion.");
    char *load = describe_load(&disk->now);
    if (blame->timeline->victim_hidden)
        blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                       "This machine's load on %s rose to %s, which may be the victim's own.",
                       device_of(blame), load);
    else
        blame_conclude(
            blame, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
            "Something on this machine that could not be named raised the load on %s to %s.",
            device_of(blame), load);
    free(load);
    return true;
}

// On a full disk, one who was there already gains little by asking for more at once, and the victim
// loses much.
static bool by_deeper_queue(const struct loaded_disk *disk)
{
    return disk->users->share >= CROWDING_SHARE && disk->now.queue >= CROWDED_QUEUE &&
           disk->now.victim_bytes_per_second <
               SAME_RATE_SHARE * disk->calm.victim_bytes_per_second &&
           disk->now.other_bytes_per_second >= disk->calm.other_bytes_per_second &&
           conclude_process(disk->blame, disk->users, false, CONFIDENCE_LIKELY, "");
}

static RULES_OF(const struct loaded_disk) rules[] = {
    {"new-process", by_new_process},       {"victim-itself", by_victim_itself},
    {"slight-process", by_slight_process}, {"deeper-queue", by_deeper_queue},
    {"unowned-load", by_unowned_load},
};

bool blame_disk_load(const struct blame *blame)
{
    struct usage_survey users = survey_of(blame);
    const struct loaded_disk disk = {blame, &users, blame_level(blame), blame_calm_level(blame)};
    const bool decided = !shortfall_of(blame, &users).shown && FIRST_RULE(rules, &disk);
    suspects_survey_free(&users);
    return decided;
}

static bool conclude_unknown(const struct blame *blame, const char *summary, const char *advice)
{
    blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT, "%s", summary);
    return blame_advise(blame, advice);
}

static bool conclude_outside(const struct blame *blame, const struct shortfall *shortfall)
{
    blame_evidence(blame,
                   "At its quiet speed, this machine's load would have kept %s busy for at most %s "
                   "of the time; it was busy for %s. No cgroup rule bound.",
                   device_of(blame), format_percent(shortfall->needed_share).text,
                   format_percent(shortfall->busy_share).text);
    blame_describe_cpus(blame);
    blame_advise(blame, "Ask the provider about other tenants on this storage, and whether the "
                        "volume's burst credits were spent.");
    return blame_conclude(blame, CAUSE_OUTSIDE, CONFIDENCE_LIKELY,
                          "%s gave less than it is known to give for this machine's load, which is "
                          "consistent with a neighbour.",
                          device_of(blame));
}

bool blame_device(const struct blame *blame)
{
    const struct track_level now = blame_level(blame);
    const struct track_level calm = blame_calm_level(blame);
    if (!known(now.queue))
        return conclude_unknown(
            blame, "The mount slowed, and has no device whose counters could say where.",
            "Run ioceil contention on the machine or disk that serves it.");
    struct usage_survey users = survey_of(blame);
    const struct shortfall shortfall = shortfall_of(blame, &users);
    suspects_survey_free(&users);
    const bool slowed =
        frozen_seconds(blame) > 0 || now.queue >= fmax(calm.queue, 0) + 2 * IN_THE_WAY_QUEUE ||
        now.wait_ns - fmax(calm.wait_ns, 0) >= DEVICE_DELAY_SHARE * blame_delay_ns(blame) ||
        now.wait_ns >= 2 * calm.wait_ns || blame->trouble.symptom == SYMPTOM_FLUSH_LATENCY;
    if (slowed && shortfall.shown)
        return conclude_outside(blame, &shortfall);
    if (slowed)
        return conclude_unknown(
            blame,
            "Requests piled up, but the device did no less than it is known to do. Either "
            "the work here asked for more at once, or each request got slower.",
            "Run again while that work is steady or stopped.");
    return conclude_unknown(
        blame,
        "I/O slowed while the device did not, so the time went above it: in the "
        "file system, or in a rule that cannot be read.",
        "Look for a snapshot or freeze, memory pressure, and limits on this container.");
}
