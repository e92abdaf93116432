// One sample of all the threads, as an instant for the wait log. Samples show no wake-ups, so who
// waits for whom is inferred: from the state of the connections, and from who takes turns.
#pragma once

#include "jobs/explain/process_tree.h"

void instant_record(const struct process_tree *tree, double seconds);
