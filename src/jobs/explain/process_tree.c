#include "jobs/explain/process_tree.h"

#include "jobs/explain/thread.h"

#include <time.h>
#include <unistd.h>

#define KIND(name) (1U << WAIT_##name)
#define RUNNABLE KIND(ABSENT)
// Waits that only pass on another thread's.
#define PASSIVE (KIND(PIPE) | KIND(CHILD))
#define RESTING (KIND(SLEEP) | KIND(TERMINAL) | KIND(STOPPED))

static double plus(double total, double more, double sign)
{
    return known(more) ? total + sign * more : total;
}

// The totals that the kernel passes from a child to the parent that waits for it.
static void usage_add(struct usage *total, const struct usage *more, double sign)
{
    total->cpu_seconds = plus(total->cpu_seconds, more->cpu_seconds, sign);
    struct task_io *io = &total->io;
    io->read_bytes = plus(io->read_bytes, more->io.read_bytes, sign);
    io->write_bytes = plus(io->write_bytes, more->io.write_bytes, sign);
    io->cancelled_bytes = plus(io->cancelled_bytes, more->io.cancelled_bytes, sign);
    io->read_call_bytes = plus(io->read_call_bytes, more->io.read_call_bytes, sign);
    io->write_call_bytes = plus(io->write_call_bytes, more->io.write_call_bytes, sign);
    io->read_calls = plus(io->read_calls, more->io.read_calls, sign);
    io->write_calls = plus(io->write_calls, more->io.write_calls, sign);
}

// A child that is waited for between two readings is missed once; that must not show as a fall.
static void usage_raise(struct usage *total, const struct usage *latest)
{
    total->cpu_seconds = fmax(total->cpu_seconds, latest->cpu_seconds);
    struct task_io *io = &total->io;
    io->read_bytes = fmax(io->read_bytes, latest->io.read_bytes);
    io->write_bytes = fmax(io->write_bytes, latest->io.write_bytes);
    io->cancelled_bytes = fmax(io->cancelled_bytes, latest->io.cancelled_bytes);
    io->read_call_bytes = fmax(io->read_call_bytes, latest->io.read_call_bytes);
    io->write_call_bytes = fmax(io->write_call_bytes, latest->io.write_call_bytes);
    io->read_calls = fmax(io->read_calls, latest->io.read_calls);
    io->write_calls = fmax(io->write_calls, latest->io.write_calls);
}

void process_tree_start(struct process_tree *tree, struct recording *recording, bool attached)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    *tree = (struct process_tree){
        .recording = recording,
        .attached = attached,
        .boot_seconds = (double)boot.tv_sec + (double)boot.tv_nsec / 1e9,
    };
    recording->samples = 0;
}

static struct tree_process *find_member(const struct process_tree *tree, pid_t pid)
{
    FOR_EACH (member, tree->members)
        if (member->pid == pid)
            return member;
    return NULL;
}

void process_tree_adopt(struct process_tree *tree, pid_t pid)
{
    // ioceil is among the descendants of the shell that it was asked to watch.
    if (pid == getpid() || find_member(tree, pid))
        return;
    struct tree_process *member = alloc_zeroed(1, sizeof *member);
    member->pid = pid;
    LIST_PUSH(tree->members, member);
}

static bool is_first_look(const struct process_tree *tree)
{
    return tree->attached && tree->recording->samples == 0;
}

static void find_threads(const struct process_tree *tree, struct tree_process *member)
{
    struct pid_list tids = {0};
    process_threads(member->pid, &tids);
    const size_t tracked = member->threads.count;
    size_t next = 0; // both lists are in order of birth, so the search is short
    FOR_EACH (tid, tids) {
        size_t tried = 0;
        while (tried < tracked && member->threads.items[next++ % tracked]->tid != tid)
            tried++;
        if (tried < tracked)
            continue;
        struct tracked_thread *thread = alloc_zeroed(1, sizeof *thread);
        *thread = (struct tracked_thread){.pid = member->pid, .tid = tid};
        if (is_first_look(tree))
            thread_take_baseline(thread);
        LIST_PUSH(member->threads, thread);
    }
    free(tids.items);
}

static void adopt_children(struct process_tree *tree, const struct tracked_thread *thread)
{
    struct pid_list children = {0};
    thread_children(thread->pid, thread->tid, &children);
    FOR_EACH (child, children)
        process_tree_adopt(tree, child);
    free(children.items);
}

// Returns the kinds of wait that its threads are in.
static unsigned sample_member(struct process_tree *tree, struct tree_process *member,
                              double seconds)
{
    unsigned kinds = 0;
    bool listed = member->threads.count == 0;
    if (listed)
        find_threads(tree, member);
    for (size_t i = 0; i < member->threads.count; i++) {
        struct tracked_thread *thread = member->threads.items[i];
        if (thread->ended)
            continue;
        const double waited =
            (thread->seen ? thread->schedule : thread->first_schedule).waiting_seconds;
        const bool ran = thread_sample(thread, tree->boot_seconds, seconds);
        tree->total.waiting_seconds += fmax(thread->schedule.waiting_seconds - waited, 0);
        if (ran)
            adopt_children(tree, thread);
        const bool changed =
            thread->ended || (size_t)thread->status.threads != member->threads.count;
        if (changed && (ran || thread->ended) && !listed) {
            find_threads(tree, member);
            listed = true;
        }
        if (thread->seen)
            member->parent = thread->status.parent;
        if (thread->ended)
            continue;
        kinds |= 1U << thread->blocking.kind;
        if (thread->blocking.fd >= 0)
            LIST_PUSH(member->awaited_fds, thread->blocking.fd);
    }
    member->ended = kinds == 0;
    return kinds;
}

// The first thread stays listed until the whole process has been waited for.
static void retire_threads(struct process_tree *tree, struct tree_process *member, bool all)
{
    size_t kept = 0;
    FOR_EACH (thread, member->threads) {
        if (all || (thread->ended && thread->tid != member->pid)) {
            thread_record(thread, tree->seconds, tree->recording);
            free(thread);
        } else {
            member->threads.items[kept++] = thread;
        }
    }
    member->threads.count = kept;
}

static void release_member(struct process_tree *tree, struct tree_process *member)
{
    retire_threads(tree, member, true);
    free(member->threads.items);
    free(member->awaited_fds.items);
    free(member->positions.items);
    free(member);
}

void process_tree_sample(struct process_tree *tree, double seconds)
{
    const double elapsed = seconds - tree->seconds;
    tree->seconds = seconds;
    unsigned kinds = 0;
    for (size_t i = 0; i < tree->members.count; i++) {
        struct tree_process *member = tree->members.items[i];
        if (!member->ended)
            kinds |= sample_member(tree, member, seconds);
        retire_threads(tree, member, false);
    }
    if (kinds & RUNNABLE)
        tree->runnable_seconds += elapsed;
    if ((kinds & ~PASSIVE) == RUNNABLE)
        tree->computing_seconds += elapsed;
    // Not with a pipe: beside a sleeping timer thread, that may be the real wait.
    if ((kinds & RESTING) && !(kinds & ~(KIND(CHILD) | RESTING)))
        tree->sleeping_seconds += elapsed;
    tree->recording->samples++;
}

// False if it is gone.
static bool read_usage(struct tree_process *member)
{
    struct task_status status;
    if (!task_status_read(member->pid, 0, &status))
        return false;
    const struct usage latest = {
        .cpu_seconds = status.user_seconds + status.system_seconds + status.children_seconds,
        .io = task_io_read(member->pid, 0),
    };
    usage_raise(&member->usage, &latest);
    member->usage.resident_bytes = status.resident_bytes;
    member->parent = status.parent;
    FOR_EACH (thread, member->threads)
        if (!thread->ended)
            thread_count_bytes(thread);
    return true;
}

void process_tree_count(struct process_tree *tree, const struct usage *reaped)
{
    struct usage sum = *reaped;
    double resident = 0;
    // Parents come first, so a child's totals can be missed in passing but never counted twice.
    LIST(struct tree_process *) gone = {0};
    FOR_EACH (member, tree->members) {
        if (read_usage(member)) {
            usage_add(&sum, &member->usage, 1);
            resident += member->usage.resident_bytes;
            continue;
        }
        if (tree->attached && !find_member(tree, member->parent))
            usage_add(&tree->departed, &member->usage, 1);
        LIST_PUSH(gone, member);
    }
    size_t kept = 0;
    size_t next = 0;
    FOR_EACH (member, tree->members) {
        if (next < gone.count && gone.items[next] == member)
            release_member(tree, gone.items[next++]);
        else
            tree->members.items[kept++] = member;
    }
    tree->members.count = kept;
    free(gone.items);

    usage_add(&sum, &tree->departed, 1);
    if (tree->attached && tree->recording->samples == 1)
        tree->baseline = sum;
    usage_add(&sum, &tree->baseline, -1);
    usage_raise(&tree->total, &sum);
    tree->total.resident_bytes = resident;
}

void process_tree_finish(struct process_tree *tree)
{
    struct recording *recording = tree->recording;
    FOR_EACH (member, tree->members)
        release_member(tree, member);
    free(tree->members.items);
    threads_sort(recording);
    recording->runnable_share = tree->runnable_seconds / tree->seconds;
    recording->computing_share = tree->computing_seconds / tree->seconds;
    recording->sleeping_share = tree->sleeping_seconds / tree->seconds;
    recording->cpu_seconds = tree->total.cpu_seconds;
    const struct task_io *io = &tree->total.io;
    recording->read_bytes = io->read_bytes;
    recording->write_bytes = io->write_bytes;
    recording->cancelled_bytes = io->cancelled_bytes;
    recording->read_call_bytes = io->read_call_bytes;
    recording->write_call_bytes = io->write_call_bytes;
    recording->read_calls = io->read_calls;
    recording->write_calls = io->write_calls;
}
