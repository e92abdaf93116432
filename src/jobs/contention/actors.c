#include "jobs/contention/attribution.h"

#include "base/text.h"

#include <stdio.h>

// Of all the strangers' use. This keeps a sample to ten entries for each resource.
#define NOTABLE_SHARE 0.1
#define MAX_CGROUP_READS 64

enum grouping {
    BY_PROCESS,
    BY_NAME,
    BY_PARENT,
    BY_CGROUP,
    GROUPINGS,
};

struct actor_candidate {
    struct user user;
    char *cgroup;
    bool entered;
};

struct user *user_for(struct user_list *users, const struct process_entry *entry)
{
    for (size_t i = users->count; i-- > 0;)
        if (users->items[i].pid == entry->pid)
            return &users->items[i];
    struct user user = {entry->pid, entry->status.parent, .kinship = entry->kinship};
    snprintf(user.name, sizeof user.name, "%.15s", entry->status.name);
    LIST_PUSH(*users, user);
    return &users->items[users->count - 1];
}

struct user users_total(const struct user_list *users, enum kinship kinship)
{
    struct user total = {0};
    FOR_EACH (user, *users) {
        if (user.kinship != kinship)
            continue;
        io_load_add(&total.load, &user.load, 1);
        total.timed_requests += user.timed_requests;
        total.request_seconds += user.request_seconds;
    }
    return total;
}

static void put_count(struct number_list *column, size_t at, double count)
{
    column_set(column, at, count > 0 ? round(count * 10) / 10 : NAN);
}

static void enter(const struct timeline *timeline, struct actor *actor, struct io_load load)
{
    const size_t last = timeline->end_seconds.count - 1;
    const double end = timeline_start_of(timeline, last + 1);
    size_t at = actor->end_seconds.count;
    if (at > 0 && actor->end_seconds.items[at - 1] == end) {
        const struct io_load earlier =
            timeline_amount(timeline, actor, (struct stretch){last, last + 1});
        io_load_add(&load, &earlier, 1);
        at--;
    }
    column_set(&actor->end_seconds, at, end);
    column_set(&actor->amounts, at,
               load.bytes > 1e3 ? round(load.bytes) : round(load.bytes * 1e3) / 1e3);
    put_count(&actor->reads, at, load.reads);
    put_count(&actor->writes, at, load.writes);
    put_count(&actor->flushes, at, load.flushes);
    put_count(&actor->discards, at, load.discards);
}

void actors_enter_cgroup(struct timeline *timeline, const char *device, const char *cgroup,
                         const struct io_load *load)
{
    struct actor *found = NULL;
    FOR_EACH (actor, timeline->actors)
        if (actor->pid < 0 && text_equal(actor->cgroup, cgroup) &&
            text_equal(actor->device, device))
            found = actor;
    if (!found) {
        found = schema_append(&actor_schema, &timeline->actors);
        found->cgroup = text_copy(cgroup);
        found->device = text_copy(device);
    }
    enter(timeline, found, *load);
}

static struct actor *actor_for(struct timeline *timeline, const struct process_table *processes,
                               const char *device, const struct user *user, enum grouping grouping)
{
    const char *name = grouping == BY_PARENT ? NULL : user->name;
    FOR_EACH (actor, timeline->actors) {
        const bool same = grouping == BY_PROCESS
                              ? actor->pid == user->pid && !actor->processes
                              : actor->parent == user->parent && actor->processes;
        if (same && text_equal(actor->command, name) && text_equal(actor->device, device))
            return actor;
    }
    const struct process_entry *parent = process_table_find(processes, user->parent);
    struct actor *actor = schema_append(&actor_schema, &timeline->actors);
    actor->pid = user->pid;
    actor->parent = user->parent;
    actor->command = text_copy(name);
    actor->parent_command = parent ? text_copy(parent->status.name) : NULL;
    actor->cgroup = process_cgroup(user->pid);
    actor->device = text_copy(device);
    return actor;
}

static bool belong_together(const struct actor_candidate *a, const struct actor_candidate *b,
                            enum grouping grouping)
{
    switch (grouping) {
    case BY_NAME:
        return text_equal(a->user.name, b->user.name);
    case BY_PARENT:
        return a->user.parent > 1 && a->user.parent == b->user.parent;
    case BY_CGROUP:
        return a->cgroup && !text_equal(a->cgroup, "/") && text_equal(a->cgroup, b->cgroup);
    default:
        return a == b;
    }
}

static int heavier_first(const void *a, const void *b)
{
    const double x = io_load_weight(&((const struct actor_candidate *)a)->user.load);
    const double y = io_load_weight(&((const struct actor_candidate *)b)->user.load);
    return (x < y) - (x > y);
}

struct entering {
    struct timeline *timeline;
    const struct process_table *processes;
    const char *device;
    LIST(struct actor_candidate) candidates;
    double least, weight_left, bytes;
};

static void enter_group(struct entering *entering, size_t leader, enum grouping grouping)
{
    struct actor_candidate *all = entering->candidates.items;
    const size_t end = grouping == BY_PROCESS ? leader + 1 : entering->candidates.count;
    struct io_load load = {0};
    uint64_t count = 0;
    for (size_t i = leader; i < end; i++) {
        if (!all[i].entered && belong_together(&all[leader], &all[i], grouping)) {
            io_load_add(&load, &all[i].user.load, 1);
            count++;
        }
    }
    if (io_load_weight(&load) < entering->least)
        return;
    for (size_t i = leader; i < end; i++)
        all[i].entered |= belong_together(&all[leader], &all[i], grouping);
    entering->weight_left -= io_load_weight(&load);
    entering->bytes += load.bytes;
    if (grouping == BY_CGROUP) {
        actors_enter_cgroup(entering->timeline, entering->device, all[leader].cgroup, &load);
        return;
    }
    struct actor *actor = actor_for(entering->timeline, entering->processes, entering->device,
                                    &all[leader].user, grouping);
    if (grouping != BY_PROCESS)
        actor->processes = MAX(actor->processes, count);
    enter(entering->timeline, actor, load);
}

double actors_enter(struct timeline *timeline, const struct process_table *processes,
                    const char *device, const struct user_list *users, double least)
{
    struct entering entering = {timeline, processes, device};
    FOR_EACH (user, *users) {
        if (user.kinship == KIN_OTHER && io_load_weight(&user.load) > 0) {
            LIST_PUSH(entering.candidates, {user});
            entering.weight_left += io_load_weight(&user.load);
        }
    }
    struct actor_candidate *all = entering.candidates.items;
    const size_t count = entering.candidates.count;
    if (count > 1)
        qsort(all, count, sizeof *all, heavier_first);
    entering.least = fmax(least, NOTABLE_SHARE * entering.weight_left);
    for (enum grouping grouping = 0; grouping < GROUPINGS && entering.weight_left >= entering.least;
         grouping++) {
        for (size_t i = 0; grouping == BY_CGROUP && i < MIN(count, MAX_CGROUP_READS); i++)
            all[i].cgroup = all[i].entered ? NULL : process_cgroup(all[i].user.pid);
        for (size_t i = 0; i < count; i++)
            if (!all[i].entered)
                enter_group(&entering, i, grouping);
    }
    FOR_EACH (candidate, entering.candidates)
        free(candidate.cgroup);
    free(all);
    return entering.bytes;
}
