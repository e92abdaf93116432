#include "wire/handshake.h"

#include "base/alloc.h"

#include <endian.h>
#include <string.h>

_Static_assert(sizeof(struct hello) == 64 && sizeof(struct reply) == 56, "records have no padding");

struct preamble preamble_make(uint8_t code)
{
    return (struct preamble){{'i', 'o', 'c', 'e', 'i', 'l'}, PROTOCOL_VERSION, code};
}

bool preamble_fits(const struct preamble *preamble, size_t length)
{
    const struct preamble ours = preamble_make(0);
    return memcmp(preamble->magic, ours.magic, MIN(length, sizeof ours.magic)) == 0;
}

struct credentials credentials_derive(const struct token *token, const struct hello *hello,
                                      const uint8_t server_nonce[NONCE_BYTES])
{
    const char *secret = token ? token->text : "";
    uint8_t transcript[sizeof *hello + NONCE_BYTES];
    memcpy(transcript, hello, sizeof *hello);
    memcpy(transcript + sizeof *hello, server_nonce, NONCE_BYTES);
    struct credentials credentials = {
        .client = proof_make(secret, strlen(secret), "client", transcript, sizeof transcript),
        .server = proof_make(secret, strlen(secret), "server", transcript, sizeof transcript),
        .key = proof_make(secret, strlen(secret), "key", transcript, sizeof transcript),
    };
    memcpy(credentials.id, server_nonce, NONCE_BYTES);
    return credentials;
}

static struct proof prove(const struct credentials *credentials, const char *purpose,
                          const struct hello *hello)
{
    return proof_make(&credentials->key, sizeof credentials->key, purpose, hello,
                      offsetof(struct hello, proof));
}

struct hello data_hello_make(const struct credentials *credentials, enum hello_code code,
                             uint64_t index)
{
    struct hello hello = {.preamble = preamble_make((uint8_t)code)};
    index = htobe64(index);
    memcpy(hello.index, &index, sizeof index);
    memcpy(hello.nonce, credentials->id, NONCE_BYTES);
    hello.proof = prove(credentials, "attach", &hello);
    return hello;
}

bool data_hello_is_genuine(const struct credentials *credentials, const struct hello *hello)
{
    if (memcmp(hello->nonce, credentials->id, NONCE_BYTES) != 0)
        return false;
    const struct proof expected = prove(credentials, "attach", hello);
    return proof_equal(&expected, &hello->proof);
}

uint64_t data_hello_index(const struct hello *hello)
{
    uint64_t index;
    memcpy(&index, hello->index, sizeof index);
    return be64toh(index);
}

struct proof data_hello_answer(const struct credentials *credentials, const struct hello *hello)
{
    return prove(credentials, "attached", hello);
}
