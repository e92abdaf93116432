#include "observe/blocking.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "observe/process.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Each open file of /proc holds a page of kernel memory.
#define MAX_HELD_DESCRIPTOR 8192
#define LONGEST_PATH_READ 512
#define SPARE_DESCRIPTORS 128
// What glibc stores in a mutex that is held and wanted.
#define MUTEX_CONTENDED 2

// Parts of the names of kernel functions; the first that matches decides.
static const struct {
    const char *part;
    enum wait_kind kind;
} functions[] = {
    {"jbd2_log_wait", WAIT_SYNC},
    {"xlog_wait", WAIT_SYNC},
    {"log_force", WAIT_SYNC},
    {"xlog_cil", WAIT_SYNC},
    {"wait_log_commit", WAIT_SYNC},
    {"fsync", WAIT_SYNC},
    {"submit_bio_wait", WAIT_SYNC},
    {"wait_writeback", WAIT_SYNC},
    {"balance_dirty", WAIT_WRITEBACK},
    {"reclaim", WAIT_RECLAIM},
    {"over_high", WAIT_RECLAIM},
    {"swap", WAIT_FAULT},
    {"request_wait_answer", WAIT_DISK},
    {"rpc_wait", WAIT_DISK},
    {"folio_wait", WAIT_DISK},
    {"wait_on_page", WAIT_DISK},
    {"dio", WAIT_DISK},
    {"blk", WAIT_DISK},
    {"rq_qos", WAIT_DISK},
    {"wait_on_buffer", WAIT_DISK},
    {"io_schedule", WAIT_DISK},
    {"read_events", WAIT_DISK},
    {"pipe", WAIT_PIPE},
    {"wait_for_partner", WAIT_PIPE},
    {"stream_wait_memory", WAIT_SEND},
    {"sk_wait_data", WAIT_RECEIVE},
    {"unix_stream", WAIT_RECEIVE},
    {"poll", WAIT_EVENTS},
    {"select", WAIT_EVENTS},
    {"accept", WAIT_EVENTS},
    {"cqring", WAIT_EVENTS},
    {"futex", WAIT_LOCK},
    {"rwsem", WAIT_LOCK},
    {"do_wait", WAIT_CHILD},
    {"sigsuspend", WAIT_CHILD},
    {"kernel_clone", WAIT_CHILD},
    {"nanosleep", WAIT_SLEEP},
    {"tty", WAIT_TERMINAL},
    {"_stop", WAIT_STOPPED},
    {"io_wq_worker", WAIT_EVENTS},
};

static struct blocking by_function(const struct thread_handle *handle, const char *name)
{
    struct blocking blocking = {.kind = WAIT_OTHER, .fd = -1};
    // Some kernels name no function even for a thread that sleeps.
    if (text_equal(name, "0")) {
        struct task_status status;
        const bool runs =
            task_status_read(handle->pid, handle->tid, &status) && status.state == 'R';
        blocking.kind = runs ? WAIT_CPU : WAIT_OTHER;
        return blocking;
    }
    snprintf(blocking.call, sizeof blocking.call, "%.31s", name);
    for (size_t i = 0; i < COUNT_OF(functions) && blocking.kind == WAIT_OTHER; i++)
        if (strstr(name, functions[i].part))
            blocking.kind = functions[i].kind;
    return blocking;
}

struct blocking thread_blocking_function(const struct thread_handle *handle)
{
    char name[64];
    task_file_read(handle->pid, handle->tid, "wchan", name, sizeof name);
    return by_function(handle, name);
}

static bool is_contended(const struct system_call *call, const uint64_t *arguments)
{
    if (call->argument != ARGUMENT_FUTEX)
        return call->kind == WAIT_LOCK;
    const int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_LOCK_PI ||
           (operation == FUTEX_WAIT && (uint32_t)arguments[2] == MUTEX_CONTENDED);
}

// A call on a name takes either the path first, or a directory's descriptor and then the path.
static bool starts_with_descriptor(uint64_t argument)
{
    return (int)argument == AT_FDCWD || argument < (uint64_t)1 << 20;
}

static struct blocking by_call(const struct thread_handle *handle, char *text)
{
    if (text_starts(text, "running"))
        return (struct blocking){.kind = WAIT_CPU, .fd = -1};
    const long number = strtol(text, &text, 10);
    uint64_t arguments[3];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = strtoull(text, &text, 16);
    const struct system_call *call = system_call_find(number);
    // io_uring's workers show the registers of the thread that made them.
    if (!call || number == SYS_io_uring_enter) {
        const struct blocking blocking = thread_blocking_function(handle);
        if (number < 0 && (blocking.kind == WAIT_DISK || blocking.kind == WAIT_FAULT))
            return (struct blocking){WAIT_FAULT, "page fault", .fd = -1};
        if (!call || !strstr(blocking.call, "cqring"))
            return blocking;
    }
    struct blocking blocking = {call->kind, .argument = call->argument, .fd = -1,
                                .contended = is_contended(call, arguments),
                                .rings = number == SYS_io_uring_enter};
    snprintf(blocking.call, sizeof blocking.call, "%s", call->name);
    if (call->argument == ARGUMENT_FILE || call->argument == ARGUMENT_STREAM) {
        blocking.fd = (int)arguments[0];
    } else if (call->argument == ARGUMENT_PATH && starts_with_descriptor(arguments[0])) {
        blocking.fd = MAX((int)arguments[0], -1);
        blocking.address = arguments[1];
    } else if (call->argument == ARGUMENT_PATH || call->argument == ARGUMENT_FUTEX) {
        blocking.address = arguments[0];
    } else if ((call->argument == ARGUMENT_COUNT && !arguments[0]) ||
               (call->argument == ARGUMENT_ARRAY && !arguments[1])) {
        blocking.kind = WAIT_SLEEP;
    }
    return blocking;
}

static bool can_hold(int fd)
{
    struct rlimit limit;
    return fd < MAX_HELD_DESCRIPTOR && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

static ssize_t read_state(struct thread_handle *handle, char *text, size_t size)
{
    const bool held = handle->fd >= 0;
    if (!held) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/proc/%d/task/%d/%s", sysfile_root(), handle->pid,
                 handle->tid, handle->hidden ? "wchan" : "syscall");
        handle->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    const ssize_t length = handle->fd < 0 ? -1 : pread(handle->fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    if (length < 0 || (!held && !can_hold(handle->fd)))
        thread_handle_close(handle);
    return length;
}

bool thread_blocking(struct thread_handle *handle, struct blocking *blocking)
{
    char text[256];
    ssize_t length = read_state(handle, text, sizeof text);
    if (length < 0 && !handle->hidden) {
        handle->hidden = true;
        length = read_state(handle, text, sizeof text);
    }
    if (length >= 0)
        *blocking = handle->hidden ? by_function(handle, text) : by_call(handle, text);
    return length >= 0;
}

void thread_handle_close(struct thread_handle *handle)
{
    if (handle->fd >= 0)
        close(handle->fd);
    handle->fd = -1;
}

char *blocking_path(pid_t pid, const struct blocking *blocking)
{
    // A read that runs into an unmapped page gives what came before it.
    char name[LONGEST_PATH_READ] = "";
    const struct iovec here = {name, sizeof name - 1};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
    const struct iovec there = {(void *)(uintptr_t)blocking->address, sizeof name - 1};
    if (process_vm_readv(pid, &here, 1, &there, 1, 0) <= (ssize_t)strlen(name))
        name[0] = '\0';
    if (name[0] == '/')
        return text_copy(name);
    char directory[PATH_MAX] = "";
    char link[PATH_MAX];
    snprintf(link, sizeof link, "%s/proc/%d/cwd", sysfile_root(), pid);
    if (blocking->fd >= 0 ? !descriptor_target(pid, blocking->fd, directory, sizeof directory)
                          : readlink(link, directory, sizeof directory - 1) < 0)
        return NULL;
    return text_format("%s%s%s", directory, name[0] && directory[1] ? "/" : "",
                       text_starts(name, "./") ? name + 2 : name);
}
