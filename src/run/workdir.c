#include "run/workdir.h"

#include "base/clock.h"
#include "run/scratch_directory.h"
#include "topo/volume.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAKING_SECONDS 4
#define REMOVAL_TRIES 5

// The clean-up process's copy.
struct making {
    char path[PATH_MAX];
    int mark;
};

static int make_directory(void *data, struct error *error)
{
    struct making *making = data;
    if (mkdtemp(making->path)) {
        making->mark = scratch_directory_mark(making->path, volume_of(making->path, error));
        return 0;
    }
    const bool misnamed =
        errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == EROFS || errno == EPERM;
    error_set(error, misnamed ? ERROR_REFUSED : ERROR_UNFINISHED,
              "%s. Name a writable directory with free space.", strerror(errno));
    return -1;
}

static int remove_directory(void *data, bool abandoned, struct error *error)
{
    (void)abandoned;
    const struct making *making = data;
    if (making->mark >= 0)
        close(making->mark);
    double bytes = 0;
    // A dying worker may still add a file behind the walk, or hold one open on a server.
    for (int tries = 1; tries <= REMOVAL_TRIES; tries++) {
        if (scratch_directory_remove(making->path, &bytes))
            return 0;
        clock_sleep_until(clock_ns() + (uint64_t)tries * 100 * NS_PER_MS);
    }
    return FAIL(error, "%s could not be removed.", making->path);
}

int workdir_make(struct workdir *workdir, const char *parent, struct error *error)
{
    struct making making = {0};
    snprintf(making.path, sizeof making.path, "%s/" SCRATCH_PREFIX "XXXXXX", parent);
    const struct cleanup_plan plan = {make_directory, remove_directory, &making, sizeof making,
                                      MAKING_SECONDS};
    if (cleanup_start(&workdir->cleanup, &plan, error) == 0) {
        memcpy(workdir->path, making.path, sizeof making.path);
        return 0;
    }
    *workdir = (struct workdir){0};
    error_prefix(error, "cannot make a scratch directory in %s", parent);
    return -1;
}

void workdir_remove(struct workdir *workdir, double seconds)
{
    cleanup_finish(&workdir->cleanup, seconds, &(struct error){0});
    *workdir = (struct workdir){0};
}
