#include "jobs/hosts/launcher.h"

#include "base/file.h"
#include "base/text.h"
#include "jobs/hosts/host_list.h"
#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_PATH "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

static int split_words(const char *text, struct text_list *words, struct error *error)
{
    char quote = '\0';
    for (size_t length = 0; *(text += strspn(text, " \t\n")); text += length)
        LIST_PUSH(*words, text_read_shell_word(text, &length, &quote));
    return quote ? REFUSE(error, "--launcher: a %c is never closed. Add the other.", quote) : 0;
}

// ssh joins its words for a shell and srun does not, so no quoting is right for both. A path that
// would need some is sent to `sh` on standard input instead.
static void add_remote_command(struct launcher *launcher, const char *path)
{
    if (path[0] != '-' && !path[strspn(path, PLAIN_PATH)]) {
        text_list_add(&launcher->words, path);
        text_list_add(&launcher->words, AGENT_COMMAND);
        return;
    }
    const bool at_home = text_starts(path, "~/");
    const char *before = at_home ? "\"$HOME\"" : path[0] == '-' ? "./" : "";
    char *word = text_as_shell_word(path + at_home);
    launcher->script = text_format("exec %s%s " AGENT_COMMAND "\n", before, word);
    text_list_add(&launcher->words, "sh");
    free(word);
}

int launcher_prepare(struct launcher *launcher, const char *template, const char *remote_path,
                     struct error *error)
{
    *launcher = (struct launcher){0};
    template = template ? template : DEFAULT_LAUNCHER;
    if (!strstr(template, "{host}"))
        return REFUSE(error,
                      "--launcher: '%s' does not say where the host goes. Put {host} there, as in "
                      "'" DEFAULT_LAUNCHER "'.",
                      template);
    if (split_words(template, &launcher->words, error) < 0)
        return -1;
    add_remote_command(launcher, remote_path ? remote_path : "ioceil");
    return 0;
}

void launcher_free(struct launcher *launcher)
{
    text_list_free(&launcher->words);
    free(launcher->script);
}

enum {
    PIPE_INPUT,
    PIPE_OUTPUT,
    PIPE_ERRORS,
    PIPE_COUNT
};

struct launch {
    const struct launcher *launcher;
    const char *host;
    int pipes[PIPE_COUNT][2];
};

// It goes on ignoring Ctrl-C, so that the hosts' partial results can still come back through it.
// The channel closes at the exec, or carries the reason why that failed.
static void become_launcher(void *context, int channel)
{
    const struct launch *launch = context;
    struct text_list words = {0};
    FOR_EACH (word, launch->launcher->words)
        LIST_PUSH(words, host_substitute(word, launch->host));
    LIST_PUSH(words, NULL);
    signal(SIGPIPE, SIG_DFL);
    if (dup2(launch->pipes[PIPE_INPUT][0], STDIN_FILENO) >= 0 &&
        dup2(launch->pipes[PIPE_OUTPUT][1], STDOUT_FILENO) >= 0 &&
        dup2(launch->pipes[PIPE_ERRORS][1], STDERR_FILENO) >= 0 && words.items[0])
        execvp(words.items[0], words.items);
    const int cause = errno;
    file_write_all(channel, &cause, sizeof cause);
}

static int take(int *fd)
{
    const int taken = *fd;
    *fd = -1;
    fcntl(taken, F_SETFL, O_NONBLOCK);
    return taken;
}

int launcher_start(const struct launcher *launcher, const char *host, struct launched *launched,
                   struct error *error)
{
    struct launch launch = {launcher, host};
    int(*pipes)[2] = launch.pipes;
    size_t made = 0;
    while (made < PIPE_COUNT && pipe2(pipes[made], O_CLOEXEC) == 0)
        made++;
    int channel = -1;
    int cause = 0;
    pid_t pid = -1;
    if (made < PIPE_COUNT)
        error_set_limit(error, errno, "cannot make a pipe");
    else
        pid = child_start(become_launcher, &launch, &channel, error);
    if (pid > 0 && read(channel, &cause, sizeof cause) > 0) {
        child_end(pid);
        error_set(error, ERROR_REFUSED, "%s. Install it, or name another with --launcher.",
                  strerror(cause));
    } else if (pid > 0) {
        *launched = (struct launched){pid, take(&pipes[PIPE_INPUT][1]),
                                      take(&pipes[PIPE_OUTPUT][0]), take(&pipes[PIPE_ERRORS][0])};
    }
    if (pid > 0)
        close(channel);
    for (size_t i = 0; i < 2 * made; i++)
        if (pipes[i / 2][i % 2] >= 0)
            close(pipes[i / 2][i % 2]);
    if (pid > 0 && !cause)
        return 0;
    error_prefix(error, "cannot run %s to reach %s", launcher->words.items[0], host);
    return -1;
}
