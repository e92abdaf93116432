// The BPF tracer: where followed threads wait and who wakes them, and whose requests reach a
// device. Process and thread ids are those of ioceil's own pid namespace.
#pragma once

#include "base/error.h"
#include "model/waits.h"

#include <sys/types.h>

enum trace_mode {
    TRACE_AUTO, // falls back to sampling
    TRACE_ON,   // refuses, with the reason
    TRACE_OFF,
};

extern const char *const trace_mode_names[];

// Where a thread is. `site.group` is its own name, and `site.mount` is left for the reader to find.
struct traced_wait {
    struct wait_site site;
    // Of a file, as in st_dev; or the whole disk; or 0 if only `site.where` shows it.
    dev_t device;
    bool in_mount; // `site.where` starts at the root of its file system, not of the process
};

// A thread at an instant, at the end of a chain of waits: no followed thread will end its wait.
struct chain_end {
    struct traced_wait wait;
    bool unended; // nothing had woken it seconds later
    // The threads that wait for it, directly or not, and the commonest of their waits.
    size_t waiters;
    struct traced_wait queue;
};

// Instants are 4.2 ms apart, or a multiple of that if many threads are active. A thread that sleeps
// for seconds on a lock, on a child or for events is left out, unless another waits for it.
struct traced_instant {
    uint64_t at_ns; // as clock_ns()
    double seconds; // that it stands for
    const struct chain_end *ends;
    size_t count;
};

// The exact sum of one thread's waits of one sort, since the last time that they were handed over.
struct traced_waits {
    struct traced_wait wait;
    double seconds;
    double calls; // a call that blocked several times counts once
};

// A thread's exact times since it was first seen. Given when it ends, at a pause, or at the last
// read.
struct traced_thread {
    const char *name;
    double seconds, running_seconds, runnable_seconds;
    uint64_t wakeups;
};

// Pointers are good only during the call.
struct trace_reader {
    void *context;
    void (*instant)(void *context, const struct traced_instant *instant);
    void (*waits)(void *context, const struct traced_waits *waits);
    void (*thread)(void *context, const struct traced_thread *thread);
};

// One process on one whole device. Each layer of a stack has rows of its own. Writeback goes to
// the process that last dirtied the file, a journal's writes to the one that last committed, and
// a request that a cgroup held back to the last process that waited there.
struct traced_io {
    pid_t pid, parent; // 0 if it is outside this pid namespace
    char name[16];
    bool kernel_thread;
    dev_t device;
    uint64_t reads, read_bytes, writes, write_bytes;
    uint64_t flushes, discards;
    uint64_t completed; // requests that were timed, from submission to completion
    double request_seconds;
};

// free(list.items) releases one.
struct traced_io_list {
    struct traced_io *items;
    size_t count;
};

struct trace_totals {
    // Of the followed threads: what succeeded, whether it blocked or not.
    double processes, calls, commits, creates, opens, name_changes, accepts;
    // Of the tracer itself, on the whole machine.
    double dropped;
    double cpu_seconds; // in the kernel: an estimate from timed events
    // The events that fell on the followed threads, and their part of that time.
    double own_events, own_cpu_seconds;
    double paused_seconds;
};

enum trace_scope {
    // Only tracer_watch_device and tracer_io, with no hook in the scheduler or in system calls.
    TRACE_REQUESTS,
    TRACE_EVERYTHING,
};

struct tracer;

// Sets *tracer, which stays NULL for TRACE_OFF, and for TRACE_AUTO where tracing is not possible;
// `error` then has the reason. Only TRACE_ON fails. The functions below do nothing with NULL.
int tracer_open(enum trace_mode mode, enum trace_scope scope, struct tracer **tracer,
                struct error *error);
void tracer_close(struct tracer *tracer);

// Follows a process, and whatever it starts from now on. For a cgroup, give each member.
void tracer_follow(struct tracer *tracer, pid_t pid);
// Follows the next process that ioceil starts, from its first instruction.
void tracer_follow_next_child(struct tracer *tracer);
// Counts every process's requests to this whole device. Those of followed processes always count.
void tracer_watch_device(struct tracer *tracer, dev_t device);

// Where tracing would cost over 1%, this also pauses it now and then. What was seen before a pause
// is scaled up to stand for it, and is handed over when it ends.
// Hands over what has happened since the last call; call it 1 to 8 times a second. Instants come
// some seconds late, when it is known who ended their waits, and the rest of them with `last`.
void tracer_read(struct tracer *tracer, const struct trace_reader *reader, bool last);

// Beyond 3,000 a second, reads and writes are sampled and scaled up.
// Appends what was done since the last call. A process may have several rows for one device.
void tracer_io(struct tracer *tracer, struct traced_io_list *rows);

// Since the tracer was opened.
struct trace_totals tracer_totals(const struct tracer *tracer);
