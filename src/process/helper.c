#include "process/helper.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/units.h"
#include "process/child.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

// After Ctrl-C, a helper call that is merely tidying up still gets this long.
#define INTERRUPTED_SECONDS 0.5

struct helper_reply {
    int status;
    struct error error;
    _Alignas(max_align_t) char data[];
};

// One byte, with room for a descriptor.
struct envelope {
    char byte;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void envelope_init(struct envelope *envelope)
{
    *envelope = (struct envelope){
        .part = {&envelope->byte, 1},
        .message = {.msg_iov = &envelope->part,
                    .msg_iovlen = 1,
                    .msg_control = envelope->control,
                    .msg_controllen = sizeof envelope->control},
    };
}

_Noreturn static void serve_call(const struct helper_call *call, struct helper_reply *reply,
                                 int channel)
{
    int fd = -1;
    reply->status = call->run(call->data, &fd, &reply->error);
    if (call->data_bytes)
        memcpy(reply->data, call->data, call->data_bytes);
    struct envelope envelope;
    envelope_init(&envelope);
    struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (fd < 0)
        envelope.message.msg_controllen = 0;
    _exit(sendmsg(channel, &envelope.message, MSG_NOSIGNAL) < 0);
}

static bool await_reply(const struct helper_call *call, int channel, struct error *error)
{
    const uint64_t start = clock_ns();
    struct pollfd waiting = {channel, POLLIN};
    while (poll(&waiting, 1, 50) <= 0) {
        progress_tick();
        if (!call->patient && interrupt_signal() && seconds_since(start) > INTERRUPTED_SECONDS) {
            error_set(error, ERROR_UNFINISHED, "interrupted");
            return false;
        }
        if (seconds_since(start) > call->seconds) {
            error_set(error, ERROR_UNFINISHED, "no answer in %s",
                      format_seconds(call->seconds).text);
            return false;
        }
    }
    return true;
}

static enum helper_end collect(const struct helper_call *call, const struct helper_reply *reply,
                               int channel, int *fd, struct error *error)
{
    if (!await_reply(call, channel, error))
        return HELPER_STALLED;
    struct envelope envelope;
    envelope_init(&envelope);
    if (!fd)
        envelope.message.msg_controllen = 0;
    if (recvmsg(channel, &envelope.message, MSG_CMSG_CLOEXEC) != 1) {
        error_set(error, ERROR_UNFINISHED, "a helper process was killed. Check `dmesg` for why.");
        return HELPER_FAILED;
    }
    const struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    if (fd && header)
        memcpy(fd, CMSG_DATA(header), sizeof *fd);
    if (call->data_bytes)
        memcpy(call->data, reply->data, call->data_bytes);
    if (reply->status == 0)
        return HELPER_DONE;
    *error = reply->error;
    return HELPER_FAILED;
}

enum helper_end helper_call(const struct helper_call *call, int *fd, struct error *error)
{
    const size_t bytes = sizeof(struct helper_reply) + call->data_bytes;
    struct helper_reply *reply =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int channel[2] = {-1, -1};
    pid_t pid = -1;
    if (reply != MAP_FAILED && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0)
        pid = child_fork();
    if (pid == 0)
        serve_call(call, reply, channel[1]);
    if (pid < 0)
        error_set(error, ERROR_UNFINISHED, "cannot start a helper process: %s. Check `ulimit -a`.",
                  strerror(errno));
    if (channel[1] >= 0)
        close(channel[1]);
    if (fd)
        *fd = -1;
    const enum helper_end end =
        pid > 0 ? collect(call, reply, channel[0], fd, error) : HELPER_FAILED;
    if (pid > 0)
        child_end(pid);
    if (channel[0] >= 0)
        close(channel[0]);
    if (reply != MAP_FAILED)
        munmap(reply, bytes);
    return end;
}

void helper_close(int fd, double seconds)
{
    int released[2];
    if (pipe(released) < 0) {
        close(fd);
        return;
    }
    const pid_t pid = child_fork();
    if (pid == 0) {
        // The pipe ends once the parent has let go, so that the last close happens here.
        char byte;
        close(released[1]);
        _exit(read(released[0], &byte, 1) < 0 || close(fd) < 0);
    }
    close(fd);
    close(released[0]);
    close(released[1]);
    if (pid > 0)
        child_wait(pid, seconds);
}
