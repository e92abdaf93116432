#include "observe/cgroup_usage.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/cgroup.h"

#include <dirent.h>
#include <string.h>

#define MAX_CGROUPS 4096

// Climbs until the directory's path ends with `name`, or to the top of what is mounted.
static void climb_to(char *directory, const char *name)
{
    for (char *end; (end = strrchr(directory, '/')); *end = '\0') {
        const size_t length = strlen(directory);
        if (length >= strlen(name) && text_equal(directory + length - strlen(name), name))
            return;
        if (!sysfile_exists("%.*s/cgroup.procs", (int)(end - directory), directory))
            return;
    }
}

char *cgroup_limit_directory(pid_t pid, const struct cgroup_limit *limit)
{
    char *directory = cgroup_directory(pid, limit->kind == LIMIT_CPU ? "cpu" : "io", NULL);
    if (directory)
        climb_to(directory, limit->cgroup);
    return directory;
}

// Lines are "8:0 rbytes=1 wbytes=2 ..." under v2, and "8:0 Read 1", one for each key, under v1.
static double device_field(const char *text, const char *number, const char *key)
{
    struct text_list lines = {0};
    text_split(text, "\n", &lines);
    double value = 0;
    FOR_EACH (line, lines)
        if (text_starts(line, number) && line[strlen(number)] == ' ')
            value = fmax(value, sysfile_field(line, key));
    text_list_free(&lines);
    return value;
}

static double io_usage(const char *directory, const char *device, enum limit_kind kind)
{
    static const struct {
        const char *key, *old_file, *old_key;
    } counters[] = {
        [LIMIT_READ_BYTES] = {"rbytes", "io_service_bytes", "Read"},
        [LIMIT_WRITE_BYTES] = {"wbytes", "io_service_bytes", "Write"},
        [LIMIT_READ_OPS] = {"rios", "io_serviced", "Read"},
        [LIMIT_WRITE_OPS] = {"wios", "io_serviced", "Write"},
    };
    char *number = sysfile_text("/sys/class/block/%s/dev", device);
    char *text = sysfile_text("%s/io.stat", directory);
    const char *key = text ? counters[kind].key : counters[kind].old_key;
    if (!text)
        text = sysfile_text("%s/blkio.throttle.%s", directory, counters[kind].old_file);
    const double usage = number && text ? device_field(text, number, key) : NAN;
    free(number);
    free(text);
    return usage;
}

static struct limit_usage cost_usage(const char *directory, const char *device)
{
    char *number = sysfile_text("/sys/class/block/%s/dev", device);
    char *text = sysfile_text("%s/io.stat", directory);
    struct limit_usage usage = {NAN, NAN, NAN};
    if (number && text) {
        usage.total = device_field(text, number, "cost.usage") / 1e6;
        usage.pace = device_field(text, number, "cost.vrate") / 100;
    }
    free(number);
    free(text);
    return usage;
}

static struct limit_usage quota_usage(const char *directory)
{
    char *text = sysfile_text("%s/cpu.stat", directory);
    char *most = sysfile_text("%s/cpu.max", directory);
    const char *space = most ? strchr(most, ' ') : NULL;
    const double period_us =
        space ? strtod(space, NULL) : sysfile_number("%s/cpu.cfs_period_us", directory);
    const struct limit_usage usage = {fmax(sysfile_field(text, "throttled_usec") / 1e6,
                                           sysfile_field(text, "throttled_time") / 1e9),
                                      sysfile_field(text, "nr_throttled") * period_us / 1e6, NAN};
    free(most);
    free(text);
    return usage;
}

struct limit_usage cgroup_limit_usage(const char *directory, const struct cgroup_limit *limit)
{
    if (limit->kind == LIMIT_CPU)
        return quota_usage(directory);
    if (limit->kind == LIMIT_IO_COST)
        return cost_usage(directory, limit->device);
    return (struct limit_usage){
        limit_is_rate(limit) ? io_usage(directory, limit->device, limit->kind) : NAN, NAN, NAN};
}

double cgroup_limit_used(const struct cgroup_limit *limit, const struct limit_usage *now,
                         const struct limit_usage *before)
{
    // A restart makes the cgroup anew, with its counters at zero.
    const double used = now->total >= before->total ? now->total - before->total : NAN;
    if (limit->kind == LIMIT_IO_COST) // the kernel may give out less than the rule's most
        return now->pace > 0 ? used * limit->value / now->pace : NAN;
    if (limit->kind != LIMIT_CPU)
        return used;
    // Throttled time is summed over the CPUs. In a period that ran out, they were the quota's
    // worth that ran and the worth that was withheld.
    const double periods = now->period_seconds - before->period_seconds;
    return used / fmax(limit->value + (periods > 0 ? used / periods : 0), 1);
}

static bool add_children(const char *directory, struct text_list *queue)
{
    char *path = text_format("%s%s", sysfile_root(), directory);
    DIR *entries = opendir(path);
    free(path);
    bool any = false;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        any = true;
        if (queue->count < MAX_CGROUPS)
            LIST_PUSH(*queue, text_format("%s/%s", directory, entry->d_name));
    }
    if (entries)
        closedir(entries);
    return any;
}

void cgroup_subtree(const char *directory, struct text_list *directories)
{
    text_list_add(directories, directory);
    for (size_t i = directories->count - 1; i < directories->count; i++)
        add_children(directories->items[i], directories);
}

struct cgroup_traffic_list cgroup_traffic_read(const struct text_list *devices)
{
    struct cgroup_traffic_list list = {0};
    char *top = cgroup_directory(0, "io", NULL);
    if (!top)
        return list;
    climb_to(top, "/");
    struct text_list queue = {0};
    add_children(top, &queue);
    for (size_t i = 0; i < queue.count; i++) {
        const char *directory = queue.items[i];
        if (add_children(directory, &queue))
            continue;
        double bytes = 0;
        FOR_EACH (device, *devices)
            bytes += io_usage(directory, device, LIMIT_READ_BYTES) +
                     io_usage(directory, device, LIMIT_WRITE_BYTES);
        if (known(bytes))
            LIST_PUSH(list, {text_copy(directory + strlen(top)), bytes});
    }
    text_list_free(&queue);
    free(top);
    return list;
}

void cgroup_traffic_free(struct cgroup_traffic_list *list)
{
    FOR_EACH (traffic, *list)
        free(traffic.cgroup);
    free(list->items);
    *list = (struct cgroup_traffic_list){0};
}
