// Gathers a recording's wait records, from samples or from the tracer, in bounded memory: when
// there are too many, the files that matter least are folded into their common directory.
#pragma once

#include "model/text_map.h"
#include "model/waits.h"

// All zeros is empty.
struct wait_log {
    struct wait_list records;
    struct text_map positions;
    size_t interval; // the one that is being filled
};

// Figures that are 0 are left out.
struct wait_amounts {
    double seconds, cpu_seconds, timed_out_seconds, calls, blocks, bytes, samples;
};

// The site's texts are copied. Its group may be a thread's own name: pools are grouped here.
void wait_log_add(struct wait_log *log, const struct wait_site *site, struct wait_amounts amounts);

// `seconds` of the time at `site`, which is added apart, were spent waiting for a thread at
// `cause`.
void wait_log_credit(struct wait_log *log, const struct wait_site *site,
                     const struct wait_site *cause, double seconds);

// Starts the next interval. With `halved`, each two earlier ones become one first.
void wait_log_next_interval(struct wait_log *log, bool halved);

// Moves the records into `waits`, the longest first, with this many intervals each.
void wait_log_finish(struct wait_log *log, size_t intervals, struct wait_list *waits);

// A thread's name without the number that tells it from the others of its pool.
void thread_group_name(const char *name, char *group, size_t size);
