// The coordinator's connections to its agents: reaching them, their clocks, and losing them.
#pragma once

#include "jobs/hosts/host_list.h"
#include "jobs/hosts/launcher.h"
#include "jobs/hosts/line.h"
#include "jobs/hosts/protocol.h"
#include "model/cluster.h"
#include "model/result.h"

enum remote_state {
    REMOTE_QUEUED,
    REMOTE_LAUNCHED,
    REMOTE_SYNCING,
    REMOTE_IDLE,
    REMOTE_BUSY,
    REMOTE_AT_GATE,
    REMOTE_GONE,
};

struct remote_clock {
    double offset; // add it to our clock_ns(), in seconds, to get the host's
    double read_at, round_trip;
    unsigned samples;
};

struct remote {
    size_t index;
    const char *name, *given_address;
    struct cluster_host *record;
    enum remote_state state;
    struct launched process;
    struct line line;
    char complaint[400]; // the end of the launcher's standard error
    uint64_t heard_ns, pinged_ns;
    struct remote_clock clock;
    double room_bytes;
    bool described; // its machine is in the result
    bool troubled;  // one of its runs broke off

    // Of the present round.
    struct agent_request *request;
    struct result *result;
    struct number_list delays;
};

struct agents {
    struct remote *remotes;
    size_t count;
    struct launcher launcher;
    const char *remote_path;
    double connect_seconds;
    struct result *result;
    int poller;
    uint64_t tended_ns;
};

struct agents_settings {
    const char *launcher, *remote_path;
    double connect_seconds; // 0 for the usual
};

// Reaches every host that it can, and notes the others in the result, which gets its `cluster`.
// The list must outlive the agents. Close the agents whatever this returns.
int agents_open(struct agents *agents, const struct host_list *hosts,
                const struct agents_settings *settings, struct result *result, struct error *error);
void agents_close(struct agents *agents);

// Waits a moment for the agents, and deals with whatever they say.
void agents_turn(struct agents *agents);
size_t agents_count(const struct agents *agents, enum remote_state state);
