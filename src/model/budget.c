#include "model/budget.h"

const char *const part_names[] = {"",       "cpu",     "run-queue", "sync",  "disk", "metadata",
                                  "memory", "network", "lock",      "other", "idle", NULL};

#define SCHEMA_OF struct budget_part
static const struct field budget_part_fields[] = {
    FIELD(part, CHOICE, "What the application does or waits for.", .choices = part_names),
    FIELD(share, FIGURE, "Its share of the wall time. The shares add up to 1."),
    FIELD(where, TEXT, "The file, directory or peer.", .privacy = PRIVATE_NAME),
    FIELD(call, TEXT, "The calls in which most of it passes."),
    FIELD(threads, TEXT, "The threads that spend most of it.", .privacy = PRIVATE_COMMAND),
    FIELD(direction, CHOICE, "Which way its bytes move.", .choices = direction_names),
    FIELD(occupied_share, FIGURE, "Time with any thread in it, whatever the others did."),
    FIELD(ops_per_second, FIGURE, "Its commits, disk requests or exchanges."),
    FIELD(latency_ns, FIGURE, "The mean time of one."),
    FIELD(used_share, FIGURE, "How much of its ceiling the run uses."),
    FIELD(against, TEXT, "Those figures in words.", .privacy = PRIVATE_PROSE),
    FIELD(waiters, FIGURE, "The mean number of threads that queue behind it on a lock."),
    FIELD(waiting_threads, TEXT, "Their name.", .privacy = PRIVATE_COMMAND),
    FIELD(intervals, FIGURES, "Its share of each interval of the recording."),
};
DEFINE_SCHEMA(budget_part);
#undef SCHEMA_OF

#define SCHEMA_OF struct budget_phase
static const struct field budget_phase_fields[] = {
    FIELD(from_seconds, FIGURE, "Its start, from the start of the recording."),
    FIELD(until_seconds, FIGURE, "Its end."),
    FIELD(part, CHOICE, "The part that takes most of it.", .choices = part_names),
    FIELD(share, FIGURE, "That part's share of the phase."),
    FIELD(where, TEXT, "The file, directory or peer.", .privacy = PRIVATE_NAME),
    FIELD(threads, TEXT, "The threads.", .privacy = PRIVATE_COMMAND),
    FIELD(cause, CHOICE, "What limits the phase.", .choices = cause_names),
};
DEFINE_SCHEMA(budget_phase);
#undef SCHEMA_OF

#define SCHEMA_OF struct prediction
static const struct field prediction_fields[] = {
    FIELD(change, TEXT, "As --what-if takes it.", .privacy = PRIVATE_NAME),
    FIELD(asked, FLAG, "It was given with --what-if."),
    FIELD(gain, FIGURE, "The new rate over the present one."),
    FIELD(low, FIGURE, "The least gain to expect."),
    FIELD(high, FIGURE, "The most; absent if nothing known bounds it."),
    FIELD(cause, CHOICE, "What would limit it then.", .choices = cause_names),
    FIELD(bytes_per_second, FIGURE, "The new rate."),
    FIELD(ops_per_second, FIGURE, "The same in the run's own unit."),
    FIELD(seconds, FIGURE, "The new time, for a run with a fixed amount of work."),
    FIELD(doubts, TEXTS, "What the evidence leaves open, and so widens the range.",
          .privacy = PRIVATE_PROSE),
    FIELD(measurements, TEXTS, "The ids of the measurements behind it."),
};
DEFINE_SCHEMA(prediction);
