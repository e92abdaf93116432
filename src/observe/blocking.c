// Where a thread waits, from its system call and the descriptor given to it.
#include "observe/process.h"

#include "base/text.h"
#include "observe/system_calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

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
    {"balance_dirty", WAIT_DISK},
    {"folio_wait", WAIT_DISK},
    {"wait_on_page", WAIT_DISK},
    {"dio", WAIT_DISK},
    {"blk", WAIT_DISK},
    {"rq_qos", WAIT_DISK},
    {"wait_on_buffer", WAIT_DISK},
    {"io_schedule", WAIT_DISK},
    {"read_events", WAIT_DISK},
    {"pipe", WAIT_PIPE},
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
};

static struct blocking by_function(pid_t pid, pid_t tid, char state)
{
    // An uninterruptible sleep may also be for memory or a kernel lock, so alone it says little.
    struct blocking blocking = {.kind = WAIT_OTHER, .fd = -1};
    task_file_read(pid, tid, "wchan", blocking.where, sizeof blocking.where);
    if (text_equal(blocking.where, "0"))
        blocking.where[0] = '\0';
    if (!blocking.where[0] && state == 'D')
        strcpy(blocking.where, "uninterruptible");
    for (size_t i = 0; i < COUNT_OF(functions) && blocking.kind == WAIT_OTHER; i++)
        if (strstr(blocking.where, functions[i].part))
            blocking.kind = functions[i].kind;
    return blocking;
}

static void by_stream(pid_t pid, int fd, char state, struct blocking *blocking)
{
    char target[32];
    struct descriptor_state opened;
    descriptor_target(pid, fd, target, sizeof target);
    if (target[0] == '/' && state == 'D') {
        const bool commits = blocking->kind == WAIT_SEND &&
                             descriptor_state_read(pid, fd, &opened) && (opened.flags & O_DSYNC);
        blocking->kind = commits ? WAIT_SYNC : WAIT_DISK;
        blocking->fd = fd;
    } else if (text_starts(target, "/dev/pts") || text_starts(target, "/dev/tty")) {
        blocking->kind = WAIT_TERMINAL;
    } else if (text_starts(target, "pipe:")) {
        blocking->kind = WAIT_PIPE;
    } else if (text_starts(target, "anon_inode:")) {
        blocking->kind = WAIT_EVENTS;
    } else if (!text_starts(target, "socket:")) {
        blocking->kind = WAIT_OTHER; // a named pipe, a character device or FUSE
    }
}

struct blocking thread_blocking(pid_t pid, pid_t tid, char state)
{
    struct blocking blocking = {.fd = -1};
    if (state == 'R')
        return blocking;
    if (state == 'T' || state == 't')
        return (struct blocking){.kind = WAIT_STOPPED, .fd = -1};
    char text[256];
    if (!task_file_read(pid, tid, "syscall", text, sizeof text))
        return by_function(pid, tid, state);
    if (text_starts(text, "running"))
        return blocking;

    char *at = text;
    const long number = strtol(at, &at, 10);
    const int first = (int)strtoull(at, &at, 16);
    const int second = (int)strtoull(at, &at, 16);
    const struct system_call *call = system_call_find(number);
    // io_uring's workers show the registers of the thread that made them.
    if (!call || call->kind == WAIT_METADATA || (number == SYS_io_uring_enter && state == 'D'))
        return by_function(pid, tid, state);

    blocking.kind = call->kind;
    snprintf(blocking.where, sizeof blocking.where, "%s", call->name);
    if (call->argument == ARGUMENT_FILE)
        blocking.fd = first;
    else if (call->argument == ARGUMENT_STREAM)
        by_stream(pid, first, state, &blocking);
    else if ((call->argument == ARGUMENT_COUNT && !first) ||
             (call->argument == ARGUMENT_ARRAY && !second))
        blocking.kind = WAIT_SLEEP;
    if (blocking.kind == WAIT_OTHER || (number == SYS_sendfile && state == 'D'))
        blocking.kind = by_function(pid, tid, state).kind;
    return blocking;
}
