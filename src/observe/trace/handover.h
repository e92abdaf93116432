// Gives a reader the waits, threads and instants that the kernel has gathered.
#pragma once

#include "observe/trace/chains.h"
#include "observe/trace/sites.h"

// The time that a read covers.
struct traced_stretch {
    uint64_t window_ns;        // since when threads have been traced without a pause
    uint64_t start_ns, end_ns; // from the last read, to now or to the start of a pause
    uint64_t unseen_ns;        // that pause, for which the stretch is to stand too
    bool closes;               // nothing more will come of this window
};

// All zeros but `names.programs` is empty.
struct handover {
    struct site_names names;
    struct span_list spans;
    uint64_t next_instant;
    LIST(struct chain_end) ends;
    // During a read.
    const struct trace_reader *reader;
    struct traced_stretch stretch;
    bool resolving;
};

// Instants are given from this moment on.
void handover_start(struct handover *handover, uint64_t start_ns);
void handover_read(struct handover *handover, struct programs *programs,
                   const struct trace_reader *reader, struct traced_stretch stretch);
void handover_free(struct handover *handover);

// By how much to multiply what happened from `start_ns` to the end of the stretch.
static inline double stretch_scale(const struct traced_stretch *stretch, uint64_t start_ns)
{
    return stretch->unseen_ns
               ? 1 + (double)stretch->unseen_ns / (double)(stretch->end_ns - start_ns)
               : 1;
}
