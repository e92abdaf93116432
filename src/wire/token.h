// The secret that both ends share, and the proofs made from it. It is never sent or printed,
// except by the server that made it.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TOKEN_VARIABLE "IOCEIL_TOKEN"
#define PROOF_BYTES 32

// All zeros is "no token".
struct token {
    char text[257];
};

// From `file` if that is not NULL, or else from IOCEIL_TOKEN. With neither the token is empty.
int token_load(const char *file, struct token *token, struct error *error);

// 128 random bits, in hexadecimal.
void token_make(struct token *token);

static inline bool token_is_set(const struct token *token)
{
    return token && token->text[0];
}

struct proof {
    uint8_t bytes[PROOF_BYTES];
};

// HMAC-SHA-256 of the purpose and the data, so that no proof serves for another purpose.
struct proof proof_make(const void *key, size_t key_bytes, const char *purpose, const void *data,
                        size_t data_bytes);
// In constant time.
bool proof_equal(const struct proof *a, const struct proof *b);

// Unpredictable bytes.
void random_secret(void *bytes, size_t count);
