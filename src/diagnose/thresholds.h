// The thresholds that several subjects share, each named once, beside its reason. One that only a
// single rule turns on stands at the top of that rule's file.
#pragma once

// A core or a cgroup's rule is full from this share. Ticks and token buckets miss a few percent.
#define FULL_SHARE 0.9
// A CPU quota binds when it holds the work back for this share of the time. Less comes from a
// burst that happens to straddle the quota's period.
#define QUOTA_BINDS_SHARE 0.1
// Another mount is worth moving to from this factor, which is beyond what drifts from run to run.
#define FASTER_MOUNT_FACTOR 1.5
// What has this share outweighs all else together.
#define MAJORITY_SHARE 0.5
// Counters are read a moment apart from the work, so this share of it stands for all.
#define NEARLY_ALL_SHARE 0.9
// Latencies on a healthy machine wander by less than this from one second to the next.
#define SLOW_RATIO 2.0
// Waking from a deep idle state alone can add this much to a fast device or link.
#define MIN_DELAY_NS 200e3
// Loads that each lose this much beside the other share something. One full queue costs each half.
#define SHARED_LOSS 0.15
