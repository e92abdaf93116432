// Starts the agent on a host through the site's own remote execution.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <sys/types.h>

#define DEFAULT_LAUNCHER "ssh {host}"
#define AGENT_COMMAND "agent"

struct launcher {
    struct text_list words; // with {host} still in them, and the remote command last
    char *script;           // to send first, when the remote command is a shell
};

// Either text may be NULL for the default. Free the launcher whatever this returns.
int launcher_prepare(struct launcher *launcher, const char *template, const char *remote_path,
                     struct error *error);
void launcher_free(struct launcher *launcher);

// The launcher's process, and our ends of its standard streams.
struct launched {
    pid_t pid;
    int input, output, errors;
};

int launcher_start(const struct launcher *launcher, const char *host, struct launched *launched,
                   struct error *error);
