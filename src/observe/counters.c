#include "observe/counters.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"
#include "topo/describe.h"
#include "topo/device.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

// The columns of /sys/block/*/stat. Flushes came with Linux 5.5.
enum {
    STAT_READS = 0,
    STAT_READ_SECTORS = 2,
    STAT_READ_MS,
    STAT_WRITES,
    STAT_WRITE_SECTORS = 6,
    STAT_WRITE_MS,
    STAT_IN_FLIGHT,
    STAT_BUSY_MS,
    STAT_QUEUE_MS,
    STAT_DISCARDS,
    STAT_DISCARD_SECTORS = 13,
    STAT_DISCARD_MS,
    STAT_FLUSHES,
    STAT_FLUSH_MS,
    STAT_COLUMNS,
};

// Adds the numbers that `text` starts with to `sums`; one that is missing makes its sum NAN.
static void add_columns(const char *text, double *sums, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end = NULL;
        const double value = text ? strtod(text, &end) : NAN;
        text = end == text ? NULL : end;
        sums[i] += text ? value : NAN;
    }
}

// A multipath NVMe namespace counts no flushes, and on older kernels nothing at all, and its
// partitions never count. Its paths stand in for both.
static void list_counting(const char *name, struct text_list *counting)
{
    struct text_list paths = {0};
    char *whole = text_starts(name, "nvme") ? device_whole(name) : text_copy(name);
    device_paths(whole, &paths);
    if (paths.count == 0)
        text_list_add(counting, name);
    FOR_EACH (path, paths)
        text_list_add_new(counting, path);
    text_list_free(&paths);
    free(whole);
}

struct device_counters device_counters_read(const struct text_list *devices)
{
    double sums[STAT_COLUMNS] = {0};
    struct text_list counting = {0};
    FOR_EACH (name, *devices)
        list_counting(name, &counting);
    if (counting.count == 0)
        add_columns(NULL, sums, STAT_COLUMNS);
    FOR_EACH (name, counting) {
        char *text =
            device_is_counted(name) ? sysfile_text("/sys/class/block/%s/stat", name) : NULL;
        add_columns(text, sums, STAT_COLUMNS);
        free(text);
    }
    text_list_free(&counting);
    return (struct device_counters){
        .reads = sums[STAT_READS],
        .read_bytes = sums[STAT_READ_SECTORS] * SECTOR_BYTES,
        .read_seconds = sums[STAT_READ_MS] / 1e3,
        .writes = sums[STAT_WRITES],
        .write_bytes = sums[STAT_WRITE_SECTORS] * SECTOR_BYTES,
        .write_seconds = sums[STAT_WRITE_MS] / 1e3,
        .flushes = sums[STAT_FLUSHES],
        .flush_seconds = sums[STAT_FLUSH_MS] / 1e3,
        .discards = sums[STAT_DISCARDS],
        .discard_bytes = sums[STAT_DISCARD_SECTORS] * SECTOR_BYTES,
        .discard_seconds = sums[STAT_DISCARD_MS] / 1e3,
        .busy_seconds = sums[STAT_BUSY_MS] / 1e3,
        .queue_seconds = sums[STAT_QUEUE_MS] / 1e3,
        .in_flight = sums[STAT_IN_FLIGHT],
    };
}

// The kernel prints a device's milliseconds in 32 bits, which a deep queue wraps within hours.
static double seconds_between(double now, double before)
{
    return now < before ? now - before + 0x1p32 / 1e3 : now - before;
}

struct device_counters device_counters_since(const struct device_counters *now,
                                             const struct device_counters *before)
{
    return (struct device_counters){
        .reads = now->reads - before->reads,
        .read_bytes = now->read_bytes - before->read_bytes,
        .read_seconds = seconds_between(now->read_seconds, before->read_seconds),
        .writes = now->writes - before->writes,
        .write_bytes = now->write_bytes - before->write_bytes,
        .write_seconds = seconds_between(now->write_seconds, before->write_seconds),
        .flushes = now->flushes - before->flushes,
        .flush_seconds = seconds_between(now->flush_seconds, before->flush_seconds),
        .discards = now->discards - before->discards,
        .discard_bytes = now->discard_bytes - before->discard_bytes,
        .discard_seconds = seconds_between(now->discard_seconds, before->discard_seconds),
        .busy_seconds = seconds_between(now->busy_seconds, before->busy_seconds),
        .queue_seconds = seconds_between(now->queue_seconds, before->queue_seconds),
        .in_flight = now->in_flight,
    };
}

static bool lies_on(const char *name, const char *device)
{
    char *whole = text_starts(name, device) ? device_whole(name) : NULL;
    const bool same = text_equal(whole, device);
    free(whole);
    return same;
}

double journal_writes_read(const char *device)
{
    double total = NAN;
    struct text_list names = {0};
    sysfile_list(&names, "/proc/fs/jbd2");
    FOR_EACH (name, names) {
        // DEVICE-INODE
        const char *dash = strrchr(name, '-');
        char *mounted = text_copy_part(name, dash ? (size_t)(dash - name) : strlen(name));
        if (lies_on(mounted, device))
            total = fmax(total, 0) + sysfile_number("/proc/fs/jbd2/%s/info", name);
        free(mounted);
    }
    text_list_free(&names);
    sysfile_list(&names, "/sys/fs/xfs");
    FOR_EACH (name, names) {
        char *stats =
            lies_on(name, device) ? sysfile_text("/sys/fs/xfs/%s/stats/stats", name) : NULL;
        if (stats)
            total = fmax(total, 0) + sysfile_field(stats, "log");
        free(stats);
    }
    text_list_free(&names);
    return total;
}

static struct cpu_times parse_cpu_times(const char *text)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        INTERRUPT,
        SOFTIRQ,
        STEAL,
        COLUMNS
    };
    double ticks[COLUMNS] = {0};
    add_columns(text, ticks, COLUMNS);
    const double tick = 1.0 / (double)sysconf(_SC_CLK_TCK);
    return (struct cpu_times){.user = (ticks[USER] + ticks[NICE]) * tick,
                              .system = ticks[SYSTEM] * tick,
                              .idle = ticks[IDLE] * tick,
                              .iowait = ticks[IOWAIT] * tick,
                              .interrupt = ticks[INTERRUPT] * tick,
                              .softirq = ticks[SOFTIRQ] * tick,
                              .steal = ticks[STEAL] * tick};
}

struct cpu_times cpu_times_read(struct cpu_times *times, size_t count)
{
    struct cpu_times all = parse_cpu_times(NULL);
    for (size_t i = 0; i < count; i++)
        times[i] = all;
    char *text = sysfile_text("/proc/stat");
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && text_starts(line, "cpu");) {
        char *columns = line + strlen("cpu");
        if (!isdigit((unsigned char)*columns)) {
            all = parse_cpu_times(columns);
            continue;
        }
        const size_t id = strtoul(columns, &columns, 10);
        if (id < count)
            times[id] = parse_cpu_times(columns);
    }
    free(text);
    return all;
}

struct cpu_times cpu_times_since(const struct cpu_times *now, const struct cpu_times *before)
{
    // The kernel may move time from iowait to idle, so iowait can fall.
    const double iowait = now->iowait - before->iowait;
    const double moved = iowait < 0 ? iowait : 0;
    return (struct cpu_times){.user = now->user - before->user,
                              .system = now->system - before->system,
                              .idle = now->idle - before->idle + moved,
                              .iowait = iowait - moved,
                              .interrupt = now->interrupt - before->interrupt,
                              .softirq = now->softirq - before->softirq,
                              .steal = now->steal - before->steal};
}

struct cpu_times cpu_times_over(const struct cpu_list *cpus, const struct cpu_times *now,
                                const struct cpu_times *before)
{
    struct cpu_times sum = {0};
    for (size_t i = 0; i < cpus->count; i++) {
        const struct cpu_times spent = cpu_times_since(&now[cpus->ids[i]], &before[cpus->ids[i]]);
        if (!isnan(spent.user))
            sum = (struct cpu_times){sum.user + spent.user,           sum.system + spent.system,
                                     sum.idle + spent.idle,           sum.iowait + spent.iowait,
                                     sum.interrupt + spent.interrupt, sum.softirq + spent.softirq,
                                     sum.steal + spent.steal};
    }
    return sum;
}

struct nic_counters nic_counters_read(pid_t pid, const char *name)
{
    enum {
        BYTES,
        PACKETS,
        ERRORS,
        DROPS,
        SENT = 8,
        COLUMNS = SENT + DROPS + 1
    };
    double sums[COLUMNS] = {0};
    char *text = pid ? sysfile_text("/proc/%d/net/dev", pid) : sysfile_text("/proc/self/net/dev");
    bool found = text && !name;
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *colon = strchr(line, ':');
        if (!colon)
            continue;
        *colon = '\0';
        line += strspn(line, " ");
        if (name ? text_equal(line, name)
                 : !text_equal(line, "lo") && !nic_repeats_another(pid, line)) {
            add_columns(colon + 1, sums, COLUMNS);
            found = true;
        }
    }
    free(text);
    if (!found)
        add_columns(NULL, sums, COLUMNS);
    return (struct nic_counters){.received_bytes = sums[BYTES],
                                 .sent_bytes = sums[SENT + BYTES],
                                 .received_packets = sums[PACKETS],
                                 .sent_packets = sums[SENT + PACKETS],
                                 .drops = sums[DROPS] + sums[SENT + DROPS],
                                 .errors = sums[ERRORS] + sums[SENT + ERRORS]};
}
