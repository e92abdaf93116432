#include "model/mount_path.h"

#include <string.h>

bool path_is_under(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    while (length > 0 && directory[length - 1] == '/')
        length--;
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

const struct mount *mount_holding(const struct machine *machine, const char *path)
{
    if (!path || path[0] != '/')
        return NULL;
    const struct mount *deepest = NULL;
    FOR_EACH (mount, machine->mounts)
        if (mount->path && path_is_under(path, mount->path) &&
            (!deepest || strlen(mount->path) > strlen(deepest->path)))
            deepest = mount;
    return deepest;
}
