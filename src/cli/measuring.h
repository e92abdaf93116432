// The options that measuring commands share, as rows for their tables. OPTIONS_OF must have a
// member `struct request request`.
#pragma once

#include "cli/options.h"
#include "run/engine.h"

#define OPTION_TEST(names, text)                                                                   \
    OPTION("test", "A,B", read_choices, request.tests, text, .choices = (names))
#define OPTION_TIME(text) OPTION("time", "T", read_duration, request.seconds, text)
#define OPTION_CPUS                                                                                \
    OPTION("cpus", "LIST", read_cpus, request.cpus,                                                \
           "Pin workers to these CPUs, such as 0-3,8 (default: those nearest the device).")
#define OPTION_WORKERS                                                                             \
    OPTION("workers", "N", read_count, request.workers,                                            \
           "Use N worker threads (default: as many as it takes).", .most = MAX_WORKERS)
#define OPTION_PER_CORE(text) SWITCH("per-core", request.per_core, text)
#define OPTION_RATE                                                                                \
    OPTION("rate", "R,...", read_rates, request.rates,                                             \
           "Offer a fixed load: 100MB/s, 2000/s, or 50% of the ceiling. A list gives the "         \
           "latency curve.")
#define OPTION_ENGINE                                                                              \
    OPTION("engine", "NAME", read_choice, request.engine,                                          \
           "auto, io_uring or sync (default: io_uring where the kernel allows it).",               \
           .choices = engine_names)
#define OPTION_DRY_RUN                                                                             \
    SWITCH("dry-run", request.dry_run, "Show what would be done, where and for how long, and stop.")
