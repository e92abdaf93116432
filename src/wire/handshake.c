#include "wire/handshake.h"

#include "base/clock.h"
#include "wire/socket.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define NOT_OURS                                                                                   \
    "Check the port; for other servers use --protocol iperf3 or --protocol raw with `ioceil net`."

_Static_assert(sizeof(struct hello) == 64 && sizeof(struct reply) == 56, "records have no padding");

static struct preamble preamble_make(uint8_t code)
{
    return (struct preamble){{'i', 'o', 'c', 'e', 'i', 'l'}, PROTOCOL_VERSION, code};
}

// Whether the first `length` bytes of a record could be ours, in any version.
static bool preamble_fits(const struct preamble *preamble, size_t length)
{
    const struct preamble ours = preamble_make(0);
    return memcmp(preamble->magic, ours.magic, MIN(length, sizeof ours.magic)) == 0;
}

static struct credentials credentials_derive(const struct token *token, const struct hello *hello,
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

static int read_reply(int fd, struct reply *reply, uint64_t deadline_ns, struct error *error)
{
    const size_t first = sizeof reply->preamble;
    if (socket_read(fd, reply, first, deadline_ns) < 0)
        return FAIL(error, "it %s, so it may not be `ioceil serve`. " NOT_OURS,
                    errno == ETIMEDOUT ? "did not answer" : "closed the connection");
    if (!preamble_fits(&reply->preamble, first))
        return FAIL(error, "it is not `ioceil serve`. " NOT_OURS);
    if (reply->preamble.version != PROTOCOL_VERSION)
        return REFUSE(error,
                      "it speaks version %u of the protocol, and this is version %u. Run the same "
                      "version of ioceil at both ends.",
                      reply->preamble.version, PROTOCOL_VERSION);
    if (socket_read(fd, (char *)reply + first, sizeof *reply - first, deadline_ns) < 0)
        return FAIL(error, "%s. Try again.", strerror(errno));
    return 0;
}

static int check_challenge(const struct reply *reply, const struct token *token,
                           struct error *error)
{
    if (reply->preamble.code == REPLY_PROVE_TOKEN && !token_is_set(token))
        return REFUSE(error, "it needs a token. Put the one that `ioceil serve` uses in "
                             "the variable " TOKEN_VARIABLE ", or in a file for --token-file.");
    if (reply->preamble.code == REPLY_PROVE_NOTHING && token_is_set(token))
        return REFUSE(error, "it has no token, so it cannot prove that it is the server meant. "
                             "Give it this token, or use none here (unset " TOKEN_VARIABLE ").");
    return 0;
}

static int check_verdict(const struct reply *reply, const struct credentials *credentials,
                         const char *service, struct error *error)
{
    switch (reply->preamble.code) {
    case REPLY_WRONG_TOKEN:
        return REFUSE(error, "it did not accept the token. Use the same token at both ends.");
    case REPLY_BUSY:
        return FAIL(error, "it is busy with as many runs as it allows. Try again later.");
    case REPLY_NO_SERVICE:
        return REFUSE(error, "it does not offer '%s'. Run the same version of ioceil at both ends.",
                      service);
    default:
        if (reply->preamble.code == REPLY_ACCEPTED &&
            proof_equal(&reply->proof, &credentials->server))
            return 0;
        return REFUSE(error, "it could not prove that it has the token, so nothing was sent to it. "
                             "Check the address.");
    }
}

int handshake_as_client(int fd, const struct token *token, const char *service,
                        struct credentials *credentials, struct error *error)
{
    const uint64_t deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS);
    struct hello hello = {.preamble = preamble_make(HELLO_CONTROL)};
    random_secret(hello.nonce, sizeof hello.nonce);
    snprintf(hello.service, sizeof hello.service, "%s", service);
    struct reply reply;
    // A write that fails shows in the read that follows it.
    socket_write(fd, &hello, sizeof hello, deadline_ns);
    if (read_reply(fd, &reply, deadline_ns, error) < 0 || check_challenge(&reply, token, error) < 0)
        return -1;
    *credentials = credentials_derive(token, &hello, reply.nonce);
    socket_write(fd, &credentials->client, sizeof credentials->client, deadline_ns);
    if (read_reply(fd, &reply, deadline_ns, error) < 0)
        return -1;
    return check_verdict(&reply, credentials, service, error);
}

void caller_answer(const struct caller *caller, enum reply_code code)
{
    struct reply reply = {.preamble = preamble_make((uint8_t)code)};
    memcpy(reply.nonce, caller->credentials.id, NONCE_BYTES);
    // The client proves itself first, so a stranger gets nothing to try guesses against.
    if (code == REPLY_ACCEPTED)
        reply.proof = caller->credentials.server;
    send(caller->fd, &reply, sizeof reply, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static enum caller_state take_hello(struct caller *caller, const struct token *token)
{
    const struct hello *hello = &caller->said.hello;
    if (hello->preamble.code == HELLO_STREAM)
        return CALLER_DATA;
    if (hello->preamble.code != HELLO_CONTROL || hello->service[sizeof hello->service - 1])
        return CALLER_STRANGER;
    uint8_t nonce[NONCE_BYTES];
    random_secret(nonce, sizeof nonce);
    caller->credentials = credentials_derive(token, hello, nonce);
    caller_answer(caller, token_is_set(token) ? REPLY_PROVE_TOKEN : REPLY_PROVE_NOTHING);
    return CALLER_PENDING;
}

enum caller_state caller_advance(struct caller *caller, const struct token *token)
{
    const struct hello *hello = &caller->said.hello;
    const size_t wanted = caller->received < sizeof *hello ? sizeof *hello : sizeof caller->said;
    const ssize_t count = recv(caller->fd, (char *)&caller->said + caller->received,
                               wanted - caller->received, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? CALLER_PENDING : CALLER_GONE;
    caller->received += (size_t)count;

    if (!preamble_fits(&hello->preamble, caller->received))
        return CALLER_STRANGER;
    if (caller->received >= sizeof hello->preamble && hello->preamble.version != PROTOCOL_VERSION) {
        caller_answer(caller, REPLY_WRONG_VERSION);
        return CALLER_STRANGER;
    }
    if (caller->received < wanted)
        return CALLER_PENDING;
    if (wanted == sizeof *hello)
        return take_hello(caller, token);
    if (proof_equal(&caller->said.proof, &caller->credentials.client))
        return CALLER_CONTROL;
    caller_answer(caller, REPLY_WRONG_TOKEN);
    return CALLER_WRONG_TOKEN;
}
