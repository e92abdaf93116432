#include "process/helper.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/suspension.h"
#include "base/units.h"
#include "process/child.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// After Ctrl-C, a helper call that is merely tidying up still gets this long.
#define INTERRUPTED_SECONDS 0.5
#define TURN_MS 50

// It carries the descriptor, and is followed by the call's data and then its blob.
struct header {
    int status;
    size_t blob_length;
    struct error error;
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

int reply_send(const struct helper_call *call, int channel)
{
    struct header header = {0};
    header.status = call->run(call->data, &header.error);
    const struct blob blob = call->blob ? *call->blob : (struct blob){0};
    header.blob_length = blob.length;
    const int fd = call->fd && header.status == 0 ? *call->fd : -1;
    union descriptor_space space = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(space.bytes + CMSG_LEN(0), &fd, sizeof fd);
    const struct msghdr message = {.msg_iov = &(struct iovec){&header, sizeof header},
                                   .msg_iovlen = 1,
                                   .msg_control = &space,
                                   .msg_controllen = fd < 0 ? 0 : sizeof space};
    if (sendmsg(channel, &message, MSG_NOSIGNAL) == sizeof header &&
        file_write_all(channel, call->data, call->data_bytes) == 0)
        file_write_all(channel, blob.bytes, blob.length);
    return header.status;
}

struct reply_reader {
    const struct helper *helper;
    const struct helper_call *call;
    double grace_seconds;
    uint64_t start_ns, calm_ns; // the latter is the last time that no signal had been caught
    int fd;
    struct error *error;
};

// A stuck worker of its own can hold a dead child's end of the channel open.
static bool has_ended(pid_t pid)
{
    siginfo_t ending = {0};
    return waitid(P_PID, (id_t)pid, &ending, WEXITED | WNOHANG | WNOWAIT) < 0 || ending.si_pid;
}

static bool is_out_of_time(struct reply_reader *listener)
{
    if (listener->call->patient || !interrupt_signal())
        listener->calm_ns = clock_ns();
    if (seconds_since(listener->calm_ns) > listener->grace_seconds)
        error_set(listener->error, ERROR_UNFINISHED, "interrupted");
    else if (seconds_since(listener->start_ns) > listener->call->seconds)
        error_set(listener->error, ERROR_UNFINISHED, "no answer in %s",
                  format_seconds(listener->call->seconds).text);
    else
        return false;
    return true;
}

static enum helper_end receive(struct reply_reader *listener, void *into, size_t length)
{
    const int channel = listener->helper->channel;
    struct suspension suspension = {0};
    for (size_t done = 0; done < length;) {
        suspension_mark(&suspension);
        const bool ready = poll(&(struct pollfd){channel, POLLIN}, 1, TURN_MS) > 0;
        // The helper was stopped too, and is not late for that.
        if (suspension_since(&suspension, TURN_MS / 1e3) > 0)
            listener->start_ns = clock_ns();
        if (!ready && !has_ended(listener->helper->pid)) {
            progress_tick();
            if (is_out_of_time(listener))
                return HELPER_STALLED;
            continue;
        }
        union descriptor_space space;
        struct msghdr message = {.msg_iov = &(struct iovec){(char *)into + done, length - done},
                                 .msg_iovlen = 1,
                                 .msg_control = &space,
                                 .msg_controllen = sizeof space};
        const ssize_t got = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got <= 0) {
            error_set(listener->error, ERROR_OWN_LIMIT,
                      "a helper process was killed. Check `dmesg` for the out-of-memory killer.");
            return HELPER_FAILED;
        }
        if (message.msg_flags & MSG_CTRUNC) {
            error_set_limit(listener->error, EMFILE, "cannot take a file from a helper process");
            return HELPER_FAILED;
        }
        if (message.msg_controllen > 0)
            memcpy(&listener->fd, space.bytes + CMSG_LEN(0), sizeof listener->fd);
        done += (size_t)got;
    }
    return HELPER_DONE;
}

enum helper_end reply_receive(const struct helper *helper, const struct helper_call *call,
                              double grace_seconds, struct error *error)
{
    struct reply_reader listener = {helper, call, grace_seconds, clock_ns(), clock_ns(), -1, error};
    struct header header = {0};
    enum helper_end end = receive(&listener, &header, sizeof header);
    // Both land aside first, so that half an answer changes nothing.
    void *data = alloc_zeroed(call->data_bytes, 1);
    struct blob blob = {0};
    if (end == HELPER_DONE)
        end = receive(&listener, data, call->data_bytes);
    if (end == HELPER_DONE && header.blob_length) {
        blob = (struct blob){alloc_zeroed(header.blob_length + 1, 1), header.blob_length};
        end = receive(&listener, blob.bytes, blob.length);
    }
    if (end == HELPER_DONE && call->data_bytes)
        memcpy(call->data, data, call->data_bytes);
    free(data);
    if (end == HELPER_DONE && header.status < 0) {
        *error = header.error;
        end = HELPER_FAILED;
    }
    const bool done = end == HELPER_DONE;
    if (call->fd)
        *call->fd = done ? listener.fd : -1;
    if (!done && listener.fd >= 0)
        close(listener.fd);
    if (call->blob)
        *call->blob = done ? blob : (struct blob){0};
    if (!done || !call->blob)
        free(blob.bytes);
    return end;
}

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
