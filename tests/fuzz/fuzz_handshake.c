// What a stranger can reach: the server's half of the handshake, fed in pieces.
#include "target.h"

#include "wire/handshake.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct token token = {"a token that the input does not know"};
    int ends[2];
    if (size == 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return 0;
    const size_t piece = 1 + data[size - 1] % 128;
    struct caller caller = {.fd = ends[0]};
    enum caller_state state = CALLER_PENDING;
    for (size_t at = 0; at < size && state == CALLER_PENDING; at += piece) {
        send(ends[1], data + at, MIN(piece, size - at), 0);
        state = caller_advance(&caller, &token);
    }
    const struct credentials other = {.key = {{1}}};
    if (state == CALLER_CONTROL ||
        (state == CALLER_DATA && data_hello_is_genuine(&other, &caller.said.hello)))
        abort();
    close(ends[0]);
    close(ends[1]);
    return 0;
}
