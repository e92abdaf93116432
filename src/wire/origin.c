// A source address alone does not choose the interface: Linux routes by destination, and two
// interfaces on one subnet both reach it. So a socket is bound to the interface too.
#include "wire/address.h"

#include "base/text.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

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
