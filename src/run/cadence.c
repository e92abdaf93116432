#include "run/cadence.h"

#include "base/alloc.h"
#include "base/clock.h"

#define MIN_LULL_NS (8 * NS_PER_MS)
#define SURE_LULL_NS (30 * NS_PER_MS)
// Throttles work in slices of 100 ms, so a flow that goes on for longer than this has no bursts.
#define LONGEST_BURST_NS (120 * NS_PER_MS)

void cadence_start(struct cadence *cadence, uint64_t now_ns)
{
    *cadence = (struct cadence){.progressed_ns = now_ns, .burst_began_ns = now_ns};
}

void cadence_observe(struct cadence *cadence, uint64_t now_ns, uint64_t progress)
{
    const uint64_t silence = now_ns - cadence->progressed_ns;
    if (progress == cadence->progress) {
        cadence->longest_silence_ns = MAX(cadence->longest_silence_ns, silence);
        cadence->paused = silence >= MIN_LULL_NS;
        return;
    }
    if (cadence->paused) {
        // Old lulls fade, so that one hiccup does not set the standard for the rest of the run.
        cadence->lull_ns = MAX(silence, cadence->lull_ns * 3 / 4);
        cadence->burst_began_ns = now_ns;
    }
    cadence->paused = false;
    cadence->progress = progress;
    cadence->progressed_ns = now_ns;
}

bool cadence_at_edge(const struct cadence *cadence, uint64_t now_ns)
{
    if (cadence->progress == 0)
        return false;
    // A worker that is preempted in mid-burst also pauses, but for less than the usual lull.
    const uint64_t usual = cadence->lull_ns ? cadence->lull_ns / 3 : SURE_LULL_NS;
    const bool resting = now_ns - cadence->progressed_ns >= CLAMP(usual, MIN_LULL_NS, SURE_LULL_NS);
    return resting || now_ns - cadence->burst_began_ns > LONGEST_BURST_NS;
}
