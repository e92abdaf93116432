// One application run while it is being explained.
#pragma once

#include "base/units.h"
#include "diagnose/explain/budget.h"
#include "model/gap.h"
#include "model/recording.h"
#include "model/result.h"

// Shares of a ceiling, or of a thread's time.
#define CLEAR_SHARE 0.90
#define LIKELY_SHARE 0.75

struct measurement_set {
    const struct measurement **items;
    size_t count;
};

struct run {
    struct result *result;
    const struct measurement *figures;
    const struct recording *recording; // NULL unless it was watched
    struct verdict *verdict;
    struct gap *gap;
    const struct run *neighbours, *neighbours_end; // those to compare it with, itself among them
    struct bound *outrun; // the disk that an upload was answered ahead of, or NULL
    // For a watched run. The lead is the load that the rules judge, or NULL if none stands out.
    struct budget *budget;
    const struct budget_load *lead;
    char *lead_place;  // its file or peer, in words
    double lead_share; // with the other loads of its resource, of the time not on a run queue
};

// Compares as whole percents, so that a verdict agrees with the figure printed beside it.
static inline bool reaches(double share, double threshold)
{
    return share >= threshold - 0.005;
}

// Sets the cause and the sentence that gives it.
void run_conclude(struct run *run, enum cause cause, enum confidence confidence,
                  const char *summary, ...) PRINTF_LIKE(4);
void run_evidence(struct run *run, const char *format, ...) PRINTF_LIKE(2);
void run_advise(struct run *run, const char *format, ...) PRINTF_LIKE(2);
void run_suggest_command(struct run *run, const char *format, ...) PRINTF_LIKE(2);
void run_cite(struct run *run, const char *measurement_id);

// A ceiling that the run asks `used` of. The caller gives it a name and a basis.
struct bound *run_add_bound(struct run *run, enum cause cause, double ceiling, double used);

// The figure that it rests on, or NULL for a cgroup's limit.
const struct measurement *bound_measurement(const struct result *result, const struct bound *bound);
// Marks it as rough, and adds the reason to its basis.
void bound_doubt(struct bound *bound, const char *reason, ...) PRINTF_LIKE(2);
// Whether a verdict may rest on it.
bool bound_applies(const struct bound *bound);
// The fullest ceiling that applies, with this cause or (for CAUSE_ABSENT) any; or NULL.
const struct bound *run_fullest(const struct run *run, enum cause cause);

// In bytes or requests a second, as it was given.
struct label bound_format_rate(const struct bound *bound);

// A lead is observed, so it is clear from LIKELY_SHARE, if that rests on enough samples.
enum confidence run_lead_confidence(const struct run *run);

// Clear from CLEAR_SHARE, and otherwise likely.
enum confidence confidence_of(double share);
