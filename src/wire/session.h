// An authenticated control connection to `ioceil serve`, and the data connections that belong to
// it. One session serves one run. docs/protocol.md describes the bytes.
#pragma once

#include "model/schema.h"
#include "wire/socket.h"
#include "wire/token.h"

#define MESSAGE_TYPE_BYTES 12 // with the NUL
#define MESSAGE_MAX_BYTES (1U << 20)

struct session;

// Connects, and each end proves the token to the other; NULL or an empty token suits only a server
// that has none. `service` names the server's handler. NULL on failure.
struct session *session_open(const struct address *address, const struct token *token,
                             const char *service, struct error *error);

// Accepts NULL. The other end's next call fails.
void session_close(struct session *session);

// Sends an object of this schema, or for a NULL schema the bare type.
int session_send(struct session *session, const char *type, const struct schema *schema,
                 const void *object, struct error *error);

// Waits at most `seconds` for the next message, which must be of this type, and fills an object
// whose fields are absent. A vanished machine fails it within SILENCE_SECONDS however long the
// wait. So does session_send_error at the other end, with that error's kind and words.
int session_receive(struct session *session, const char *type, const struct schema *schema,
                    void *object, double seconds, struct error *error);

// For use from on_tick, at both ends, throughout a run: sends heartbeats and never blocks. Fails
// if the other end has gone, has sent an error, or has sent no heartbeat for SILENCE_SECONDS.
int session_pulse(struct session *session, struct error *error);

// The type of the message that session_pulse has read and session_receive would get, or NULL.
const char *session_waiting(const struct session *session);

void session_send_error(struct session *session, const struct error *error);

// Whether a failure was the loss of the other end, which a result calls `peer-lost`.
bool session_lost(const struct session *session);

// The control connection, to poll or to ask about.
int session_socket(const struct session *session);
// The other end, for messages.
const char *session_peer(const struct session *session);

// The client opens `count` data connections while the server accepts as many; fds[N] at one end
// is joined to fds[N] at the other. `type` is SOCK_STREAM or SOCK_DGRAM, and `congestion` may be
// NULL. Both ends have proved themselves on each before these return. The sockets are non-blocking,
// with TCP_NODELAY, and the caller's to close. On failure none is left open.
int session_attach(struct session *session, int type, const char *congestion, int *fds,
                   size_t count, struct error *error);
int session_accept(struct session *session, int *fds, size_t count, struct error *error);
