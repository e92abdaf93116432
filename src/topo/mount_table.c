#include "topo/mount_table.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "model/mount_path.h"

#include <libmount.h>
#include <string.h>

// Those that older releases of libmount do not know as remote.
static bool is_remote_type(const char *type)
{
    static const char *const types[] = {
        "ceph",       "lustre",       "gpfs",           "beegfs",
        "wekafs",     "virtiofs",     "vboxsf",         "fuse.ceph-fuse",
        "smb3",       "fuse.s3fs",    "fuse.gcsfuse",   "fuse.rclone",
        "fuse.sshfs", "fuse.juicefs", "fuse.glusterfs", NULL};
    return choice_named(types, type) >= 0;
}

static char *copy_or_empty(const char *text)
{
    return text_copy(text ? text : "");
}

static struct mount_entry *entry_of(struct libmnt_fs *fs)
{
    struct mount_entry *entry = alloc_zeroed(1, sizeof *entry);
    entry->id = mnt_fs_get_id(fs);
    entry->parent = mnt_fs_get_parent_id(fs);
    entry->number = mnt_fs_get_devno(fs);
    entry->path = copy_or_empty(mnt_fs_get_target(fs));
    entry->source = copy_or_empty(mnt_fs_get_source(fs));
    entry->type = copy_or_empty(mnt_fs_get_fstype(fs));
    entry->options = copy_or_empty(mnt_fs_get_options(fs));
    entry->root = copy_or_empty(mnt_fs_get_root(fs));
    char *value;
    size_t length;
    if (mnt_fs_get_option(fs, "upperdir", &value, &length) == 0 && value)
        entry->upper = text_copy_part(value, length);
    entry->read_only = mnt_fs_get_option(fs, "ro", NULL, NULL) == 0 ||
                       mnt_fs_get_option(fs, "emergency_ro", NULL, NULL) == 0;
    entry->network = mnt_fs_is_netfs(fs) || is_remote_type(entry->type);
    entry->pseudo = mnt_fs_is_pseudofs(fs) && !entry->network;
    return entry;
}

static bool has_parent(const struct mount_table *table, const struct mount_entry *entry)
{
    FOR_EACH (other, *table)
        if (other != entry && other->id == entry->parent)
            return true;
    return false;
}

struct mount_table mount_table_read(void)
{
    struct mount_table table = {0};
    char *path = text_format("%s/proc/self/mountinfo", sysfile_root());
    struct libmnt_table *parsed = mnt_new_table_from_file(path);
    struct libmnt_iter *position = mnt_new_iter(MNT_ITER_FORWARD);
    for (struct libmnt_fs *fs; parsed && position && mnt_table_next_fs(parsed, position, &fs) == 0;)
        LIST_PUSH(table, entry_of(fs));
    FOR_EACH (entry, table)
        if (!has_parent(&table, entry))
            entry->parent = -1;
    mnt_free_iter(position);
    mnt_unref_table(parsed);
    free(path);
    return table;
}

void mount_table_free(struct mount_table *table)
{
    FOR_EACH (entry, *table) {
        free(entry->path);
        free(entry->source);
        free(entry->type);
        free(entry->options);
        free(entry->root);
        free(entry->upper);
        free(entry);
    }
    free(table->items);
    *table = (struct mount_table){0};
}

const struct mount_entry *mount_table_find(const struct mount_table *table, const char *path,
                                           const struct mount_entry *except)
{
    // Walks down as a lookup does, because a mount on /a hides an earlier one on /a/b.
    const struct mount_entry *reached = NULL;
    for (size_t steps = 0; steps < table->count; steps++) {
        const struct mount_entry *next = NULL;
        FOR_EACH (entry, *table)
            if (entry->parent == (reached ? reached->id : -1) && entry != except &&
                path_below(path, entry->path) &&
                (!next || strlen(entry->path) <= strlen(next->path)))
                next = entry;
        if (!next)
            break;
        reached = next;
    }
    return reached;
}
