// The hosts of a run on several machines, and the rounds in which they ran together.
#pragma once

#include "model/schema.h"

enum host_state {
    HOST_ABSENT,
    HOST_FINISHED,
    HOST_UNREACHABLE,
    HOST_NO_BINARY,
    HOST_MISMATCHED,
    HOST_REFUSED,
    HOST_LOST,
};

struct cluster_host {
    char *host, *address, *version;
    enum host_state state;
    double clock_offset_seconds, clock_error_seconds;
};

struct cluster_round {
    char *pattern, *measurement, *receiver;
    uint64_t hosts, servers;
    double efficiency, start_skew_seconds;
};

struct cluster_group {
    struct text_list hosts;
    char *target, *test;
    double loss;
};

struct cluster {
    double start_skew_seconds;
    LIST(struct cluster_host *) hosts;
    LIST(struct cluster_round *) rounds;
    LIST(struct cluster_group *) groups;
};

extern const struct schema cluster_schema, cluster_host_schema, cluster_round_schema,
    cluster_group_schema;
