// What each host did as a sender and as a receiver, over a matrix of pairs.
#pragma once

#include "model/text_map.h"
#include "model/traits.h"

enum pair_end {
    END_SENDING,
    END_RECEIVING,
    END_COUNT,
};

struct host_end {
    struct number_list rates; // with each peer
    const struct measurement *best, *worst;
};

struct host_row {
    const char *host;
    struct host_end ends[END_COUNT];
};

struct host_ends {
    struct host_row *items;
    size_t count;
    struct text_map positions;
};

// Leaves out pairs whose figures are not sound. The pairs must outlive the answer.
struct host_ends host_ends_of(const struct selection *pairs);
const struct host_row *host_ends_find(const struct host_ends *rows, const char *host);
void host_ends_free(struct host_ends *rows);
