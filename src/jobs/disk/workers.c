#include "jobs/disk/workers.h"

#include "process/helper.h"

#define USUAL_ROUND_SECONDS 0.25

uint64_t disk_load_threads(const struct disk_session *session, const struct disk_load *load)
{
    return load->workers * (session->mode.engine == ENGINE_SYNC ? load->depth : 1);
}

static enum durability durability_of(const struct disk_session *session,
                                     const struct disk_load *load)
{
    if (load->test == DISK_COMMIT)
        return load->commit == COMMIT_OVERWRITE ? DURABLE_EACH_DATA : DURABLE_EACH_APPEND;
    // Without direct I/O, the cache could swallow more than the disk can sync in time.
    const bool cached = (session->mode.buffered && !load->once) || !session->target.direct;
    return cached && disk_traits[load->test].write_percent && !session->mode.no_op
               ? DURABLE_IN_ROUNDS
               : DURABLE_AT_END;
}

static struct layout choose_layout(struct disk_team *team, const struct disk_session *session,
                                   const struct disk_load *load)
{
    const struct target *target = &session->target;
    const bool appends = team->parameters.durability == DURABLE_EACH_APPEND;
    const uint64_t least_appended = load->block_bytes * load->workers;
    struct extent span = {0, appends ? MAX(target->side_bytes, least_appended) : target->size};
    const struct extents whole = {&span, 1};
    if (appends || load->overwrite || session->mode.no_op)
        return layout_of(&whole, load->block_bytes);
    if (load->test != DISK_SEQ_WRITE) {
        team->unwritten = target->written.count == 0;
        return layout_of(team->unwritten ? &whole : &target->written, load->block_bytes);
    }
    struct extents gaps = extents_gaps(&target->written, target->size);
    const struct layout layout = layout_of(&gaps, load->block_bytes);
    free(gaps.items);
    return layout;
}

static void place_threads(struct disk_team *team, const struct disk_session *session,
                          const struct disk_load *load)
{
    const struct cpu_list *order = &session->cpus;
    team->cpus = alloc_zeroed(team->team.workers, sizeof *team->cpus);
    team->sqpoll_cpus = alloc_zeroed(team->team.workers, sizeof *team->sqpoll_cpus);
    for (size_t i = 0; i < team->team.workers; i++) {
        const size_t position = load->first_cpu + i % load->workers;
        team->cpus[i] = order->ids[position % order->count];
        team->sqpoll_cpus[i] = order->ids[(position + load->workers) % order->count];
    }
    team->team.cpus = team->cpus;
    team->parameters.sqpoll_cpus = session->mode.sqpoll ? team->sqpoll_cpus : NULL;
}

static int open_append_files(struct disk_team *team, struct disk_session *session,
                             struct error *error)
{
    team->append_fds = alloc_zeroed(team->team.workers, sizeof *team->append_fds);
    team->parameters.append_fds = team->append_fds;
    for (size_t i = 0; i < team->team.workers; i++) {
        team->append_fds[i] = target_open_side_file(&session->target, error);
        if (team->append_fds[i] < 0)
            return -1;
        descriptor_set_direct(team->append_fds[i], !session->mode.buffered);
    }
    return 0;
}

int disk_team_prepare(struct disk_team *team, struct disk_session *session,
                      const struct disk_load *load, struct error *error)
{
    const struct disk_mode *mode = &session->mode;
    const struct target *target = &session->target;
    const struct disk_traits *traits = &disk_traits[load->test];
    const uint64_t threads = disk_load_threads(session, load);
    const unsigned depth = mode->engine == ENGINE_SYNC ? 1 : (unsigned)load->depth;
    *team = (struct disk_team){
        .team = {&disk_kernel, &team->parameters, (unsigned)threads,
                 .buffer_bytes = depth * disk_slot_bytes(load->block_bytes)},
        .parameters =
            {
                .fd = target->fd,
                .depth = depth,
                .write_percent = traits->write_percent,
                .durability = durability_of(session, load),
                .sequential = traits->sequential || load->test == DISK_COMMIT,
                .once = load->once,
                .forget_on_wrap = mode->buffered && target->writable && load->test == DISK_SEQ_READ,
                .ops_per_second = load->ops_per_second,
                .round_seconds =
                    load->round_seconds > 0 ? load->round_seconds : USUAL_ROUND_SECONDS,
                .uring = mode->engine == ENGINE_IO_URING,
                .polled = mode->polled && load->test != DISK_COMMIT, // a polled ring cannot sync
                .no_op = mode->no_op,
            },
    };
    team->parameters.layout = choose_layout(team, session, load);
    place_threads(team, session, load);
    if (team->parameters.layout.blocks < threads)
        return REFUSE(error,
                      "%s has room for %llu whole block%s of %s, and each of %llu threads needs "
                      "its own. Use a smaller --block, fewer workers or a larger --size.",
                      target->path, (unsigned long long)team->parameters.layout.blocks,
                      team->parameters.layout.blocks == 1 ? "" : "s",
                      format_size((double)load->block_bytes).text, (unsigned long long)threads);
    if (target->fd >= 0)
        descriptor_set_direct(target->fd, !mode->buffered || load->once);
    return team->parameters.durability == DURABLE_EACH_APPEND
               ? open_append_files(team, session, error)
               : 0;
}

void disk_team_free(struct disk_team *team, const struct disk_session *session)
{
    for (size_t i = 0; team->append_fds && i < team->team.workers && team->append_fds[i] > 0; i++)
        errand_close(team->append_fds[i], session->target.stalled ? 0 : 1);
    free(team->append_fds);
    free(team->cpus);
    free(team->sqpoll_cpus);
    free(team->parameters.layout.pieces.items);
}
