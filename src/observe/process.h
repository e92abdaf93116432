// Cheap readings of processes and their threads. Any of them can end between two calls. A `tid`
// of 0 means the whole process. What cannot be read is NAN.
#pragma once

#include "base/error.h"
#include "model/recording.h"

#include <sys/types.h>

// free(list.items) releases one.
struct pid_list {
    pid_t *items;
    size_t count;
};

// Each appends. `text` has numbers between white space, or is NULL.
void pid_list_parse(const char *text, struct pid_list *pids);
void process_list_all(struct pid_list *pids);
void process_threads(pid_t pid, struct pid_list *tids);
void thread_children(pid_t pid, pid_t tid, struct pid_list *children);
void process_descriptors(pid_t pid, struct pid_list *fds);

struct task_status {
    char name[64];
    char state; // R, S, D, T, Z...
    pid_t parent;
    int threads;
    int last_cpu;
    bool kernel_thread;
    double user_seconds, system_seconds;
    double children_seconds; // of the children that it has waited for
    double started_seconds;  // since boot; with the pid, it identifies a process
    double resident_bytes;
    double major_faults; // with those children's
};

// False if it is gone.
bool task_status_read(pid_t pid, pid_t tid, struct task_status *status);

// Reads a process's status. False also if all its threads have ended and it is yet to be reaped.
bool process_is_running(pid_t pid, struct task_status *status);
// The same for a pid that the user gave: a refusal says whether it is gone or hidden.
int process_check(pid_t pid, struct task_status *status, struct error *error);

// With its threads that have ended, and without its children. It takes one system call.
double process_cpu_seconds(pid_t pid);

// A whole process's totals include the children that it has waited for; a thread's do not.
// Another user's need root.
struct task_io {
    double read_bytes;  // fetched from storage
    double write_bytes; // written directly, or made dirty in the cache
    double cancelled_bytes;
    double read_call_bytes, write_call_bytes, read_calls, write_calls;
};

struct task_io task_io_read(pid_t pid, pid_t tid);

struct task_schedule {
    double running_seconds, waiting_seconds, wakeups;
};

// Of one thread. False if it is gone.
bool task_schedule_read(pid_t pid, pid_t tid, struct task_schedule *schedule);

// For the caller to free, or NULL: the words of its command line; the cgroup that governs its I/O.
char *process_command_line(pid_t pid);
char *process_cgroup(pid_t pid);

// What a descriptor stands for: a path, "pipe:[N]", "socket:[N]"... False if it is closed.
bool descriptor_target(pid_t pid, int fd, char *target, size_t size);

struct descriptor_state {
    double position;
    int flags; // as given to open
};

bool descriptor_state_read(pid_t pid, int fd, struct descriptor_state *state);

// Reads a short file of /proc/PID or /proc/PID/task/TID in three system calls. False if it fails.
bool task_file_read(pid_t pid, pid_t tid, const char *name, char *text, size_t size);
