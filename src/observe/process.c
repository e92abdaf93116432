#include "observe/process.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "base/sysfile.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_THREAD_FLAG 0x00200000UL

// Columns of the stat file, numbered as in proc(5).
enum stat_column {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MAJOR_FAULTS = 12,
    STAT_CHILDREN_MAJOR_FAULTS,
    STAT_USER,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_RESIDENT = 24,
    STAT_PROCESSOR = 39,
    STAT_COLUMNS,
};

static ssize_t read_task_file(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    if (tid)
        snprintf(path, sizeof path, "%s/proc/%d/task/%d/%s", sysfile_root(), pid, tid, name);
    else
        snprintf(path, sizeof path, "%s/proc/%d/%s", sysfile_root(), pid, name);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    text[MAX(length, 0)] = '\0';
    return length;
}

bool task_file_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    return read_task_file(pid, tid, name, text, size) >= 0;
}

static void list_numbers(pid_t pid, const char *folder, struct pid_list *numbers)
{
    char path[PATH_MAX];
    if (folder)
        snprintf(path, sizeof path, "%s/proc/%d/%s", sysfile_root(), pid, folder);
    else
        snprintf(path, sizeof path, "%s/proc", sysfile_root());
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            LIST_PUSH(*numbers, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(directory);
}

void pid_list_parse(const char *text, struct pid_list *pids)
{
    for (char *end; text; text = end) {
        const long pid = strtol(text, &end, 10);
        if (end == text)
            return;
        // A process outside our pid namespace is listed as 0.
        if (pid > 0)
            LIST_PUSH(*pids, (pid_t)pid);
    }
}

void process_list_all(struct pid_list *pids)
{
    list_numbers(0, NULL, pids);
}

void process_threads(pid_t pid, struct pid_list *tids)
{
    list_numbers(pid, "task", tids);
}

void process_descriptors(pid_t pid, struct pid_list *fds)
{
    list_numbers(pid, "fd", fds);
}

// For kernels built without the children file.
static void search_children(pid_t pid, struct pid_list *children)
{
    struct pid_list all = {0};
    process_list_all(&all);
    struct task_status status;
    FOR_EACH (other, all)
        if (task_status_read(other, 0, &status) && status.parent == pid)
            LIST_PUSH(*children, other);
    free(all.items);
}

void thread_children(pid_t pid, pid_t tid, struct pid_list *children)
{
    char *text = sysfile_text("/proc/%d/task/%d/children", pid, tid);
    if (!text && tid == pid && sysfile_exists("/proc/%d/task/%d", pid, tid))
        search_children(pid, children);
    pid_list_parse(text, children);
    free(text);
}

bool task_status_read(pid_t pid, pid_t tid, struct task_status *status)
{
    char text[1024];
    task_file_read(pid, tid, "stat", text, sizeof text);
    // The name may itself hold spaces and brackets.
    const char *opening = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (!opening || !at || at < opening || strlen(at) < 4)
        return false;
    *status = (struct task_status){.state = at[2]};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(at - opening - 1), opening + 1);
    long long columns[STAT_COLUMNS] = {0};
    at += 3;
    for (size_t i = STAT_PARENT; i < STAT_COLUMNS; i++)
        columns[i] = strtoll(at, &at, 10);
    const double tick = 1 / (double)sysconf(_SC_CLK_TCK);
    status->parent = (pid_t)columns[STAT_PARENT];
    status->threads = (int)columns[STAT_THREADS];
    status->last_cpu = (int)columns[STAT_PROCESSOR];
    status->kernel_thread = (unsigned long)columns[STAT_FLAGS] & KERNEL_THREAD_FLAG;
    status->user_seconds = (double)columns[STAT_USER] * tick;
    status->system_seconds = (double)columns[STAT_SYSTEM] * tick;
    status->children_seconds =
        ((double)columns[STAT_CHILDREN_USER] + (double)columns[STAT_CHILDREN_SYSTEM]) * tick;
    status->major_faults =
        (double)(columns[STAT_MAJOR_FAULTS] + columns[STAT_CHILDREN_MAJOR_FAULTS]);
    status->started_seconds = (double)columns[STAT_STARTED] * tick;
    status->resident_bytes = (double)columns[STAT_RESIDENT] * (double)sysconf(_SC_PAGESIZE);
    return true;
}

bool process_is_running(pid_t pid, struct task_status *status)
{
    return task_status_read(pid, 0, status) && (status->state != 'Z' || status->threads > 1);
}

int process_check(pid_t pid, struct task_status *status, struct error *error)
{
    if (process_is_running(pid, status))
        return 0;
    // A signal of 0 is never sent, and is refused only if the process exists.
    if (!task_status_read(pid, 0, status) && kill(pid, 0) < 0 && errno == EPERM)
        return REFUSE(error,
                      "cannot watch process %d: it is another user's, and /proc is mounted with "
                      "hidepid. Run as that user or as root.",
                      pid);
    return REFUSE(error, "cannot watch process %d: it is not running. Check --pid.", pid);
}

double process_cpu_seconds(pid_t pid)
{
    // The kernel's encoding of a process's clock; clock_getcpuclockid would add a system call.
    return clock_seconds((clockid_t)(~(unsigned)pid << 3 | 2));
}

struct task_io task_io_read(pid_t pid, pid_t tid)
{
    char text[512];
    task_file_read(pid, tid, "io", text, sizeof text);
    return (struct task_io){
        .read_bytes = sysfile_field(text, "read_bytes"),
        .write_bytes = sysfile_field(text, "write_bytes"),
        .cancelled_bytes = sysfile_field(text, "cancelled_write_bytes"),
        .read_call_bytes = sysfile_field(text, "rchar"),
        .write_call_bytes = sysfile_field(text, "wchar"),
        .read_calls = sysfile_field(text, "syscr"),
        .write_calls = sysfile_field(text, "syscw"),
    };
}

bool task_schedule_read(pid_t pid, pid_t tid, struct task_schedule *schedule)
{
    char text[128];
    if (read_task_file(pid, tid, "schedstat", text, sizeof text) <= 0)
        return false;
    char *at = text;
    schedule->running_seconds = (double)strtoull(at, &at, 10) / 1e9;
    schedule->waiting_seconds = (double)strtoull(at, &at, 10) / 1e9;
    schedule->wakeups = (double)strtoull(at, &at, 10);
    return true;
}

char *process_command_line(pid_t pid)
{
    char text[4096];
    ssize_t length = read_task_file(pid, 0, "cmdline", text, sizeof text);
    // A word that was cut short may have lost what marks it as a secret, such as a URL's "@".
    if (length >= (ssize_t)sizeof text - 1)
        while (length > 0 && text[length - 1] != '\0' && text[length - 1] != ' ')
            text[--length] = '\0';
    while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == ' '))
        text[--length] = '\0';
    struct text_list words = {0};
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
        text_list_add(&words, text + at);
    secrets_mask_words(&words);
    char *line = length > 0 ? text_join(&words, " ") : NULL;
    text_list_free(&words);
    if (line)
        return line;
    struct task_status status;
    return task_status_read(pid, 0, &status) ? text_copy(status.name) : NULL;
}

char *process_cgroup(pid_t pid)
{
    char text[4096] = "\n";
    task_file_read(pid, 0, "cgroup", text + 1, sizeof text - 1);
    const char *line = strstr(text, "blkio");
    line = line ? line : strstr(text, "\n0::");
    const char *path = line ? strchr(line, '/') : NULL;
    return path ? text_copy_part(path, strcspn(path, "\n")) : NULL;
}

bool descriptor_target(pid_t pid, int fd, char *target, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/%d/fd/%d", sysfile_root(), pid, fd);
    const ssize_t length = readlink(path, target, size - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

bool descriptor_state_read(pid_t pid, int fd, struct descriptor_state *state)
{
    char name[32];
    char text[256];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    task_file_read(pid, 0, name, text, sizeof text);
    const char *flags = strstr(text, "flags:");
    if (!flags)
        return false;
    *state = (struct descriptor_state){sysfile_field(text, "pos"),
                                       (int)strtol(flags + strlen("flags:"), NULL, 8)};
    return true;
}
