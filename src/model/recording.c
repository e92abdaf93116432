#include "model/recording.h"

#include "base/text.h"

#define SCHEMA_OF struct thread_wait
static const struct field thread_wait_fields[] = {
    FIELD(kind, CHOICE, "What it waited for.", .choices = wait_kind_names),
    FIELD(where, TEXT, "The system call or kernel function in which it was seen most."),
    FIELD(seconds, FIGURE, "Its blocked time, divided up by samples."),
};
DEFINE_SCHEMA(thread_wait);
#undef SCHEMA_OF

#define SCHEMA_OF struct thread_record
static const struct field thread_record_fields[] = {
    FIELD(pid, INDEX, "Its process."),
    FIELD(tid, INDEX, "The thread."),
    FIELD(name, TEXT, "Its name.", .privacy = PRIVATE_COMMAND),
    FIELD(count, SETTING, "How many this stands for: short-lived threads are summed by name."),
    FIELD(seconds, FIGURE, "How long it was watched."),
    FIELD(running_seconds, FIGURE, "Time on a CPU."),
    FIELD(waiting_seconds, FIGURE, "Time on a run queue."),
    FIELD(blocked_seconds, FIGURE, "The rest."),
    FIELD(system_share, FIGURE, "The part of its running time that was in the kernel."),
    FIELD(wakeups, FIGURE, "How often it was put on a CPU."),
    FIELD(bytes, FIGURE, "Bytes through its read calls or its write calls, whichever is more."),
    FIELD(cpu_ns_per_byte, FIGURE, "Running time for each of those bytes."),
    FIELD(waits, LIST, "Where it blocked, longest first.", .schema = &thread_wait_schema),
};
DEFINE_SCHEMA(thread_record);
#undef SCHEMA_OF

#define SCHEMA_OF struct activity
static const struct field activity_fields[] = {
    FIELD(at_seconds, FIGURE, "The end of this stretch, from the start of the recording."),
    FIELD(seconds, FIGURE, "Its length."),
    FIELD(running_cpus, FIGURE, "The application's CPU time each second."),
    FIELD(waiting_cpus, FIGURE, "Its time on run queues each second."),
    FIELD(throttled_share, FIGURE, "Time for which a CPU quota held its cgroup back, each second."),
    FIELD(resident_bytes, FIGURE, "Its resident memory at the end; for the whole run, the peak."),
    FIELD(read_bytes_per_second, FIGURE, "What it read from storage, not from the cache."),
    FIELD(write_bytes_per_second, FIGURE, "What it wrote directly or left dirty in the cache."),
    FIELD(sent_bytes_per_second, FIGURE, "What was acknowledged on its TCP connections."),
    FIELD(received_bytes_per_second, FIGURE, "What arrived on them."),
    FIELD(device_read_bytes_per_second, FIGURE,
          "Reads by anyone, on the devices that it mainly used."),
    FIELD(device_write_bytes_per_second, FIGURE, "Writes by anyone, on those devices."),
    FIELD(device_queue, FIGURE, "The mean number of requests in flight on them."),
    FIELD(flushes_per_second, FIGURE, "Their cache flushes."),
    FIELD(nic_sent_bytes_per_second, FIGURE, "Sent by its network namespace, without loopback."),
    FIELD(nic_received_bytes_per_second, FIGURE, "Received by that namespace."),
    FIELD(retransmits_per_second, FIGURE, "TCP segments that the namespace sent again."),
    FIELD(dirty_bytes, FIGURE, "The machine's dirty and writeback memory at the end."),
    FIELD(available_bytes, FIGURE, "The machine's available memory at the end."),
    FIELD(busy_share, FIGURE, "The busy share of all the machine's CPUs."),
    FIELD(steal_share, FIGURE, "The share that the hypervisor withheld."),
    FIELD(interrupts_per_second, FIGURE, "The machine's interrupts."),
    FIELD(context_switches_per_second, FIGURE, "The machine's context switches."),
    FIELD(cpu_pressure_share, FIGURE, "Time in which some task waited for a CPU."),
    FIELD(io_pressure_share, FIGURE, "Time in which some task waited for I/O."),
    FIELD(memory_pressure_share, FIGURE, "Time in which some task waited for memory."),
};
DEFINE_SCHEMA(activity);
#undef SCHEMA_OF

#define SCHEMA_OF struct mount_use
static const struct field mount_use_fields[] = {
    FIELD(path, TEXT, "The mount point, or a block device used raw.", .privacy = PRIVATE_PATH),
    FIELD(type, TEXT, "The file system."),
    FIELD(directory, TEXT, "Where its busiest file there was.", .privacy = PRIVATE_PATH),
    FIELD(devices, TEXTS, "The whole devices under it."),
    FIELD(read_weight, FIGURE, "How much reading was seen there; only for ranking mounts."),
    FIELD(write_weight, FIGURE, "The same for writing."),
    FIELD(streamed_bytes, FIGURE,
          "How far its files there were seen to be passed through, or to grow."),
    FIELD(read_ahead_bytes, FIGURE, "How far the kernel reads ahead there."),
    FIELD(direct, FLAG, "A file there was open with O_DIRECT."),
    FIELD(synchronous, FLAG, "It is mounted with the option sync."),
};
DEFINE_SCHEMA(mount_use);
#undef SCHEMA_OF

#define SCHEMA_OF struct device_use
static const struct field device_use_fields[] = {
    FIELD(name, TEXT, "The kernel's name."),
    FIELD(read_bytes_per_second, FIGURE, "Read by anyone."),
    FIELD(write_bytes_per_second, FIGURE, "Written by anyone."),
    FIELD(reads_per_second, FIGURE, "Read requests."),
    FIELD(writes_per_second, FIGURE, "Write requests."),
    FIELD(flushes_per_second, FIGURE, "Cache flushes."),
    FIELD(queue, FIGURE, "The mean number of requests in flight."),
    FIELD(busy_share, FIGURE, "Time with any in flight."),
    FIELD(read_ns, FIGURE, "The mean time of a read."),
    FIELD(write_ns, FIGURE, "Of a write."),
    FIELD(flush_ns, FIGURE, "Of a flush."),
    FIELD(commits_per_second, FIGURE,
          "Flushes, without the second one that a journal's write needs where there is no FUA."),
    FIELD(own_read_bytes, FIGURE, "Read by the application itself. Only when traced."),
    FIELD(own_write_bytes, FIGURE, "Written by its own threads, and not by writeback."),
    FIELD(own_reads, FIGURE, "Its read requests."),
    FIELD(own_writes, FIGURE, "Its write requests."),
    FIELD(own_flushes, FIGURE, "Its cache flushes."),
    FIELD(own_seconds, FIGURE, "The time in flight of all those requests, summed."),
};
DEFINE_SCHEMA(device_use);
#undef SCHEMA_OF

#define SCHEMA_OF struct peer_use
static const struct field peer_use_fields[] = {
    FIELD(name, TEXT, "HOST:PORT, or :PORT for all the clients of that port.",
          .privacy = PRIVATE_HOST),
    FIELD(serving, FLAG, "The application accepted these connections."),
    FIELD(loopback, FLAG, "All their far ends are on this machine."),
    FIELD(internal, FLAG, "The far end is the application itself."),
    FIELD(connections, SETTING, "Connections seen."),
    FIELD(seconds, FIGURE, "Time in which any of them was in use."),
    FIELD(busy_connections, FIGURE, "The mean number in use in that time."),
    FIELD(sent_bytes, FIGURE, "Bytes that the far end acknowledged."),
    FIELD(received_bytes, FIGURE, "Bytes from it."),
    FIELD(exchanges, FIGURE, "Requests with their answers: data segments in or out, the fewer."),
    FIELD(round_trip_ns, FIGURE, "The least round trip of the busiest connection."),
    FIELD(unanswered, FIGURE, "The mean number of requests that waited for an answer, in use."),
    FIELD(unanswered_ns, FIGURE, "How long those had waited when they were seen, on average."),
    FIELD(streaming_seconds, FIGURE, "Time in which bulk data was arriving without a pause."),
    FIELD(backlog_seconds, FIGURE, "Time with data that the path had yet to take."),
    FIELD(held_seconds, FIGURE, "Time in which Nagle's algorithm held a small segment back."),
    FIELD(receiver_limited_seconds, FIGURE, "Time with data for which the receiver had no room."),
};
DEFINE_SCHEMA(peer_use);
#undef SCHEMA_OF

#define SCHEMA_OF struct network_use
static const struct field network_use_fields[] = {
    FIELD(peer, TEXT, "The far end of its busiest connection.", .privacy = PRIVATE_HOST),
    FIELD(connections, SETTING, "TCP connections seen; one between two samples is missed."),
    FIELD(closed, SETTING, "Those that ended, whose last bytes were not counted."),
    FIELD(sent_bytes, FIGURE, "Bytes acknowledged by other hosts."),
    FIELD(received_bytes, FIGURE, "Bytes from other hosts."),
    FIELD(loopback_bytes, FIGURE, "Bytes to and from this host."),
    FIELD(unclaimed_sent_bytes, FIGURE,
          "Payload that left the interfaces and was seen on nobody's connection."),
    FIELD(unclaimed_received_bytes, FIGURE, "The same for payload that arrived."),
    FIELD(retransmits, FIGURE, "Segments sent again."),
    FIELD(round_trip_ns, FIGURE, "The least round trip of the busiest connection."),
    FIELD(backlog_share, FIGURE, "Time with data that the path to another host had yet to take."),
    FIELD(receiver_limited_share, FIGURE, "Time with data for which the receiver had no room."),
    FIELD(listening, FLAG, "It listens on a TCP port or a Unix socket."),
    FIELD(unix_clients, SETTING, "Its clients on Unix sockets, whose requests do not show."),
    FIELD(peers, LIST, "Its connections, by their far end.", .schema = &peer_use_schema),
};
static DEFINE_SCHEMA(network_use);
#undef SCHEMA_OF

#define SCHEMA_OF struct recording
static const struct field recording_fields[] = {
    FIELD(name, TEXT, "The command line.", .privacy = PRIVATE_COMMAND),
    FIELD(driver, TEXT, "The command that loaded it meanwhile, which was not watched itself.",
          .privacy = PRIVATE_COMMAND),
    FIELD(measurement, TEXT, "The id of the measurement that sums it up."),
    FIELD(pid, INDEX, "The process at the root of the family."),
    FIELD(exit_status, INDEX, "The command's or the driver's exit status; 128 + N after signal N."),
    FIELD(signal, INDEX, "The signal that ended it."),
    FIELD(stopped, FLAG, "ioceil ended the command, after --time or a signal."),
    FIELD(started_at, MOMENT, "The start, in seconds since 1970."),
    FIELD(seconds, FIGURE, "How long it was watched."),
    FIELD(samples, FIGURE, "How often its threads were looked at."),
    FIELD(looks, FIGURE,
          "Looks at one thread. Of many, each sample takes the busy and a few more."),
    FIELD(sightings, FIGURE, "Those that found it working, or waiting for a device or an answer."),
    FIELD(overhead_share, FIGURE, "The share of one core that watching took."),
    FIELD(allowed_cpus, SETTING, "The CPUs on which it could run."),
    FIELD(cpu_seconds, FIGURE, "CPU time of the whole family, with children that have ended."),
    FIELD(driver_cpu_seconds, FIGURE, "CPU time of the driver."),
    FIELD(runnable_share, FIGURE, "Time in which any thread was running or waiting to run."),
    FIELD(computing_share, FIGURE,
          "Time in which a thread was runnable and the others waited only for pipes or children."),
    FIELD(sleeping_share, FIGURE,
          "Time in which a thread slept or waited for a terminal, and the others did that or "
          "waited for children."),
    FIELD(contenders, FIGURE, "The mean number of threads that waited for a mutex or a file lock."),
    FIELD(read_bytes, FIGURE, "Read from storage, not from the cache."),
    FIELD(reread_bytes, FIGURE, "The part of that which its cgroup had had to evict before."),
    FIELD(write_bytes, FIGURE, "Written directly, or made dirty in the cache."),
    FIELD(cancelled_bytes, FIGURE, "Dirty data that it deleted before it was written out."),
    FIELD(dirty_bytes, FIGURE, "An estimate of what it wrote that was not on a disk at the end."),
    FIELD(machine_dirty_growth_bytes, FIGURE, "The change in the machine's dirty memory."),
    FIELD(read_call_bytes, FIGURE, "Bytes through read calls: files, the cache and pipes."),
    FIELD(write_call_bytes, FIGURE, "Bytes through write calls."),
    FIELD(read_calls, FIGURE, "Read calls."),
    FIELD(write_calls, FIGURE, "Write calls."),
    FIELD(network, PART, "Its TCP connections.", .schema = &network_use_schema),
    FIELD(overall, PART, "The whole run.", .schema = &activity_schema),
    FIELD(intervals, LIST, "Second by second; the intervals grow with a long run.",
          .schema = &activity_schema),
    FIELD(threads, LIST, "Its threads, busiest first.", .schema = &thread_record_schema),
    FIELD(waits, LIST, "Where its threads' time went, the most first.",
          .schema = &wait_record_schema),
    FIELD(tracing, SECTION, "Present if it was traced, and not only sampled.",
          .schema = &tracing_schema),
    FIELD(untraced, TEXT, "Why it could only be sampled."),
    FIELD(mounts, LIST, "Where it had files open.", .schema = &mount_use_schema),
    FIELD(devices, LIST, "The devices under those mounts.", .schema = &device_use_schema),
    FIELD(limits, LIST, "The cgroup rules that bound it.", .schema = &cgroup_limit_schema),
    FIELD(limit_usage, FIGURES,
          "For each of those, the bytes or requests of its whole cgroup; for a CPU quota, the "
          "seconds for which it held the cgroup back."),
};
DEFINE_SCHEMA(recording);

double thread_share(const struct recording *recording, const struct thread_record *thread,
                    double seconds)
{
    const double whole = fmax(recording->seconds, thread->seconds);
    return whole > 0 ? seconds / whole : NAN;
}

double thread_wait_seconds(const struct thread_record *thread, enum wait_kind kind)
{
    double seconds = 0;
    FOR_EACH (wait, thread->waits)
        if (wait->kind == kind && known(wait->seconds))
            seconds += wait->seconds;
    return seconds;
}

size_t recording_interval_at(const struct recording *recording, double seconds)
{
    size_t at = recording->intervals.count;
    while (at > 0 && recording->intervals.items[at - 1]->at_seconds >= seconds)
        at--;
    return at;
}

const struct mount_use *recording_mount(const struct recording *recording, const char *path)
{
    FOR_EACH (mount, recording->mounts)
        if (path && text_equal(mount->path, path))
            return mount;
    return NULL;
}

const struct peer_use *recording_peer(const struct recording *recording, const char *name)
{
    FOR_EACH (peer, recording->network.peers)
        if (name && text_equal(peer->name, name))
            return peer;
    return NULL;
}

const struct mount_use *recording_main_mount(const struct recording *recording, bool writing)
{
    const struct mount_use *best = NULL;
    double most = 0;
    FOR_EACH (mount, recording->mounts) {
        const double weight = writing ? mount->write_weight : mount->read_weight;
        // Bytes to and from storage cannot have been these.
        const bool in_memory = text_equal(mount->type, "tmpfs") || text_equal(mount->type, "ramfs");
        if (weight > most && mount->path && !in_memory) {
            best = mount;
            most = weight;
        }
    }
    return best;
}
