#include "observe/limit_watch.h"

#include "base/text.h"
#include "topo/cgroup.h"

#define MAX_CGROUPS 16
#define MAX_PROCESSES 64

bool limit_equal(const struct cgroup_limit *a, const struct cgroup_limit *b)
{
    return a->kind == b->kind && a->value == b->value && text_equal(a->rule, b->rule) &&
           text_equal(a->cgroup, b->cgroup) && text_equal(a->device, b->device);
}

static const struct followed_limit *find(const struct limit_watch *watch,
                                         const struct cgroup_limit *limit)
{
    for (size_t i = 0; i < watch->limits.count; i++)
        if (limit_equal(watch->limits.items[i].limit, limit))
            return &watch->limits.items[i];
    return NULL;
}

static void follow_limits_of(struct limit_watch *watch, pid_t pid,
                             const struct limit_watch *earlier)
{
    struct cgroup_limit_list limits = {0};
    cgroup_limits(pid, &limits);
    FOR_EACH (limit, limits) {
        if (find(watch, limit))
            continue;
        const struct followed_limit *old = find(earlier, limit);
        char *directory = old ? text_copy(old->directory) : cgroup_limit_directory(pid, limit);
        if (directory)
            LIST_PUSH(watch->limits,
                      {schema_copy(&cgroup_limit_schema, limit), directory,
                       old ? old->usage : cgroup_limit_usage(directory, limit), NAN});
    }
    schema_free_list(&cgroup_limit_schema, &limits);
}

void limit_watch_find(struct limit_watch *watch, const struct pid_list *pids, bool afresh)
{
    struct limit_watch earlier = {0};
    if (afresh) {
        earlier = *watch;
        *watch = (struct limit_watch){0};
    }
    const size_t stride = 1 + pids->count / MAX_PROCESSES;
    for (size_t i = 0; i < pids->count && watch->memberships.count < MAX_CGROUPS; i += stride) {
        char membership[4096];
        if (!task_file_read(pids->items[i], 0, "cgroup", membership, sizeof membership) ||
            text_list_has(&watch->memberships, membership))
            continue;
        text_list_add(&watch->memberships, membership);
        follow_limits_of(watch, pids->items[i], &earlier);
    }
    limit_watch_free(&earlier);
}

void limit_watch_read(struct limit_watch *watch)
{
    for (size_t i = 0; i < watch->limits.count; i++) {
        struct followed_limit *followed = &watch->limits.items[i];
        const struct limit_usage usage = cgroup_limit_usage(followed->directory, followed->limit);
        followed->used = cgroup_limit_used(followed->limit, &usage, &followed->usage);
        followed->usage = usage;
    }
}

void limit_watch_free(struct limit_watch *watch)
{
    FOR_EACH (followed, watch->limits) {
        schema_free(&cgroup_limit_schema, followed.limit);
        free(followed.directory);
    }
    free(watch->limits.items);
    text_list_free(&watch->memberships);
}
