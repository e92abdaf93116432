#include "model/disk_detail.h"

const char *const commit_shape_names[] = {"", "append", "overwrite", NULL};
static const char *const bound_names[] = {"", "iops", "bandwidth", NULL};

#define SCHEMA_OF struct disk_counters
static const struct field disk_counters_fields[] = {
    FIELD(seconds, FIGURE, "The whole run, with its warm-up and drain."),
    FIELD(issued_ops, FIGURE, "Operations that the workers completed."),
    FIELD(issued_read_bytes, FIGURE, "Bytes that they read."),
    FIELD(issued_write_bytes, FIGURE, "Bytes that they wrote."),
    FIELD(device_read_bytes, FIGURE, "Bytes that the device counted as read, by anyone."),
    FIELD(device_write_bytes, FIGURE, "Bytes that the device counted as written, by anyone."),
    FIELD(device_reads, FIGURE, "Its read requests, after merging and splitting."),
    FIELD(device_writes, FIGURE, "Its write requests."),
    FIELD(flushes, FIGURE, "Cache flushes on the disks below, or NFS commits."),
    FIELD(process_read_bytes, FIGURE,
          "Bytes that the kernel fetched from storage for the workers."),
    FIELD(process_write_bytes, FIGURE,
          "Of a buffered load, the bytes of clean pages that the workers dirtied."),
    FIELD(neighbour_bytes, FIGURE, "Bytes moved on other partitions of the same disk."),
    FIELD(over_limit_seconds, FIGURE,
          "The time for which the provider reported a limit as exceeded."),
};
DEFINE_SCHEMA(disk_counters);
#undef SCHEMA_OF

static const char *const cache_sign_names[] = {
    "", "oldest-blocks", "second-read", "slow-writes", "device-blocks", "absorbed-writes", NULL};

#define SCHEMA_OF struct cache_below
static const struct field cache_below_fields[] = {
    FIELD(sign, CHOICE, "What showed the cache; absent if none was seen.",
          .choices = cache_sign_names),
    FIELD(passed, FLAG, "The figure was taken behind it."),
    FIELD(device_read, FLAG, "The device's other blocks served as a cold reference."),
    FIELD(block_bytes, SETTING, "The size of the requests that the rates here are for."),
    FIELD(bytes_per_second, FIGURE, "The cache's rate."),
    FIELD(medium_bytes_per_second, FIGURE, "The slower rate that it was set against."),
    FIELD(least_bytes, FIGURE, "It holds at least this."),
    FIELD(most_bytes, FIGURE, "And at most this."),
    FIELD(checked_bytes, FIGURE, "The largest working set that was tried."),
    FIELD(working_set_bytes, FIGURES,
          "For some blocks, how much had been touched since they were."),
    FIELD(working_set_bytes_per_second, FIGURES, "The rate at which each of those was read."),
};
DEFINE_SCHEMA(cache_below);
#undef SCHEMA_OF

#define SCHEMA_OF struct disk_operations
static const struct field disk_operations_fields[] = {
    FIELD(ops_per_second, FIGURE, "Their part of the rate."),
    FIELD(bytes_per_second, FIGURE, "The same in bytes."),
    FIELD(latency_ns, PART, "Of these alone.", .schema = &latency_schema),
    FIELD(histogram, PART, "The whole distribution.", .schema = &distribution_schema),
};
DEFINE_SCHEMA(disk_operations);
#undef SCHEMA_OF

#define SCHEMA_OF struct server_use
static const struct field server_use_fields[] = {
    FIELD(requests, FIGURE, "READ, WRITE and COMMIT requests."),
    FIELD(retransmissions, FIGURE, "Those that were sent again."),
    FIELD(round_trip_ns, FIGURE, "The mean time of one on the network and in the server."),
    FIELD(client_ns, FIGURE, "The mean time of one in this machine's NFS client."),
    FIELD(round_trip_share, FIGURE, "The round trip's share of the two."),
};
static DEFINE_SCHEMA(server_use);
#undef SCHEMA_OF

#define SCHEMA_OF struct disk_detail
static const struct field disk_detail_fields[] = {
    FIELD(mount, TEXT, "The mount point that holds the target.", .privacy = PRIVATE_PATH),
    FIELD(device, TEXT, "The kernel's name for its partition or device."),
    FIELD(file_system, TEXT, "Its type."),
    FIELD(device_node, INDEX, "The NUMA node of the device."),
    FIELD(buffered, FLAG, "The page cache was used on purpose."),
    FIELD(polled, FLAG, "Completions were polled for."),
    FIELD(sqpoll, FLAG, "A kernel thread polled for submissions."),
    FIELD(no_op, FLAG, "No data was moved: this is ioceil's own ceiling."),
    FIELD(commit, CHOICE, "append + fsync, or overwrite + fdatasync.",
          .choices = commit_shape_names),
    FIELD(read_percent, SETTING, "The mix that was asked for, if not the usual 70."),
    FIELD(write_share, FIGURE, "The share of operations that were writes."),
    FIELD(reads, SECTION, "The reads of a mixed load.", .schema = &disk_operations_schema),
    FIELD(writes, SECTION, "Its writes.", .schema = &disk_operations_schema),
    FIELD(syncs, SECTION, "The syncs that a fio job makes every so many writes.",
          .schema = &disk_operations_schema),
    FIELD(span_bytes, FIGURE, "The space over which the operations were spread."),
    FIELD(wrapped, FLAG, "A sequential write filled its space, and went on by overwriting it."),
    FIELD(sync_seconds, FIGURE, "Time spent in the final sync, or in all syncs of a buffered run."),
    FIELD(unsynced_bytes_per_second, FIGURE,
          "A buffered run's rate without its syncs: dd's figure."),
    FIELD(longest_pause_seconds, FIGURE, "The longest time in which nothing completed."),
    FIELD(counters, PART, "What was issued, and what the kernel counted.",
          .schema = &disk_counters_schema),
    FIELD(cached_share, FIGURE, "The share of the data that the run left in the page cache."),
    FIELD(achieved_depth, FIGURE, "The mean number of operations in flight, over all workers."),
    FIELD(device_depth, FIGURE, "The mean number of requests at the device."),
    FIELD(bottom_depth, FIGURE, "The same at the disks, below any LVM, encryption and RAID."),
    FIELD(server, PART, "On NFS, where the time went.", .schema = &server_use_schema),
    FIELD(layer_thread, TEXT, "The busiest kernel thread of dm-crypt or md."),
    FIELD(layer_thread_share, FIGURE, "How full those threads kept the cores that they could use."),
    FIELD(cost_share, FIGURE, "The share that was used of what io.cost gives out on the disk."),
    FIELD(memory_backed, FLAG, "The target is memory."),
    FIELD(direct_refused, FLAG, "The file system does not accept direct I/O."),
    FIELD(unwritten, FLAG, "The file has no written data, so its holes were read."),
    FIELD(compressed, FLAG, "The file's data is stored compressed."),
    FIELD(drops_syncs, FLAG, "The mount is known to ignore syncs."),
    FIELD(write_back, FLAG, "The disk has a volatile write cache, which a commit must flush."),
    FIELD(cache, SECTION, "The search for a cache below this machine.",
          .schema = &cache_below_schema),
    FIELD(rules, LIST, "The cgroup limits that applied to the run.",
          .schema = &cgroup_limit_schema),
    FIELD(deeper_gain, FIGURE, "The factor by which the last increase in depth raised the rate."),
    FIELD(wider_gain, FIGURE, "The same for the last increase in workers."),
    FIELD(block_exponent, FIGURE,
          "How bandwidth grew with the block: 1 is an IOPS limit, 0 a bandwidth limit."),
    FIELD(tool_share, FIGURE, "The rate as a share of what these workers reach with --no-op."),
    FIELD(bound, CHOICE, "Whether operations or bytes ran out.", .choices = bound_names),
    FIELD(provider_limit, TEXT, "The provider's limit that its own counters show as exceeded."),
    FIELD(throttle, SECTION, "The rule that held the rate.", .schema = &cgroup_limit_schema),
};
DEFINE_SCHEMA(disk_detail);

bool disk_is_cached(const struct disk_detail *disk)
{
    return disk->cache && disk->cache->sign && !disk->cache->passed;
}
