#include "jobs/explain/launch.h"

#include "process/oom.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

pid_t launch_command(const char *const *words, size_t count, bool divert_output,
                     struct error *error)
{
    char **argv = alloc_zeroed(count + 1, sizeof *argv);
    memcpy(argv, words, count * sizeof *argv);

    // ioceil ignores these, and a pipeline that inherited that would not end as it should.
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    sigaddset(&restored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (divert_output)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

    pid_t pid;
    oom_rank_self(OOM_INHERITED);
    const int failure = posix_spawnp(&pid, words[0], &actions, &attributes, argv, environ);
    oom_rank_self(OOM_PARENT);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(argv);
    if (!failure)
        return pid;
    const char *remedy = "Check its name, its permissions and PATH.";
    if (failure == ENOENT && strpbrk(words[0], " |;>"))
        remedy = "For a pipeline or other shell syntax, write -- sh -c '...'.";
    else if (failure == ENOEXEC)
        remedy = "Give the script a #! line, or write -- sh SCRIPT.";
    return REFUSE(error, "cannot run '%s': %s. %s", words[0], strerror(failure), remedy);
}
