#include "process/cleanup.h"

#include "base/interrupt.h"
#include "process/child.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define INTERRUPTED_MAKING_SECONDS 0.5
#define INTERRUPTED_REMOVING_SECONDS 3.0
#define EXITING_SECONDS 0.25

struct cleanup_removal {
    const struct cleanup_plan *plan;
    bool abandoned;
};

static int remove_call(void *data, struct error *error)
{
    const struct cleanup_removal *removal = data;
    return removal->plan->remove(removal->plan->data, removal->abandoned, error);
}

static struct helper_call making_call(const struct cleanup_plan *plan)
{
    return (struct helper_call){plan->make, plan->data, plan->data_bytes, plan->making_seconds};
}

static void clean_up(void *context, int channel)
{
    const struct cleanup_plan *plan = context;
    // A session of its own, so that a kill of the whole process group leaves it to tidy up.
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    child_close_all_but(channel);
    const struct helper_call making = making_call(plan);
    if (plan->make && reply_send(&making, channel) < 0)
        return;
    // A byte says that the run ended in good order.
    char byte;
    ssize_t got;
    while ((got = read(channel, &byte, 1)) < 0 && errno == EINTR)
        continue;
    reply_send(&(struct helper_call){remove_call, &(struct cleanup_removal){plan, got != 1}},
               channel);
}

int cleanup_start(struct cleanup *cleanup, const struct cleanup_plan *plan, struct error *error)
{
    *cleanup = (struct cleanup){0};
    struct helper process;
    process.pid = child_start(clean_up, (void *)plan, &process.channel, error);
    if (process.pid < 0)
        return -1;
    const struct helper_call making = making_call(plan);
    if (!plan->make ||
        reply_receive(&process, &making, INTERRUPTED_MAKING_SECONDS, error) == HELPER_DONE) {
        cleanup->process = process;
        return 0;
    }
    close(process.channel);
    child_wait(process.pid, EXITING_SECONDS);
    return -1;
}

enum helper_end cleanup_finish(struct cleanup *cleanup, double seconds, struct error *error)
{
    const struct helper process = cleanup->process;
    *cleanup = (struct cleanup){0};
    if (!process.pid)
        return HELPER_DONE;
    if (!interrupt_signal())
        send(process.channel, "", 1, MSG_NOSIGNAL);
    // Unlike a close, this reaches the process even while a stuck child holds a copy.
    shutdown(process.channel, SHUT_WR);
    const enum helper_end end = reply_receive(&process, &(struct helper_call){.seconds = seconds},
                                              INTERRUPTED_REMOVING_SECONDS, error);
    close(process.channel);
    if (end != HELPER_STALLED)
        child_wait(process.pid, EXITING_SECONDS);
    return end;
}
