// The tracer's maps, and what every program needs: who a task is, and what the event cost.
#pragma once

#include "kernels/bpf/kernel_types.h"
#include "kernels/bpf/records.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_PID_NAMESPACE_DEPTH 8
// An event that seems longer was interrupted, or its virtual CPU was.
#define LONGEST_EVENT_NS 20000
#define X86_COMPAT_SEGMENT 0x23
#define ARM64_COMPAT_MODE 0x10

#define MAP(name, kind, key_type, value_type, entries)                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(max_entries, entries);                                                              \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps") // NOLINT(bugprone-macro-parentheses)

struct owner_record {
    struct io_owner owner;
    __u64 at_ns;
};

struct request_record {
    struct io_key key;
    __u64 start_ns, weight;
};

const volatile struct trace_settings settings SEC(".rodata.settings");

MAP(processes, HASH, __u32, __u64, 16384);             // since when each is followed
MAP(devices, HASH, __u32, __u8, 1024);                 // on which everyone's requests count
MAP(threads, HASH, __u32, struct thread_trace, 16384); // by the id in the first pid namespace
MAP(cpus, PERCPU_ARRAY, __u32, struct cpu_state, 1);
MAP(window, ARRAY, __u32, __u64, 1); // since when threads are traced, or 0 in a pause
MAP(waits, HASH, struct wait_key, struct wait_sum, 16384);
MAP(names, LRU_HASH, __u64, struct name_record, 4096);
MAP(name_scratch, PERCPU_ARRAY, __u32, struct name_record, 1);
MAP(io, HASH, struct io_key, struct io_sum, 4096);
MAP(owners, LRU_HASH, __u64, struct owner_record, 16384); // by an inode, I/O cgroup or disk
MAP(requests, LRU_HASH, __u64, struct request_record, 8192);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} ring SEC(".maps");

// Where a task's user registers are on its kernel stack. The first system call to return shows it.
static __u64 registers_offset;

// How many the followed threads have submitted through io_uring.
static __u32 ring_commits;

struct call {
    __u32 number;
    __u64 first, second, third;
};

static __always_inline struct cpu_state *this_cpu(void)
{
    const __u32 zero = 0;
    return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct thread_trace *current_thread(const struct cpu_state *cpu)
{
    const __u32 id = (__u32)bpf_get_current_pid_tgid();
    return cpu->tid ? bpf_map_lookup_elem(&threads, &id) : NULL;
}

// Reading the clock for every event would be much of the cost that it measures.
static __always_inline __u64 event_begin(struct cpu_state *cpu)
{
    return ++cpu->turn % TIMED_EVENT_PERIOD ? 0 : bpf_ktime_get_ns();
}

static __always_inline int event_end(struct cpu_state *cpu, __u64 began_ns, bool followed)
{
    __typeof__(&cpu->costs[0]) cost = followed ? &cpu->costs[1] : &cpu->costs[0];
    cost->events++;
    const __u64 took_ns = began_ns ? bpf_ktime_get_ns() - began_ns : 0;
    cost->timed_ns += took_ns < LONGEST_EVENT_NS ? took_ns : LONGEST_EVENT_NS;
    return 0;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

static __always_inline __u64 word_at(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof word, (const void *)address);
    return word;
}

// A task's id in the loader's pid namespace, or 0 if it has none there.
__noinline __u32 local_id(__u64 task_address)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    if (!settings.pid_namespace)
        return (__u32)BPF_CORE_READ(task, pid);
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const __u32 depth = BPF_CORE_READ(pid, level);
    for (__u32 level = 1; level <= depth && level <= MAX_PID_NAMESPACE_DEPTH; level++) {
        const struct upid *id =
            (const struct upid *)((__u64)pid + bpf_core_field_offset(pid->numbers) +
                                  level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
            return (__u32)BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline __u32 local_pid(const struct task_struct *task)
{
    return settings.pid_namespace ? local_id((__u64)BPF_CORE_READ(task, group_leader))
                                  : (__u32)BPF_CORE_READ(task, tgid);
}

static __always_inline bool current_is_followed(void)
{
    const __u32 pid = local_pid(current_task());
    const __u64 *since_ns = bpf_map_lookup_elem(&processes, &pid);
    return since_ns && *since_ns != FOLLOW_NEXT_CHILD;
}

static __always_inline __u64 window_start_ns(void)
{
    const __u32 zero = 0;
    const __u64 *start_ns = bpf_map_lookup_elem(&window, &zero);
    return start_ns ? *start_ns : 0;
}

// The system call that a task is in. Outside one, it has entered the kernel by a fault.
static __always_inline struct call call_of(const struct task_struct *task)
{
    const __u64 registers = (__u64)BPF_CORE_READ(task, stack) + registers_offset;
    const struct pt_regs___x86 *x86 = (const struct pt_regs___x86 *)registers;
    const struct pt_regs___arm64 *arm64 = (const struct pt_regs___arm64 *)registers;
    struct call call;
    bool compat;
    if (bpf_core_field_exists(x86->orig_ax)) {
        call = (struct call){(__u32)BPF_CORE_READ(x86, orig_ax), BPF_CORE_READ(x86, di),
                             BPF_CORE_READ(x86, si), BPF_CORE_READ(x86, dx)};
        compat = (__u16)word_at(registers + bpf_core_field_offset(x86->cs)) == X86_COMPAT_SEGMENT;
    } else {
        call = (struct call){(__u32)BPF_CORE_READ(arm64, syscallno), BPF_CORE_READ(arm64, orig_x0),
                             BPF_CORE_READ(arm64, regs[1]), BPF_CORE_READ(arm64, regs[2])};
        compat = BPF_CORE_READ(arm64, pstate) & ARM64_COMPAT_MODE;
    }
    if ((__s32)call.number < 0)
        call.number = CALL_FAULT;
    else if (compat || call.number >= TRACED_CALLS)
        call.number = CALL_UNKNOWN;
    return call;
}

// Tells openat's first argument from open's: no program's memory lies this low.
static __always_inline bool is_descriptor(__u64 argument)
{
    return (__s32)argument == AT_FDCWD || argument < 1 << 20;
}

static __always_inline const struct file *file_of(const struct task_struct *task, __u32 fd)
{
    const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    if (fd >= BPF_CORE_READ(table, max_fds))
        return NULL;
    return (const struct file *)word_at((__u64)BPF_CORE_READ(table, fd) + fd * sizeof(void *));
}
