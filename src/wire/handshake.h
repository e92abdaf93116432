// The fixed-size records with which every connection begins. They hold only bytes, so they are
// sent as they lie in memory. docs/protocol.md describes the exchange.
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

struct preamble preamble_make(uint8_t code);
// Whether the first `length` bytes of a record could be ours, in any version.
bool preamble_fits(const struct preamble *preamble, size_t length);

struct credentials credentials_derive(const struct token *token, const struct hello *hello,
                                      const uint8_t server_nonce[NONCE_BYTES]);

struct hello data_hello_make(const struct credentials *credentials, enum hello_code code,
                             uint64_t index);
bool data_hello_is_genuine(const struct credentials *credentials, const struct hello *hello);
uint64_t data_hello_index(const struct hello *hello);
// The server's answer on a data connection.
struct proof data_hello_answer(const struct credentials *credentials, const struct hello *hello);
