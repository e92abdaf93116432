#include "process/child.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/progress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define DYING_SECONDS 0.25

static pid_t child_fork(void)
{
    const pid_t parent = getpid();
    fflush(NULL);
    const pid_t pid = fork();
    if (pid != 0)
        return pid;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    progress_set_display(NULL);
    const int nothing = open("/dev/null", O_RDWR);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (nothing < 0 || dup2(nothing, stream) < 0)
            close(stream);
    if (nothing > STDERR_FILENO)
        close(nothing);
    return 0;
}

pid_t child_start(child_main *run, void *context, int *channel, struct error *error)
{
    int ends[2] = {-1, -1};
    const bool joined = !channel || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    const pid_t pid = joined ? child_fork() : -1;
    if (pid == 0) {
        if (channel)
            close(ends[0]);
        run(context, ends[1]);
        _exit(0);
    }
    if (pid < 0)
        error_set_limit(error, errno, "cannot start a process");
    if (channel && joined) {
        close(ends[1]);
        if (pid < 0)
            close(ends[0]);
        else
            *channel = ends[0];
    }
    return pid;
}

void child_close_all_but(int kept)
{
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept && fd != dirfd(listing))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

bool child_wait_status(pid_t pid, double seconds, int *status)
{
    const uint64_t deadline = clock_ns() + ns_of(seconds);
    for (uint64_t pause = NS_PER_MS / 10;; pause = MIN(pause * 3 / 2, 5 * NS_PER_MS)) {
        const pid_t reaped = waitpid(pid, status, WNOHANG);
        if (reaped == pid || (reaped < 0 && errno == ECHILD))
            return true;
        if (clock_ns() >= deadline)
            return false;
        clock_sleep_until(clock_ns() + pause);
    }
}

bool child_wait(pid_t pid, double seconds)
{
    return child_wait_status(pid, seconds, NULL);
}

void child_end(pid_t pid)
{
    kill(pid, SIGKILL);
    child_wait(pid, DYING_SECONDS);
}

void *child_shared_memory(size_t bytes, struct error *error)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    error_set_limit(error, errno, "cannot get memory to share with a process");
    return NULL;
}
