// The inside of a session, for the files that implement one and the server that hands them out.
#pragma once

#include "wire/frame.h"
#include "wire/handshake.h"

struct session {
    int fd;
    int arrivals; // on the server, where the listener passes this session's data connections
    struct address_text peer;
    struct credentials credentials;
    struct frame_stream sent, received;
    uint64_t streams_attached, datagrams_attached;

    char *input; // bytes read and not yet decoded
    size_t input_bytes;
    char waiting_type[MESSAGE_TYPE_BYTES]; // the one message decoded and not yet taken
    char *waiting_body;
    uint64_t heard_ns, beat_ns, pulse_ns;
    bool lost;
};

// Takes over a connection whose handshake is done. `arrivals` is -1 at the client.
struct session *session_new(int fd, int arrivals, const struct credentials *credentials,
                            struct address_text peer);

// Marks the session lost for this reason, and is worth -1.
int session_lose(struct session *session, const char *cause, struct error *error);

// Reads what has come, without blocking or judging silence.
int session_read(struct session *session, struct error *error);

// Passes a data connection, whose hello is genuine, to the session at the other end of `arrivals`.
int session_pass_connection(int arrivals, int fd, const struct hello *hello);
