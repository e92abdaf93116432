// Digests in lower-case hexadecimal, returned by value.
#pragma once

#include <openssl/sha.h>
#include <string.h>

struct digest_text {
    char text[2 * SHA512_DIGEST_LENGTH + 1];
};

static inline struct digest_text digest_text(const unsigned char *digest, size_t bytes)
{
    struct digest_text hex = {0};
    for (size_t i = 0; i < 2 * bytes; i++)
        hex.text[i] = "0123456789abcdef"[i % 2 ? digest[i / 2] & 15 : digest[i / 2] >> 4];
    return hex;
}

static inline struct digest_text sha256_text(const char *text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return digest_text(SHA256((const unsigned char *)text, strlen(text), digest), sizeof digest);
}

static inline struct digest_text sha512_text(const char *text)
{
    unsigned char digest[SHA512_DIGEST_LENGTH];
    return digest_text(SHA512((const unsigned char *)text, strlen(text), digest), sizeof digest);
}
