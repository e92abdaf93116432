// What a block device holds. The home of libblkid.
#include "topo/volume.h"

#include "base/text.h"

#include <blkid.h>
#include <errno.h>
#include <string.h>

#define PROBE_FOUND_NOTHING 1
#define PROBE_FOUND_SEVERAL (-2)

static const char *value_of(blkid_probe probe, const char *name)
{
    const char *value = NULL;
    blkid_probe_lookup_value(probe, name, &value, NULL);
    return value;
}

// By sound: "an ext4", "an xfs" and "an LVM2_member", but "a btrfs" and "a swap".
static const char *article_for(const char *type)
{
    return strchr("aeiox", type[0]) || text_starts(type, "ntfs") || text_starts(type, "LVM") ||
                   text_starts(type, "f2")
               ? "an"
               : "a";
}

static char *describe_probe(blkid_probe probe)
{
    const char *type = value_of(probe, "TYPE");
    const char *table = value_of(probe, "PTTYPE");
    if (!type)
        return table ? text_format("%s %s partition table", article_for(table), table) : NULL;
    const bool files = text_equal(value_of(probe, "USAGE"), "filesystem");
    char *found =
        text_format("%s %s %s", article_for(type), type, files ? "file system" : "signature");
    if (value_of(probe, "LABEL"))
        text_append(&found, " labelled %s", value_of(probe, "LABEL"));
    return found;
}

char *volume_signature(const char *device)
{
    // A device that cannot be probed must not pass for blank.
    blkid_probe probe = blkid_new_probe_from_filename(device);
    if (!probe)
        return text_format("contents that cannot be read (%s)", strerror(errno));
    blkid_probe_enable_partitions(probe, 1);
    blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE |
                                                 BLKID_SUBLKS_LABEL | BLKID_SUBLKS_BADCSUM);
    const int outcome = blkid_do_safeprobe(probe);
    char *found = NULL;
    if (outcome == 0)
        found = describe_probe(probe);
    else if (outcome == PROBE_FOUND_SEVERAL)
        found = text_copy("the signatures of several file systems");
    else if (outcome != PROBE_FOUND_NOTHING)
        found = text_copy("contents that cannot be read");
    blkid_free_probe(probe);
    return found;
}
