// Why a host dropped out, and what the user can do about it.
#include "jobs/hosts/agents.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "process/child.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_WAIT_SECONDS 0.25

// As shells use them.
#define STATUS_USAGE 2
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

bool remote_read_complaint(struct remote *remote)
{
    char fresh[sizeof remote->complaint];
    const ssize_t length = read(remote->process.errors, fresh, sizeof fresh - 1);
    if (length <= 0)
        return length < 0 && (errno == EAGAIN || errno == EINTR);
    const size_t held = strlen(remote->complaint);
    const size_t kept = MIN(held, sizeof fresh - 1 - (size_t)length);
    memmove(remote->complaint, remote->complaint + held - kept, kept);
    memcpy(remote->complaint + kept, fresh, (size_t)length);
    remote->complaint[kept + (size_t)length] = '\0';
    return true;
}

void remote_hang_up(const struct agents *agents, struct remote *remote)
{
    const struct launched *process = &remote->process;
    epoll_ctl(agents->poller, EPOLL_CTL_DEL, process->output, NULL);
    epoll_ctl(agents->poller, EPOLL_CTL_DEL, process->errors, NULL);
    if (process->input >= 0)
        close(process->input);
    close(process->output);
    close(process->errors);
    if (process->pid > 0)
        child_end(process->pid);
    remote->state = REMOTE_GONE;
}

static char *advice_for(const struct agents *agents, const char *host, enum host_state state)
{
    if (state == HOST_REFUSED)
        return NULL;
    if (state == HOST_LOST)
        return text_copy("The other hosts went on without it.");
    if (state == HOST_UNREACHABLE) {
        char *words = text_join(&agents->launcher.words, " ");
        char *command = host_substitute(words, host);
        const size_t last_word = strlen(agents->launcher.script ? "sh" : AGENT_COMMAND);
        char *advice = text_format("Check that `%.*s%s` works without asking anything.",
                                   (int)(strlen(command) - last_word), command,
                                   agents->launcher.script ? "true" : "--version");
        free(command);
        free(words);
        return advice;
    }
    const bool placed = agents->remote_path && strchr(agents->remote_path, '/');
    char *path = text_as_shell_word(placed ? agents->remote_path : "/usr/local/bin/");
    char *advice = text_format("Install ioceil " IOCEIL_VERSION " there from its package, or copy "
                               "this one (`scp \"$(command -v ioceil)\" %s:%s`) if the host has "
                               "the same libraries. If it is elsewhere, give --remote-path.",
                               host, path);
    free(path);
    return advice;
}

void agents_drop(struct agents *agents, struct remote *remote, enum host_state state,
                 const char *reason)
{
    static const char *const openings[] = {
        [HOST_UNREACHABLE] = "Cannot reach",
        [HOST_NO_BINARY] = "Cannot run ioceil on",
        [HOST_MISMATCHED] = "Cannot use the ioceil on",
        [HOST_REFUSED] = "Cannot measure on",
        [HOST_LOST] = "Lost",
    };
    char *advice = advice_for(agents, remote->name, state);
    const size_t length = strlen(reason);
    result_note(agents->result, SEVERITY_FAILURE, "peer-lost", remote->name, advice, "%s %s: %s%s",
                openings[state], remote->name, reason,
                length && strchr(".?", reason[length - 1]) ? "" : ".");
    free(advice);
    agents->result->complete = false;
    remote->record->state = state;
    remote_hang_up(agents, remote);
}

// The launcher's last line, or NULL.
static char *last_words(struct remote *remote)
{
    for (unsigned i = 0; i < 256 && remote_read_complaint(remote); i++)
        continue;
    struct text_list lines = {0};
    text_split(remote->complaint, "\r\n", &lines);
    char *last = lines.count ? text_copy(lines.items[lines.count - 1]) : NULL;
    text_list_free(&lines);
    return last;
}

// The exit status, or -1 if there is none.
static int await_exit(struct remote *remote)
{
    int status = W_EXITCODE(0, SIGKILL); // stands for an end without a status
    if (!child_wait_status(remote->process.pid, EXIT_WAIT_SECONDS, &status))
        return -1;
    remote->process.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// kubectl and srun say in words what a shell says by its status.
static enum host_state failure_to_start(int status, const char *words)
{
    if (status == STATUS_NOT_FOUND || status == STATUS_NOT_EXECUTABLE ||
        (words && (strstr(words, "executable file not found") || strstr(words, "execve()"))))
        return HOST_NO_BINARY;
    const bool ours = words && text_starts(words, "ioceil: ");
    return status == 0 || (status == STATUS_USAGE && ours) ? HOST_MISMATCHED : HOST_UNREACHABLE;
}

void agents_drop_ended(struct agents *agents, struct remote *remote)
{
    const int status = await_exit(remote);
    char *reason = last_words(remote);
    const bool inputless = status == 0 && remote->state == REMOTE_SYNCING;
    const enum host_state state = remote->state == REMOTE_LAUNCHED
                                      ? failure_to_start(status, reason)
                                  : inputless ? HOST_UNREACHABLE
                                              : HOST_LOST;
    if (inputless)
        text_set(&reason, "the launcher does not pass standard input on, as `ssh -n` and `kubectl "
                          "exec` without -i do not");
    else if (state == HOST_MISMATCHED && status == 0)
        text_set(&reason,
                 "it ended without answering, so it is another program, or was given no input");
    else if (state == HOST_LOST && !reason)
        reason = text_copy("its ioceil or its connection ended in the middle of the run");
    else if (!reason)
        reason = text_format("%s ended with status %d before ioceil answered",
                             agents->launcher.words.items[0], status);
    agents_drop(agents, remote, state, reason);
    free(reason);
}

void agents_drop_silent(struct agents *agents, struct remote *remote)
{
    const bool greeted = remote->state != REMOTE_LAUNCHED;
    char *words = last_words(remote);
    char *reason =
        text_format("no answer for %s%s%s%s",
                    format_seconds(round(10 * seconds_since(remote->heard_ns)) / 10).text,
                    greeted ? "" : " (--connect-time allows more)", words ? ", after: " : "",
                    words ? words : "");
    agents_drop(agents, remote, greeted ? HOST_LOST : HOST_UNREACHABLE, reason);
    free(reason);
    free(words);
}
