#include "jobs/ingest/stage_cost.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kernels/content.h"

#include <math.h>

#define PIECE_BYTES ((size_t)128 << 10)
#define TRIAL_NS (40 * NS_PER_MS)
#define TYPICAL_COMPRESSIBILITY 0.5

static uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

double stage_cost_ns_per_byte(enum stage stage)
{
    struct error unused;
    struct stage_chain *chain = stage_chain_new(&(struct stage_list){1, {stage}}, &unused);
    if (!chain)
        return NAN;
    // gzip leaves its input as it is and forgets it within a piece, so one piece serves throughout.
    struct content content = content_compressible(TYPICAL_COMPRESSIBILITY);
    char *packed = alloc_zeroed(PIECE_BYTES + STAGE_SLACK_BYTES, 1);
    stage_chain_feed(chain, content.pattern, PIECE_BYTES, false, packed);

    const uint64_t start_ns = thread_cpu_ns();
    uint64_t spent_ns = 0;
    size_t bytes = 0;
    for (; spent_ns < TRIAL_NS; spent_ns = thread_cpu_ns() - start_ns) {
        stage_chain_feed(chain, content.pattern, PIECE_BYTES, false, packed);
        bytes += PIECE_BYTES;
    }
    free(packed);
    free(content.pattern);
    stage_chain_free(chain);
    return (double)spent_ns / (double)bytes;
}
