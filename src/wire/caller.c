#include "wire/caller.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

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
