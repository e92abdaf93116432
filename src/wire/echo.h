// Round trips over an open connection: eight bytes each way, and nothing in between.
#pragma once

#include "wire/session.h"

struct echo;

// A session that lasts for as long as it is pinged at least every ECHO_IDLE_SECONDS. The server
// does not count it as a run that overlaps others. NULL on failure.
#define ECHO_IDLE_SECONDS 60.0
struct echo *echo_open(const struct address *address, const struct token *token,
                       struct error *error);

// One round trip, in nanoseconds. 0 if no answer came within `seconds`; later pings still work.
// -1 when the server has gone.
int64_t echo_ping(struct echo *echo, double seconds, struct error *error);

// Accepts NULL.
void echo_close(struct echo *echo);

// The same on a bare connection. `number` rises from 1 with each ping. -1 leaves errno set.
int64_t echo_exchange(int fd, uint64_t number, double seconds);
// Makes echo_answer return, and leaves the connection fit for other use.
int echo_finish(int fd);
// Answers pings until echo_finish (0), or until the connection ends or stays idle (-1).
int echo_answer(int fd, double idle_seconds);
