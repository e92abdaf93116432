#include "process/helper.h"

#include "process/child.h"
#include "process/reply.h"

#include <unistd.h>

// After Ctrl-C, a helper call that is merely tidying up still gets this long.
#define INTERRUPTED_SECONDS 0.5

static void answer(void *call, int channel)
{
    reply_send(call, channel);
}

int helper_start(struct helper *helper, const struct helper_call *call, struct error *error)
{
    if (call->fd)
        *call->fd = -1;
    if (call->blob)
        *call->blob = (struct blob){0};
    helper->pid = child_start(answer, (void *)call, &helper->channel, error);
    return helper->pid < 0 ? -1 : 0;
}

enum helper_end helper_finish(const struct helper *helper, const struct helper_call *call,
                              struct error *error)
{
    const enum helper_end end = reply_receive(helper, call, INTERRUPTED_SECONDS, error);
    child_end(helper->pid);
    close(helper->channel);
    return end;
}

enum helper_end helper_call(const struct helper_call *call, struct error *error)
{
    struct helper helper;
    return helper_start(&helper, call, error) < 0 ? HELPER_FAILED
                                                  : helper_finish(&helper, call, error);
}

// The channel ends once the parent has let go, so that the last close happens here.
static void close_last(void *fd, int channel)
{
    char byte;
    if (read(channel, &byte, 1) == 0)
        close(*(int *)fd);
}

void helper_close(int fd, double seconds)
{
    int channel;
    const pid_t pid = child_start(close_last, &fd, &channel, &(struct error){0});
    close(fd);
    if (pid < 0)
        return;
    close(channel);
    child_wait(pid, seconds);
}
