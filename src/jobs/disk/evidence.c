#include "jobs/disk/evidence.h"

#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/run.h"

#include <float.h>

#define NO_OP_SECONDS 0.02
#define BEHIND_WRITE_CACHE 1.25 // of the rate at which it was seen to drain
#define BURST_FACTOR 2.0

// How near the run came to what one worker can do when the kernel does nothing.
static double share_of_no_op(const struct disk_session *session, const struct disk_load *load,
                             double rate)
{
    struct disk_session *idle = alloc_zeroed(1, sizeof *idle);
    *idle = *session;
    idle->mode = (struct disk_mode){.engine = ENGINE_IO_URING, .no_op = true};
    idle->target.fd = -1;
    struct disk_load one = *load;
    one.workers = 1;
    const struct window_plan plan = {.seconds = NO_OP_SECONDS};
    struct measurement *measurement = disk_run(idle, &one, &plan);
    const double most = measurement ? measurement->ops_per_second * (double)load->workers : NAN;
    schema_free(&measurement_schema, measurement);
    free(idle);
    return rate / most;
}

void disk_note_spent_burst(struct disk_session *session, const struct measurement *trial,
                           const struct measurement *ceiling)
{
    // A core's share varies, and a throttle's first slice is free: neither is a disk's burst.
    if (ceiling->limit == CAUSE_CPU || ceiling->limit == CAUSE_THROTTLE || ceiling->disk->no_op)
        return;
    if (!trial || known(ceiling->step_down.at_seconds) || ceiling->trust == TRUST_SUSPECT ||
        !(trial->bytes_per_second >
          BURST_FACTOR * ceiling->bytes_per_second * (1 + fmax(ceiling->margin, 0))))
        return;
    result_note_on(session->result, ceiling, SEVERITY_WARNING, "step-down", ceiling->target,
                   "Spent burst credits or a full cache are the usual causes, but neither is "
                   "proven here. Plan for the lower rate, which is the one reported.",
                   "%s on %s reached %s in a short trial, but then held only %s.", ceiling->test,
                   ceiling->target, format_byte_rate(trial->bytes_per_second).text,
                   format_byte_rate(ceiling->bytes_per_second).text);
}

void disk_gather_evidence(struct disk_search *search, const struct disk_load *given,
                          struct disk_load load, struct measurement *ceiling)
{
    const struct disk_session *session = search->session;
    const struct disk_traits *traits = &disk_traits[load.test];
    ceiling->disk->deeper_gain = search->deeper_gain;
    ceiling->disk->wider_gain = search->wider_gain;
    if (load.ops_per_second > 0 || load.test == DISK_COMMIT ||
        (session->mode.buffered && traits->write_percent))
        return;
    // Later tests read what the window wrote, so these trials must not make new space of it.
    const double spare = (double)(session->target.size - extents_bytes(&session->target.written));
    load.overwrite = load.test == DISK_SEQ_WRITE && session->below.soak.count == 0 &&
                     spare < ceiling->bytes_per_second * search->trial_seconds * 8;
    if (session->mode.engine == ENGINE_IO_URING && !session->mode.no_op)
        ceiling->disk->tool_share = share_of_no_op(session, &load, ceiling->ops_per_second);
    if (!session->mode.no_op && !session->target.mount->memory_backed)
        disk_search_probe(search, &load, ceiling);
    if (!given->depth && !(ceiling->disk->deeper_gain >= DISK_REAL_GAIN))
        disk_search_knee(search, &load, ceiling);
}

void disk_inherit_evidence(const struct measurement *like, struct measurement *measurement)
{
    // What more depth did for the ceiling holds for any run that reaches the ceiling.
    FOR_EACH (name, like->searched)
        text_list_add(&measurement->searched, name);
    if (measurement->bytes_per_second < 0.9 * like->bytes_per_second)
        return;
    measurement->disk->deeper_gain = like->disk->deeper_gain;
    measurement->disk->wider_gain = like->disk->wider_gain;
    measurement->disk->block_exponent = like->disk->block_exponent;
}

// Blocks that were read before may still have been evicted since, and then the rate shows it.
static bool reread_from_cache(const struct disk_below *below, const struct disk_load *load,
                              const struct measurement *measurement)
{
    const bool sequential = disk_traits[load->test].sequential;
    // At a set rate it cannot.
    double best = load->ops_per_second > 0 ? DBL_MAX : measurement->bytes_per_second;
    FOR_EACH (rate, measurement->rounds)
        best = fmax(best, rate);
    return below->reread[sequential] && best > below->cached_rate[sequential];
}

void disk_attach_cache(const struct disk_session *session, const struct disk_load *load,
                       bool outlasted, struct measurement *measurement)
{
    const struct disk_below *below = &session->below;
    const bool reads = disk_traits[load->test].write_percent < 100;
    const struct cache_below *found = reads ? below->read_cache : below->write_cache;
    // A commit is there to time the acknowledgement, whoever gives it.
    if (!found || load->test == DISK_COMMIT)
        return;
    schema_free(&cache_below_schema, measurement->disk->cache);
    struct cache_below *cache = measurement->disk->cache = schema_copy(&cache_below_schema, found);
    cache->passed = reads ? found->passed && !reread_from_cache(below, load, measurement)
                          : outlasted && measurement->bytes_per_second <
                                             BEHIND_WRITE_CACHE * found->medium_bytes_per_second;
}
