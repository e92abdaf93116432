// What each kind of probe does when its turn comes.
#pragma once

#include "jobs/contention/probe_file.h"
#include "kernels/probe.h"
#include "wire/echo.h"

struct disk_probe {
    struct probe_parameters schedule;
    const char *name;
    const struct probe_file *file;
};

struct peer_probe {
    struct probe_parameters schedule;
    struct address address;
    const struct token *token;
    struct echo *echo; // NULL while the peer is lost
};

// A worker's parameters are a struct disk_probe, and its buffer holds one block.
enum probe_outcome probe_read(struct worker *worker, uint64_t number, struct error *error);
enum probe_outcome probe_commit(struct worker *worker, uint64_t number, struct error *error);

// A worker's parameters are a struct peer_probe, which only the probes' process may then use.
enum probe_outcome probe_round_trip(struct worker *worker, uint64_t number, struct error *error);
