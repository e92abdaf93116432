// An agent's server, and the choice of the address at which the other hosts reach it.
#include "jobs/hosts/agent.h"

#include "base/text.h"
#include "jobs/hosts/host_list.h"
#include "jobs/ingest/protocol.h"
#include "jobs/serve/server.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_RUN_SECONDS (7 * 86400.0)

static bool is_ours(const struct sockaddr *address, socklen_t length)
{
    const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool bound = fd >= 0 && bind(fd, address, length) == 0;
    if (fd >= 0)
        close(fd);
    return bound;
}

// Many machines resolve their own name to loopback, which is no use to the others.
static bool find_own(const char *host, int flags, bool loopback_will_do, struct endpoint *found)
{
    const struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list;
    if (getaddrinfo(host, NULL, &hints, &list) != 0)
        return false;
    bool own = false;
    for (const struct addrinfo *at = list; at && !own; at = at->ai_next) {
        found->length = MIN(at->ai_addrlen, sizeof found->six);
        memcpy(&found->six, at->ai_addr, found->length);
        own = (loopback_will_do || !endpoint_is_loopback(found)) &&
              is_ours(&found->any, found->length);
    }
    freeaddrinfo(list);
    return own;
}

// SSH_CONNECTION is "CLIENT PORT SERVER PORT".
static bool find_by_ssh(struct endpoint *found)
{
    const char *connection = getenv("SSH_CONNECTION");
    struct text_list words = {0};
    text_split(connection ? connection : "", " ", &words);
    const bool own = words.count == 4 && find_own(words.items[2], AI_NUMERICHOST, false, found);
    text_list_free(&words);
    return own;
}

static bool find_by_interface(int family, struct endpoint *found)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) < 0)
        return false;
    bool own = false;
    for (const struct ifaddrs *at = list; at && !own; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != family || !(at->ifa_flags & IFF_UP) ||
            (at->ifa_flags & IFF_LOOPBACK))
            continue;
        found->length = family == AF_INET ? sizeof found->four : sizeof found->six;
        memcpy(&found->six, at->ifa_addr, found->length);
        own = family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&found->six.sin6_addr);
    }
    freeifaddrs(list);
    return own;
}

// A name may mean something only to the launcher, as an ssh alias or a pod's name does.
static int choose_address(const struct agent_service *service, struct address *address,
                          struct error *error)
{
    const char *given = service->address;
    if (given && !host_address_is_port(given))
        return address_parse(given, 0, address, error);
    const char *name = host_without_user(service->name);
    struct endpoint found = {0};
    if (!find_own(name, AI_NUMERICHOST, true, &found) && !find_by_ssh(&found) &&
        !find_own(name, 0, text_equal(name, "localhost"), &found) &&
        !find_by_interface(AF_INET, &found) && !find_by_interface(AF_INET6, &found))
        return REFUSE(error, "it has no network address. List it as %s=ADDRESS.", service->name);
    *address = endpoint_address(&found);
    address->port = given ? (uint16_t)strtoul(given + 1, NULL, 10) : 0;
    return 0;
}

// The usual port comes first, since a firewall may have been opened for it.
static pid_t spawn(struct server_settings *settings, struct address *bound, struct error *error)
{
    struct endpoint own = {0};
    const bool loopback =
        find_own(settings->listen.host, AI_NUMERICHOST, true, &own) && endpoint_is_loopback(&own);
    if (settings->listen.port == 0 && !loopback) {
        settings->listen.port = DEFAULT_PORT;
        const pid_t pid = server_spawn(settings, bound, error);
        if (pid > 0)
            return pid;
        settings->listen.port = 0;
    }
    return server_spawn(settings, bound, error);
}

pid_t agent_serve(const struct agent_service *service, struct agent_note *reply)
{
    struct server_settings settings = {.directory = service->directory,
                                       .most_seconds = LONGEST_RUN_SECONDS};
    snprintf(settings.token.text, sizeof settings.token.text, "%s", service->token);
    struct ingest_offer offer = {NAN, NAN, NAN};
    struct address bound;
    struct error error;
    pid_t pid = -1;
    if (service->directory)
        word_unpack(service->directory);
    if ((!service->directory || ingest_offer_make(service->directory, &offer, &error) == 0) &&
        choose_address(service, &settings.listen, &error) == 0)
        pid = spawn(&settings, &bound, &error);
    if (pid < 0)
        reply->trouble = text_copy(error.message);
    else
        reply->address = text_copy(address_format(&bound).text);
    reply->room_bytes = offer.room_bytes;
    return pid;
}
