#include "kernels/object.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

const char *const layout_names[] = {"flat", "ocfl", NULL};

struct object_path object_path(const char *format, ...)
{
    struct object_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

int object_sync_directory(int fd)
{
    // Some network and FUSE file systems cannot sync a directory, and say EINVAL.
    return fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
}
