#include "link.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/socket.h>

/* A black-holed link becomes EIO, so that the disk can still be unmounted. */
static const struct timeval patience = {.tv_sec = 10};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int server = -1;
static bool broken;
static char filler[256 * 1024];

bool link_connect(const char *address, const char *port)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    const int on = 1;
    struct addrinfo *found = NULL;

    if (getaddrinfo(address, port, &hints, &found) != 0)
        return false;
    server = socket(found->ai_family, SOCK_STREAM, 0);
    const bool connected =
        server >= 0 && setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(server, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    return connected;
}

static bool move(size_t bytes, bool sending)
{
    while (bytes > 0) {
        const size_t piece = bytes < sizeof filler ? bytes : sizeof filler;
        const ssize_t moved =
            sending ? send(server, filler, piece, MSG_NOSIGNAL) : recv(server, filler, piece, 0);

        if (moved <= 0)
            return false;
        bytes -= (size_t)moved;
    }
    return true;
}

bool link_carry(size_t send_bytes, size_t receive_bytes)
{
    const size_t reply_bytes = receive_bytes + 1; /* a write is acknowledged too */
    const uint32_t header[] = {htonl((uint32_t)send_bytes), htonl((uint32_t)reply_bytes)};

    if (server < 0)
        return true;
    pthread_mutex_lock(&lock);
    broken = broken || send(server, header, sizeof header, MSG_NOSIGNAL) != sizeof header ||
             !move(send_bytes, true) || !move(reply_bytes, false);
    const bool carried = !broken;
    pthread_mutex_unlock(&lock);
    return carried;
}
