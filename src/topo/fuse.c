// Which mounts a FUSE program keeps its files in, and whether it syncs.
#include "topo/mount_table.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "model/mount_path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static void read_arguments(const char *pid, struct text_list *arguments)
{
    char *path = text_format("%s/proc/%s/cmdline", sysfile_root(), pid);
    FILE *file = fopen(path, "re");
    char *word = NULL;
    for (size_t size = 0; file && getdelim(&word, &size, '\0', file) > 0;)
        text_list_add(arguments, word);
    if (file)
        fclose(file);
    free(word);
    free(path);
}

static bool names_mount(const struct text_list *arguments, const struct mount_entry *entry)
{
    FOR_EACH (argument, *arguments) {
        const char *rest = path_below(argument, entry->path);
        if (rest && !*rest)
            return true;
    }
    return false;
}

// The mount table has none of a FUSE program's own options, but its command line does. That
// stays empty if the program is out of sight, as from a container.
static void find_arguments(const struct mount_entry *entry, const char *program,
                           struct text_list *arguments)
{
    struct text_list pids = {0};
    sysfile_list(&pids, "/proc");
    for (size_t i = 0; i < pids.count && arguments->count == 0; i++) {
        const char *pid = pids.items[i];
        char *name = isdigit((unsigned char)*pid) ? sysfile_text("/proc/%s/comm", pid) : NULL;
        if (text_equal(name, program))
            read_arguments(pid, arguments);
        if (!names_mount(arguments, entry))
            text_list_free(arguments);
        free(name);
    }
    text_list_free(&pids);
}

static void add_store(struct fuse_facts *facts, const struct mount_table *table,
                      const struct mount_entry *entry, const char *directory)
{
    const struct mount_entry *store =
        directory[0] == '/' ? mount_table_find(table, directory, entry) : NULL;
    if (store)
        LIST_PUSH(facts->stores, store);
}

static void study_overlay(struct fuse_facts *facts, const struct mount_table *table,
                          const struct mount_entry *entry)
{
    struct text_list arguments = {0};
    struct text_list options = {0};
    find_arguments(entry, "fuse-overlayfs", &arguments);
    FOR_EACH (argument, arguments)
        text_split(argument + (text_starts(argument, "-o") ? 2 : 0), ",", &options);
    FOR_EACH (option, options)
        if (text_starts(option, "upperdir="))
            add_store(facts, table, entry, strchr(option, '=') + 1);
    if (text_list_has(&options, "fsync=0"))
        facts->drops_syncs = "fsync=0";
    else if (text_list_has(&options, "volatile"))
        facts->drops_syncs = "volatile";
    text_list_free(&options);
    text_list_free(&arguments);
}

// The branches are one argument, such as /mnt/disk*:/mnt/archive=RO.
static void study_branches(struct fuse_facts *facts, const struct mount_table *table,
                           const struct mount_entry *entry)
{
    struct text_list arguments = {0};
    struct text_list branches = {0};
    find_arguments(entry, "mergerfs", &arguments);
    for (size_t i = 1; i < arguments.count && branches.count == 0; i++)
        if (arguments.items[i][0] == '/' && !path_below(arguments.items[i], entry->path))
            text_split(arguments.items[i], ":", &branches);
    FOR_EACH (branch, branches) {
        branch[strcspn(branch, "=")] = '\0';
        const size_t before = facts->stores.count;
        FOR_EACH (other, *table)
            if (other != entry && fnmatch(branch, other->path, FNM_PATHNAME) == 0)
                LIST_PUSH(facts->stores, other);
        if (facts->stores.count == before && !strpbrk(branch, "*?["))
            add_store(facts, table, entry, branch);
        if (facts->stores.count == before) { // one unknown branch could be the one that is used
            facts->stores.count = 0;
            break;
        }
    }
    text_list_free(&branches);
    text_list_free(&arguments);
}

// bindfs, gocryptfs and others give the directory that they stand on as their source. In a
// container that may be a path of the host's, which is not here. Only a local disk is asked.
static void study_source(struct fuse_facts *facts, const struct mount_table *table,
                         const struct mount_entry *entry)
{
    add_store(facts, table, entry, entry->source);
    const struct mount_entry *store = facts->stores.count ? facts->stores.items[0] : NULL;
    if (store && !store->network && !text_starts(store->type, "fuse") &&
        !path_below(entry->source, entry->path) && !sysfile_exists("%s", entry->source))
        facts->stores.count = 0;
}

struct fuse_facts fuse_facts_of(const struct mount_table *table, const struct mount_entry *entry)
{
    struct fuse_facts facts = {0};
    if (text_equal(entry->type, "fuse.rclone"))
        facts.drops_syncs = "rclone"; // it uploads a file only some time after it is closed
    else if (text_equal(entry->type, "fuse.fuse-overlayfs"))
        study_overlay(&facts, table, entry);
    else if (text_equal(entry->type, "fuse.mergerfs"))
        study_branches(&facts, table, entry);
    else if (text_starts(entry->type, "fuse") && !entry->network &&
             !text_starts(entry->source, "/dev/"))
        study_source(&facts, table, entry);
    return facts;
}
