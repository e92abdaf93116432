#include "observe/provider_limits.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "process/helper.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/nvme_ioctl.h>
#include <linux/sockios.h>
#include <math.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define AMAZON_VENDOR "0x1d0f"
#define GET_LOG_PAGE 0x02
#define STATISTICS_PAGE 0xd0
#define EBS_MAGIC 0x3c23b510
#define INSTANCE_STORE_MAGIC 0xec2c0d7e
#define FIRST_LIMIT_OFFSET 56
#define PATIENCE_SECONDS 0.25
// The kernel writes as many statistics as there are by then, however many were asked for.
#define SPARE_STATISTICS 1024

static const struct {
    const char *phrase, *statistic;
} limits[PROVIDER_LIMITS] = {
    [PROVIDER_VOLUME_IOPS] = {"the volume's IOPS limit"},
    [PROVIDER_VOLUME_THROUGHPUT] = {"the volume's throughput limit"},
    [PROVIDER_INSTANCE_IOPS] = {"the instance's IOPS limit"},
    [PROVIDER_INSTANCE_THROUGHPUT] = {"the instance's storage throughput limit"},
    [PROVIDER_BANDWIDTH_IN] = {"the instance's inbound bandwidth", "bw_in_allowance_exceeded"},
    [PROVIDER_BANDWIDTH_OUT] = {"the instance's outbound bandwidth", "bw_out_allowance_exceeded"},
    [PROVIDER_PACKET_RATE] = {"the instance's packet rate", "pps_allowance_exceeded"},
    [PROVIDER_CONNECTIONS] = {"the instance's limit on tracked connections",
                              "conntrack_allowance_exceeded"},
    [PROVIDER_LINK_LOCAL] = {"the packet rate to link-local services",
                             "linklocal_allowance_exceeded"},
};

static void take(struct provider_counters *counters, enum provider_limit limit, double value)
{
    counters->reported = true;
    counters->exceeded[limit] += value;
}

void provider_take_log(struct provider_counters *counters, const uint8_t page[PROVIDER_LOG_BYTES])
{
    uint32_t magic;
    memcpy(&magic, page, sizeof magic);
    magic = le32toh(magic);
    if (magic != EBS_MAGIC && magic != INSTANCE_STORE_MAGIC)
        return;
    // An instance store has no volume, and keeps those two fields reserved.
    for (enum provider_limit limit = magic == EBS_MAGIC ? PROVIDER_VOLUME_IOPS
                                                        : PROVIDER_INSTANCE_IOPS;
         limit <= PROVIDER_INSTANCE_THROUGHPUT; limit++) {
        uint64_t microseconds;
        memcpy(&microseconds, page + FIRST_LIMIT_OFFSET + limit * sizeof microseconds,
               sizeof microseconds);
        take(counters, limit, (double)le64toh(microseconds) / 1e6);
    }
}

void provider_take_statistic(struct provider_counters *counters, const char *name, double value)
{
    for (enum provider_limit limit = 0; limit < PROVIDER_LIMITS; limit++)
        if (text_equal(limits[limit].statistic, name))
            take(counters, limit, value);
}

// A vendor's own page means something else to any other vendor, so it is asked of no other. This
// frees the text.
static bool is_amazons(char *vendor)
{
    const bool amazon = text_equal(vendor, AMAZON_VENDOR);
    free(vendor);
    return amazon;
}

struct log_request {
    const char *disk;
    _Alignas(PROVIDER_LOG_BYTES) uint8_t page[PROVIDER_LOG_BYTES];
};

static int fetch_log(void *data, struct error *error)
{
    struct log_request *request = data;
    char *path = text_format("%s/dev/%s", sysfile_root(), request->disk);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    struct nvme_admin_cmd command = {
        .opcode = GET_LOG_PAGE,
        .nsid = 1,
        .addr = (uintptr_t)request->page,
        .data_len = PROVIDER_LOG_BYTES,
        .cdw10 = STATISTICS_PAGE | (PROVIDER_LOG_BYTES / 4 - 1) << 16,
    };
    // In a saved tree, a file that holds the page stands for the device.
    const bool fetched =
        fd >= 0 &&
        (*sysfile_root() ? read(fd, request->page, PROVIDER_LOG_BYTES) == PROVIDER_LOG_BYTES
                         : ioctl(fd, NVME_IOCTL_ADMIN_CMD, &command) == 0);
    if (fd >= 0)
        close(fd);
    return fetched ? 0 : FAIL(error, "%s gives no statistics.", request->disk);
}

struct provider_counters provider_disks_read(const struct text_list *disks)
{
    struct provider_counters counters = {0};
    FOR_EACH (disk, *disks) {
        if (!text_starts(disk, "nvme") ||
            !is_amazons(sysfile_text("/sys/class/block/%s/device/device/vendor", disk)))
            continue;
        struct log_request request = {disk};
        struct error ignored;
        const struct helper_call call = {fetch_log, &request, sizeof request, PATIENCE_SECONDS};
        if (helper_call(&call, &ignored) != HELPER_DONE)
            return (struct provider_counters){0};
        provider_take_log(&counters, request.page);
    }
    return counters;
}

static bool ask_driver(int fd, const char *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

static void read_statistics(int fd, const char *interface, struct provider_counters *counters)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    if (!ask_driver(fd, interface, &driver))
        return;
    const size_t room = (size_t)driver.n_stats + SPARE_STATISTICS;
    struct ethtool_gstrings *names = alloc_zeroed(1, sizeof *names + room * ETH_GSTRING_LEN);
    struct ethtool_stats *values = alloc_zeroed(1, sizeof *values + room * sizeof(uint64_t));
    *names = (struct ethtool_gstrings){ETHTOOL_GSTRINGS, ETH_SS_STATS, driver.n_stats};
    *values = (struct ethtool_stats){ETHTOOL_GSTATS, driver.n_stats};
    if (ask_driver(fd, interface, names) && ask_driver(fd, interface, values)) {
        for (size_t i = 0; i < MIN(names->len, values->n_stats); i++) {
            char name[ETH_GSTRING_LEN + 1] = "";
            memcpy(name, &names->data[i * ETH_GSTRING_LEN], ETH_GSTRING_LEN);
            provider_take_statistic(counters, name, (double)values->data[i]);
        }
    }
    free(names);
    free(values);
}

// In a saved tree, a file with the output of `ethtool -S` stands for the driver.
static void read_saved_statistics(const char *interface, struct provider_counters *counters)
{
    char *text = sysfile_text("/sys/class/net/%s/ethtool", interface);
    for (enum provider_limit limit = PROVIDER_BANDWIDTH_IN; limit < PROVIDER_LIMITS; limit++)
        if (!isnan(sysfile_field(text, limits[limit].statistic)))
            take(counters, limit, sysfile_field(text, limits[limit].statistic));
    free(text);
}

struct provider_counters provider_nics_read(const struct text_list *interfaces)
{
    struct provider_counters counters = {0};
    FOR_EACH (interface, *interfaces) {
        if (!is_amazons(sysfile_text("/sys/class/net/%s/device/vendor", interface)))
            continue;
        const int fd = *sysfile_root() ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (fd < 0) {
            read_saved_statistics(interface, &counters);
            continue;
        }
        read_statistics(fd, interface, &counters);
        close(fd);
    }
    return counters;
}

struct provider_excess provider_excess_since(const struct provider_counters *now,
                                             const struct provider_counters *before)
{
    struct provider_excess excess = {0};
    double most = 0;
    for (enum provider_limit limit = 0;
         now->reported && before->reported && limit < PROVIDER_LIMITS; limit++) {
        const double growth = now->exceeded[limit] - before->exceeded[limit];
        if (growth <= most)
            continue;
        most = growth;
        const bool timed = limit <= PROVIDER_INSTANCE_THROUGHPUT;
        excess =
            (struct provider_excess){limits[limit].phrase, timed ? growth : 0, timed ? 0 : growth};
    }
    return excess;
}
