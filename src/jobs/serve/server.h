// The far end: accepts connections, checks tokens, and forks a process for each session, so that
// no run can leave anything behind in the server.
#pragma once

#include "base/cpu_list.h"
#include "wire/session.h"

#include <sys/types.h>

#define SERVER_MAX_SESSIONS 64
#define SERVER_MAX_SECONDS 3600.0

struct server_settings {
    struct address listen; // port 0 takes any free port
    struct token token;    // empty lets anyone in
    const char *directory; // where ingest may store; NULL forbids that
    struct cpu_list cpus;  // for workers; empty allows all
    double most_seconds;   // of one run; 0 means SERVER_MAX_SECONDS. Handlers refuse longer ones.
    void (*log)(const char *line); // may be NULL
};

// Runs in the session's own process, which ends when this returns, and is killed a few minutes
// after `most_seconds`. After -1 the error is sent to the client, and logged.
typedef int session_handler(struct session *session, const struct server_settings *settings,
                            struct error *error);

// The services "net" and "ingest".
session_handler net_session, ingest_session;

// In a handler: how many other sessions are loading this server now.
unsigned server_other_runs(void);
// In a handler: this session's load is over. Call it before the last message, so that the
// client's next run is not taken to overlap this one. The summary is logged.
void server_run_ended(const char *summary, ...) PRINTF_LIKE(1);

struct server;

// Binds the port, or returns NULL. The settings must outlive the server.
struct server *server_open(const struct server_settings *settings, struct error *error);
// The address that was bound, with the real port.
struct address server_address(const struct server *server);
// Serves until a signal is caught.
int server_run(struct server *server, struct error *error);
// Ends every session.
void server_close(struct server *server);

// Serves from a child process, which dies with this one or by child_end. Returns its pid, or -1.
pid_t server_spawn(const struct server_settings *settings, struct address *bound,
                   struct error *error);
