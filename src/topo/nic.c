// Network interfaces. After nsenter or `unshare --net`, /sys still shows the old namespace's, so
// the kernel is asked through a socket, and sysfs adds only what it has on the very same interface.
#include "topo/describe.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/device.h"

#include <net/if.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define NET "/sys/class/net/%s"
#define BITS_PER_MEGABIT 1e6
#define DEEPEST_STACK 8 // as the kernel allows

static bool is_paravirtual(const char *driver)
{
    return text_equal(driver, "virtio_net") || text_equal(driver, "hv_netvsc") ||
           text_equal(driver, "vmxnet3") || text_equal(driver, "vif");
}

// The NAME of each link called PREFIXNAME.
static void list_linked(const char *directory, const char *prefix, struct text_list *names)
{
    struct text_list entries = {0};
    sysfile_list(&entries, "%s", directory);
    FOR_EACH (entry, entries)
        if (text_starts(entry, prefix))
            text_list_add(names, entry + strlen(prefix));
    text_list_free(&entries);
}

bool nic_repeats_another(pid_t pid, const char *name)
{
    char *directory = pid ? text_format("/proc/%d/root" NET, pid, name) : text_format(NET, name);
    struct text_list lower = {0};
    struct text_list upper = {0};
    list_linked(directory, "lower_", &lower);
    list_linked(directory, "upper_", &upper);
    bool repeats = lower.count > 0 && !sysfile_exists("%s/device", directory);
    // Hyper-V's adapter is a device itself, and counts the traffic of its virtual function too.
    FOR_EACH (above, upper)
        repeats |= sysfile_exists("%s/upper_%s/device", directory, above);
    text_list_free(&lower);
    text_list_free(&upper);
    free(directory);
    return repeats;
}

static void read_sysfs(struct nic *nic)
{
    const char *name = nic->name;
    const double megabits = sysfile_number(NET "/speed", name);
    const double mtu = sysfile_number(NET "/mtu", name);
    nic->bits_per_second = megabits > 0 ? megabits * BITS_PER_MEGABIT : NAN;
    nic->mtu = mtu > 0 ? (uint64_t)mtu : 0;
    nic->down = sysfile_number(NET "/carrier", name) != 1;
    char *driver = sysfile_resolve(NET "/device/driver", name);
    if (driver)
        text_set(&nic->driver, "%s", basename(driver));
    nic->is_virtual = !driver || is_paravirtual(nic->driver);
    char *directory = text_format(NET, name);
    nic->node = device_node_of_directory(directory);
    list_linked(directory, "lower_", &nic->below);
    while (sysfile_exists(NET "/queues/rx-%u", name, (unsigned)nic->queues))
        nic->queues++;
    free(directory);
    free(driver);
}

static bool ask(int socket_fd, unsigned long question, const char *name, struct ifreq *request)
{
    snprintf(request->ifr_name, sizeof request->ifr_name, "%s", name);
    return ioctl(socket_fd, question, request) == 0;
}

static bool ask_ethtool(int socket_fd, const char *name, void *command)
{
    return ask(socket_fd, SIOCETHTOOL, name, &(struct ifreq){.ifr_data = command});
}

static bool sysfs_shows(int socket_fd, const char *name)
{
    struct ifreq index = {0};
    struct ifreq hardware = {0};
    if (!ask(socket_fd, SIOCGIFINDEX, name, &index) ||
        !ask(socket_fd, SIOCGIFHWADDR, name, &hardware))
        return false;
    const unsigned char *bytes = (const unsigned char *)hardware.ifr_hwaddr.sa_data;
    char *address = text_format("%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2],
                                bytes[3], bytes[4], bytes[5]);
    char *shown = sysfile_text(NET "/address", name);
    const bool same = shown && text_starts(shown, address) &&
                      sysfile_number(NET "/ifindex", name) == index.ifr_ifindex;
    free(shown);
    free(address);
    return same;
}

static bool read_socket(int socket_fd, struct nic *nic)
{
    struct ifreq request = {0};
    if (!ask(socket_fd, SIOCGIFFLAGS, nic->name, &request))
        return false;
    nic->down = !(request.ifr_flags & IFF_RUNNING);
    if (ask(socket_fd, SIOCGIFMTU, nic->name, &request))
        nic->mtu = (uint64_t)request.ifr_mtu;
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    if (!nic->down && ask_ethtool(socket_fd, nic->name, &link)) {
        // The header's own accessor overflows an int on "unknown", which is all ones.
        const int megabits = (int)((uint32_t)link.speed_hi << 16 | link.speed);
        nic->bits_per_second = megabits > 0 ? megabits * BITS_PER_MEGABIT : NAN;
    }
    struct ethtool_drvinfo about = {.cmd = ETHTOOL_GDRVINFO};
    if (ask_ethtool(socket_fd, nic->name, &about))
        nic->driver = text_copy(about.driver);
    char *slot = text_format("/sys/bus/pci/devices/%s", about.bus_info);
    const bool on_pci = about.bus_info[0] && sysfile_exists("%s", slot);
    nic->node = on_pci ? device_node_of_directory(slot) : -1;
    nic->is_virtual = !on_pci || is_paravirtual(nic->driver);
    free(slot);
    return true;
}

static struct nic *describe_at(const char *name, int depth);

// A bridge, bond or VLAN has the node and the speed of the hardware below it. A bond knows its
// own speed, which depends on its mode.
static void inherit(struct nic *nic, int depth)
{
    double fastest = NAN;
    size_t placed = 0;
    FOR_EACH (name, nic->below) {
        struct nic *lower = describe_at(name, depth + 1);
        if (lower && !lower->down && (lower->node >= 0 || !lower->is_virtual))
            nic->node = placed++ == 0 || nic->node == lower->node ? lower->node : -1;
        if (lower && !lower->down && !lower->is_virtual) {
            nic->is_virtual = false;
            fastest = fmax(fastest, lower->bits_per_second);
        }
        schema_free(&nic_schema, lower);
    }
    if (known(fastest) &&
        !(known(nic->bits_per_second) && sysfile_exists(NET "/bonding", nic->name)))
        nic->bits_per_second = fastest;
}

static struct nic *describe_at(const char *name, int depth)
{
    if (strlen(name) >= IFNAMSIZ)
        return NULL;
    struct nic *nic = schema_new(&nic_schema);
    nic->name = text_copy(name);
    const int socket_fd = *sysfile_root() ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool exists =
        socket_fd < 0 ? sysfile_exists(NET "/mtu", name) : read_socket(socket_fd, nic);
    if (exists && (socket_fd < 0 || sysfs_shows(socket_fd, name)))
        read_sysfs(nic);
    if (socket_fd >= 0)
        close(socket_fd);
    if (!exists) {
        schema_free(&nic_schema, nic);
        return NULL;
    }
    if (depth < DEEPEST_STACK && !is_paravirtual(nic->driver))
        inherit(nic, depth);
    return nic;
}

struct nic *describe_nic(const char *name)
{
    return describe_at(name, 0);
}

void describe_nics(struct machine *machine)
{
    struct text_list names = {0};
    struct if_nameindex *live = *sysfile_root() ? NULL : if_nameindex();
    for (const struct if_nameindex *each = live; each && each->if_name; each++)
        text_list_add(&names, each->if_name);
    if (live)
        if_freenameindex(live);
    else
        sysfile_list(&names, "/sys/class/net");
    FOR_EACH (name, names) {
        struct nic *nic = describe_nic(name);
        if (nic)
            LIST_PUSH(machine->nics, nic);
    }
    text_list_free(&names);
}
