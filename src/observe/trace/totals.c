#include "observe/trace/totals.h"

static void add_cpu(void *context, const void *key, const void *value)
{
    (void)key;
    struct cpu_state *sum = context;
    const struct cpu_state *cpu = value;
    sum->processes += cpu->processes;
    sum->calls += cpu->calls;
    sum->dropped += cpu->dropped;
    sum->running_ns += cpu->running_ns;
    for (size_t i = 0; i < CALL_COUNTS; i++)
        sum->counts[i] += cpu->counts[i];
    for (size_t i = 0; i < COUNT_OF(sum->costs); i++) {
        sum->costs[i].events += cpu->costs[i].events;
        sum->costs[i].timed_ns += cpu->costs[i].timed_ns;
    }
}

struct cpu_state totals_read_counters(const struct programs *programs)
{
    struct cpu_state sum = {0};
    programs_visit(programs, TRACE_CPUS, false, add_cpu, &sum);
    return sum;
}

struct trace_totals totals_with(const struct running_totals *so_far, const struct cpu_state *now,
                                double scale)
{
#define GROWTH(member) (double)(now->member - so_far->counted.member)
    struct trace_totals totals = so_far->totals;
    totals.processes += GROWTH(processes);
    totals.calls += GROWTH(calls) * scale;
    totals.commits += GROWTH(counts[COUNT_COMMITS]) * scale;
    totals.creates += GROWTH(counts[COUNT_CREATES]) * scale;
    totals.opens += (GROWTH(counts[COUNT_OPENS]) + GROWTH(counts[COUNT_CREATES])) * scale;
    totals.name_changes += GROWTH(counts[COUNT_NAME_CHANGES]) * scale;
    totals.accepts += GROWTH(counts[COUNT_ACCEPTS]) * scale;
    totals.dropped += GROWTH(dropped);
    for (size_t followed = 0; followed < COUNT_OF(now->costs); followed++) {
        const double events = GROWTH(costs[followed].events);
        const double seconds = events * so_far->event_seconds +
                               GROWTH(costs[followed].timed_ns) / 1e9 * TIMED_EVENT_PERIOD;
        totals.events += events;
        totals.cpu_seconds += seconds;
        totals.own_events += followed ? events : 0;
        totals.own_cpu_seconds += followed ? seconds : 0;
    }
    return totals;
#undef GROWTH
}
