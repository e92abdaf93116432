#include "jobs/disk/cores.h"

#define DRAIN_SECONDS 0.45
#define MAX_THREADS 256

// A depth that was searched is shared out again, so that neither one worker is starved nor many
// put more in flight than the disk can drain.
static struct disk_load with_workers(const struct disk_session *session, struct disk_load load,
                                     const struct measurement *ceiling, uint64_t workers)
{
    const bool depth_is_free = text_list_has(&ceiling->searched, "depth");
    if (depth_is_free && workers == 1)
        load.depth = MIN(load.depth * load.workers, DISK_MAX_DEPTH);
    load.workers = workers;
    while (depth_is_free && load.depth > 1 &&
           ((double)(load.depth * workers) > ceiling->ops_per_second * DRAIN_SECONDS ||
            disk_load_threads(session, &load) > MAX_THREADS))
        load.depth /= 2;
    return load;
}

void disk_cores_alone(struct disk_session *session, const struct disk_load *load,
                      const struct measurement *ceiling, const struct cpu_list *cpus,
                      double seconds)
{
    for (size_t i = 0; i < session->cpus.count; i++) {
        if (!cpu_list_has(cpus, session->cpus.ids[i]))
            continue;
        struct disk_load alone = with_workers(session, *load, ceiling, 1);
        alone.first_cpu = i;
        disk_measure(session, &alone,
                     &(struct disk_options){seconds, .scope = SCOPE_CORE, .like = ceiling});
    }
}

void disk_cores_together(struct disk_session *session, const struct disk_load *load,
                         const struct measurement *ceiling, double seconds)
{
    const struct disk_options options = {seconds, .scope = SCOPE_STEP, .stage = "scaling",
                                         .like = ceiling};
    for (uint64_t workers = 1;; workers = MIN(workers * 2, session->cpus.count)) {
        struct disk_load together = with_workers(session, *load, ceiling, workers);
        struct error no_room;
        if (disk_load_check(session, &together, &no_room) < 0 ||
            !disk_measure(session, &together, &options) || workers == session->cpus.count)
            return;
    }
}
