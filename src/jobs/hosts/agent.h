// The end of --hosts that runs on each host, and takes its requests on standard input.
#pragma once

#include "jobs/hosts/protocol.h"
#include "model/result.h"

#include <sys/types.h>

// Runs the request's words, unpacked, as the command line would.
typedef int agent_runner(const struct agent_request *request, struct result *result,
                         struct error *error);

// Returns when the coordinator has finished or gone, with everything that it started ended.
void agent_run(agent_runner *runner);

// Starts a server and returns its pid. The reply says where it listens, or else why not.
pid_t agent_serve(const struct agent_service *service, struct agent_note *reply);
