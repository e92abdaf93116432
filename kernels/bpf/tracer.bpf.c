// The tracer's programs. src/observe/trace loads those whose tracepoints the kernel has.
// No program runs when a call begins: a thread's registers are read only if it blocks.
#include "kernels/bpf/spans.h"

// The kernel lets only programs with a GPL-compatible licence read its structures.
char licence[] SEC("license") = "Dual BSD/GPL";

#define CPU_OR_RETURN(cpu)                                                                         \
    struct cpu_state *const cpu = this_cpu(); /* NOLINT(bugprone-macro-parentheses) */             \
    if (!(cpu))                                                                                    \
    return 0

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the kernel's prototype

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    const struct task_struct *previous = (const struct task_struct *)arguments[1];
    const struct task_struct *next = (const struct task_struct *)arguments[2];
    __u64 now = 0;
    if (previous->pid)
        switch_out(cpu, (__u8)arguments[0], (__u32)previous->pid, &now);
    switch_in(cpu, (__u32)next->pid, now);
    return event_end(cpu, began_ns, now || cpu->tid);
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    const __u32 id = (__u32)((const struct task_struct *)arguments[0])->pid;
    struct thread_trace *thread = bpf_map_lookup_elem(&threads, &id);
    if (!thread) {
        const __u64 task = word_at((__u64)arguments);
        thread = adopt(cpu, (const struct task_struct *)task, TRACED_BLOCKED);
        if (thread)
            describe_wait(id, task, 0);
    }
    if (thread && thread->span.state == TRACED_BLOCKED)
        end_wait(cpu, thread, id);
    return event_end(cpu, began_ns, thread);
}

// Run once over all tasks, it finds the followed threads that are blocked and may never wake.
SEC("iter/task")
int find_blocked(struct bpf_iter__task *iterator)
{
    CPU_OR_RETURN(cpu);
    const __u64 address = word_at((__u64)iterator + bpf_core_field_offset(iterator->task));
    const struct task_struct *task = (const struct task_struct *)address;
    const __u32 id = (__u32)BPF_CORE_READ(task, pid), state = state_of(task);
    if (state && state != TASK_DEAD && !bpf_map_lookup_elem(&threads, &id) &&
        adopt(cpu, task, TRACED_BLOCKED))
        describe_wait(id, address, 0);
    return 0;
}

// Unlike the tracepoint for fork, this one also sees io_uring's workers.
SEC("tp_btf/task_newtask")
int on_new_task(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const struct task_struct *task = (const struct task_struct *)word_at((__u64)arguments);
    const __u32 parent = local_pid(current_task()), pid = local_pid(task);
    const __u64 *following = bpf_map_lookup_elem(&processes, &parent);
    const __u64 now = bpf_ktime_get_ns();
    if (!following && pid != parent) // its id may have been that of a process that was followed
        bpf_map_delete_elem(&processes, &pid);
    if (!following || (*following == FOLLOW_NEXT_CHILD && pid == parent))
        return 0;
    if (*following == FOLLOW_NEXT_CHILD)
        bpf_map_delete_elem(&processes, &parent);
    if (pid != parent)
        cpu->dropped += bpf_map_update_elem(&processes, &pid, &now, BPF_ANY) != 0;
    cpu->processes += pid != parent;
    if (window_start_ns())
        add_thread(cpu, task, TRACED_RUNNABLE, now);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_end(__u64 *arguments)
{
    const struct task_struct *task = current_task();
    const __u32 pid = local_pid(task);
    if (!BPF_CORE_READ(task, signal, live.counter))
        bpf_map_delete_elem(&processes, &pid);
    return 0;
}

// Every system call of the machine passes here, so the usual way through reads no map but one.
SEC("tp_btf/sys_exit")
int on_return(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const struct pt_regs___x86 *x86 = (const struct pt_regs___x86 *)arguments[0];
    const struct pt_regs___arm64 *arm64 = (const struct pt_regs___arm64 *)arguments[0];
    const __u64 number =
        bpf_core_field_exists(x86->orig_ax) ? x86->orig_ax : (__u64)arm64->syscallno;
    event_end(cpu, 0, cpu->tid);
    cpu->returns++;
    if (!registers_offset) {
        const struct task_struct *task = current_task();
        registers_offset = word_at((__u64)arguments) - (__u64)BPF_CORE_READ(task, stack);
    }
    if ((__s64)arguments[1] < 0 || number >= TRACED_CALLS)
        return 0;
    __u64 count = settings.counts[number];
    cpu->calls += cpu->tid != 0;
    if (count >= CALL_COUNTS) {
        cpu->moved = arguments[1] ? (__u8)count : COUNT_SENT;
        return 0;
    }
    if (count == COUNT_NONE || (!cpu->tid && count != COUNT_COMMITS))
        return 0;
    const struct call call = call_of(current_task());
    if (count == COUNT_COMMITS && settings.operands[number] == OPERAND_FD)
        count_commit((__u32)call.first);
    if (count == COUNT_OPENS && (is_descriptor(call.first) ? call.third : call.second) & O_CREAT)
        count = COUNT_CREATES;
    if (cpu->tid && call.number == number)
        cpu->counts[count]++;
    return 0;
}

static __always_inline int note_submission(const __u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const struct io_kiocb *request = (const struct io_kiocb *)word_at((__u64)arguments);
    if (cpu->tid && BPF_CORE_READ(request, opcode) == IORING_OP_FSYNC) {
        cpu->counts[COUNT_COMMITS]++;
        ring_commits++;
    }
    return event_end(cpu, 0, cpu->tid);
}

SEC("tp_btf/io_uring_submit_req")
int on_submission(__u64 *arguments)
{
    return note_submission(arguments);
}

// Its earlier name. Before Linux 5.19 the request was not its first argument, and it is not loaded.
SEC("tp_btf/io_uring_submit_sqe")
int on_submitted_entry(__u64 *arguments)
{
    return note_submission(arguments);
}

// An interrupt wakes a thread on the time of whichever task it has interrupted.
SEC("tp_btf/softirq_entry")
int on_softirq(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u32 vector = (__u32)arguments[0];
    cpu->softirq = vector == NET_RX_SOFTIRQ || vector == NET_TX_SOFTIRQ ? WAKER_NETWORK
                   : vector == TIMER_SOFTIRQ                            ? WAKER_TIMER
                                                                        : WAKER_KERNEL;
    return event_end(cpu, 0, cpu->tid);
}

SEC("tp_btf/softirq_exit")
int on_softirq_end(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    cpu->softirq = WAKER_NONE;
    return event_end(cpu, 0, cpu->tid);
}

// The tick is also where a thread is found that computes and never leaves its CPU.
SEC("tp_btf/hrtimer_expire_entry")
int on_timer(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u32 id = (__u32)bpf_get_current_pid_tgid();
    cpu->in_timer = true;
    event_end(cpu, 0, cpu->tid);
    if (cpu->tid || !id || bpf_map_lookup_elem(&threads, &id))
        return 0;
    const struct thread_trace *thread = adopt(cpu, current_task(), TRACED_RUNNING);
    if (thread)
        cpu->tid = thread->span.wait.tid;
    return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int on_timer_end(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    cpu->in_timer = false;
    return event_end(cpu, 0, cpu->tid);
}

// It fires just before the pause.
SEC("tp_btf/balance_dirty_pages")
int on_dirty_throttling(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    struct thread_trace *thread = current_thread(cpu);
    if (!thread)
        return 0;
    take_returns(cpu, thread);
    thread->throttled = true;
    return 0;
}

#define RECLAIM_PROGRAMS(kind)                                                                     \
    SEC("tp_btf/mm_vmscan_" #kind "_reclaim_begin") int on_##kind##_reclaim(__u64 *arguments)      \
    {                                                                                              \
        return set_reclaiming(true);                                                               \
    }                                                                                              \
    SEC("tp_btf/mm_vmscan_" #kind "_reclaim_end") int on_##kind##_reclaimed(__u64 *arguments)      \
    {                                                                                              \
        return set_reclaiming(false);                                                              \
    }

RECLAIM_PROGRAMS(direct)
RECLAIM_PROGRAMS(memcg)

static __always_inline int note_dirtier(const struct address_space *mapping)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    // A writer dirties page after page of one file. Now and then it renews its claim.
    const __u64 dirtied = mix(mapping ? mapping->host->i_ino : 0, bpf_get_current_pid_tgid());
    const bool repeated = dirtied == cpu->dirtied && cpu->turn % TIMED_EVENT_PERIOD != 1;
    cpu->dirtied = dirtied;
    if (mapping && !repeated && (any_is_watched() || current_is_followed()))
        claim(mapping->host, 0);
    return event_end(cpu, began_ns, cpu->tid);
}

SEC("tp_btf/writeback_dirty_folio")
int on_dirty_folio(__u64 *arguments)
{
    return note_dirtier((const struct address_space *)arguments[1]);
}

SEC("tp_btf/writeback_dirty_page")
int on_dirty_page(__u64 *arguments)
{
    return note_dirtier((const struct address_space *)arguments[1]);
}

// The bio is the last argument, of one or two.
SEC("tp_btf/block_bio_queue")
int on_request(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    count_request(word_at((__u64)arguments + settings.bio_argument * sizeof *arguments));
    return event_end(cpu, began_ns, cpu->tid);
}

SEC("tp_btf/block_rq_complete")
int on_request_end(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    const struct request *request = (const struct request *)word_at((__u64)arguments);
    const struct bio *bio = BPF_CORE_READ(request, bio);
    for (int i = 0; bio && i < MAX_BIOS_IN_REQUEST; i++) {
        time_request((__u64)bio);
        bio = BPF_CORE_READ(bio, bi_next);
    }
    return event_end(cpu, began_ns, cpu->tid);
}

// Of a device with no request queue, such as LVM's or md's.
SEC("tp_btf/block_bio_complete")
int on_bio_end(__u64 *arguments)
{
    CPU_OR_RETURN(cpu);
    const __u64 began_ns = event_begin(cpu);
    time_request(word_at((__u64)(arguments + 1)));
    return event_end(cpu, began_ns, cpu->tid);
}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
