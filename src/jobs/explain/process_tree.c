#include "jobs/explain/process_tree.h"

#include "jobs/explain/thread.h"

#define KIND(name) (1U << WAIT_##name)
#define RUNNABLE KIND(ABSENT)
// Waits that only pass on another thread's.
#define PASSIVE (KIND(PIPE) | KIND(CHILD))
#define RESTING (KIND(SLEEP) | KIND(TERMINAL) | KIND(STOPPED))

static void find_threads(struct tree_process *member)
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
        if (member->has_past)
            thread_take_baseline(thread);
        LIST_PUSH(member->threads, thread);
    }
    free(tids.items);
    member->has_past = false;
}

static void adopt_children(struct process_tree *tree, const struct tracked_thread *thread)
{
    struct pid_list children = {0};
    thread_children(thread->pid, thread->tid, &children);
    FOR_EACH (child, children)
        process_table_adopt(&tree->processes, child);
    free(children.items);
}

// Returns the kinds of wait that its threads are in.
static unsigned sample_member(struct process_tree *tree, struct tree_process *member,
                              double seconds)
{
    unsigned kinds = 0;
    bool listed = member->threads.count == 0;
    if (listed)
        find_threads(member);
    for (size_t i = 0; i < member->threads.count; i++) {
        struct tracked_thread *thread = member->threads.items[i];
        if (thread->ended)
            continue;
        const double waited =
            (thread->seen ? thread->schedule : thread->first_schedule).waiting_seconds;
        const bool ran = thread_sample(thread, tree->processes.boot_seconds, seconds);
        tree->waiting_seconds += fmax(thread->schedule.waiting_seconds - waited, 0);
        if (ran)
            adopt_children(tree, thread);
        const bool changed =
            thread->ended || (size_t)thread->status.threads != member->threads.count;
        if (changed && (ran || thread->ended) && !listed) {
            find_threads(member);
            listed = true;
        }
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

static void release_member(void *tree, void *attachment)
{
    struct tree_process *member = attachment;
    retire_threads(tree, member, true);
    free(member->threads.items);
    free(member->awaited_fds.items);
    free(member->positions.items);
    free(member);
}

void process_tree_start(struct process_tree *tree, struct recording *recording, pid_t pid,
                        const struct named_cgroup *cgroup)
{
    *tree = (struct process_tree){recording,
                                  {.root = pid,
                                   .cgroup = cgroup,
                                   .launched = !pid && !cgroup,
                                   .release = release_member,
                                   .context = tree}};
    process_table_start(&tree->processes);
    recording->samples = 0;
}

static struct tree_process *member_of(const struct process_tree *tree, struct process_entry *entry)
{
    if (!entry->attachment) {
        struct tree_process *member = entry->attachment = alloc_zeroed(1, sizeof *member);
        struct task_status status;
        member->pid = entry->pid;
        member->has_past =
            task_status_read(entry->pid, 0, &status) && process_predates(&tree->processes, &status);
    }
    return entry->attachment;
}

static void list_members(struct process_tree *tree)
{
    tree->members.count = 0;
    FOR_EACH (entry, tree->processes.entries)
        if (entry->kinship == KIN_SUBJECT && !entry->gone && !member_of(tree, entry)->ended)
            LIST_PUSH(tree->members, entry->attachment);
}

void process_tree_sample(struct process_tree *tree, double seconds)
{
    const double elapsed = seconds - tree->seconds;
    tree->seconds = seconds;
    unsigned kinds = 0;
    // The table grows meanwhile.
    for (size_t i = 0; i < tree->processes.entries.count; i++) {
        struct process_entry *entry = tree->processes.entries.items[i];
        if (entry->kinship != KIN_SUBJECT || entry->gone)
            continue;
        struct tree_process *member = member_of(tree, entry);
        if (!member->ended)
            kinds |= sample_member(tree, member, seconds);
        retire_threads(tree, member, false);
    }
    list_members(tree);
    if (kinds & RUNNABLE)
        tree->runnable_seconds += elapsed;
    if ((kinds & ~PASSIVE) == RUNNABLE)
        tree->computing_seconds += elapsed;
    // Not with a pipe: beside a sleeping timer thread, that may be the real wait.
    if ((kinds & RESTING) && !(kinds & ~(KIND(CHILD) | RESTING)))
        tree->sleeping_seconds += elapsed;
    tree->recording->samples++;
}

void process_tree_count(struct process_tree *tree)
{
    process_table_read(&tree->processes);
    list_members(tree);
    tree->resident_bytes = 0;
    FOR_EACH (member, tree->members) {
        tree->resident_bytes +=
            process_table_find(&tree->processes, member->pid)->status.resident_bytes;
        FOR_EACH (thread, member->threads)
            if (!thread->ended)
                thread_count_bytes(thread);
    }
}

void process_tree_finish(struct process_tree *tree)
{
    struct recording *recording = tree->recording;
    process_table_free(&tree->processes);
    free(tree->members.items);
    threads_sort(recording);
    recording->runnable_share = tree->runnable_seconds / tree->seconds;
    recording->computing_share = tree->computing_seconds / tree->seconds;
    recording->sleeping_share = tree->sleeping_seconds / tree->seconds;
    recording->cpu_seconds = tree->processes.subject_total.cpu_seconds;
    const struct task_io *io = &tree->processes.subject_total.io;
    recording->read_bytes = io->read_bytes;
    recording->write_bytes = io->write_bytes;
    recording->cancelled_bytes = io->cancelled_bytes;
    recording->read_call_bytes = io->read_call_bytes;
    recording->write_call_bytes = io->write_call_bytes;
    recording->read_calls = io->read_calls;
    recording->write_calls = io->write_calls;
}
