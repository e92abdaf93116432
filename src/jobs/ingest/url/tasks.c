#include "jobs/ingest/url/tasks.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define STACK_BYTES ((size_t)256 << 10)
#define GUARD_BYTES ((size_t)64 << 10) // a whole page on any machine
#define NEVER UINT64_MAX
#define MAX_WAIT_MS 1000

struct http_task {
    ucontext_t context;
    uint64_t due_ns; // when it runs next
    CURLcode outcome;
};

struct task_loop {
    task_function *function;
    void *context;
    struct http_task *tasks, *running;
    unsigned count, unfinished;
    ucontext_t home;

    CURLM *multi;
    LIST(struct pollfd) sockets, ready;
    uint64_t timer_ns; // libcurl's own
};

static _Thread_local struct task_loop *loop;

static void yield_until(uint64_t due_ns)
{
    loop->running->due_ns = due_ns;
    swapcontext(&loop->running->context, &loop->home);
}

void task_sleep_until(uint64_t ns)
{
    (loop ? yield_until : clock_sleep_until)(ns);
}

CURLcode task_perform(CURL *handle)
{
    if (!loop)
        return curl_easy_perform(handle);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, loop->running);
    if (curl_multi_add_handle(loop->multi, handle) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    yield_until(NEVER);
    curl_multi_remove_handle(loop->multi, handle);
    return loop->running->outcome;
}

// poll and not epoll, which would take two more system calls for each request.
static int watch_socket(CURL *handle, curl_socket_t fd, int wanted, void *context, void *own)
{
    (void)handle, (void)context, (void)own;
    for (size_t i = loop->sockets.count; i-- > 0;)
        if (loop->sockets.items[i].fd == fd)
            loop->sockets.items[i] = loop->sockets.items[--loop->sockets.count];
    if (wanted != CURL_POLL_REMOVE)
        LIST_PUSH(loop->sockets, {fd, (short)((wanted & CURL_POLL_IN ? POLLIN : 0) |
                                              (wanted & CURL_POLL_OUT ? POLLOUT : 0))});
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi, (void)context;
    loop->timer_ns = milliseconds < 0 ? NEVER : clock_ns() + (uint64_t)milliseconds * NS_PER_MS;
    return 0;
}

static void act(curl_socket_t fd, int events)
{
    int unused;
    curl_multi_socket_action(loop->multi, fd, events, &unused);
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &unused));) {
        struct http_task *task;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&task);
        task->outcome = message->data.result;
        task->due_ns = 0;
    }
}

static void await_sockets(uint64_t until_ns)
{
    const uint64_t wait_ns = until_ns - MIN(clock_ns(), until_ns);
    const int milliseconds = (int)howmany(MIN(wait_ns, MAX_WAIT_MS * NS_PER_MS), NS_PER_MS);
    if (poll(loop->sockets.items, loop->sockets.count, milliseconds) <= 0)
        return;
    // Acting on a socket changes the list.
    loop->ready.count = 0;
    FOR_EACH (socket, loop->sockets)
        if (socket.revents)
            LIST_PUSH(loop->ready, socket);
    FOR_EACH (socket, loop->ready)
        act(socket.fd, (socket.revents & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
                           (socket.revents & POLLOUT ? CURL_CSELECT_OUT : 0) |
                           (socket.revents & POLLERR ? CURL_CSELECT_IN | CURL_CSELECT_OUT : 0));
}

// Returns when the next task is due.
static uint64_t run_due_tasks(void)
{
    const uint64_t now_ns = clock_ns();
    for (struct http_task *task = loop->tasks; task < loop->tasks + loop->count; task++) {
        if (task->due_ns > now_ns)
            continue;
        loop->running = task;
        swapcontext(&loop->home, &task->context);
    }
    if (loop->timer_ns <= clock_ns()) {
        loop->timer_ns = NEVER;
        act(CURL_SOCKET_TIMEOUT, 0);
    }
    uint64_t next_ns = loop->timer_ns;
    for (size_t i = 0; i < loop->count; i++)
        next_ns = MIN(next_ns, loop->tasks[i].due_ns);
    return next_ns;
}

static void start_task(void)
{
    loop->function(loop->context, (unsigned)(loop->running - loop->tasks));
    loop->unfinished--;
    yield_until(NEVER);
}

static void give_stack(struct http_task *task, char *stack)
{
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    getcontext(&task->context);
    task->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&task->context, start_task, 0);
}

static void run_loop(char *stacks)
{
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    // A connection for each task, also where HTTP/2 would let them share one.
    curl_multi_setopt(loop->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)loop->count);
    for (size_t i = 0; i < loop->count; i++)
        give_stack(&loop->tasks[i], stacks + i * STACK_BYTES);
    for (uint64_t next_ns; next_ns = run_due_tasks(), loop->unfinished;)
        await_sockets(next_ns);
}

int tasks_run(task_function *function, void *context, unsigned count, struct error *error)
{
    char *stacks = mmap(NULL, count * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED)
        return FAIL(error, "cannot get memory for %u connections: %s. Use fewer --workers.", count,
                    strerror(errno));
    loop = alloc_zeroed(1, sizeof *loop);
    *loop = (struct task_loop){function,
                               context,
                               alloc_zeroed(count, sizeof(struct http_task)),
                               .count = count,
                               .unfinished = count,
                               .multi = curl_multi_init(),
                               .timer_ns = NEVER};
    const bool started = loop->multi != NULL;
    if (started)
        run_loop(stacks);
    curl_multi_cleanup(loop->multi);
    free(loop->sockets.items);
    free(loop->ready.items);
    free(loop->tasks);
    free(loop);
    loop = NULL;
    munmap(stacks, count * STACK_BYTES);
    return started ? 0 : FAIL(error, "cannot set up libcurl. Check the free memory.");
}
