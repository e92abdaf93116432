// The rules that name a run's cause. Each either concludes and returns true, or leaves the cause
// to the next. The tables in rules.c give their order.
#pragma once

#include "diagnose/explain/run.h"

typedef bool gap_rule(struct run *run);

// For a watched run as a whole.
gap_rule rule_limit_reached, rule_asleep, rule_busy_thread, rule_contended, rule_awaits_requests,
    rule_unclear;

// For the load that leads it, or one of its phases: rules_storage.c, rules_network.c, rules_cpu.c.
gap_rule rule_evicted, rule_held_before_device, rule_shared_device, rule_commits, rule_disk_full,
    rule_names, rule_read_ahead, rule_too_few_in_flight, rule_disk_busy, rule_disk_unclear;
gap_rule rule_link_full, rule_nagle, rule_round_trips, rule_path_full, rule_far_end;
gap_rule rule_lock, rule_computing;

// From other runs: across.c.
gap_rule rule_more_in_flight_helped;

// For an upload that is answered before it is stored: acknowledged.c.
gap_rule rule_acknowledged_early;
// The disk's bound, if the run is an upload that was answered faster than that can store; or NULL.
struct bound *outrun_disk(const struct run *run);
// Adds what the other runs show about this one.
void compare_runs(struct run *run);

// Applies the first rule that holds.
void apply_rules(struct run *run);

// What the rules would name if this load led the run.
enum cause cause_of_load(const struct run *run, const struct budget_load *load);

// Whether its sends were backed up for most of the run.
bool has_send_backlog(const struct run *run);

// For the cause `cpu`: its cost for each byte beside the stages', and how to profile it.
void advise_on_cpu(struct run *run, const struct thread_record *thread);
void advise_on_ceiling(struct run *run, enum cause cause);
// Concludes that the resource is the cause if, while the run waits for it, it gets its ceiling.
bool conclude_if_full(struct run *run, enum cause resource);
void advise_on_missing_ceilings(struct run *run);

// Sets the run's budget and its lead, which stays NULL if no part stands out.
void lead_choose(struct run *run);

// Adds the verdict's phases, if different parts lead at different times.
void lead_find_phases(struct run *run);

// The share of the time that it neither works nor waits for anything outside. Time on a run queue
// is left out: on a crowded machine every thread has it, whatever holds the application back.
double lead_idle_share(const struct run *run);
