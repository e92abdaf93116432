// Both ends of --hosts.
#pragma once

#include "cli/command.h"

// Takes the place of the command's own `run`.
int hosts_run(const struct invocation *invocation, struct result *result, struct error *error);

// The hidden command that a launcher starts on each host.
int hosts_serve_as_agent(struct error *error);
