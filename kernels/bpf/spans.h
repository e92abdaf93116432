// The life of a followed thread: running, runnable or blocked, and what ended each wait.
#pragma once

#include "kernels/bpf/requests.h"

static __always_inline __u32 state_of(const struct task_struct *task)
{
    const struct task_struct___old *old = (const struct task_struct___old *)task;
    return bpf_core_field_exists(old->state) ? (__u32)BPF_CORE_READ(old, state)
                                             : BPF_CORE_READ(task, __state);
}

// A wake-up from here would be dear, and could need the lock that the scheduler holds.
static __always_inline void send(struct cpu_state *cpu, void *record, __u64 size)
{
    cpu->dropped += bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP) != 0;
}

static __always_inline void enter_state(struct cpu_state *cpu, struct thread_trace *thread,
                                        enum traced_state state, __u64 now)
{
    struct span_record *span = &thread->span;
    if (now < span->start_ns)
        now = span->start_ns;
    if (span->state == TRACED_RUNNING) {
        thread->running_ns += now - span->start_ns;
        cpu->running_ns += now - span->start_ns;
    } else if (span->state == TRACED_RUNNABLE) {
        thread->runnable_ns += now - span->start_ns;
    }
    span->end_ns = now;
    if (now >> INSTANT_SHIFT != span->start_ns >> INSTANT_SHIFT)
        send(cpu, span, sizeof *span);
    span->start_ns = now;
    span->state = state;
}

static __always_inline struct thread_trace *add_thread(struct cpu_state *cpu,
                                                       const struct task_struct *task,
                                                       enum traced_state state, __u64 since_ns)
{
    const __u32 id = (__u32)BPF_CORE_READ(task, pid);
    struct thread_trace thread;
    __builtin_memset(&thread, 0, sizeof thread);
    thread.first_seen_ns = thread.span.start_ns = since_ns;
    thread.span.state = state;
    thread.call_counted = state == TRACED_BLOCKED; // that call began before it was traced
    thread.span.pid = local_pid(task);
    thread.span.wait.tid = local_id((__u64)task);
    bpf_core_read_str(thread.span.name, sizeof thread.span.name, &task->comm);
    cpu->dropped += bpf_map_update_elem(&threads, &id, &thread, BPF_ANY) != 0;
    return bpf_map_lookup_elem(&threads, &id);
}

// A thread that is first seen when it is woken has been blocked for as long as it could be seen.
static __always_inline struct thread_trace *
adopt(struct cpu_state *cpu, const struct task_struct *task, enum traced_state state)
{
    const __u32 pid = local_pid(task);
    const __u64 *since_ns = bpf_map_lookup_elem(&processes, &pid);
    if (!since_ns || *since_ns == FOLLOW_NEXT_CHILD)
        return NULL;
    const __u64 window_ns = window_start_ns();
    if (!window_ns)
        return NULL;
    const __u64 blocked_ns = *since_ns > window_ns ? *since_ns : window_ns;
    return add_thread(cpu, task, state, state == TRACED_BLOCKED ? blocked_ns : bpf_ktime_get_ns());
}

// With `file`, only sets the target to that.
__noinline int describe_wait(__u32 id, __u64 task_address, __u64 file)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    struct thread_trace *thread = bpf_map_lookup_elem(&threads, &id);
    if (!thread)
        return 0;
    struct wait_key *wait = &thread->span.wait;
    if (!file) {
        const struct call call = call_of(task);
        const __u32 state = state_of(task);
        wait->target = (struct target_record){0};
        wait->call = (__u16)call.number;
        wait->waker = WAKER_NONE;
        wait->flags = (state & TASK_UNINTERRUPTIBLE ? WAIT_IS_UNINTERRUPTIBLE : 0) |
                      (state & TASK_STOPPED_OR_TRACED ? WAIT_IS_STOPPED : 0) |
                      (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_IS_FOR_IO : 0);
        thread->epoll = 0;
        const struct io_kiocb *request = NULL;
        if (BPF_CORE_READ(task, flags) & PF_IO_WORKER) { // its registers are its creator's
            request = request_of_worker(task);
            const bool syncs = request && BPF_CORE_READ(request, opcode) == IORING_OP_FSYNC;
            wait->call = syncs ? CALL_IO_WORKER_SYNC : CALL_IO_WORKER;
        }
        const __u64 number = *(volatile __u16 *)&wait->call;
        const __u8 operand = number < TRACED_CALLS    ? settings.operands[number]
                             : number == CALL_UNKNOWN ? OPERAND_NONE
                                                      : OPERAND_REQUESTS;
        file = (__u64)(request ? BPF_CORE_READ(request, file)
                               : describe_operand(thread, task, &call, operand));
    }
    if (file)
        describe_file(thread, (const struct file *)file);
    return 0;
}

static __always_inline void begin_wait(struct cpu_state *cpu, struct thread_trace *thread, __u32 id)
{
    struct wait_key *wait = &thread->span.wait;
    const __u64 earlier = wait->target.id;
    describe_wait(id, (__u64)current_task(), 0);
    if (wait->target.kind == TARGET_LOCK && wait->target.id == earlier && thread->returns == 1)
        wait->flags |= WAIT_IS_REPEATED;
    if (thread->moved == COUNT_RECEIVED)
        wait->flags |= WAIT_HAS_REQUEST;
    thread->returns = 0;
    const __u64 number = wait->call;
    const __u8 operand = number < TRACED_CALLS ? settings.operands[number] : OPERAND_NONE;
    const bool for_disk = wait->flags & WAIT_IS_FOR_IO && wait->flags & WAIT_IS_UNINTERRUPTIBLE;
    if (for_disk || operand == OPERAND_REQUESTS)
        claim_io_cgroup();
    if (for_disk && wait->target.kind != TARGET_FILE) // as in sendfile or execve
        wait->target = thread->requested;
    if (number >=
        TRACED_CALLS) // a worker's commit is a new one if any was submitted since its last
        thread->call_counted =
            number == CALL_IO_WORKER_SYNC && thread->ring_commits == ring_commits;
    if (number == CALL_IO_WORKER_SYNC)
        thread->ring_commits = ring_commits;
    if (thread->span.reclaiming)
        wait->call = CALL_RECLAIM;
    else if (thread->throttled && wait->flags & WAIT_IS_FOR_IO)
        wait->call = CALL_DIRTY_THROTTLING;
    else if (!thread->call_counted && operand == OPERAND_WRITTEN_FD &&
             wait->target.flags & TARGET_IS_SYNCHRONOUS)
        cpu->counts[COUNT_COMMITS]++;
    thread->throttled = false;
}

static __always_inline enum waker_kind waker_of(const struct cpu_state *cpu,
                                                const struct wait_key *wait)
{
    if (cpu->in_timer)
        return WAKER_TIMER;
    // Loopback delivers on the sender's own time.
    const bool looped = cpu->softirq == WAKER_NETWORK && wait->target.flags & TARGET_IS_LOCAL;
    if (cpu->softirq && !looped)
        return cpu->softirq;
    if (cpu->tid)
        return WAKER_THREAD;
    const struct task_struct *task = current_task();
    if (BPF_CORE_READ(task, flags) & PF_KTHREAD)
        return looped ? WAKER_NETWORK : WAKER_KERNEL;
    return WAKER_PROCESS;
}

static __always_inline void end_wait(struct cpu_state *cpu, struct thread_trace *thread, __u32 id)
{
    struct span_record *span = &thread->span;
    const struct file *ready =
        thread->epoll ? ready_file((const struct eventpoll *)thread->epoll) : NULL;
    if (ready)
        describe_wait(id, 0, (__u64)ready);
    span->wait.waker = waker_of(cpu, &span->wait);
    span->waker_tid = cpu->tid;

    const __u64 now = bpf_ktime_get_ns();
    struct wait_sum added = {now - span->start_ns, !thread->call_counted, span->pid};
    struct wait_sum *sum = bpf_map_lookup_elem(&waits, &span->wait);
    if (sum) {
        sum->ns += added.ns;
        sum->calls += added.calls;
    } else {
        __builtin_memcpy(added.name, span->name, sizeof added.name);
        cpu->dropped += bpf_map_update_elem(&waits, &span->wait, &added, BPF_NOEXIST) != 0;
    }
    thread->call_counted = true;
    thread->wakeups++;
    enter_state(cpu, thread, TRACED_RUNNABLE, now);
}

// Returns from calls are noted on the CPU, which is cheaper than finding the thread.
static __always_inline void take_returns(struct cpu_state *cpu, struct thread_trace *thread)
{
    if (cpu->returns)
        thread->call_counted = thread->throttled = false;
    thread->returns += cpu->returns;
    thread->moved = cpu->moved ? cpu->moved : thread->moved;
    cpu->returns = 0;
}

static __always_inline void switch_out(struct cpu_state *cpu, bool preempted, __u32 id, __u64 *now)
{
    const struct task_struct *task = current_task();
    struct thread_trace *thread = bpf_map_lookup_elem(&threads, &id);
    const __u32 state = preempted ? 0 : state_of(task);
    if (!thread && state != TASK_DEAD)
        thread = adopt(cpu, task, TRACED_RUNNING);
    if (!thread) {
        if (state & TASK_UNINTERRUPTIBLE && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) &&
            any_is_watched())
            claim_io_cgroup();
        return;
    }
    *now = bpf_ktime_get_ns();
    cpu->tid = thread->span.wait.tid;
    take_returns(cpu, thread);
    bpf_core_read(thread->span.name, sizeof thread->span.name, &task->comm);
    enter_state(cpu, thread, state ? TRACED_BLOCKED : TRACED_RUNNABLE, *now);
    if (state == TASK_DEAD) {
        send(cpu, thread, sizeof *thread);
        bpf_map_delete_elem(&threads, &id);
    } else if (state) {
        begin_wait(cpu, thread, id);
    }
}

static __always_inline void switch_in(struct cpu_state *cpu, __u32 id, __u64 now)
{
    struct thread_trace *thread = id ? bpf_map_lookup_elem(&threads, &id) : NULL;
    cpu->tid = thread ? thread->span.wait.tid : 0;
    cpu->returns = cpu->moved = 0;
    if (!thread)
        return;
    // It was woken on its way to sleep, before it had left its CPU.
    if (thread->span.state == TRACED_BLOCKED)
        thread->span.state = TRACED_RUNNABLE;
    enter_state(cpu, thread, TRACED_RUNNING, now ? now : bpf_ktime_get_ns());
}

static __always_inline int set_reclaiming(bool reclaiming)
{
    struct cpu_state *cpu = this_cpu();
    struct thread_trace *thread = cpu ? current_thread(cpu) : NULL;
    if (thread) {
        enter_state(cpu, thread, TRACED_RUNNING, bpf_ktime_get_ns());
        thread->span.reclaiming = reclaiming;
    }
    return 0;
}
