// A fresh private directory for tests that need named files. A janitor process makes it, and
// removes it with all that it holds when asked to or when ioceil dies, even by SIGKILL.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

// All zeros is none.
struct workdir {
    char path[PATH_MAX];
    pid_t janitor;
    int channel;
};

// Makes PARENT/.ioceil-XXXXXX with mode 0700.
int workdir_make(struct workdir *workdir, const char *parent, struct error *error);

// Waits at most `seconds`; on a stalled disk the janitor finishes when it can.
void workdir_remove(struct workdir *workdir, double seconds);
