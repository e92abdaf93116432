// A fresh private directory for tests that need named files. A clean-up process makes it, and
// removes it with all that it holds when asked to or when ioceil dies, even by SIGKILL.
#pragma once

#include "process/cleanup.h"

#include <limits.h>

// All zeros is none.
struct workdir {
    char path[PATH_MAX];
    struct cleanup cleanup;
};

// Makes PARENT/.ioceil-XXXXXX with mode 0700.
int workdir_make(struct workdir *workdir, const char *parent, struct error *error);

// Waits at most `seconds`; on a stalled disk the clean-up process finishes when it can.
void workdir_remove(struct workdir *workdir, double seconds);
