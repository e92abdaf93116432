#include "observe/layer_threads.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "observe/process.h"

#include <fnmatch.h>

static void add_patterns(const char *layer, struct text_list *patterns)
{
    char *uuid = sysfile_text("/sys/class/block/%s/dm/uuid", layer);
    char *number = sysfile_text("/sys/class/block/%s/dev", layer);
    if (uuid && number && text_starts(uuid, "CRYPT-")) {
        LIST_PUSH(*patterns, text_format("dmcrypt_write/%s", number));
        LIST_PUSH(*patterns, text_format("kworker/*kcryptd[/-]%s", number));
        LIST_PUSH(*patterns, text_format("kworker/*kcryptd-%s-*", number));
    }
    if (sysfile_exists("/sys/class/block/%s/md", layer))
        LIST_PUSH(*patterns, text_format("%s_raid*", layer));
    free(uuid);
    free(number);
}

static bool is_named(const struct layer_threads *threads, const char *name)
{
    FOR_EACH (pattern, threads->patterns)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

// kthreadd's children, which a container does not see.
static void list_kernel_threads(struct pid_list *pids)
{
    char *children = sysfile_text("/proc/2/task/2/children");
    pid_list_parse(children, pids);
    free(children);
}

// Running, or waiting to.
static double seconds_wanted(pid_t pid)
{
    struct task_schedule schedule = {0};
    task_schedule_read(pid, pid, &schedule);
    return schedule.running_seconds + schedule.waiting_seconds;
}

struct layer_threads layer_threads_start(const struct mount *mount)
{
    struct layer_threads threads = {0};
    struct pid_list pids = {0};
    FOR_EACH (layer, mount->layers)
        add_patterns(layer, &threads.patterns);
    if (threads.patterns.count > 0)
        list_kernel_threads(&pids);
    // All of them, since a kworker is named after the last work that it did.
    FOR_EACH (pid, pids)
        LIST_PUSH(threads.earlier, {pid, seconds_wanted(pid)});
    free(pids.items);
    return threads;
}

static double seconds_since_start(const struct layer_threads *threads, pid_t pid)
{
    FOR_EACH (thread, threads->earlier)
        if (thread.pid == pid)
            return seconds_wanted(pid) - thread.wanted_seconds;
    return seconds_wanted(pid);
}

struct layer_load layer_threads_finish(struct layer_threads *threads)
{
    struct layer_load load = {0};
    struct pid_list pids = {0};
    if (threads->earlier.count > 0)
        list_kernel_threads(&pids);
    FOR_EACH (pid, pids) {
        char *name = sysfile_text("/proc/%d/comm", pid);
        const double seconds =
            name && is_named(threads, name) ? fmax(seconds_since_start(threads, pid), 0) : 0;
        load.seconds += seconds;
        if (seconds > load.busiest_seconds) {
            load.busiest_seconds = seconds;
            text_set(&load.busiest, "%s", name);
        }
        free(name);
    }
    free(pids.items);
    text_list_free(&threads->patterns);
    free(threads->earlier.items);
    return load;
}
