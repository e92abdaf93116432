#include "topo/cgroup.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "model/mount_path.h"
#include "topo/device.h"
#include "topo/mount_table.h"

#include <string.h>
#include <sys/sysmacros.h>

struct cgroup_place {
    int version;
    char *name;      // such as /system.slice/db.service
    char *directory; // where its files are
    size_t top;      // the length of the mount's own path, above which nothing can be seen
};

static bool has_word(const char *words, const char *word)
{
    struct text_list pieces = {0};
    text_split(words, ",", &pieces);
    const bool found = text_list_has(&pieces, word);
    text_list_free(&pieces);
    return found;
}

// Lines are ID:CONTROLLERS:PATH. A controller that no v1 line claims belongs to v2, which has none.
static void find_membership(pid_t pid, const char *controller, struct cgroup_place *group)
{
    char *text = pid ? sysfile_text("/proc/%d/cgroup", pid) : sysfile_text("/proc/self/cgroup");
    struct text_list lines = {0};
    text_split(text ? text : "", "\n", &lines);
    FOR_EACH (line, lines) {
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path || group->version == 1)
            continue;
        *path++ = '\0';
        if (!*controllers || has_word(controllers, controller)) {
            group->version = *controllers ? 1 : 2;
            text_set(&group->name, "%s", path);
        }
    }
    text_list_free(&lines);
    free(text);
}

static struct cgroup_place find_group(const struct mount_table *table, pid_t pid,
                                      const char *controller)
{
    const char *old_name = text_equal(controller, "io") ? "blkio" : controller;
    struct cgroup_place group = {0};
    find_membership(pid, old_name, &group);
    FOR_EACH (entry, *table) {
        const bool serves = group.version == 2 ? text_equal(entry->type, "cgroup2")
                                               : text_equal(entry->type, "cgroup") &&
                                                     has_word(entry->options, old_name);
        const char *rest = serves && group.name ? path_below(group.name, entry->root) : NULL;
        // `ip netns exec` mounts a new /sys over the old one and its cgroups.
        if (!rest || group.directory || !sysfile_exists("%s%s/cgroup.procs", entry->path, rest))
            continue;
        group.directory = text_format("%s%s", entry->path, rest);
        group.top = strlen(entry->path);
    }
    return group;
}

static bool climb(struct cgroup_place *group)
{
    if (strlen(group->directory) <= group->top)
        return false;
    *strrchr(group->directory, '/') = '\0';
    char *end = strrchr(group->name, '/');
    if (end)
        end[end == group->name] = '\0';
    return true;
}

static struct cgroup_limit *add_limit(struct cgroup_limit_list *limits,
                                      const struct cgroup_place *group, enum limit_kind kind,
                                      const char *rule, double value)
{
    if (!(value > 0))
        return NULL;
    struct cgroup_limit *limit = schema_append(&cgroup_limit_schema, limits);
    limit->kind = kind;
    limit->value = value;
    limit->rule = text_copy(rule);
    limit->cgroup = text_copy(group->name);
    return limit;
}

// The device of a line that starts with MAJOR:MINOR, for the caller to free; or NULL.
static char *device_of_line(const char *line)
{
    char *rest;
    const unsigned high = (unsigned)strtoul(line, &rest, 10);
    if (*rest != ':')
        return NULL;
    const unsigned low = (unsigned)strtoul(rest + 1, NULL, 10);
    char *name = device_named_by_number(makedev(high, low));
    return name ? name : text_format("%u:%u", high, low);
}

// After the device comes the value under v1, and KEY=VALUE pairs under v2.
static void read_io_rule(const struct cgroup_place *group, const char *file, const char *key,
                         enum limit_kind kind, struct cgroup_limit_list *limits)
{
    char *text = sysfile_text("%s/%s", group->directory, file);
    char *rule = key ? text_format("%s %s", file, key) : text_copy(file);
    struct text_list lines = {0};
    text_split(text ? text : "", "\n", &lines);
    FOR_EACH (line, lines) {
        const double value =
            key ? sysfile_field(line, key) : strtod(line + strcspn(line, " "), NULL);
        struct cgroup_limit *limit = add_limit(limits, group, kind, rule, value);
        if (limit)
            limit->device = device_of_line(line);
    }
    text_list_free(&lines);
    free(rule);
    free(text);
}

// io.cost is set at the root, and paces every cgroup below it that has the io controller.
static void read_io_cost(const struct cgroup_place *group, struct cgroup_limit_list *limits)
{
    const struct cgroup_place root = {.name = (char[]){"/"}};
    struct text_list lines = {0};
    char *text = sysfile_text("%s/../io.cost.qos", group->directory);
    if (text && sysfile_exists("%s/io.weight", group->directory))
        text_split(text, "\n", &lines);
    FOR_EACH (line, lines) {
        const double most = sysfile_field(line, "enable") * sysfile_field(line, "max") / 100;
        struct cgroup_limit *limit = add_limit(limits, &root, LIMIT_IO_COST, "io.cost.qos", most);
        if (limit)
            limit->device = device_of_line(line);
    }
    text_list_free(&lines);
    free(text);
}

static bool is_as_strict(const struct cgroup_limit_list *own, const struct cgroup_limit *other)
{
    FOR_EACH (target, *own)
        if (text_equal(target->device, other->device) && target->value <= other->value)
            return true;
    return false;
}

// A cgroup that misses its io.latency target has the kernel throttle its laxer siblings.
static void read_io_latency(const struct cgroup_place *group, struct cgroup_limit_list *limits)
{
    if (!sysfile_exists("%s/io.latency", group->directory))
        return;
    struct cgroup_limit_list own = {0};
    struct cgroup_limit_list others = {0};
    struct text_list siblings = {0};
    read_io_rule(group, "io.latency", "target", LIMIT_IO_LATENCY, &own);
    sysfile_list(&siblings, "%s/..", group->directory);
    const int parent = (int)(strrchr(group->name, '/') - group->name);
    FOR_EACH (name, siblings) {
        struct cgroup_place sibling = {.name = text_format("%.*s/%s", parent, group->name, name),
                                       .directory =
                                           text_format("%s/../%s", group->directory, name)};
        read_io_rule(&sibling, "io.latency", "target", LIMIT_IO_LATENCY, &others);
        free(sibling.name);
        free(sibling.directory);
    }
    FOR_EACH (other, others) {
        if (is_as_strict(&own, other))
            continue;
        struct cgroup_limit *limit = schema_copy(&cgroup_limit_schema, other);
        limit->value /= 1e6;
        LIST_PUSH(*limits, limit);
    }
    schema_free_list(&cgroup_limit_schema, &own);
    schema_free_list(&cgroup_limit_schema, &others);
    text_list_free(&siblings);
}

static void read_io(const struct cgroup_place *group, struct cgroup_limit_list *limits)
{
    static const struct {
        enum limit_kind kind;
        const char *old_file, *key;
    } rules[] = {
        {LIMIT_READ_BYTES, "blkio.throttle.read_bps_device", "rbps"},
        {LIMIT_WRITE_BYTES, "blkio.throttle.write_bps_device", "wbps"},
        {LIMIT_READ_OPS, "blkio.throttle.read_iops_device", "riops"},
        {LIMIT_WRITE_OPS, "blkio.throttle.write_iops_device", "wiops"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (group->version == 1)
            read_io_rule(group, rules[i].old_file, NULL, rules[i].kind, limits);
        else
            read_io_rule(group, "io.max", rules[i].key, rules[i].kind, limits);
    }
    if (group->version == 2 && strlen(group->directory) > group->top) {
        read_io_cost(group, limits);
        read_io_latency(group, limits);
    }
}

static void read_cpu(const struct cgroup_place *group, struct cgroup_limit_list *limits)
{
    if (group->version == 1) {
        add_limit(limits, group, LIMIT_CPU, "cpu.cfs_quota_us",
                  sysfile_number("%s/cpu.cfs_quota_us", group->directory) /
                      sysfile_number("%s/cpu.cfs_period_us", group->directory));
        return;
    }
    char *text = sysfile_text("%s/cpu.max", group->directory);
    if (text && strchr(text, ' '))
        add_limit(limits, group, LIMIT_CPU, "cpu.max",
                  strtod(text, NULL) / strtod(strchr(text, ' '), NULL));
    free(text);
}

static void read_memory(const struct cgroup_place *group, struct cgroup_limit_list *limits)
{
    static const char *const files[] = {"memory.limit_in_bytes", "memory.max", "memory.high"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const double bytes = sysfile_number("%s/%s", group->directory, files[i]);
        if (bytes < NO_MEMORY_LIMIT)
            add_limit(limits, group, LIMIT_MEMORY, files[i], bytes);
    }
}

void cgroup_limits(pid_t pid, struct cgroup_limit_list *limits)
{
    static const struct {
        const char *name;
        void (*read)(const struct cgroup_place *group, struct cgroup_limit_list *limits);
        bool inherited_in_v1; // a v1 throttle binds only the processes of its own cgroup
    } controllers[] = {
        {"io", read_io, false}, {"cpu", read_cpu, true}, {"memory", read_memory, true}};
    struct mount_table table = mount_table_read();
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        struct cgroup_place group = find_group(&table, pid, controllers[i].name);
        const bool inherited = group.version == 2 || controllers[i].inherited_in_v1;
        for (bool more = group.directory != NULL; more; more = inherited && climb(&group))
            controllers[i].read(&group, limits);
        free(group.name);
        free(group.directory);
    }
    mount_table_free(&table);
}

char *cgroup_directory(pid_t pid, const char *controller, int *version)
{
    struct mount_table table = mount_table_read();
    const struct cgroup_place group = find_group(&table, pid, controller);
    mount_table_free(&table);
    free(group.name);
    if (version)
        *version = group.version;
    return group.directory;
}
