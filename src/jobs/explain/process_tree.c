#include "jobs/explain/process_tree.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/cgroup.h"

#include <unistd.h>

#define KIND(name) (1U << WAIT_##name)
// Waits that only pass on another thread's.
#define PASSIVE (KIND(PIPE) | KIND(CHILD))
#define RESTING (KIND(SLEEP) | KIND(TERMINAL) | KIND(STOPPED))

// Each sample looks at this many, or an eighth, of the threads that were not lately seen working,
// and reads the exact times of a few.
#define QUIET_THREADS_PER_SAMPLE 48
#define LONGEST_TURN_SAMPLES 8
#define REFRESHED_PER_SAMPLE 4
#define BUSY_SAMPLES 50
// In a larger process, no one thread's bytes are worth the time that it takes to read them.
#define MAX_THREADS_COUNTED 32

// A thread that has not run for this long is not waiting for the next step of any work.
#define DORMANT_SECONDS 2.0
// An idle instant is shared among at most this many threads of each kind of wait.
#define IDLE_THREADS_OF_A_KIND 4

// One pass over the threads.
struct thread_pass {
    size_t sample, stride, position;
    bool all;
    unsigned kinds;
    double contenders;
};

static void find_threads(struct process_tree *tree, struct tree_process *member)
{
    struct pid_list tids = {0};
    process_threads(member->pid, &tids);
    const size_t tracked = member->threads.count;
    size_t next = 0; // both lists are in order of birth, so the search is short
    FOR_EACH (tid, tids) {
        size_t tried = 0;
        while (tried < tracked && member->threads.items[next++ % tracked]->handle.tid != tid)
            tried++;
        if (tried < tracked)
            continue;
        struct tracked_thread *thread =
            thread_new(member->pid, tid, member->has_past, tids.count <= MAX_THREADS_COUNTED);
        thread->turn = tree->threads_seen++;
        LIST_PUSH(member->threads, thread);
    }
    free(tids.items);
}

static void adopt_children(struct process_tree *tree, const struct tracked_thread *thread)
{
    struct pid_list children = {0};
    thread_children(thread->handle.pid, thread->handle.tid, &children);
    FOR_EACH (child, children)
        process_table_adopt(&tree->processes, child);
    free(children.items);
}

static bool refresh(struct process_tree *tree, struct tracked_thread *thread)
{
    const double waited = thread->schedule.waiting_seconds;
    const bool ran = thread_refresh(thread, tree->processes.boot_seconds, tree->seconds);
    tree->waiting_seconds += fmax(thread->schedule.waiting_seconds - waited, 0);
    return ran;
}

// What a look at a quiet thread finds stands until its next turn, whatever it is. Otherwise a pool
// whose threads work seldom and briefly would be counted short.
static void look(struct process_tree *tree, struct tree_process *member,
                 struct tracked_thread *thread, const struct thread_pass *pass)
{
    const bool busy =
        pass->sample >= thread->busy_from_sample && pass->sample < thread->busy_until_sample;
    if (!busy && (thread->turn + pass->sample) % pass->stride != 0)
        return;
    thread->ended = !thread_look(thread, &member->descriptors, &tree->sources);
    tree->recording->looks++;
    if (thread->ended || !thread_is_working(&(struct thread_state){thread->site}))
        return;
    tree->recording->sightings++;
    thread->busy_from_sample = busy ? thread->busy_from_sample : pass->sample + pass->stride;
    thread->busy_until_sample = pass->sample + pass->stride + BUSY_SAMPLES;
}

// True if the process's threads are no longer those that are listed.
static bool sample_thread(struct process_tree *tree, struct tree_process *member,
                          struct tracked_thread *thread, struct thread_pass *pass)
{
    const bool due =
        (pass->position++ + tree->next_refresh) % MAX(tree->threads, 1) < REFRESHED_PER_SAMPLE;
    const bool ran = !member->has_past &&
                     (pass->all || due || !thread->seen || thread->site.kind == WAIT_STOPPED) &&
                     refresh(tree, thread);
    if (!thread->ended)
        look(tree, member, thread, pass);
    if (thread->ended)
        return true;
    const bool may_have_children = thread->counts_bytes || thread->handle.tid == member->pid;
    if ((ran && !pass->all) || thread->site.kind == WAIT_CHILD ||
        (member->has_past && may_have_children))
        adopt_children(tree, thread);
    thread_credit(thread, tree->seconds);
    pass->kinds |= 1U << thread->site.kind;
    pass->contenders += thread->blocking.contended;
    return ran && (size_t)thread->status.threads != member->threads.count;
}

static void sample_member(struct process_tree *tree, struct tree_process *member,
                          struct thread_pass *pass)
{
    bool listed = member->threads.count == 0;
    if (listed)
        find_threads(tree, member);
    member->ended = true;
    for (size_t i = 0; i < member->threads.count; i++) {
        struct tracked_thread *thread = member->threads.items[i];
        if (!thread->ended && sample_thread(tree, member, thread, pass) && !listed) {
            find_threads(tree, member);
            listed = true;
        }
        member->ended &= thread->ended;
    }
    member->has_past = false;
}

// The first thread stays listed until the whole process has been waited for.
static void retire_threads(struct process_tree *tree, struct tree_process *member, bool all)
{
    size_t kept = 0;
    FOR_EACH (thread, member->threads) {
        if (all || (thread->ended && thread->handle.tid != member->pid)) {
            thread_flush(thread, tree->sources.log);
            thread_retire(thread, tree->seconds, tree->recording);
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
    free((void *)member->threads.items);
    descriptor_table_free(&member->descriptors);
    free(member);
}

void process_tree_start(struct process_tree *tree, struct recording *recording,
                        struct site_sources sources, pid_t pid, const struct named_cgroup *cgroup)
{
    *tree = (struct process_tree){recording,
                                  sources,
                                  {.root = pid,
                                   .cgroup = cgroup,
                                   .launched = !pid && !cgroup,
                                   .release = release_member,
                                   .context = tree}};
    process_table_start(&tree->processes);
    recording->samples = recording->looks = recording->sightings = 0;
}

static struct tree_process *member_of(const struct process_tree *tree, struct process_entry *entry)
{
    if (!entry->attachment) {
        struct tree_process *member = entry->attachment = alloc_zeroed(1, sizeof *member);
        struct task_status status;
        member->pid = member->descriptors.pid = entry->pid;
        member->scanned_clock_seconds = NAN;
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

struct instant {
    LIST(struct thread_state) states;
    LIST(const struct tracked_thread *) locked;
    const struct tracked_thread *event_loop;
    size_t idle[WAIT_KINDS];
};

static void add_thread(struct instant *instant, const struct tree_process *member,
                       const struct tracked_thread *thread, double now)
{
    const struct thread_state state = {thread->site, now - thread->ran_seconds > DORMANT_SECONDS};
    const bool may_have_sockets =
        member->descriptors.has_sockets || !known(member->scanned_clock_seconds);
    const enum wait_kind kind = state.site.kind;
    const bool unplaced =
        !state.site.where && (kind == WAIT_EVENTS || kind == WAIT_RECEIVE || kind == WAIT_SEND);
    const struct tracked_thread *loop = instant->event_loop;
    if (unplaced && may_have_sockets && (!loop || thread->ran_seconds > loop->ran_seconds))
        instant->event_loop = thread;
    if (state.site.kind == WAIT_LOCK)
        LIST_PUSH(instant->locked, thread);
    if (thread_is_working(&state) || instant->idle[state.site.kind]++ < IDLE_THREADS_OF_A_KIND)
        LIST_PUSH(instant->states, state);
}

// An event loop does not say what it waits for, but its connections do.
static void add_awaited_peers(struct instant *instant, const struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->peers.count && instant->event_loop; i++) {
        const struct peer_use *peer = traffic->peers.items[i].use;
        struct wait_site site = instant->event_loop->site;
        site.kind = peer_awaited(&traffic->peers.items[i]);
        site.where = peer->name;
        site.direction = site.kind == WAIT_SEND ? DIRECTION_SEND : DIRECTION_RECEIVE;
        site.serving = peer->serving;
        site.loopback = peer->loopback;
        bool seen = false;
        FOR_EACH (state, instant->states)
            seen |= text_equal(state.site.where, peer->name) && thread_is_working(&state);
        if (site.kind && !seen)
            LIST_PUSH(instant->states, {site});
    }
}

// A pool's only member that is not on a lock holds it, if the others wait on a mutex or have been
// seen where it is now.
static void find_queue(const struct instant *instant, struct thread_state *holder)
{
    const struct wait_site *site = &holder->site;
    if (site->kind != WAIT_SLEEP && !thread_is_working(holder))
        return;
    for (size_t i = 0; i < instant->states.count; i++) {
        const struct thread_state *other = &instant->states.items[i];
        if (other != holder && text_equal(other->site.group, site->group) &&
            (other->site.kind == site->kind ||
             (thread_is_working(other) && other->site.kind != WAIT_CPU)))
            return;
    }
    size_t waiters = 0;
    size_t contenders = 0;
    bool takes_turns = false;
    FOR_EACH (thread, instant->locked) {
        if (!text_equal(thread->group, site->group))
            continue;
        waiters++;
        contenders += thread->blocking.contended;
        takes_turns |= site->kind != WAIT_CPU && thread->waits[site->kind].seconds > 0;
        if (thread->blocking.contended || !contenders)
            holder->queue = thread->site;
    }
    holder->waiters = takes_turns ? waiters : contenders;
}

// One sample of all the threads, as an instant for the wait log. Samples show no wake-ups, so who
// waits for whom is inferred: from the state of the connections, and from who takes turns.
static void instant_record(const struct process_tree *tree, double seconds)
{
    struct instant instant = {0};
    FOR_EACH (member, tree->members)
        FOR_EACH (thread, member->threads)
            if (!thread->ended && thread->site.kind)
                add_thread(&instant, member, thread, tree->seconds);
    add_awaited_peers(&instant, tree->sources.traffic);
    for (size_t i = 0; i < instant.states.count && instant.locked.count > 0; i++)
        find_queue(&instant, &instant.states.items[i]);
    wait_log_instant(tree->sources.log, instant.states.items, instant.states.count, seconds);
    free(instant.states.items);
    free((void *)instant.locked.items);
}

static void count_kinds(struct process_tree *tree, const struct thread_pass *pass, double elapsed)
{
    const unsigned kinds = pass->kinds & ~KIND(ABSENT);
    if (kinds & KIND(CPU))
        tree->runnable_seconds += elapsed;
    if ((kinds & ~PASSIVE) == KIND(CPU))
        tree->computing_seconds += elapsed;
    // Not with a pipe: beside a sleeping timer thread, that may be the real wait.
    if ((kinds & RESTING) && !(kinds & ~(KIND(CHILD) | RESTING)))
        tree->sleeping_seconds += elapsed;
    tree->contending_seconds += pass->contenders * elapsed;
}

void process_tree_sample(struct process_tree *tree, double seconds, bool all)
{
    const double elapsed = seconds - tree->seconds;
    tree->seconds = seconds;
    struct thread_pass pass = {
        (size_t)tree->recording->samples,
        MIN(1 + tree->threads / QUIET_THREADS_PER_SAMPLE, LONGEST_TURN_SAMPLES), .all = all};
    // The table grows meanwhile.
    for (size_t i = 0; i < tree->processes.entries.count; i++) {
        struct process_entry *entry = tree->processes.entries.items[i];
        if (entry->kinship != KIN_SUBJECT || entry->gone)
            continue;
        struct tree_process *member = member_of(tree, entry);
        if (!member->ended)
            sample_member(tree, member, &pass);
        retire_threads(tree, member, false);
    }
    list_members(tree);
    tree->threads = pass.position;
    tree->next_refresh += REFRESHED_PER_SAMPLE;
    tree->sweeps += 1 / (double)pass.stride;
    count_kinds(tree, &pass, elapsed);
    if (tree->sources.log)
        instant_record(tree, elapsed);
    tree->recording->samples++;
}

static double read_refaults(const char *path)
{
    char *text = path ? sysfile_text("%s", path) : NULL;
    const double pages = text ? sysfile_field(text, "workingset_refault_file") +
                                    fmax(sysfile_field(text, "workingset_refault_anon"), 0)
                              : NAN;
    free(text);
    return pages;
}

static void follow_reader(struct rereads *rereads, pid_t pid)
{
    int version;
    char *directory = cgroup_directory(pid, "memory", &version);
    char *path = directory && sysfile_exists("%s/memory.stat", directory)
                     ? text_format("%s/memory.stat", directory)
                     : text_copy("/proc/vmstat");
    rereads->reader = pid;
    if (!text_equal(path, rereads->path)) {
        text_set(&rereads->path, "%s", path);
        rereads->refaults = read_refaults(path);
    }
    free(path);
    free(directory);
}

static void rereads_count(struct rereads *rereads, const struct process_table *table)
{
    const double read = table->subject_total.io.read_bytes - rereads->read_bytes;
    if (!(read > 0))
        return;
    rereads->read_bytes += read;
    const double refaults = read_refaults(rereads->path);
    // The kernel brings its count up to date only now and then, so no one step is capped.
    rereads->bytes += fmax(refaults - rereads->refaults, 0) * (double)sysconf(_SC_PAGESIZE);
    rereads->refaults = refaults;

    const struct process_entry *busiest = NULL;
    FOR_EACH (entry, table->entries)
        if (entry->kinship == KIN_SUBJECT && !entry->gone &&
            (!busiest || entry->used.io.read_bytes > busiest->used.io.read_bytes))
            busiest = entry;
    const struct process_entry *reader = process_table_find(table, rereads->reader);
    if (busiest && (!reader || !(reader->used.io.read_bytes > 0) || rereads->bytes == 0))
        follow_reader(rereads, busiest->pid);
}

void process_tree_count(struct process_tree *tree)
{
    process_table_read(&tree->processes);
    rereads_count(&tree->rereads, &tree->processes);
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
    recording->contenders = tree->contending_seconds / tree->seconds;
    recording->cpu_seconds = tree->processes.subject_total.cpu_seconds;
    const struct task_io *io = &tree->processes.subject_total.io;
    recording->read_bytes = io->read_bytes;
    recording->write_bytes = io->write_bytes;
    recording->cancelled_bytes = io->cancelled_bytes;
    recording->read_call_bytes = io->read_call_bytes;
    recording->write_call_bytes = io->write_call_bytes;
    recording->read_calls = io->read_calls;
    recording->write_calls = io->write_calls;
    const struct rereads *rereads = &tree->rereads;
    recording->reread_bytes =
        rereads->read_bytes > 0 ? fmin(rereads->bytes, rereads->read_bytes) : NAN;
    free(rereads->path);
}
