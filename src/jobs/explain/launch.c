#include "jobs/explain/launch.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/oom.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#define SURVIVORS_NAMED 8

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

void launch_signal_descendants(pid_t root, int sent)
{
    struct pid_list pids = {0};
    LIST_PUSH(pids, root);
    for (size_t i = 0; i < pids.count; i++)
        thread_children(pids.items[i], pids.items[i], &pids);
    FOR_EACH (pid, pids)
        kill(pid, sent);
    free(pids.items);
}

void launch_note_survivors(struct result *result, const char *name, const struct pid_list *pids,
                           double grace_seconds)
{
    char *names = NULL;
    size_t count = 0;
    const uint64_t deadline_ns = clock_ns() + ns_of(grace_seconds);
    FOR_EACH (pid, *pids) {
        struct task_status status;
        bool running = process_is_running(pid, &status);
        while (running && clock_ns() < deadline_ns) {
            clock_sleep_until(clock_ns() + 5 * NS_PER_MS);
            running = process_is_running(pid, &status);
        }
        if (running && ++count <= SURVIVORS_NAMED)
            text_append(&names, "%s%d", names ? ", " : "", pid);
    }
    if (count > SURVIVORS_NAMED)
        text_append(&names, " and %zu more", count - SURVIVORS_NAMED);
    if (count)
        result_note(result, SEVERITY_WARNING, "left-running", name,
                    "Follow one with --pid, or end it with kill.",
                    "%s %s of the command ran on after the recording, which does not cover %s "
                    "later work.",
                    count > 1 ? "Processes" : "Process", names, count > 1 ? "their" : "its");
    free(names);
}

char *launch_command_line(const char *const *words, size_t count)
{
    char *name = NULL;
    for (size_t i = 0; i < count; i++) {
        char *word = text_as_shell_word(words[i]);
        text_append(&name, "%s%s", i ? " " : "", word);
        free(word);
    }
    return name;
}
