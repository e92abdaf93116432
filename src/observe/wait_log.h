// Gathers a recording's wait records, from samples or from the tracer, in bounded memory: when
// there are too many, the files that matter least are folded into their common directory.
#pragma once

#include "model/text_map.h"
#include "model/waits.h"

// All zeros is empty.
struct wait_log {
    struct wait_list records;
    struct text_map positions;
    size_t interval; // the recording's interval to which instants go
};

// A thread at an instant. When traced, only one at the end of a chain of waits, with the threads
// that wait for it. Texts are copied; a group may be a thread's own name.
struct thread_state {
    struct wait_site site;
    bool dormant; // it has not run for long, so whatever it waits for is not the application's work
    size_t waiters;
    struct wait_site queue; // the commonest of their waits
};

// Shares `seconds` of wall time among the threads.
void wait_log_instant(struct wait_log *log, const struct thread_state *threads, size_t count,
                      double seconds);

// Adds threads' own time at a site, with the calls if they are known, or else 0.
void wait_log_add(struct wait_log *log, const struct wait_site *site, double seconds, double calls);

// Whether it works, or waits for a device or an answer; and not for a timer, a request or a thread.
bool thread_is_working(const struct thread_state *thread);

// Makes one interval of this one and the next.
void wait_log_join(struct wait_log *log, size_t interval);

// Moves the records into `waits`, the longest first, with this many intervals each.
void wait_log_finish(struct wait_log *log, size_t intervals, struct wait_list *waits);

// A thread's name without the number that tells it from the others of its pool.
void thread_group_name(const char *name, char *group, size_t size);
