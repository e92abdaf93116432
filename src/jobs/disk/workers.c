#include "jobs/disk/workers.h"

#include "base/text.h"
#include "process/helper.h"

#define DEFAULT_ROUND_SECONDS 0.25
#define LOG_BYTES (64 * MIB) // one segment of etcd's

enum engine disk_load_engine(const struct disk_session *session, const struct disk_load *load)
{
    return load->test == DISK_COMMIT && !session->ring_asked_for ? ENGINE_SYNC
                                                                 : session->mode.engine;
}

uint64_t disk_load_threads(const struct disk_session *session, const struct disk_load *load)
{
    return load->workers * (session->mode.engine == ENGINE_SYNC ? load->depth : 1);
}

bool disk_must_submit_blocking(const struct disk_session *session, uint64_t in_flight)
{
    FOR_EACH (rule, session->rules)
        if (rule->kind != LIMIT_CPU)
            return session->queue_depth && in_flight > session->queue_depth;
    return false;
}

double disk_load_memory(const struct disk_session *session, const struct disk_load *load)
{
    const uint64_t threads = disk_load_threads(session, load);
    const uint64_t depth = load->depth * load->workers / MAX(threads, 1);
    return pool_memory_bytes((double)threads, (double)disk_buffer_bytes(load->block_bytes, depth));
}

static enum durability durability_of(const struct disk_session *session,
                                     const struct disk_load *load)
{
    if (load->test == DISK_COMMIT)
        return DURABLE_EACH;
    // Without direct I/O, the cache could swallow more than the disk can sync in time. FUSE
    // and ZFS can accept O_DIRECT and still have a cache behind it.
    const struct mount *mount = session->target.mount;
    const bool cached = (session->mode.buffered && !load->once && !load->soaks) ||
                        !session->target.direct || mount_is_fuse(mount) ||
                        text_equal(mount->type, "zfs");
    return cached && disk_write_percent(load) && !session->mode.no_op ? DURABLE_IN_ROUNDS
                                                                      : DURABLE_AT_END;
}

static struct layout choose_layout(struct disk_group *group, const struct disk_session *session,
                                   const struct disk_load *load)
{
    const struct target *target = &session->target;
    const bool appends = group->parameters.appends;
    const uint64_t min_appended = load->block_bytes * load->workers;
    struct extent span = {0, appends ? MAX(target->side_bytes, min_appended) : target->size};
    const struct extents whole = {&span, 1};
    if (load->span)
        return layout_of(load->span, load->block_bytes);
    if (appends || load->overwrite || session->mode.no_op)
        return layout_of(&whole, load->block_bytes);
    if (load->test != DISK_SEQ_WRITE) {
        group->unwritten = target->written.count == 0;
        return layout_of(group->unwritten ? &whole : &target->written, load->block_bytes);
    }
    struct extents gaps = extents_gaps(&target->written, target->size);
    const struct layout layout = layout_of(&gaps, load->block_bytes);
    free(gaps.items);
    return layout;
}

static void place_threads(struct disk_group *group, const struct disk_session *session,
                          const struct disk_load *load)
{
    const struct cpu_list *cpus = &session->cpus;
    group->cpus = alloc_zeroed(group->group.workers, sizeof *group->cpus);
    group->sqpoll_cpus = alloc_zeroed(group->group.workers, sizeof *group->sqpoll_cpus);
    for (size_t i = 0; i < group->group.workers; i++) {
        const size_t position = load->first_cpu + i % load->workers;
        group->cpus[i] = cpus->ids[position % cpus->count];
        group->sqpoll_cpus[i] = cpus->ids[(position + load->workers) % cpus->count];
    }
    group->group.cpus = group->cpus;
    group->parameters.sqpoll_cpus = session->mode.sqpoll ? group->sqpoll_cpus : NULL;
}

static int open_append_files(struct disk_group *group, struct disk_session *session, uint64_t ops,
                             struct error *error)
{
    const unsigned workers = group->group.workers;
    const struct layout *layout = &group->parameters.layout;
    const uint64_t max_blocks =
        group->parameters.preallocates ? howmany(LOG_BYTES, layout->block_bytes) : UINT64_MAX;
    group->parameters.regions = group->regions = alloc_zeroed(workers, sizeof *group->regions);
    for (size_t i = 0; i < workers; i++) {
        const int fd = target_open_side_file(&session->target, error);
        if (fd < 0)
            return -1;
        descriptor_set_direct(fd, !session->mode.buffered);
        group->regions[i] = (struct disk_region){fd, 0, MIN(layout->blocks / workers, max_blocks),
                                                 .ops = ops ? MAX(ops / workers, 1) : 0};
    }
    return 0;
}

// Workers that share a shuffle keep apart by that, and not by their regions.
static void assign_regions(struct disk_group *group, const struct disk_load *load)
{
    struct disk_parameters *parameters = &group->parameters;
    const unsigned workers = group->group.workers;
    parameters->regions = group->regions = alloc_zeroed(workers, sizeof *group->regions);
    for (unsigned i = 0; i < workers; i++) {
        const uint64_t start =
            load->shuffle ? 0 : layout_region_start(&parameters->layout, i, workers);
        const uint64_t end = load->shuffle
                                 ? parameters->layout.blocks
                                 : layout_region_start(&parameters->layout, i + 1, workers);
        group->regions[i] = (struct disk_region){
            parameters->fd, start, end - start, .ops = load->ops ? MAX(load->ops / workers, 1) : 0};
    }
    parameters->shuffled = load->shuffle != NULL;
    if (load->shuffle)
        parameters->shuffle = *load->shuffle;
}

int disk_group_prepare(struct disk_group *group, struct disk_session *session,
                       const struct disk_load *load, struct error *error)
{
    const struct disk_mode *mode = &session->mode;
    const struct target *target = &session->target;
    const struct disk_traits *traits = &disk_traits[load->test];
    const uint64_t threads = disk_load_threads(session, load);
    const unsigned depth = mode->engine == ENGINE_SYNC ? 1 : (unsigned)load->depth;
    const bool appends = load->test == DISK_COMMIT && load->commit != COMMIT_OVERWRITE;
    *group = (struct disk_group){
        .group = {&disk_kernel, &group->parameters, (unsigned)threads,
                  .buffer_bytes = disk_buffer_bytes(load->block_bytes, depth)},
        .parameters =
            {
                .fd = target->fd,
                .depth = depth,
                .write_percent = disk_write_percent(load),
                .durability = durability_of(session, load),
                .sync_metadata = appends && !load->log,
                .appends = appends,
                .preallocates = appends && load->log,
                .sequential = traits->sequential || load->test == DISK_COMMIT,
                .once = load->once,
                .forget_on_wrap = mode->buffered && target->writable && load->test == DISK_SEQ_READ,
                .ops_per_second = load->ops_per_second,
                .round_seconds =
                    load->round_seconds > 0 ? load->round_seconds : DEFAULT_ROUND_SECONDS,
                .uring = disk_load_engine(session, load) == ENGINE_IO_URING,
                .blocking =
                    !mode->no_op && disk_must_submit_blocking(session, load->depth * load->workers),
                .polled = mode->polled && load->test != DISK_COMMIT, // a polled ring cannot sync
                .no_op = mode->no_op,
            },
    };
    group->parameters.layout = choose_layout(group, session, load);
    place_threads(group, session, load);
    if (group->parameters.durability == DURABLE_IN_ROUNDS) {
        group->parameters.round_blocks =
            MAX((uint64_t)session->memory_bytes / threads / load->block_bytes, 1);
        // A file in memory is claimed already, and its dirty pages are the file itself.
        if (!target->mount->memory_backed)
            group->group.dirty_bytes =
                MIN(group->parameters.round_blocks, group->parameters.layout.blocks / threads) *
                load->block_bytes;
    }
    if (group->parameters.layout.blocks < threads)
        return REFUSE(error,
                      "%s has room for %llu whole block%s of %s, and each of %llu threads needs "
                      "its own. Use a smaller --block, fewer workers or a larger --size.",
                      target->path, (unsigned long long)group->parameters.layout.blocks,
                      plural((double)group->parameters.layout.blocks),
                      format_size((double)load->block_bytes).text, (unsigned long long)threads);
    if ((load->span || load->ops) && !group->parameters.appends)
        assign_regions(group, load);
    if (target->fd >= 0)
        descriptor_set_direct(target->fd, !mode->buffered || load->once || load->soaks);
    return group->parameters.appends ? open_append_files(group, session, load->ops, error) : 0;
}

void disk_group_free(struct disk_group *group, const struct disk_session *session)
{
    for (size_t i = 0; group->parameters.appends && group->regions && i < group->group.workers &&
                       group->regions[i].blocks;
         i++)
        helper_close(group->regions[i].fd, session->target.stalled ? 0 : 1);
    free(group->regions);
    free(group->cpus);
    free(group->sqpoll_cpus);
    free(group->parameters.layout.pieces.items);
}
