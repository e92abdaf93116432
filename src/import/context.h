// The runs found in one file, with what is wrong with each, on their way to being a result.
#pragma once

#include "model/result.h"
#include "model/source.h"
#include "stats/series.h"

#define MAX_RUNS 250000

enum caveat_kind {
    CAVEAT_CACHED,   // it may have measured the page cache
    CAVEAT_PACED,    // its rate was set or only observed, so it is no ceiling
    CAVEAT_HOLLOW,   // it did not move the data that it counted
    CAVEAT_PARTIAL,  // it ended early, or only part of its output is there
    CAVEAT_LOCAL,    // it never left the machine
    CAVEAT_ESTIMATE, // the true rate cannot be had from the output
};

// A reason to doubt a figure. Runs with the same caveat share one finding.
struct caveat {
    enum caveat_kind kind;
    const char *reason, *advice;
};

struct doubt {
    struct measurement *run;
    const struct caveat *caveat;
};

struct directory_change {
    uint64_t line;
    char *directory; // NULL if it is not known from here on
};

struct import_context {
    const char *file;
    struct result *result; // takes findings at once, and the runs at the end
    LIST(struct measurement *) runs;
    LIST(struct doubt) doubts;
    LIST(struct result *) saved; // results that the file holds whole
    LIST(struct directory_change) directories;
    struct number_list unread_lines; // those with a rate that no importer took
    char *unread_rate;               // the first such rate
    size_t remarks;
    char *rejection; // the first
    uint64_t rejection_line;
    bool refused;
    struct error *error;
};

void import_start(struct import_context *import, const char *file, struct error *error);

// A new run, owned by the import context.
struct measurement *import_add_run(struct import_context *import, const char *tool,
                                   enum resource resource, uint64_t line)
    __attribute__((returns_nonnull));
// The run added last, or NULL.
struct measurement *import_latest(const struct import_context *import);

void import_doubt(struct import_context *import, struct measurement *run,
                  const struct caveat *caveat);
// Withdraws the doubts of one kind about the run added last.
void import_reassure(struct import_context *import, enum caveat_kind kind);

// From this line on, a disk figure's relative path is in this directory, which may be NULL.
void import_enter_directory(struct import_context *import, uint64_t line, const char *directory);
// A line that gave no figure. If it has a rate, the user is told.
void import_pass_over(struct import_context *import, uint64_t line, const char *text);

// A warning about one line. `message` continues the words "FILE, line N: ".
void import_warn(struct import_context *import, const char *id, uint64_t line, const char *advice,
                 const char *message, ...) PRINTF_LIKE(5);
// Lists a run that has no usable figure. The name may be NULL.
void import_skip(struct import_context *import, uint64_t line, const char *name, const char *reason,
                 const char *advice);
// Gives up on the whole file. The first refusal is the one reported.
void import_refuse(struct import_context *import, uint64_t line, const char *message, ...)
    PRINTF_LIKE(3);

// Turns down a value that someone wrote. That refuses the file, unless it also holds a tool's
// output: a long page may well have a table about something else, which is then only skipped.
void import_reject(struct import_context *import, uint64_t line, const char *message, ...)
    PRINTF_LIKE(3);
// Takes back the run added last, which must have no doubts.
void import_withdraw(struct import_context *import);

// The result, with the runs in the order of their lines; NULL after a refusal. A saved result that
// was alone in the file comes back as it is.
struct result *import_finish(struct import_context *import);

// Sets the rate to bytes over seconds.
void run_recompute(struct measurement *run, double bytes, double seconds);
// Keeps the rate as the tool printed it, from `start` up to `end`.
void run_printed(struct measurement *run, const char *start, const char *end, double rate);
// Takes that printed rate as the run's own.
void run_believe_printed(struct measurement *run);
// Marks the run as failed, in the tool's own words, and takes its rates away.
void run_fail(struct measurement *run, const char *words);

// A tool's interval reports, kept as a run's rate over time.
//
// The run had moved `bytes` after `seconds`. The series starts as zeros, and takes the length of
// its intervals from the first call.
void intervals_follow(struct series *series, double seconds, double bytes);

void intervals_keep(const struct series *series, struct measurement *run);
