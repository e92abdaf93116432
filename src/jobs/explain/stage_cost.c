#include "jobs/explain/stage_cost.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kernels/content.h"

#include <math.h>

#define PIECE_BYTES ((size_t)128 << 10)
#define TRIAL_SECONDS 0.04
#define TYPICAL_COMPRESSIBILITY 0.5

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

    const double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    double seconds = 0;
    size_t bytes = 0;
    while (seconds < TRIAL_SECONDS) {
        stage_chain_feed(chain, content.pattern, PIECE_BYTES, false, packed);
        bytes += PIECE_BYTES;
        seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    free(packed);
    free(content.pattern);
    stage_chain_free(chain);
    return seconds * 1e9 / (double)bytes;
}
