// What the tracer's programs and their loader share. Process and thread ids in these records are
// those of the loader's pid namespace, and device numbers are in the kernel's own form.
#pragma once

#include <linux/types.h>

// A span is sent only if it crosses a multiple of 2^22 ns. That samples instants without bias, and
// bounds the traffic by the number of threads, however often they switch.
#define INSTANT_SHIFT 22
#define TRACED_CALLS 512
#define TASK_NAME_BYTES 16
// A prime, so as not to keep step with a repeating run of events.
#define TIMED_EVENT_PERIOD 61
// Listed among the watched devices once there is any.
#define ANY_DEVICE 0

// Stand-ins for the number of a system call.
enum {
    CALL_FAULT = TRACED_CALLS,
    CALL_DIRTY_THROTTLING,
    CALL_RECLAIM,
    CALL_IO_WORKER,
    CALL_IO_WORKER_SYNC,
    CALL_UNKNOWN,
};

// How a call's arguments name what it waits on.
enum call_operand {
    OPERAND_NONE,
    OPERAND_FD,
    OPERAND_WRITTEN_FD,
    OPERAND_COPIED_FD, // the source first, and the destination third
    OPERAND_PATH,      // it may follow a directory's descriptor
    OPERAND_POLL,
    OPERAND_SELECT,
    OPERAND_EPOLL,
    OPERAND_LOCK,
    OPERAND_REQUESTS, // asynchronous I/O: the file that the thread last sent a request for
};

enum call_count {
    COUNT_NONE,
    COUNT_COMMITS,
    COUNT_OPENS,
    COUNT_CREATES,
    COUNT_NAME_CHANGES,
    COUNT_ACCEPTS,
    CALL_COUNTS,
    // These are not counted, but show whether a thread owes an answer.
    COUNT_RECEIVED = CALL_COUNTS,
    COUNT_SENT,
};

struct trace_settings {
    __u32 pid_namespace; // its inode, or 0 for the first
    __u32 direct_flag;   // O_DIRECT differs between architectures
    __u32 bio_argument;  // of the tracepoint block_bio_queue
    __u32 requests_only; // nobody is followed
    __u8 operands[TRACED_CALLS], counts[TRACED_CALLS];
};

enum wait_target_kind {
    TARGET_NONE,
    TARGET_FILE,
    TARGET_PEER,   // a socket that the application connected: it waits for an answer
    TARGET_CLIENT, // a socket that it accepted or listens on: it waits for a request
    TARGET_PIPE,
    TARGET_LOCK,   // a futex or a semaphore
    TARGET_DEVICE, // a terminal, or another character device
    TARGET_EVENT,  // an eventfd, timerfd, signalfd or the like
};

enum {
    TARGET_IS_DIRECT = 1,
    TARGET_IS_SYNCHRONOUS = 2, // by the file's flags or the mount's
    TARGET_IS_LOCAL = 4,
    TARGET_WAS_READ = 8, // by the thread's last request
    TARGET_WAS_WRITTEN = 16,
    TARGET_IS_SIGNALS = 32,     // a signalfd
    TARGET_IS_PLAIN_FUTEX = 64, // FUTEX_WAIT, which glibc uses for mutexes alone
};

struct target_record {
    __u64 id;
    __u32 device;
    __u16 port;
    __u8 kind, flags;
};

enum name_form {
    NAME_PATH,          // components from the last to the first, each ended by a zero
    NAME_PATH_IN_MOUNT, // the same, up to the root of its file system
    NAME_IPV4,
    NAME_IPV6,
    NAME_UNIX,
};

#define NAME_BYTES 256
#define COMPONENT_BYTES 128

struct name_record {
    __u8 form;
    __u8 cut; // the first components are missing
    __u16 length;
    char given[COMPONENT_BYTES]; // the path that a call gave, from the directory in `text`
    char text[NAME_BYTES + COMPONENT_BYTES];
};

// What ended a wait.
enum waker_kind {
    WAKER_NONE,    // nothing yet
    WAKER_THREAD,  // a followed thread, also by sending over loopback
    WAKER_PROCESS, // a process that is not followed
    WAKER_KERNEL,  // a kernel thread, or an interrupt such as a disk's
    WAKER_NETWORK,
    WAKER_TIMER,
};

enum {
    WAIT_IS_UNINTERRUPTIBLE = 1,
    WAIT_IS_FOR_IO = 2,
    WAIT_IS_STOPPED = 4,
    WAIT_HAS_NO_DESCRIPTORS = 8, // a poll or select that only sleeps
    WAIT_IS_TO_SEND = 16,        // for events on a socket whose buffer is full
    WAIT_HAS_REQUEST = 32,       // the thread has received, and not sent since
    WAIT_IS_FOR_MUTEX = 64,
    WAIT_IS_REPEATED = 128, // it was woken, and found the same lock taken again
};

struct wait_key {
    struct target_record target;
    __u32 tid;
    __u16 call;
    __u8 waker, flags;
};

struct wait_sum {
    __u64 ns, calls;
    __u32 pid;
    char name[TASK_NAME_BYTES];
};

enum traced_state {
    TRACED_RUNNING,
    TRACED_RUNNABLE,
    TRACED_BLOCKED,
};

// A stretch of time that a thread spends in one state.
struct span_record {
    __u64 start_ns, end_ns;
    struct wait_key wait;
    __u32 pid, waker_tid;
    char name[TASK_NAME_BYTES];
    __u8 state, reclaiming;
};

// The ring carries spans, and one of these for each thread that ends.
struct thread_trace {
    struct span_record span; // the one that it is in
    __u64 first_seen_ns, running_ns, runnable_ns, wakeups;
    struct target_record requested;
    __u64 epoll, named_id;
    __u32 ring_commits;
    __u32 returns; // from calls, since it last blocked
    __u8 call_counted, throttled, moved;
};

// In place of the time since which a process is followed.
#define FOLLOW_NEXT_CHILD 0

enum {
    OWNER_IS_FOLLOWED = 1,
    OWNER_IS_KERNEL = 2,
};

struct io_owner {
    __u32 pid, parent, flags;
    char name[TASK_NAME_BYTES];
};

struct io_key {
    struct io_owner owner;
    __u32 device;
};

struct io_sum {
    __u64 reads, read_bytes, writes, write_bytes;
    __u64 flushes, discards, commits;
    __u64 completed, request_ns;
};

struct cpu_state {
    __u64 calls, processes, counts[CALL_COUNTS];
    __u64 dropped, turn, running_ns;
    __u64 dirtied; // a hash of the last file to be dirtied here, and of the process
    struct {
        __u64 events, timed_ns;
    } costs[2];    // of others, and of followed threads
    __u32 tid;     // of the followed thread that runs here, or 0
    __u32 returns; // from calls, since it got the CPU
    __u8 moved;    // COUNT_RECEIVED or COUNT_SENT, whichever it did last
    __u8 softirq;  // the waker_kind of the one that is being served
    __u8 in_timer;
};
