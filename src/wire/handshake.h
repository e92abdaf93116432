// The exchange with which every connection begins, as docs/protocol.md describes it. Its records
// hold only bytes, so they are sent as they lie in memory.
#pragma once

#include "wire/token.h"

#define PROTOCOL_VERSION 1
#define NONCE_BYTES 16

// The one part that every later version keeps.
struct preamble {
    char magic[6];
    uint8_t version, code;
};

enum hello_code {
    HELLO_CONTROL = 1,
    HELLO_STREAM,
    HELLO_DATAGRAM,
};

struct hello {
    struct preamble preamble;
    uint8_t index[8];           // of a data connection, big-endian
    uint8_t nonce[NONCE_BYTES]; // the client's; on a data connection, the session's id
    union {
        char service[PROOF_BYTES];
        struct proof proof; // on a data connection
    };
};

enum reply_code {
    REPLY_PROVE_TOKEN = 1,
    REPLY_PROVE_NOTHING, // the server has no token; the proofs are made with an empty one
    REPLY_ACCEPTED,
    REPLY_WRONG_VERSION,
    REPLY_WRONG_TOKEN,
    REPLY_BUSY,
    REPLY_NO_SERVICE,
};

struct reply {
    struct preamble preamble;
    uint8_t nonce[NONCE_BYTES]; // the server's, which becomes the session's id
    struct proof proof;
};

// What both ends derive from the token and both nonces.
struct credentials {
    uint8_t id[NONCE_BYTES];
    struct proof client, server, key;
};

struct hello data_hello_make(const struct credentials *credentials, enum hello_code code,
                             uint64_t index);
bool data_hello_is_genuine(const struct credentials *credentials, const struct hello *hello);
uint64_t data_hello_index(const struct hello *hello);
// The server's answer on a data connection.
struct proof data_hello_answer(const struct credentials *credentials, const struct hello *hello);

// The client's half, which blocks. The error goes on from "cannot use the server".
int handshake_as_client(int fd, const struct token *token, const char *service,
                        struct credentials *credentials, struct error *error);

// The server's half, for a connection that has not yet proved itself. It never blocks and holds a
// fixed amount of memory, so no caller can hold up another.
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
