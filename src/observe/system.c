#include "observe/system.h"

#include "base/sysfile.h"

#include <math.h>
#include <string.h>

static double stalled_seconds(const char *resource)
{
    char *text = sysfile_text("/proc/pressure/%s", resource);
    const double seconds = sysfile_field(text ? strstr(text, "some") : NULL, "total") / 1e6;
    free(text);
    return seconds;
}

struct pressure pressure_read(void)
{
    return (struct pressure){stalled_seconds("cpu"), stalled_seconds("io"),
                             stalled_seconds("memory")};
}

struct memory_levels memory_levels_read(void)
{
    char *text = sysfile_text("/proc/meminfo");
    const struct memory_levels levels = {
        .dirty = sysfile_field(text, "Dirty") * 1024,
        .writeback = sysfile_field(text, "Writeback") * 1024,
        .available = sysfile_field(text, "MemAvailable") * 1024,
    };
    free(text);
    return levels;
}

struct scheduler_counters scheduler_counters_read(void)
{
    char *text = sysfile_text("/proc/stat");
    const struct scheduler_counters counters = {sysfile_field(text, "intr"),
                                                sysfile_field(text, "ctxt")};
    free(text);
    return counters;
}

// The snmp file has a line of names and then a line of values, both starting with "Tcp:".
static double tcp_column(const char *text, const char *name)
{
    const char *names = text ? strstr(text, "Tcp:") : NULL;
    const char *value = names ? strstr(names + 1, "Tcp:") : NULL;
    const char *wanted = value ? strstr(names, name) : NULL;
    if (!wanted || wanted > value)
        return NAN;
    for (const char *at = names; value && at < wanted; at++)
        if (*at == ' ')
            value = strchr(value + 1, ' ');
    return value ? strtod(value, NULL) : NAN;
}

struct segment_counters segment_counters_read(pid_t pid)
{
    char *text = pid ? sysfile_text("/proc/%d/net/snmp", pid) : sysfile_text("/proc/net/snmp");
    const struct segment_counters counters = {tcp_column(text, "RetransSegs")};
    free(text);
    return counters;
}
