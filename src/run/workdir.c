#include "run/workdir.h"

#include "base/clock.h"
#include "base/sysfile.h"
#include "process/child.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAKING_MS 4000
#define REMOVAL_TRIES 5

struct made {
    int error_number;
    char path[PATH_MAX];
};

// The clean-up process outlives its parent, and must not keep the parent's sockets or files open.
static void close_all_but(int kept)
{
    struct text_list names = {0};
    sysfile_set_root("");
    sysfile_list(&names, "/proc/self/fd");
    FOR_EACH (name, names) {
        const int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept)
            close(fd);
    }
    text_list_free(&names);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

_Noreturn static void run_clean_up_process(const char *parent, int channel)
{
    // A session of its own, so that a kill of the whole process group leaves it to tidy up.
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    close_all_but(channel);
    struct made made = {0};
    snprintf(made.path, sizeof made.path, "%s/.ioceil-XXXXXX", parent);
    made.error_number = mkdtemp(made.path) ? 0 : errno;
    send(channel, &made, sizeof made, MSG_NOSIGNAL);
    if (made.error_number)
        _exit(1);

    char byte;
    while (read(channel, &byte, 1) < 0 && errno == EINTR)
        continue;
    // A dying worker may still add a file behind the walk.
    for (int tries = 0; tries < REMOVAL_TRIES && access(made.path, F_OK) == 0; tries++) {
        clock_sleep_until(clock_ns() + (uint64_t)tries * 100 * NS_PER_MS);
        nftw(made.path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    }
    _exit(0);
}

static int await_directory(int channel, struct made *made)
{
    struct pollfd waiting = {channel, POLLIN};
    const int ready = poll(&waiting, 1, MAKING_MS);
    if (ready <= 0)
        return ready == 0 ? ETIMEDOUT : errno;
    return recv(channel, made, sizeof *made, 0) == sizeof *made ? made->error_number : ECHILD;
}

int workdir_make(struct workdir *workdir, const char *parent, struct error *error)
{
    *workdir = (struct workdir){0};
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return FAIL(error, "cannot make a socket: %s. Check `ulimit -n`.", strerror(errno));
    const pid_t clean_up = child_fork();
    if (clean_up == 0) {
        close(channel[0]);
        run_clean_up_process(parent, channel[1]);
    }
    int cause = clean_up < 0 ? errno : 0;
    close(channel[1]);
    struct made made = {0};
    if (!cause)
        cause = await_directory(channel[0], &made);
    *workdir = (struct workdir){.clean_up = clean_up, .channel = channel[0]};
    if (!cause) {
        memcpy(workdir->path, made.path, sizeof made.path);
        return 0;
    }
    workdir_remove(workdir, 0.1);
    const bool misnamed =
        cause == ENOENT || cause == ENOTDIR || cause == EACCES || cause == EROFS || cause == EPERM;
    error_set(
        error, misnamed ? ERROR_REFUSED : ERROR_UNFINISHED,
        "cannot make a scratch directory in %s: %s. Name a writable directory with free space.",
        parent, strerror(cause));
    return -1;
}

void workdir_remove(struct workdir *workdir, double seconds)
{
    if (workdir->clean_up == 0)
        return;
    // Unlike a close, this reaches the clean-up process even while a stuck child holds a copy.
    shutdown(workdir->channel, SHUT_WR);
    close(workdir->channel);
    if (workdir->clean_up > 0)
        child_wait(workdir->clean_up, seconds);
    *workdir = (struct workdir){0};
}
