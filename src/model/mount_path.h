// Which mount holds a path, judged by names alone, so that it works on a saved result.
#pragma once

#include "model/machine.h"

// The rest of `path` ("" or "/...") if it is `directory` or lies under it, or NULL.
const char *path_below(const char *path, const char *directory);

// The file system that holds the path, also through a bind mount. NULL if there is none, or the
// path is not absolute.
const struct mount *mount_holding(const struct machine *machine, const char *path);

// Makes the heap string *where stand for `other` too: as DIRECTORY/* for the directory that holds
// both, or else as NULL.
void path_widen(char **where, const char *other);
