#include "observe/trace/chains.h"

#include "base/numeral.h"
#include "observe/trace/sites.h"

#include <string.h>
#include <sys/syscall.h>

#define THREADS_AT_EVERY_INSTANT 48
// Two threads that share a lock each queue as long as they hold it; a producer hardly queues.
#define TURN_TAKING_RATIO 4

struct thread {
    uint32_t tid;
    const struct span_record *span, *spans_end; // those that are yet to pass
    bool takes_turns; // it queues behind others for a good part of the time that it sleeps
    // The rest holds for one instant.
    uint64_t resolved_at, listed_at, repeated_lock;
    struct thread *end;
    size_t chain, votes;
};

struct sweep {
    LIST(struct thread) threads;
    LIST(struct chain) chains;
    LIST(struct thread *) path;
    uint64_t instant;
};

static uint64_t end_of(const struct span_record *span)
{
    return span->end_ns ? span->end_ns : UINT64_MAX;
}

static int by_thread_and_time(const void *a, const void *b)
{
    const struct span_record *first = a, *second = b;
    if (first->wait.tid != second->wait.tid)
        return first->wait.tid < second->wait.tid ? -1 : 1;
    if (first->start_ns != second->start_ns)
        return first->start_ns < second->start_ns ? -1 : 1;
    return (end_of(first) > end_of(second)) - (end_of(first) < end_of(second));
}

// The kernel's table is read before its ring, so a span that seemed open may have ended since.
static void drop_outdated(struct span_list *spans)
{
    size_t kept = 0;
    for (size_t i = 0; i < spans->count; i++) {
        const struct span_record *span = &spans->items[i];
        const struct span_record *before = kept ? &spans->items[kept - 1] : NULL;
        const bool twin =
            before && before->wait.tid == span->wait.tid && before->start_ns == span->start_ns;
        const bool followed = i + 1 < spans->count && span[1].wait.tid == span->wait.tid;
        if (span->end_ns || !(twin || followed))
            spans->items[kept++] = *span;
    }
    spans->count = kept;
}

static const struct span_record *span_at(struct thread *thread, uint64_t instant)
{
    while (thread->span < thread->spans_end && end_of(thread->span) >> INSTANT_SHIFT < instant)
        thread->span++;
    const bool begun =
        thread->span < thread->spans_end && thread->span->start_ns >> INSTANT_SHIFT < instant;
    return begun ? thread->span : NULL;
}

static int by_tid(const void *tid, const void *thread)
{
    const uint32_t wanted = *(const uint32_t *)tid, found = ((const struct thread *)thread)->tid;
    return (wanted > found) - (wanted < found);
}

// A disk's interrupt wakes on the time of any thread, so a wait for I/O never leads to its waker.
static bool leads_on(const struct span_record *span)
{
    if (span->state != TRACED_BLOCKED || span->wait.waker != WAKER_THREAD)
        return false;
    const enum wait_kind kind = site_kind(&span->wait);
    const bool for_storage = kind == WAIT_DISK || kind == WAIT_SYNC || kind == WAIT_METADATA ||
                             kind == WAIT_FAULT || kind == WAIT_WRITEBACK || kind == WAIT_RECLAIM;
    return !for_storage;
}

// NULL if the chain leads to a thread that did not exist yet.
static struct thread *chain_end_of(struct sweep *sweep, struct thread *thread)
{
    sweep->path.count = 0;
    while (thread && thread->resolved_at != sweep->instant) {
        const struct span_record *span = span_at(thread, sweep->instant);
        thread->resolved_at = sweep->instant;
        thread->end = span && !leads_on(span) ? thread : NULL;
        if (!span || thread->end)
            break;
        LIST_PUSH(sweep->path, thread);
        thread = bsearch(&span->waker_tid, sweep->threads.items, sweep->threads.count,
                         sizeof *thread, by_tid);
    }
    struct thread *end = thread ? thread->end : NULL;
    FOR_EACH (passed, sweep->path)
        passed->end = end;
    return end;
}

static bool same_wait(const struct span_record *a, const struct span_record *b)
{
    return a->wait.call == b->wait.call && strncmp(a->name, b->name, strcspn(a->name, DIGITS)) == 0;
}

static bool takes_turns(const struct thread *thread)
{
    uint64_t queued_ns = 0, slept_ns = 0;
    for (const struct span_record *span = thread->span; span < thread->spans_end; span++) {
        if (!span->end_ns || span->state != TRACED_BLOCKED)
            continue;
        queued_ns += span->wait.waker == WAKER_THREAD ? span->end_ns - span->start_ns : 0;
        slept_ns += span->wait.waker == WAKER_TIMER ? span->end_ns - span->start_ns : 0;
    }
    return queued_ns > slept_ns / TURN_TAKING_RATIO;
}

// An idle pool is woken in the end by a request or a timer too, but is not held up by it.
static bool is_held_up(const struct span_record *waiter, struct thread *end)
{
    const struct wait_key *own = &waiter->wait, *last = &end->span->wait;
    if (end->span->state != TRACED_BLOCKED)
        return true;
    const enum wait_kind kind = site_kind(own), last_kind = site_kind(last);
    const bool for_request = last->target.kind == TARGET_CLIENT && last_kind != WAIT_SEND;
    if (kind == WAIT_CHILD || kind == WAIT_PIPE || (last_kind != WAIT_SLEEP && !for_request))
        return true;
    if (last_kind != WAIT_SLEEP)
        return own->flags & WAIT_HAS_REQUEST;
    if (own->call != SYS_futex || own->flags & WAIT_IS_FOR_MUTEX)
        return kind != WAIT_EVENTS;
    // Go's runtime keeps its timers in these calls, and its idle threads take turns at them.
    if (last->call == SYS_nanosleep || last->call == SYS_epoll_pwait ||
        last->target.flags & TARGET_IS_PLAIN_FUTEX)
        return false;
    if (end->takes_turns || !(own->flags & WAIT_IS_REPEATED))
        return end->takes_turns;
    // A holder that takes the lock straight back leaves several to find it taken again and again.
    const bool shared = end->repeated_lock == own->target.id;
    end->repeated_lock = own->target.id;
    return shared;
}

static void join_chain(struct sweep *sweep, struct thread *thread)
{
    struct thread *end = chain_end_of(sweep, thread);
    if (!end)
        return;
    if (!sweep->chains.items || end->listed_at != sweep->instant) {
        end->listed_at = sweep->instant;
        end->chain = sweep->chains.count;
        end->votes = end->repeated_lock = 0;
        LIST_PUSH(sweep->chains, (struct chain){end->span});
    }
    if (end == thread || !is_held_up(thread->span, end))
        return;
    struct chain *chain = &sweep->chains.items[end->chain];
    chain->waiters++;
    // Boyer and Moore's vote finds the majority's wait in one pass.
    if (end->votes == 0)
        chain->queue = thread->span;
    if (same_wait(chain->queue, thread->span))
        end->votes++;
    else
        end->votes--;
}

// Most threads of a large server are like this, and cost nothing at each instant.
static bool is_dormant(const struct thread *thread)
{
    const struct span_record *span = thread->span;
    if (span->end_ns || span->state != TRACED_BLOCKED)
        return false;
    const enum wait_kind kind = site_kind(&span->wait);
    return kind == WAIT_LOCK || kind == WAIT_CHILD || kind == WAIT_EVENTS;
}

void chains_follow(struct span_list *spans, uint64_t first, uint64_t limit, chain_visitor *visit,
                   void *context)
{
    if (spans->count > 1)
        qsort(spans->items, spans->count, sizeof *spans->items, by_thread_and_time);
    drop_outdated(spans);
    struct sweep sweep = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const struct span_record *span = &spans->items[i];
        if (i == 0 || span[-1].wait.tid != span->wait.tid)
            LIST_PUSH(sweep.threads, (struct thread){span->wait.tid, span});
        sweep.threads.items[sweep.threads.count - 1].spans_end = span + 1;
    }
    LIST(struct thread *) awake = {0};
    for (struct thread *thread = sweep.threads.items;
         thread < sweep.threads.items + sweep.threads.count; thread++) {
        thread->takes_turns = takes_turns(thread);
        if (!is_dormant(thread))
            LIST_PUSH(awake, thread);
    }
    const uint64_t stride = 1 + awake.count / THREADS_AT_EVERY_INSTANT;
    for (sweep.instant = first; sweep.instant < limit; sweep.instant += stride) {
        sweep.chains.count = 0;
        FOR_EACH (thread, awake)
            join_chain(&sweep, thread);
        visit(context, sweep.instant, MIN(stride, limit - sweep.instant), sweep.chains.items,
              sweep.chains.count);
    }
    free(awake.items);
    free(sweep.threads.items);
    free(sweep.chains.items);
    free(sweep.path.items);
}
