#include "observe/trace/handover.h"

#include "base/clock.h"

#include <string.h>

// A wait that lasts longer is not known to lead anywhere, except in its last seconds.
#define HINDSIGHT_NS (3 * NS_PER_SECOND)
// Past this many spans, some 16 MB, hindsight is given up to keep memory bounded.
#define MAX_HELD_SPANS 200000

static void give_waits(struct handover *handover, const struct wait_key *wait,
                       const struct wait_sum *sum, double scale)
{
    const struct trace_reader *reader = handover->reader;
    reader->waits(reader->context,
                  &(struct traced_waits){site_of_wait(&handover->names, wait, sum->name),
                                         seconds_of(sum->ns) * scale, (double)sum->calls * scale});
}

static void take_waits(void *context, const void *key, const void *value)
{
    struct handover *handover = context;
    give_waits(handover, key, value, stretch_scale(&handover->stretch, handover->stretch.start_ns));
}

// Counts the span that the thread is in, up to `until_ns`.
static void give_thread(struct handover *handover, const struct thread_trace *thread,
                        uint64_t until_ns)
{
    const struct traced_stretch *stretch = &handover->stretch;
    const double scale = stretch_scale(stretch, stretch->window_ns);
    const struct span_record *span = &thread->span;
    const uint64_t open_ns = until_ns - MIN(span->start_ns, until_ns);
    if (span->state == TRACED_BLOCKED && open_ns) {
        struct wait_sum sum = {open_ns, !thread->call_counted, span->pid};
        memcpy(sum.name, span->name, sizeof sum.name);
        give_waits(handover, &span->wait, &sum,
                   stretch_scale(stretch, MIN(span->start_ns, stretch->start_ns)));
    }
    const struct traced_thread traced = {
        .name = span->name,
        .seconds = seconds_of(span->start_ns + open_ns - thread->first_seen_ns) * scale,
        .running_seconds =
            seconds_of(thread->running_ns + (span->state == TRACED_RUNNING ? open_ns : 0)) * scale,
        .runnable_seconds =
            seconds_of(thread->runnable_ns + (span->state == TRACED_RUNNABLE ? open_ns : 0)) *
            scale,
        .wakeups = thread->wakeups,
    };
    handover->reader->thread(handover->reader->context, &traced);
}

static void take_open_span(void *context, const void *key, const void *value)
{
    (void)key;
    struct handover *handover = context;
    const struct thread_trace *thread = value;
    if (handover->resolving) {
        LIST_PUSH(handover->spans, thread->span);
        handover->spans.items[handover->spans.count - 1].end_ns = 0;
    }
    if (handover->stretch.closes)
        give_thread(handover, thread, handover->stretch.end_ns);
}

static void take_record(void *context, const void *record, size_t size)
{
    struct handover *handover = context;
    const struct span_record *span = record;
    if (size == sizeof(struct thread_trace))
        give_thread(handover, record, span->start_ns);
    else
        LIST_PUSH(handover->spans, *span);
}

static bool is_unended(const struct span_record *span, const struct traced_stretch *stretch)
{
    return span->state == TRACED_BLOCKED && !span->end_ns &&
           (span->start_ns <= stretch->window_ns ||
            span->start_ns + NS_PER_SECOND < stretch->end_ns);
}

static void give_instant(void *context, uint64_t instant, uint64_t instants,
                         const struct chain *chains, size_t count)
{
    struct handover *handover = context;
    const double scale = stretch_scale(&handover->stretch, handover->stretch.start_ns);
    handover->ends.count = 0;
    for (const struct chain *chain = chains; chain < chains + count; chain++) {
        struct chain_end end = {site_of_span(&handover->names, chain->end),
                                is_unended(chain->end, &handover->stretch), chain->waiters};
        if (chain->queue)
            end.queue = site_of_span(&handover->names, chain->queue);
        LIST_PUSH(handover->ends, end);
    }
    struct traced_instant traced = {instant << INSTANT_SHIFT, seconds_of(instants << INSTANT_SHIFT),
                                    handover->ends.items, count};
    if (traced.at_ns > handover->stretch.start_ns) {
        traced.at_ns = handover->stretch.start_ns +
                       (uint64_t)((double)(traced.at_ns - handover->stretch.start_ns) * scale);
        traced.seconds *= scale;
    }
    handover->reader->instant(handover->reader->context, &traced);
}

static void resolve(struct handover *handover, uint64_t limit)
{
    chains_follow(&handover->spans, handover->next_instant, limit, give_instant, handover);
    handover->next_instant = limit;
    size_t kept = 0;
    for (size_t i = 0; i < handover->spans.count; i++)
        if (handover->spans.items[i].end_ns >> INSTANT_SHIFT >= limit)
            handover->spans.items[kept++] = handover->spans.items[i];
    handover->spans.count = kept;
}

void handover_start(struct handover *handover, uint64_t start_ns)
{
    handover->spans.count = 0;
    handover->next_instant = (start_ns >> INSTANT_SHIFT) + 1;
}

void handover_read(struct handover *handover, struct programs *programs,
                   const struct trace_reader *reader, struct traced_stretch stretch)
{
    handover->reader = reader;
    handover->stretch = stretch;
    const bool hurried = stretch.closes || handover->spans.count > MAX_HELD_SPANS;
    const uint64_t limit =
        (stretch.end_ns - (hurried ? 0 : MIN(HINDSIGHT_NS, stretch.end_ns))) >> INSTANT_SHIFT;
    // Each round sorts all that is held, so it waits until it has a second's instants to give.
    handover->resolving =
        limit >= handover->next_instant + (hurried ? 0 : NS_PER_SECOND >> INSTANT_SHIFT);
    programs_visit(programs, TRACE_WAITS, true, take_waits, handover);
    if (handover->resolving || stretch.closes)
        programs_visit(programs, TRACE_THREADS, stretch.closes, take_open_span, handover);
    programs_consume(programs, take_record, handover);
    if (handover->resolving)
        resolve(handover, limit + stretch.closes);
    site_names_clear(&handover->names);
}

void handover_free(struct handover *handover)
{
    free(handover->spans.items);
    free(handover->ends.items);
}
