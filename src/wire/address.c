#include "wire/address.h"

#include "base/numeral.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define HOW_TO_WRITE "Write HOST, HOST:PORT, or [IPV6]:PORT."

static int parse_port(const char *whole, const char *digits, uint16_t *port, struct error *error)
{
    const size_t length = strspn(digits, DIGITS);
    const unsigned long number = strtoul(digits, NULL, 10);
    if (length == 0 || length > 5 || digits[length] || number > UINT16_MAX)
        return REFUSE(error, "cannot read the address '%s': a port is a number up to 65535. %s",
                      whole, HOW_TO_WRITE);
    *port = (uint16_t)number;
    return 0;
}

static bool is_host(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && !strchr(".-_:%", text[i]))
            return false;
    return length > 0;
}

int address_parse(const char *text, uint16_t default_port, struct address *address,
                  struct error *error)
{
    const char *host = text;
    size_t length = strlen(text);
    const char *port = NULL;
    const char *colon = strchr(text, ':');
    const char *bracket = strchr(text, ']');
    if (text[0] == '[' && bracket && (bracket[1] == '\0' || bracket[1] == ':')) {
        host = text + 1;
        length = (size_t)(bracket - host);
        port = bracket[1] ? bracket + 2 : NULL;
    } else if (colon && !strchr(colon + 1, ':') && !strchr(text, '/')) {
        length = (size_t)(colon - text);
        port = colon + 1;
    }
    if (!is_host(host, length) || length >= sizeof address->host)
        return REFUSE(error, "cannot read the address '%s': it is not a host's name or number. %s",
                      text, HOW_TO_WRITE);
    *address = (struct address){.port = default_port};
    memcpy(address->host, host, length);
    return port ? parse_port(text, port, &address->port, error) : 0;
}

struct address_text address_format(const struct address *address)
{
    struct address_text written;
    const bool six = strchr(address->host, ':') != NULL;
    snprintf(written.text, sizeof written.text, "%s%s%s:%u", six ? "[" : "", address->host,
             six ? "]" : "", address->port);
    return written;
}

int address_resolve(const struct address *address, struct endpoint_list *endpoints,
                    struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found;
    const int status = getaddrinfo(address->host, port, &hints, &found);
    if (status != 0)
        return REFUSE(error, "cannot find the host '%s': %s. Check the name, or give its address.",
                      address->host, status == EAI_SYSTEM ? strerror(errno) : gai_strerror(status));
    *endpoints = (struct endpoint_list){0};
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        if (endpoints->count == COUNT_OF(endpoints->items) ||
            at->ai_addrlen > sizeof(struct sockaddr_in6))
            continue;
        struct endpoint *endpoint = &endpoints->items[endpoints->count++];
        memcpy(&endpoint->six, at->ai_addr, at->ai_addrlen);
        endpoint->length = at->ai_addrlen;
    }
    freeaddrinfo(found);
    return 0;
}

struct endpoint endpoint_unmapped(struct endpoint endpoint)
{
    if (endpoint.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&endpoint.six.sin6_addr))
        return endpoint;
    struct endpoint four = {.four = {.sin_family = AF_INET, .sin_port = endpoint.six.sin6_port},
                            .length = sizeof four.four};
    memcpy(&four.four.sin_addr, &endpoint.six.sin6_addr.s6_addr[12], sizeof four.four.sin_addr);
    return four;
}

struct endpoint endpoint_local(int fd)
{
    struct endpoint endpoint = {.six = {0}, .length = sizeof endpoint.six};
    getsockname(fd, &endpoint.any, &endpoint.length);
    return endpoint_unmapped(endpoint);
}

struct endpoint endpoint_remote(int fd)
{
    struct endpoint endpoint = {.six = {0}, .length = sizeof endpoint.six};
    getpeername(fd, &endpoint.any, &endpoint.length);
    return endpoint_unmapped(endpoint);
}

struct address endpoint_address(const struct endpoint *endpoint)
{
    // The port lies at the same offset in both families.
    struct address address = {.host = "unknown", .port = ntohs(endpoint->four.sin_port)};
    getnameinfo(&endpoint->any, endpoint->length, address.host, sizeof address.host, NULL, 0,
                NI_NUMERICHOST);
    return address;
}

bool endpoint_same_host(const struct endpoint *a, const struct endpoint *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_INET)
        return a->four.sin_addr.s_addr == b->four.sin_addr.s_addr;
    return a->any.sa_family == AF_INET6 && IN6_ARE_ADDR_EQUAL(&a->six.sin6_addr, &b->six.sin6_addr);
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    const struct endpoint plain = endpoint_unmapped(*endpoint);
    if (plain.any.sa_family == AF_INET)
        return ntohl(plain.four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return plain.any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&plain.six.sin6_addr);
}
