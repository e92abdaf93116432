#include "diagnose/contention/suspects.h"

#include "base/text.h"

#define MIN_SHARE 0.05
#define MAX_SUSPECTS 5
#define MAX_NAMED 2

static int by_share(const void *a, const void *b)
{
    const double x = (*(struct suspect *const *)a)->share;
    const double y = (*(struct suspect *const *)b)->share;
    return (x < y) - (x > y);
}

static void add_suspect(struct verdict *verdict, const struct actor *actor, double share)
{
    struct suspect *suspect = schema_append(&suspect_schema, &verdict->suspects);
    suspect->pid = actor->pid;
    suspect->command = text_copy(actor->command);
    suspect->cgroup = text_copy(actor->cgroup);
    suspect->share = fmin(share, 1);
    qsort(verdict->suspects.items, verdict->suspects.count, sizeof(struct suspect *), by_share);
    if (verdict->suspects.count > MAX_SUSPECTS)
        schema_free(&suspect_schema, verdict->suspects.items[--verdict->suspects.count]);
}

static double rate_of(const struct timeline *timeline, const struct actor *actor,
                      struct stretch stretch)
{
    return timeline_amount(timeline, actor, stretch) / timeline_seconds(timeline, stretch);
}

// A job that runs one short process after another is not new each time its pid changes.
static double rate_of_namesakes(const struct timeline *timeline, const struct actor *actor,
                                struct stretch stretch)
{
    double sum = 0;
    FOR_EACH (other, timeline->actors)
        if (other == actor || (actor->command && text_equal(other->command, actor->command) &&
                               text_equal(other->device, actor->device)))
            sum += rate_of(timeline, other, stretch);
    return sum;
}

static double calm_rate(const struct timeline *timeline, const struct track *track,
                        const struct actor *actor, struct trouble trouble)
{
    if (!track)
        return rate_of(timeline, actor, trouble.calm);
    const double others = timeline_mean(timeline, &track->other_bytes_per_second, trouble.during);
    // A baseline keeps only the total, so each is taken to have had the same part of it.
    if (trouble.calm.first == trouble.calm.end)
        return rate_of(timeline, actor, trouble.during) *
               fmax(track->baseline.other_bytes_per_second / others, 0);
    if (others < 0.7 * timeline_mean(timeline, &track->other_bytes_per_second, trouble.calm))
        return rate_of_namesakes(timeline, actor, trouble.calm);
    return rate_of(timeline, actor, trouble.calm);
}

// The bytes a second of the device, or the CPUs that the listed processes and the victim used.
static double whole_rate(const struct timeline *timeline, const struct track *track,
                         struct stretch stretch)
{
    const char *device = track ? track->device : NULL;
    const struct number_list *victim =
        track ? &track->victim_bytes_per_second : &timeline->victim_cpu_share;
    double seen = fmax(timeline_mean(timeline, victim, stretch), 0);
    FOR_EACH (actor, timeline->actors)
        if (actor->pid >= 0 && text_equal(actor->device, device))
            seen += rate_of(timeline, actor, stretch);
    return track ? fmax(seen, timeline_mean(timeline, &track->bytes_per_second, stretch)) : seen;
}

static double add_users(const struct timeline *timeline, const struct track *track,
                        struct trouble trouble, bool only_new, struct verdict *verdict)
{
    if (track && !track->device)
        return 0;
    const double whole = whole_rate(timeline, track, trouble.during);
    double total = 0;
    // Cgroups stand in only for processes that could not be seen.
    for (int cgroups = 0; cgroups <= 1 && total == 0; cgroups++) {
        FOR_EACH (actor, timeline->actors) {
            if ((actor->pid < 0) != cgroups ||
                !text_equal(actor->device, track ? track->device : NULL))
                continue;
            const double rate = rate_of(timeline, actor, trouble.during);
            if (!(rate >= MIN_SHARE * whole) || rate <= 0)
                continue;
            const double before = only_new ? calm_rate(timeline, track, actor, trouble) : 0;
            if (rate >= 1.5 * before) {
                add_suspect(verdict, actor, rate / whole);
                total += (rate - before) / whole;
            }
        }
    }
    return total;
}

double suspects_new(const struct timeline *timeline, const struct track *track,
                    struct trouble trouble, struct verdict *verdict)
{
    return add_users(timeline, track, trouble, true, verdict);
}

double suspects_present(const struct timeline *timeline, const struct track *track,
                        struct stretch stretch, struct verdict *verdict)
{
    return add_users(timeline, track, (struct trouble){.during = stretch}, false, verdict);
}

char *suspects_names(const struct verdict *verdict, double *share)
{
    char *names = text_format("%s", "");
    const size_t count = verdict->suspects.count;
    *share = 0;
    for (size_t i = 0; i < count; i++) {
        const struct suspect *suspect = verdict->suspects.items[i];
        *share = fmin(*share + suspect->share, 1);
        if (i >= MAX_NAMED)
            continue;
        if (i > 0)
            text_append(&names, "%s", i + 1 == count ? " and " : ", ");
        if (suspect->pid < 0)
            text_append(&names, "cgroup %s", suspect->cgroup ? suspect->cgroup : "?");
        else
            text_append(&names, "%s (pid %d)", suspect->command ? suspect->command : "?",
                        suspect->pid);
    }
    if (count > MAX_NAMED)
        text_append(&names, " and %zu more", count - MAX_NAMED);
    return names;
}
