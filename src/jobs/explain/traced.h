// Fills a recording from the tracer: its waits, its counts, its own share of each device, and the
// threads that lived too briefly to be sampled. Without a tracer, each function does nothing.
#pragma once

#include "jobs/explain/files.h"
#include "observe/tracer.h"
#include "observe/wait_log.h"

struct traced {
    struct tracer *tracer; // NULL when the application is only sampled
    struct file_scan *files;
    struct wait_log *log;
    uint64_t start_ns, read_ns;
    LIST(struct thread_state) instant;
    struct traced_io_list devices; // a row for each
    struct text_map names;         // positions in `threads`
    LIST(struct thread_sum) threads;
};

// Fails only for TRACE_ON. Otherwise the recording says why it is not traced.
int traced_open(struct traced *traced, enum trace_mode mode, struct file_scan *files,
                struct wait_log *log, struct error *error);

// Call it at every sample, with the recording's start. It reads when that is due, or `last`.
void traced_read(struct traced *traced, uint64_t start_ns, bool last);

// Needs the recording's threads and devices to be complete.
void traced_finish(struct traced *traced);
