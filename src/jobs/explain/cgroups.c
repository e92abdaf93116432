#include "jobs/explain/cgroups.h"

#include "base/text.h"
#include "observe/counters.h"
#include "observe/process.h"
#include "topo/cgroup.h"

static bool is_listed(const struct cgroup_limit_list *limits, const struct cgroup_limit *limit)
{
    FOR_EACH (other, *limits)
        if (other->kind == limit->kind && text_equal(other->device, limit->device) &&
            text_equal(other->cgroup, limit->cgroup) && text_equal(other->rule, limit->rule))
            return true;
    return false;
}

static void learn_limits(struct cgroup_watch *watch, pid_t pid, const char *membership)
{
    text_list_add(&watch->memberships, membership);
    struct cgroup_limit_list found = {0};
    cgroup_limits(pid, &found);
    FOR_EACH (limit, found) {
        if (limit->kind == LIMIT_CPU) {
            text_set(&watch->quota_membership, "%s", membership);
            watch->last_throttled_seconds = NAN;
        }
        if (!is_listed(watch->limits, limit))
            LIST_PUSH(*watch->limits, schema_copy(&cgroup_limit_schema, limit));
    }
    schema_free_list(&cgroup_limit_schema, &found);
}

void cgroups_visit(struct cgroup_watch *watch, pid_t pid)
{
    char membership[4096];
    if (!task_file_read(pid, 0, "cgroup", membership, sizeof membership))
        return;
    if (!text_list_has(&watch->memberships, membership))
        learn_limits(watch, pid, membership);
    if (watch->counted || !text_equal(membership, watch->quota_membership))
        return;
    const double throttled = cgroup_throttled_seconds(pid);
    if (!(throttled > 0) && known(watch->last_throttled_seconds))
        return;
    watch->throttled_seconds += fmax(throttled - watch->last_throttled_seconds, 0);
    watch->last_throttled_seconds = throttled;
    watch->counted = true;
}

void cgroups_next_round(struct cgroup_watch *watch)
{
    watch->counted = false;
}

void cgroups_finish(struct cgroup_watch *watch)
{
    text_list_free(&watch->memberships);
    free(watch->quota_membership);
}
