// The server's half of the handshake, for a connection that has not yet proved itself. It never
// blocks and holds a fixed amount of memory, so no caller can hold up another.
#pragma once

#include "wire/handshake.h"

struct caller {
    int fd;
    uint64_t deadline_ns;
    size_t received; // of the hello and then the proof
    struct {
        struct hello hello;
        struct proof proof;
    } said;
    struct credentials credentials;
};

enum caller_state {
    CALLER_PENDING,
    CALLER_GONE,
    CALLER_STRANGER, // not this protocol, or not this version of it
    CALLER_WRONG_TOKEN,
    CALLER_CONTROL, // has proved the token, and awaits caller_answer
    CALLER_DATA,    // its hello is complete, and is yet to be matched with a session
};

// Reads what has come, and answers it.
enum caller_state caller_advance(struct caller *caller, const struct token *token);

void caller_answer(const struct caller *caller, enum reply_code code);
