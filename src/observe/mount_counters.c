#include "observe/mount_counters.h"

#include "base/sysfile.h"
#include "base/text.h"

#include <string.h>

// The columns of mountstats: of its "bytes:" line, and of the line of each operation.
enum {
    SERVER_READ_BYTES = 4,
    SERVER_WRITE_BYTES = 5,
};

enum {
    OPERATIONS = 0,
    TRANSMISSIONS = 1,
    ROUND_TRIP_MS = 6,
    EXECUTE_MS = 7,
};

// The lines under "device SOURCE mounted on PATH with fstype TYPE", cut out of `text` in place.
// The last such mount hides the others.
static const char *section_of(char *text, const struct mount *mount)
{
    char *path = text_copy(mount->path);
    text_replace(&path, "\\", "\\134");
    text_replace(&path, " ", "\\040");
    char *heading = text_format(" mounted on %s with fstype nfs", path);
    char *section = NULL;
    for (char *at = text; at && (at = strstr(at, heading)); at++)
        section = at;
    char *end = section ? strstr(section, "\ndevice ") : NULL;
    if (end)
        *end = '\0';
    free(heading);
    free(path);
    return section;
}

// Labels are indented with tabs and spaces, which tells READ from READDIR and the like.
static double column_of(const char *section, const char *label, int column)
{
    const char *at = section ? strstr(section, label) : NULL;
    if (!at)
        return NAN;
    at += strlen(label);
    double value = NAN;
    for (char *end; column-- >= 0; at = end) {
        value = strtod(at, &end);
        if (end == at)
            return NAN;
    }
    return value;
}

// Adds one operation's line to the server's counters, and to those of its kind.
static void add_operation(const char *section, const char *label, struct server_counters *server,
                          double *requests, double *seconds)
{
    const double count = column_of(section, label, OPERATIONS);
    const double total_seconds = column_of(section, label, EXECUTE_MS) / 1e3;
    server->requests += count;
    server->retransmissions += column_of(section, label, TRANSMISSIONS) - count;
    server->round_trip_seconds += column_of(section, label, ROUND_TRIP_MS) / 1e3;
    server->total_seconds += total_seconds;
    *requests += count;
    *seconds += total_seconds;
}

static void read_nfs(const struct mount *mount, struct mount_counters *counters)
{
    char *text = sysfile_text("/proc/self/mountstats");
    const char *section = section_of(text, mount);
    struct server_counters *server = &counters->server;
    struct device_counters *own = &counters->own;
    *server = (struct server_counters){0};
    own->reads = own->writes = own->flushes = 0;
    own->read_seconds = own->write_seconds = own->flush_seconds = 0;
    add_operation(section, " READ:", server, &own->reads, &own->read_seconds);
    if (section && strstr(section, " READ_PLUS:")) // what NFS 4.2 may read with
        add_operation(section, " READ_PLUS:", server, &own->reads, &own->read_seconds);
    add_operation(section, " WRITE:", server, &own->writes, &own->write_seconds);
    add_operation(section, " COMMIT:", server, &own->flushes, &own->flush_seconds);
    own->read_bytes = column_of(section, "\tbytes:", SERVER_READ_BYTES);
    own->write_bytes = column_of(section, "\tbytes:", SERVER_WRITE_BYTES);
    own->queue_seconds = server->total_seconds;
    free(text);
}

struct mount_counters mount_counters_read(const struct mount *mount)
{
    struct mount_counters counters = {device_counters_read(&mount->devices), {NAN, NAN, NAN, NAN}};
    const struct device_counters flushing = device_counters_read(&mount->flush_queues);
    counters.own.flushes = flushing.flushes;
    counters.own.flush_seconds = flushing.flush_seconds;
    if (mount_is_nfs(mount) && mount->path)
        read_nfs(mount, &counters);
    return counters;
}

struct mount_counters mount_counters_since(const struct mount_counters *now,
                                           const struct mount_counters *before)
{
    const struct server_counters *end = &now->server;
    const struct server_counters *start = &before->server;
    return (struct mount_counters){device_counters_since(&now->own, &before->own),
                                   {end->requests - start->requests,
                                    end->retransmissions - start->retransmissions,
                                    end->total_seconds - start->total_seconds,
                                    end->round_trip_seconds - start->round_trip_seconds}};
}
