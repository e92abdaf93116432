// A disk load before it runs: what it may be, and what is chosen for it.
#include "jobs/disk/workers.h"

#include "base/text.h"
#include "jobs/disk/prepare.h"
#include "run/budget.h"

#define PACED_SECONDS_IN_FLIGHT 0.25
#define PACED_OPS_PER_WORKER 100e3

int disk_load_check(const struct disk_session *session, const struct disk_load *load,
                    struct error *error)
{
    const struct target *target = &session->target;
    const char *test = disk_test_names[load->test];
    struct disk_load least = *load;
    least.depth = MAX(load->depth, 1);
    least.workers = MAX(load->workers, 1);
    least.block_bytes =
        load->block_bytes ? load->block_bytes : MAX(RANDOM_BLOCK, target->alignment);
    const uint64_t threads = disk_load_threads(session, &least);
    const bool has_own_files = disk_load_has_own_files(load);
    if (has_own_files && target->kind != TARGET_DIRECTORY)
        return REFUSE(error, "%s needs a file system, and %s is a device. Name a directory%s.",
                      test, target->path,
                      load->test == DISK_COMMIT ? ", or use --commit overwrite" : "");
    if (!session->mode.buffered && load->test != DISK_FILES &&
        least.block_bytes % target->alignment)
        return REFUSE(
            error,
            "cannot use blocks of %llu bytes on %s: direct I/O there must be aligned to %llu. "
            "Use --block %llu, or --buffered.",
            (unsigned long long)least.block_bytes, target->path,
            (unsigned long long)target->alignment,
            (unsigned long long)roundup(least.block_bytes, target->alignment));
    const double memory = disk_load_memory(session, &least);
    if (memory > session->memory_bytes &&
        budget_check_memory(memory, "block, depth and workers together", error) < 0)
        return -1;
    if (threads > MAX_WORKERS)
        return REFUSE(error,
                      "without io_uring this depth takes %llu threads, and the most is %d. Lower "
                      "--depth or --workers.",
                      (unsigned long long)threads, MAX_WORKERS);
    if (!target->writable && target->size < least.block_bytes && target->size < RANDOM_BLOCK)
        return REFUSE(error,
                      "cannot measure %s: it holds only %s, less than one block. Name a larger "
                      "file, or its directory.",
                      target->path, format_size((double)target->size).text);
    // Files of their own lie beside the scratch file, and the two share the cap on space.
    const uint64_t room = has_own_files ? target->side_bytes : target->size;
    const uint64_t blocks =
        target->writable ? room / least.block_bytes : disk_blocks_available(session, &least);
    if (blocks < threads)
        return REFUSE(error,
                      "%s on %s has room for %llu block%s of %s, and needs %llu. Use a smaller "
                      "--block, or %s.",
                      test, target->path, (unsigned long long)blocks, plural((double)blocks),
                      format_size((double)least.block_bytes).text, (unsigned long long)threads,
                      has_own_files ? "free more space: this test takes at most 3% of it"
                                    : "a larger target");
    return 0;
}

void disk_load_choose(const struct disk_session *session, struct disk_load *load)
{
    const struct disk_traits *traits = &disk_traits[load->test];
    const bool paced = load->ops_per_second > 0;
    // The page cache takes writes one at a time whatever the depth, so there is nothing to search.
    const bool plain = traits->serial || (session->mode.buffered && traits->write_percent);
    if (load->test == DISK_COMMIT && !load->commit)
        load->commit = session->target.kind == TARGET_DIRECTORY ? COMMIT_APPEND : COMMIT_OVERWRITE;
    if (!load->block_bytes && !traits->sequential)
        load->block_bytes = MAX(RANDOM_BLOCK, session->target.alignment);
    if (!load->block_bytes && (plain || paced))
        load->block_bytes = session->target.size >= 16 * MIB ? 128 * KIB : RANDOM_BLOCK;
    if (!load->workers && (plain || paced))
        load->workers = plain ? 1
                              : MIN(1 + (uint64_t)(load->ops_per_second / PACED_OPS_PER_WORKER),
                                    session->cpus.count);
    if (!load->depth && plain)
        load->depth = 1;
    if (!load->depth && paced) {
        const uint64_t room =
            MIN((uint64_t)fmin(16 * MIB, session->memory_bytes), session->target.size) /
            load->block_bytes;
        const uint64_t most = MIN(session->mode.engine == ENGINE_SYNC ? 16 : 256, room);
        load->depth =
            MAX(MIN(4 + (uint64_t)(load->ops_per_second * PACED_SECONDS_IN_FLIGHT), most) /
                    load->workers,
                1);
    }
}
