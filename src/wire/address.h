// Hosts and ports as people write them, and the socket addresses that they stand for.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

#define DEFAULT_PORT 7801

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
    socklen_t length;
};

// Where a connection starts. All zeros leaves that to the routing table.
struct origin {
    struct endpoint endpoint;
    int interface; // its index, or 0 for any
};

struct address {
    char host[256]; // a name or a number, without brackets
    uint16_t port;
    struct origin origin; // of connections to it
};

struct endpoint_list {
    size_t count;
    struct endpoint items[8];
};

// Returned by value, like struct label.
struct address_text {
    char text[272];
};

// "vm-4", "vm-4:7801", "10.0.0.4:7801", "fd00::4", "[fd00::4]:7801" or "fe80::4%eth0".
int address_parse(const char *text, uint16_t default_port, struct address *address,
                  struct error *error);
struct address_text address_format(const struct address *address);
int address_resolve(const struct address *address, struct endpoint_list *endpoints,
                    struct error *error);

// From one of this machine's addresses, or the name of an interface.
int origin_parse(const char *text, struct origin *origin, struct error *error);
struct origin origin_of_socket(int fd);

// The two ends of a socket. An IPv4 address that came through an IPv6 socket is given as IPv4.
struct endpoint endpoint_local(int fd);
struct endpoint endpoint_remote(int fd);
struct endpoint endpoint_unmapped(struct endpoint endpoint);

struct address endpoint_address(const struct endpoint *endpoint);
bool endpoint_same_host(const struct endpoint *a, const struct endpoint *b);
bool endpoint_is_loopback(const struct endpoint *endpoint);

// The interface that a connected socket's packets leave by, for the caller to free, or NULL.
char *socket_interface(int fd);
