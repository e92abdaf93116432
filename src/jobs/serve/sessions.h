// The server's table of running sessions, each in a process of its own.
#pragma once

#include "jobs/serve/server.h"
#include "wire/handshake.h"

#include <stdatomic.h>

// What a session's process tells the listener and the other sessions, in shared memory.
struct notice {
    atomic_bool loading;
    char summary[sizeof((struct error *)0)->message];
};

// A pid of 0 is a free place.
struct session_process {
    pid_t pid;
    int arrivals; // carries data connections to it, and hangs up when it ends
    uint64_t deadline_ns, datagrams;
    struct credentials credentials;
    struct endpoint local, client;
};

struct session_table {
    const struct server_settings *settings;
    struct session_process processes[SERVER_MAX_SESSIONS];
    struct notice *notices;
    // Runs first in each new process, to close what belongs to the listener.
    void (*leave_listener)(void *context, int keep_fd);
    void *context;
};

int sessions_open(struct session_table *table, struct error *error);
void sessions_close(struct session_table *table);

// Answers a caller that has proved the token, and starts its session if there is room.
void sessions_start(struct session_table *table, const struct caller *caller);

// The session that a data connection has proved that it belongs to, or NULL.
struct session_process *sessions_find(struct session_table *table, const struct hello *hello);

// Ends the process if it has not ended, logs its outcome, and frees its place.
void sessions_end(struct session_table *table, struct session_process *process);

void server_log(const struct server_settings *settings, const struct endpoint *client,
                const char *event);
