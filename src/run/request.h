// What the user asked of any measuring command. Zero or empty means "search or choose".
#pragma once

#include "base/cpu_list.h"
#include "base/units.h"

#define MAX_LIST 64
#define MAX_WORKERS 1024

struct whole_list {
    size_t count;
    uint64_t items[MAX_LIST];
};

struct rate_list {
    size_t count;
    struct rate items[MAX_LIST];
};

// Positions in a table of names, in the order given.
struct choice_list {
    size_t count;
    int items[MAX_LIST];
};

bool choice_list_has(const struct choice_list *list, int choice);

// Whether the ceiling must be found first: no rate was given, or one is a share of it.
bool rates_need_ceiling(const struct rate_list *rates);

enum engine {
    ENGINE_AUTO,
    ENGINE_IO_URING,
    ENGINE_SYNC,
};

struct request {
    struct choice_list tests;
    double seconds;
    struct cpu_list cpus;
    uint64_t workers;
    bool per_core;
    struct rate_list rates;
    enum engine engine;
    bool dry_run;
};

// Refuses a rate so low that the run would have to wait far past its window for one operation.
int rate_check_window(double ops_per_second, double seconds, struct error *error);
