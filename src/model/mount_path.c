#include "model/mount_path.h"

#include "base/text.h"

#include <string.h>

const char *path_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    while (length > 0 && directory[length - 1] == '/')
        length--;
    if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}

// The length of its deepest mount point that holds the path, or 0.
static size_t depth_in(const struct mount *mount, const char *path)
{
    size_t depth = mount->path && path_below(path, mount->path) ? strlen(mount->path) : 0;
    FOR_EACH (other, mount->other_paths)
        depth = MAX(depth, path_below(path, other) ? strlen(other) : 0);
    return depth;
}

const struct mount *mount_holding(const struct machine *machine, const char *path)
{
    if (!path || path[0] != '/')
        return NULL;
    const struct mount *deepest = NULL;
    FOR_EACH (mount, machine->mounts)
        if (mount->path && depth_in(mount, path) > (deepest ? depth_in(deepest, path) : 0))
            deepest = mount;
    return deepest;
}

void path_widen(char **where, const char *other)
{
    if (text_equal(*where, other))
        return;
    size_t shared = 0;
    for (size_t i = 0; *where && other && (*where)[i] && (*where)[i] == other[i]; i++)
        if (other[i] == '/')
            shared = i + 1;
    char *directory = shared && other[0] == '/' ? text_format("%.*s*", (int)shared, other) : NULL;
    free(*where);
    *where = directory;
}
