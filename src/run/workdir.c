#include "run/workdir.h"

#include "base/clock.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAKING_SECONDS 4
#define REMOVAL_TRIES 5

static int make_directory(void *path, struct error *error)
{
    if (mkdtemp(path))
        return 0;
    const bool misnamed =
        errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == EROFS || errno == EPERM;
    error_set(error, misnamed ? ERROR_REFUSED : ERROR_UNFINISHED,
              "%s. Name a writable directory with free space.", strerror(errno));
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

static int remove_directory(void *path, bool abandoned, struct error *error)
{
    (void)abandoned;
    (void)error;
    // A dying worker may still add a file behind the walk.
    for (int tries = 0; tries < REMOVAL_TRIES && access(path, F_OK) == 0; tries++) {
        clock_sleep_until(clock_ns() + (uint64_t)tries * 100 * NS_PER_MS);
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    }
    return 0;
}

int workdir_make(struct workdir *workdir, const char *parent, struct error *error)
{
    snprintf(workdir->path, sizeof workdir->path, "%s/.ioceil-XXXXXX", parent);
    const struct cleanup_plan plan = {make_directory, remove_directory, workdir->path,
                                      sizeof workdir->path, MAKING_SECONDS};
    if (cleanup_start(&workdir->cleanup, &plan, error) == 0)
        return 0;
    *workdir = (struct workdir){0};
    error_prefix(error, "cannot make a scratch directory in %s", parent);
    return -1;
}

void workdir_remove(struct workdir *workdir, double seconds)
{
    cleanup_finish(&workdir->cleanup, seconds, &(struct error){0});
    *workdir = (struct workdir){0};
}
