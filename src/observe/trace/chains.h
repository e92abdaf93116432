// Follows wake-ups. A wait that another followed thread ends belongs to whatever that thread was
// doing meanwhile, so at each instant every thread leads to one that works or waits for the
// outside.
#pragma once

#include "base/alloc.h"
#include "kernels/bpf/records.h"

#include <stdint.h>

// free(list.items) releases one.
struct span_list {
    struct span_record *items;
    size_t count;
};

struct chain {
    const struct span_record *end;
    size_t waiters;
    const struct span_record *queue; // the commonest of their waits, or NULL
};

// Among many threads, one instant stands for this many `instants`.
typedef void chain_visitor(void *context, uint64_t instant, uint64_t instants,
                           const struct chain *chains, size_t count);

// Visits the instants from `first` up to but without `limit`; an instant is a time shifted by
// INSTANT_SHIFT. A span that has not ended has an `end_ns` of 0, and may have an ended twin.
// Reorders the spans.
void chains_follow(struct span_list *spans, uint64_t first, uint64_t limit, chain_visitor *visit,
                   void *context);
