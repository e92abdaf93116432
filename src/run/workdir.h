// A fresh private directory for tests that need named files. A clean-up process process makes it,
// and removes it with all that it holds when asked to or when ioceil dies, even by SIGKILL.
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

// All zeros is none.
struct workdir {
    char path[PATH_MAX];
    pid_t clean_up;
    int channel;
};

// Makes PARENT/.ioceil-XXXXXX with mode 0700.
int workdir_make(struct workdir *workdir, const char *parent, struct error *error);

// Waits at most `seconds`; on a stalled disk the clean-up process finishes when it can.
void workdir_remove(struct workdir *workdir, double seconds);
