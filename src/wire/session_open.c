// The client's half of the handshake.
#include "wire/session_state.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define NOT_OURS                                                                                   \
    "Check the port; for other servers use --protocol iperf3 or --protocol raw with `ioceil net`."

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

static int shake_hands(int fd, const struct token *token, const char *service,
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

struct session *session_open(const struct address *address, const struct token *token,
                             const char *service, struct error *error)
{
    const int fd = socket_connect(address, "ioceil serve --listen ADDRESS", error);
    if (fd < 0)
        return NULL;
    struct credentials credentials;
    if (shake_hands(fd, token, service, &credentials, error) == 0)
        return session_new(fd, -1, &credentials, address_format(address));
    error_prefix(error, "cannot use the server at %s", address_format(address).text);
    socket_abort(fd);
    return NULL;
}
