// One thread's time: exact for running and waiting to run, and sampled for where it blocks.
#pragma once

#include "observe/process.h"

struct wait_count {
    double seconds;
    char where[32];
    int lead; // of `where` over all other places, as in a majority vote
};

struct tracked_thread {
    pid_t pid, tid;
    bool seen, ended;
    double from_seconds, until_seconds;
    struct task_status first_status, status;
    struct task_schedule first_schedule, schedule;
    struct task_io first_io;
    double bytes, cpu_ns_per_byte, counted_wakeups;
    struct blocking blocking;
    struct wait_count waits[WAIT_KINDS];
};

// From here on, rather than from its birth.
void thread_take_baseline(struct tracked_thread *thread);

// Accounts for the time up to `seconds` into a run that began `boot_seconds` after boot. True if
// the thread has run since the last sample, and so may have started others.
bool thread_sample(struct tracked_thread *thread, double boot_seconds, double seconds);

void thread_count_bytes(struct tracked_thread *thread);

// Adds it to the recording. One that lived for under half of `seconds` joins others of its name.
void thread_record(const struct tracked_thread *thread, double seconds,
                   struct recording *recording);

// Sorts the recording's threads and their waits, the longest first.
void threads_sort(struct recording *recording);
