#include "observe/named_cgroup.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "model/mount_path.h"
#include "observe/cgroup_usage.h"
#include "topo/mount_table.h"

#include <string.h>

static bool is_named(const char *directory, const char *name)
{
    static const char *const suffixes[] = {"", ".service", ".scope", ".slice"};
    const char *last = strrchr(directory, '/') + 1;
    for (size_t i = 0; text_starts(last, name) && i < COUNT_OF(suffixes); i++)
        if (text_equal(last + strlen(name), suffixes[i]))
            return true;
    return false;
}

static void search_hierarchy(const char *top, const char *name, struct text_list *found)
{
    const char *below = path_below(name, top);
    const char *path = below ? below : name;
    char *directory = sysfile_resolve("%s/%s", top, path);
    if (directory && path_below(directory, top) && sysfile_exists("%s/cgroup.procs", directory))
        text_list_add(found, directory);
    free(directory);
    if (found->count > 0 || strchr(name, '/'))
        return;
    struct text_list all = {0};
    cgroup_subtree(top, &all);
    for (size_t i = 1; i < all.count; i++)
        if (is_named(all.items[i], name))
            text_list_add(found, all.items[i]);
    text_list_free(&all);
}

// Under v1 a name can be in several hierarchies. Those that systemd keeps hold every unit.
static bool tracks_units(const struct mount_entry *mount)
{
    return text_equal(mount->type, "cgroup2") || strstr(mount->options, "name=systemd");
}

int named_cgroup_find(const char *name, struct named_cgroup *cgroup, struct error *error)
{
    struct mount_table table = mount_table_read();
    struct text_list found = {0};
    size_t top = 0;
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (mount, table) {
            if (found.count > 0 || !*name || !text_starts(mount->type, "cgroup") ||
                tracks_units(mount) != (pass == 0))
                continue;
            search_hierarchy(mount->path, name, &found);
            top = strlen(mount->path);
        }
    }
    mount_table_free(&table);
    int status = 0;
    if (found.count == 0)
        status = REFUSE(error,
                        "cannot follow --cgroup %s: there is no such cgroup or running unit. Find "
                        "it with `systemd-cgls`, or in /proc/PID/cgroup.",
                        name);
    else if (found.count > 1)
        status = REFUSE(error, "--cgroup %s could be %s or %s. Give the whole path.", name,
                        found.items[0] + top, found.items[1] + top);
    else if (!found.items[0][top])
        status = REFUSE(error, "--cgroup %s holds every process. Name a cgroup below it.", name);
    else
        *cgroup = (struct named_cgroup){text_copy(found.items[0] + top), text_copy(found.items[0])};
    text_list_free(&found);
    return status;
}

void named_cgroup_members(const struct named_cgroup *cgroup, struct pid_list *pids)
{
    struct text_list all = {0};
    cgroup_subtree(cgroup->directory, &all);
    FOR_EACH (directory, all) {
        char *text = sysfile_text("%s/cgroup.procs", directory);
        pid_list_parse(text, pids);
        free(text);
    }
    text_list_free(&all);
}

void named_cgroup_free(struct named_cgroup *cgroup)
{
    free(cgroup->path);
    free(cgroup->directory);
    *cgroup = (struct named_cgroup){0};
}
