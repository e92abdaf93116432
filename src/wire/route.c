// Asks the kernel's routing table. The interface that holds a socket's address need not be the
// one that carries its packets: service addresses often sit on lo or a dummy.
#include "wire/address.h"

#include "base/text.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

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
