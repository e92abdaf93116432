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

void family_start(struct family *family, struct recording *recording, bool attached)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    *family = (struct family){
        .recording = recording,
        .attached = attached,
        .boot_seconds = (double)boot.tv_sec + (double)boot.tv_nsec / 1e9,
    };
    recording->samples = 0;
}

static struct member *find_member(const struct family *family, pid_t pid)
{
    FOR_EACH (member, family->members)
        if (member->pid == pid)
            return member;
    return NULL;
}

void family_adopt(struct family *family, pid_t pid)
{
    // ioceil is among the descendants of the shell that it was asked to watch.
    if (pid == getpid() || find_member(family, pid))
        return;
    struct member *member = alloc_zeroed(1, sizeof *member);
    member->pid = pid;
    LIST_PUSH(family->members, member);
}

static bool is_first_look(const struct family *family)
{
    return family->attached && family->recording->samples == 0;
}

static void find_threads(const struct family *family, struct member *member)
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
        if (is_first_look(family))
            thread_take_baseline(thread);
        LIST_PUSH(member->threads, thread);
    }
    free(tids.items);
}

static void adopt_children(struct family *family, const struct tracked_thread *thread)
{
    struct pid_list children = {0};
    thread_children(thread->pid, thread->tid, &children);
    FOR_EACH (child, children)
        family_adopt(family, child);
    free(children.items);
}

// Returns the kinds of wait that its threads are in.
static unsigned sample_member(struct family *family, struct member *member, double seconds)
{
    unsigned kinds = 0;
    bool listed = member->threads.count == 0;
    if (listed)
        find_threads(family, member);
    for (size_t i = 0; i < member->threads.count; i++) {
        struct tracked_thread *thread = member->threads.items[i];
        if (thread->ended)
            continue;
        const double waited =
            (thread->seen ? thread->schedule : thread->first_schedule).waiting_seconds;
        const bool ran = thread_sample(thread, family->boot_seconds, seconds);
        family->total.waiting_seconds += fmax(thread->schedule.waiting_seconds - waited, 0);
        if (ran)
            adopt_children(family, thread);
        const bool changed =
            thread->ended || (size_t)thread->status.threads != member->threads.count;
        if (changed && (ran || thread->ended) && !listed) {
            find_threads(family, member);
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
static void retire_threads(struct family *family, struct member *member, bool all)
{
    size_t kept = 0;
    FOR_EACH (thread, member->threads) {
        if (all || (thread->ended && thread->tid != member->pid)) {
            thread_record(thread, family->seconds, family->recording);
            free(thread);
        } else {
            member->threads.items[kept++] = thread;
        }
    }
    member->threads.count = kept;
}

static void release_member(struct family *family, struct member *member)
{
    retire_threads(family, member, true);
    free(member->threads.items);
    free(member->awaited_fds.items);
    free(member->positions.items);
    free(member);
}

void family_sample(struct family *family, double seconds)
{
    const double elapsed = seconds - family->seconds;
    family->seconds = seconds;
    unsigned kinds = 0;
    for (size_t i = 0; i < family->members.count; i++) {
        struct member *member = family->members.items[i];
        if (!member->ended)
            kinds |= sample_member(family, member, seconds);
        retire_threads(family, member, false);
    }
    if (kinds & RUNNABLE)
        family->runnable_seconds += elapsed;
    if ((kinds & ~PASSIVE) == RUNNABLE)
        family->computing_seconds += elapsed;
    // Not with a pipe: beside a sleeping timer thread, that may be the real wait.
    if ((kinds & RESTING) && !(kinds & ~(KIND(CHILD) | RESTING)))
        family->sleeping_seconds += elapsed;
    family->recording->samples++;
}

// False if it is gone.
static bool read_usage(struct member *member)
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

void family_count(struct family *family, const struct usage *reaped)
{
    struct usage sum = *reaped;
    double resident = 0;
    // Parents come first, so a child's totals can be missed in passing but never counted twice.
    LIST(struct member *) gone = {0};
    FOR_EACH (member, family->members) {
        if (read_usage(member)) {
            usage_add(&sum, &member->usage, 1);
            resident += member->usage.resident_bytes;
            continue;
        }
        if (family->attached && !find_member(family, member->parent))
            usage_add(&family->departed, &member->usage, 1);
        LIST_PUSH(gone, member);
    }
    size_t kept = 0;
    size_t next = 0;
    FOR_EACH (member, family->members) {
        if (next < gone.count && gone.items[next] == member)
            release_member(family, gone.items[next++]);
        else
            family->members.items[kept++] = member;
    }
    family->members.count = kept;
    free(gone.items);

    usage_add(&sum, &family->departed, 1);
    if (family->attached && family->recording->samples == 1)
        family->baseline = sum;
    usage_add(&sum, &family->baseline, -1);
    usage_raise(&family->total, &sum);
    family->total.resident_bytes = resident;
}

void family_finish(struct family *family)
{
    struct recording *recording = family->recording;
    FOR_EACH (member, family->members)
        release_member(family, member);
    free(family->members.items);
    threads_sort(recording);
    recording->runnable_share = family->runnable_seconds / family->seconds;
    recording->computing_share = family->computing_seconds / family->seconds;
    recording->sleeping_share = family->sleeping_seconds / family->seconds;
    recording->cpu_seconds = family->total.cpu_seconds;
    const struct task_io *io = &family->total.io;
    recording->read_bytes = io->read_bytes;
    recording->write_bytes = io->write_bytes;
    recording->cancelled_bytes = io->cancelled_bytes;
    recording->read_call_bytes = io->read_call_bytes;
    recording->write_call_bytes = io->write_call_bytes;
    recording->read_calls = io->read_calls;
    recording->write_calls = io->write_calls;
}
