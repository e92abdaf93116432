#include "jobs/contention/throttles.h"

#include "base/text.h"
#include "observe/cgroup_usage.h"
#include "topo/cgroup.h"

#define MAX_RULES 16
#define MAX_CGROUPS 8
#define MAX_PROCESSES 64

static bool concerns_us(const struct timeline *timeline, const struct cgroup_limit *limit)
{
    FOR_EACH (track, timeline->tracks)
        if (limit->device && text_list_has(&track->queues, limit->device))
            return true;
    return limit->kind == LIMIT_CPU;
}

static bool same_limit(const struct cgroup_limit *a, const struct cgroup_limit *b)
{
    return a->kind == b->kind && a->value == b->value && text_equal(a->cgroup, b->cgroup) &&
           text_equal(a->device, b->device);
}

// Where limits are retuned all day, a lapsed rule gives up its place: the one that bound least.
static struct followed_rule *make_room(struct throttle_watch *watch, struct timeline *timeline)
{
    if (watch->rules.count < MAX_RULES) {
        LIST_PUSH(watch->rules,
                  {.track = schema_append(&throttle_track_schema, &timeline->throttles)});
        return &watch->rules.items[watch->rules.count - 1];
    }
    struct followed_rule *weakest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < watch->rules.count; i++) {
        struct followed_rule *rule = &watch->rules.items[i];
        const struct number_list *share = &rule->track->share;
        const double peak = fmax(timeline_max(share, (struct stretch){0, share->count}), 0);
        if (!rule->in_force && peak < least) {
            least = peak;
            weakest = rule;
        }
    }
    if (weakest)
        schema_clear(&throttle_track_schema, weakest->track);
    return weakest;
}

static void follow(struct throttle_watch *watch, struct timeline *timeline, pid_t pid,
                   const struct cgroup_limit *limit, bool still_there[MAX_RULES])
{
    struct followed_rule *rule = NULL;
    for (size_t i = 0; i < watch->rules.count; i++)
        if (same_limit(&watch->rules.items[i].track->limit, limit))
            rule = &watch->rules.items[i];
    if (!rule && (rule = make_room(watch, timeline))) {
        struct cgroup_limit *copy = schema_copy(&cgroup_limit_schema, limit);
        rule->track->limit = *copy;
        free(copy);
    }
    if (!rule)
        return;
    if (!rule->in_force) {
        free(rule->directory);
        rule->directory = cgroup_limit_directory(pid, limit);
        rule->usage = rule->directory ? cgroup_limit_usage(rule->directory, limit) : NAN;
    }
    rule->in_force = rule->directory != NULL;
    still_there[rule - watch->rules.items] = true;
}

void throttles_find(struct throttle_watch *watch, struct timeline *timeline,
                    const struct pid_list *pids)
{
    bool still_there[MAX_RULES] = {false};
    struct text_list seen = {0};
    for (size_t i = 0; i < MIN(pids->count, MAX_PROCESSES) && seen.count < MAX_CGROUPS; i++) {
        char memberships[4096];
        if (!task_file_read(pids->items[i], 0, "cgroup", memberships, sizeof memberships) ||
            text_list_has(&seen, memberships))
            continue;
        text_list_add(&seen, memberships);
        struct cgroup_limit_list limits = {0};
        cgroup_limits(pids->items[i], &limits);
        FOR_EACH (limit, limits)
            if (concerns_us(timeline, limit))
                follow(watch, timeline, pids->items[i], limit, still_there);
        schema_free_list(&cgroup_limit_schema, &limits);
    }
    for (size_t i = 0; i < watch->rules.count; i++)
        watch->rules.items[i].in_force &= still_there[i];
    text_list_free(&seen);
}

void throttles_sample(struct throttle_watch *watch, const struct timeline *timeline)
{
    const size_t sample = timeline->end_seconds.count - 1;
    const double seconds = timeline_seconds(timeline, (struct stretch){sample, sample + 1});
    for (size_t i = 0; i < watch->rules.count; i++) {
        struct followed_rule *rule = &watch->rules.items[i];
        if (!rule->in_force)
            continue;
        const struct cgroup_limit *limit = &rule->track->limit;
        const double usage = cgroup_limit_usage(rule->directory, limit);
        const double rate = (usage - rule->usage) / seconds;
        rule->usage = usage;
        // Throttled time is summed over the CPUs, so it can exceed the time that passed.
        const double share = limit->kind == LIMIT_CPU ? MIN(rate, 1) : rate / limit->value;
        if (rate >= 0)
            column_set(&rule->track->share, sample, round(share * 1e3) / 1e3);
    }
}

void throttles_free(struct throttle_watch *watch)
{
    FOR_EACH (rule, watch->rules)
        free(rule.directory);
    free(watch->rules.items);
}
