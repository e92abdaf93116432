// The rules that name a run's cause. Each either concludes and returns true, or leaves the cause
// to the next. The table in rules.c gives their order.
#pragma once

#include "diagnose/explain/run.h"

typedef bool gap_rule(struct run *run);

// For a watched run: rules_watched.c and rules_storage.c.
gap_rule rule_limit_reached, rule_asleep, rule_one_at_a_time, rule_path_full, rule_commits,
    rule_disk_waits;
// Names the CPU if one thread, or its processes in turn, are busy for this share of the time.
bool conclude_thread(struct run *run, double threshold);
// Says where a watched run's time went, when no rule has named a cause.
void describe_undecided_waits(struct run *run);
// Whether its sends were backed up for most of the run.
bool has_send_backlog(const struct run *run);

// From other runs: across.c.
gap_rule rule_more_in_flight_helped;
// Adds what the other runs show about this one.
void compare_runs(struct run *run);

// Applies the first rule that holds.
void apply_rules(struct run *run);

// For the cause `cpu`: its cost for each byte beside the stages', and how to profile it.
void advise_on_cpu(struct run *run, const struct thread_record *thread);
