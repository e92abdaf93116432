#include "jobs/contention/cpu_watch.h"

void cpu_watch_read(void *context, enum phase phase)
{
    struct cpu_watch *watch = context;
    if (phase != PHASE_WARM_UP)
        cpu_times_read(phase == PHASE_WINDOW ? watch->before : watch->after, MAX_CPUS);
}

static double working_seconds(const struct cpu_times *spent)
{
    return spent->user + spent->system + spent->interrupt + spent->softirq;
}

static double granted_seconds(const struct cpu_times *spent)
{
    return working_seconds(spent) + spent->idle + spent->iowait;
}

struct cpu_use cpu_watch_use(const struct cpu_watch *watch, const struct cpu_list *allowed)
{
    double working = 0;
    double granted = 0;
    for (size_t i = 0; i < allowed->count; i++) {
        const int id = allowed->ids[i];
        const struct cpu_times spent = cpu_times_since(&watch->after[id], &watch->before[id]);
        working += working_seconds(&spent);
        granted += granted_seconds(&spent);
    }
    struct cpu_use use = {working / granted};
    // Interrupts land where they are routed, which need not be a CPU of ours.
    for (size_t id = 0; id < MAX_CPUS; id++) {
        const struct cpu_times spent = cpu_times_since(&watch->after[id], &watch->before[id]);
        use.interrupt_share =
            fmax(use.interrupt_share, (spent.interrupt + spent.softirq) / granted_seconds(&spent));
    }
    return use;
}
