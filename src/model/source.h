// Where an imported figure came from.
#pragma once

#include "model/schema.h"

struct source {
    char *tool, *version, *file;
    uint64_t line;
    char *command, *note;
    char *printed;
    double printed_bytes_per_second;
    char *basis;
    bool unnamed, from_json, cached, paced, synced, direct, copied, in_directory;
    double loss_share;
};

extern const struct schema source_schema;
