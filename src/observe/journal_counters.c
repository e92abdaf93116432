#include "observe/journal_counters.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/device.h"

#include <math.h>
#include <string.h>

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
