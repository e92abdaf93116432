#include "model/ingest_detail.h"

#define SCHEMA_OF struct ingest_receiver
static const struct field ingest_receiver_fields[] = {
    FIELD(peer, TEXT, "The server or the local directory, as written.", .privacy = PRIVATE_NAME),
    FIELD(device, TEXT, "The kernel's name for the device that it stores on."),
    FIELD(file_system, TEXT, "The type of its file system."),
    FIELD(engine, TEXT, "io_uring or sync."),
    FIELD(memory_backed, FLAG, "Its files live in memory."),
    FIELD(write_cache, FLAG, "The device has a volatile cache, so a commit must flush it."),
    FIELD(buffered, FLAG, "The file system refused direct I/O."),
    FIELD(received_bytes, FIGURE, "Bytes of objects that it handled, with the warm-up."),
    FIELD(stored_bytes, FIGURE, "Bytes that it wrote for them, after the stages, or read back."),
    FIELD(commits, FIGURE, "Objects that it synced, renamed and acknowledged."),
    FIELD(seconds, FIGURE, "How long it worked."),
    FIELD(settle_seconds, FIGURE, "The time to make durable what no commit had covered."),
    FIELD(stage_share, FIGURE, "The part of its workers' busy time that went on the stages."),
    FIELD(commit_share, FIGURE, "The part that went on commits."),
    FIELD(layout_share, FIGURE, "The part that went on OCFL's own files, outside commits."),
    FIELD(read_share, FIGURE, "In a read-back: the part that went on reading files."),
    FIELD(device_bytes, FIGURE,
          "Bytes that the device wrote meanwhile, or read for a read-back, by the kernel's count."),
    FIELD(device_writes, FIGURE, "Requests for those bytes, by the same count."),
    FIELD(device_flushes, FIGURE, "Cache flushes, by the same count."),
    FIELD(throttle_bytes_per_second, FIGURE, "The lowest cgroup limit on its written bytes."),
    FIELD(throttle_ops_per_second, FIGURE, "The lowest cgroup limit on its write requests."),
    FIELD(throttle_rule, TEXT, "Where those limits are set.", .privacy = PRIVATE_PROSE),
    FIELD(cpu_count, SETTING, "The CPUs that its workers were pinned to."),
    FIELD(cpu, PART, "What receiving cost it.", .schema = &cpu_cost_schema),
};
DEFINE_SCHEMA(ingest_receiver);
#undef SCHEMA_OF

#define SCHEMA_OF struct ingest_detail
static const struct field ingest_detail_fields[] = {
    FIELD(workload_bytes, FIGURE, "The size of all the objects, each counted once."),
    FIELD(sizes_from, TEXT, "The list or tree that gave their sizes.", .privacy = PRIVATE_PATH),
    FIELD(sample, TEXT, "The file that gave their contents.", .privacy = PRIVATE_PATH),
    FIELD(compressibility, FIGURE, "The share of the contents that gzip removes, as measured."),
    FIELD(stages, TEXTS, "The processing that this rung includes, in order."),
    FIELD(layout, TEXT, "ocfl, on the rungs that store OCFL objects."),
    FIELD(sampled, FLAG, "This rung ran for a short time, and its floor is worked out from that."),
    FIELD(loopback, FLAG, "The data crossed no real link."),
    FIELD(floor_seconds, FIGURE, "The least time for the whole workload on this rung."),
    FIELD(cost_seconds, FIGURE,
          "What this rung adds to the floors below it. Network and disk overlap, so only the "
          "slower of the two has a cost. A ladder's costs add up to its floor."),
    FIELD(costliest, TEXT, "On the top rung: the name of the rung that costs most."),
    FIELD(measurements, TEXTS,
          "On the top rung: the rungs below it, lowest first. On an upload: the watch of its "
          "server."),
    FIELD(acknowledged_bytes, FIGURE, "Bytes that TCP delivered, by the sending kernel's count."),
    FIELD(confirmed_bytes, FIGURE, "Bytes that the far end confirmed, with warm-up and replicas."),
    FIELD(round_trip_ns, FIGURE, "The least round-trip time that TCP saw."),
    FIELD(failed_objects, FIGURE, "Objects not stored, or not read back. They count in no rate."),
    FIELD(corrupt_objects, FIGURE, "Objects that were read back with other contents."),
    FIELD(first_byte_ns, PART, "From asking for an object to its first byte.",
          .schema = &latency_schema),
    FIELD(protocol, TEXT, "How the repository was spoken to: webdav, fedora or s3."),
    FIELD(batches, SETTING, "The turns that the objects went in, each deleted before the next."),
    FIELD(part_bytes, SETTING, "The size of a part, if the largest object went up in parts."),
    FIELD(throttled_requests, FIGURE, "Answers of 429 or 503, which ask a client to slow down."),
    FIELD(retries, FIGURE, "Requests that were sent again. Their waits are in the clock."),
    FIELD(receivers, LIST, "What each receiver saw.", .schema = &ingest_receiver_schema),
};
DEFINE_SCHEMA(ingest_detail);
