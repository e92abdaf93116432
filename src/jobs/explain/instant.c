#include "jobs/explain/instant.h"

#include "base/text.h"

// A thread that has not run for this long is not waiting for the next step of any work.
#define DORMANT_SECONDS 2.0
// An idle instant is shared among at most this many threads of each kind of wait.
#define IDLE_THREADS_OF_A_KIND 4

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

void instant_record(const struct process_tree *tree, double seconds)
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
