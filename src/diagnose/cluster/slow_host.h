#pragma once

#include "model/result.h"

// Compares the figures of scope `host`, and adds `slow-host` and `slow-link`. docs/hosts.md states
// the rules.
void diagnose_slow_hosts(struct result *result);
