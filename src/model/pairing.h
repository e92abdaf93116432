// Two resources under full load, each alone and then both together.
#pragma once

#include "model/measurement.h"

enum sharing {
    SHARING_ABSENT,
    SHARING_INDEPENDENT,
    SHARING_CHANNEL,
    SHARING_CPU, // they slowed each other only by running out of CPU
    SHARING_UNCLEAR,
};

extern const char *const sharing_names[];

struct pairing_side {
    char *name, *device, *test;
    enum resource resource;
    double alone_bytes_per_second, together_bytes_per_second, loss;
    struct number_list alone_rounds, together_rounds;
};

struct pairing {
    char *host;
    struct pairing_side first, second;
    double loss, joint_bytes_per_second, cpu_share, load_share, others_share;
    bool suspect;
    enum sharing sharing;
    char *evidence;
    struct text_list measurements;
};

extern const struct schema pairing_schema;
