#include "jobs/contention/cpu_watch.h"

void cpu_watch_read(void *context, enum phase phase)
{
    struct cpu_watch *watch = context;
    if (phase != PHASE_WARM_UP)
        cpu_times_read(phase == PHASE_WINDOW ? watch->before : watch->after, MAX_CPUS);
}

struct cpu_use cpu_watch_use(const struct cpu_watch *watch, const struct cpu_list *allowed)
{
    const struct cpu_times ours = cpu_times_over(allowed, watch->after, watch->before);
    struct cpu_use use = {cpu_busy_seconds(&ours) / cpu_granted_seconds(&ours)};
    // Interrupts land where they are routed, which need not be a CPU of ours.
    for (size_t id = 0; id < MAX_CPUS; id++) {
        const struct cpu_times spent = cpu_times_since(&watch->after[id], &watch->before[id]);
        use.interrupt_share =
            fmax(use.interrupt_share, cpu_interrupt_seconds(&spent) / cpu_granted_seconds(&spent));
    }
    return use;
}
