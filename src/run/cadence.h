// Follows the rhythm of a run's completions, to find moments at which a window can be cut fairly.
//
// A throttle releases I/O in bursts, and a slow disk completes one large block at a time. A window
// cut at arbitrary moments gains or loses up to a burst. One that runs from the end of a burst to
// the end of another holds whole cycles, and gives the true rate.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cadence {
    uint64_t progress;      // any count that grows with completions
    uint64_t progressed_ns; // when it was last seen to grow
    uint64_t burst_began_ns;
    uint64_t lull_ns; // the longest recent pause
    uint64_t longest_silence_ns;
    bool paused;
};

void cadence_start(struct cadence *cadence, uint64_t now_ns);
void cadence_observe(struct cadence *cadence, uint64_t now_ns, uint64_t progress);

// Whether the latest completion is a fair edge: the flow is smooth, or a burst has ended.
bool cadence_at_edge(const struct cadence *cadence, uint64_t now_ns);
