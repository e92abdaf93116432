// One thread's time: exact for running and waiting to run, and sampled for where it blocks.
#pragma once

#include "jobs/explain/files.h"
#include "jobs/explain/traffic.h"
#include "observe/blocking.h"
#include "observe/process.h"
#include "observe/wait_log.h"

#define GROUP_BYTES 32

struct wait_count {
    double seconds;
    char where[32];
    int lead; // of `where` over all other places, as in a majority vote
};

struct tracked_thread {
    struct thread_handle handle;
    bool seen, ended, counts_bytes;
    double from_seconds, until_seconds, ran_seconds;
    struct task_status first_status, status;
    struct task_schedule first_schedule, schedule;
    struct task_io first_io;
    double bytes, cpu_ns_per_byte, counted_wakeups;
    struct wait_count waits[WAIT_KINDS];

    // The last look, which stands until the next. The site owns `where` alone.
    struct blocking blocking;
    struct wait_site site;
    char group[GROUP_BYTES];
    double site_seconds; // there, and not yet in the log
    // It is looked at in every sample between these, and otherwise when its turn comes.
    size_t busy_from_sample, busy_until_sample, turn;
};

// With `has_past`, its times count from now rather than from its birth.
struct tracked_thread *thread_new(pid_t pid, pid_t tid, bool has_past, bool counts_bytes);

// Reads its exact times, `seconds` into a run that began `boot_seconds` after boot. True if it has
// run since the last reading, and so may have started others.
bool thread_refresh(struct tracked_thread *thread, double boot_seconds, double seconds);

// Credits the time up to `seconds` to what the last look found.
void thread_credit(struct tracked_thread *thread, double seconds);

// Adds the time at its site to the log, which may be NULL.
void thread_flush(struct tracked_thread *thread, struct wait_log *log);

void thread_count_bytes(struct tracked_thread *thread);

// Adds it to the recording and frees it. One that lived for under half of `seconds` joins others
// of its name.
void thread_retire(struct tracked_thread *thread, double seconds, struct recording *recording);

// Sorts the recording's threads and their waits, the longest first.
void threads_sort(struct recording *recording);

struct site_sources {
    struct file_scan *files;
    const struct traffic *traffic;
    struct wait_log *log; // NULL while the tracer fills it
};

// Looks at the thread, and sets its site to the file, peer or lock that it waits for.
// False if it has gone.
bool thread_look(struct tracked_thread *thread, struct descriptor_table *descriptors,
                 const struct site_sources *sources);
