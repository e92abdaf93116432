// Choosing the interface that a socket's packets leave by, and finding it out. A source address
// alone does not choose it: Linux routes by destination, and two interfaces on one subnet both
// reach it. So a socket is bound to the interface too.
#include "wire/address.h"

#include "base/text.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

static struct endpoint endpoint_of(const struct sockaddr *address)
{
    struct endpoint endpoint = {0};
    if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
        endpoint.length =
            address->sa_family == AF_INET ? sizeof endpoint.four : sizeof endpoint.six;
        memcpy(&endpoint.six, address, endpoint.length);
    }
    return endpoint;
}

// A service address sits on lo or a dummy, and its packets leave by some other interface.
static bool carries_packets(unsigned flags)
{
    return !(flags & IFF_LOOPBACK) && (!(flags & IFF_NOARP) || flags & IFF_POINTOPOINT);
}

static bool find_own(const struct ifaddrs *all, const struct endpoint *wanted,
                     struct origin *origin)
{
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        const struct endpoint own = endpoint_of(each->ifa_addr);
        if (own.length > 0 && endpoint_same_host(&own, wanted)) {
            *origin = (struct origin){
                own, carries_packets(each->ifa_flags) ? (int)if_nametoindex(each->ifa_name) : 0};
            return true;
        }
    }
    return false;
}

int origin_parse(const char *text, struct origin *origin, struct error *error)
{
    *origin = (struct origin){.interface = (int)if_nametoindex(text)};
    if (origin->interface)
        return 0;
    struct address address;
    struct endpoint_list endpoints;
    if (address_parse(text, 0, &address, error) < 0 ||
        address_resolve(&address, &endpoints, error) < 0)
        return -1;
    if (address.port)
        return REFUSE(error, "each flow needs a port of its own. Give the address alone.");
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    bool found = false;
    for (size_t i = 0; i < endpoints.count && !found; i++)
        found = find_own(all, &endpoints.items[i], origin);
    freeifaddrs(all);
    return found ? 0
                 : REFUSE(error,
                          "%s is not an address of this machine. `ip -brief address` lists them.",
                          text);
}

struct origin origin_of_socket(int fd)
{
    struct origin origin = {endpoint_local(fd)};
    origin.endpoint.four.sin_port = 0; // at the same place in both families
    getsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &origin.interface,
               &(socklen_t){sizeof origin.interface});
    return origin;
}

struct route_message {
    struct nlmsghdr header;
    struct rtmsg route;
    char attributes[1024];
};

static void add_address(struct route_message *message, unsigned short type,
                        const struct endpoint *endpoint)
{
    const bool four = endpoint->any.sa_family == AF_INET;
    const size_t bytes = four ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    const struct rtattr attribute = {(unsigned short)RTA_LENGTH(bytes), type};
    char *at = (char *)message + message->header.nlmsg_len;
    memcpy(at, &attribute, sizeof attribute);
    memcpy(at + RTA_LENGTH(0),
           four ? (const void *)&endpoint->four.sin_addr : (const void *)&endpoint->six.sin6_addr,
           bytes);
    message->header.nlmsg_len += attribute.rta_len;
}

// Asks the kernel's routing table, because the interface that holds a socket's address need not be
// the one that carries its packets.
static unsigned outgoing_index(const struct endpoint *from, const struct endpoint *to)
{
    const unsigned char bits = to->any.sa_family == AF_INET ? 32 : 128;
    struct route_message message = {
        .header = {NLMSG_LENGTH(sizeof message.route), RTM_GETROUTE, NLM_F_REQUEST},
        .route = {(unsigned char)to->any.sa_family, bits, bits},
    };
    add_address(&message, RTA_DST, to);
    add_address(&message, RTA_SRC, from);
    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return 0;
    ssize_t length = send(fd, &message, message.header.nlmsg_len, 0);
    if (length > 0)
        length = recv(fd, &message, sizeof message, MSG_DONTWAIT);
    close(fd);
    if (length <= 0 || message.header.nlmsg_type != RTM_NEWROUTE)
        return 0;

    unsigned index = 0;
    length -= (ssize_t)offsetof(struct route_message, attributes);
    for (struct rtattr *at = RTM_RTA(&message.route); RTA_OK(at, length); at = RTA_NEXT(at, length))
        if (at->rta_type == RTA_OIF)
            memcpy(&index, RTA_DATA(at), sizeof index);
    return index;
}

char *socket_interface(int fd)
{
    const struct endpoint from = endpoint_local(fd);
    const struct endpoint to = endpoint_remote(fd);
    const bool scoped = to.any.sa_family == AF_INET6 && to.six.sin6_scope_id != 0 &&
                        !endpoint_same_host(&from, &to);
    char name[IF_NAMESIZE];
    const int bound = origin_of_socket(fd).interface;
    if (bound && !endpoint_same_host(&from, &to))
        return text_copy(if_indextoname((unsigned)bound, name));
    return text_copy(
        if_indextoname(scoped ? to.six.sin6_scope_id : outgoing_index(&from, &to), name));
}
