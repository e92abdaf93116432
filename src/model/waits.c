#include "model/waits.h"

const char *const wait_kind_names[] = {"",         "disk",      "sync",  "send",      "receive",
                                       "events",   "pipe",      "lock",  "child",     "sleep",
                                       "terminal", "stopped",   "other", "metadata",  "fault",
                                       "reclaim",  "writeback", "cpu",   "run-queue", NULL};

#define SCHEMA_OF struct wait_site
static const struct field wait_site_fields[] = {
    FIELD(group, TEXT, "The threads' name, without the number that tells a pool's apart.",
          .privacy = PRIVATE_COMMAND),
    FIELD(kind, CHOICE, "What they waited for; cpu and run-queue are time not blocked.",
          .choices = wait_kind_names),
    FIELD(call, TEXT, "The system call, or else the kernel function."),
    FIELD(where, TEXT,
          "A file, or DIRECTORY/* for many; a peer as HOST:PORT, or :PORT for the clients of "
          "that port; a lock or a pipe.",
          .privacy = PRIVATE_NAME),
    FIELD(mount, TEXT, "The mount that holds the file.", .privacy = PRIVATE_PATH),
    FIELD(direction, CHOICE, "Which way the call moves bytes.", .choices = direction_names),
    FIELD(serving, FLAG, "The socket listens, or was accepted: what arrives on it is a request."),
    FIELD(loopback, FLAG, "The peer is on this machine."),
    FIELD(direct, FLAG, "The file is open with O_DIRECT."),
};
DEFINE_SCHEMA(wait_site);
#undef SCHEMA_OF

#define SCHEMA_OF struct wait_queue
static const struct field wait_queue_fields[] = {
    FIELD(site, PART, "Where they waited.", .schema = &wait_site_schema),
    FIELD(seconds, FIGURE, "Their time there, summed."),
};
DEFINE_SCHEMA(wait_queue);
#undef SCHEMA_OF

#define SCHEMA_OF struct wait_record
static const struct field wait_record_fields[] = {
    FIELD(site, PART, "Who waited, in what, and for what.", .schema = &wait_site_schema),
    FIELD(seconds, FIGURE, "Time there, summed over the threads."),
    FIELD(calls, FIGURE, "Calls that blocked there. Only when traced."),
    FIELD(wall_seconds, FIGURE,
          "Its part of the run: each instant is shared among the threads that work or wait for "
          "something outside, and those that wait for them."),
    FIELD(idle_seconds, FIGURE, "The same for the instants in which no thread does either."),
    FIELD(occupied_seconds, FIGURE, "Time with at least one thread there."),
    FIELD(samples, FIGURE, "The instants in which one was seen there."),
    FIELD(intervals, FIGURES, "`wall_seconds` for each interval of the recording."),
    FIELD(queues, LIST, "The threads that waited for these meanwhile. Only when traced.",
          .schema = &wait_queue_schema),
};
DEFINE_SCHEMA(wait_record);
#undef SCHEMA_OF

#define SCHEMA_OF struct tracing
static const struct field tracing_fields[] = {
    FIELD(events, FIGURE, "Calls, switches and wake-ups of the application that were seen."),
    FIELD(dropped, FIGURE, "Those that found no room in the kernel's tables."),
    FIELD(cost_share, FIGURE, "The share of the application's time that tracing took."),
    FIELD(machine_cost_share, FIGURE, "The share of one core that it took on the whole machine."),
    FIELD(paused_share, FIGURE,
          "Time in which it paused to keep its cost down. Waits and calls are scaled up for it."),
    FIELD(processes, FIGURE, "Processes that it started."),
    FIELD(calls, FIGURE, "Its system calls."),
    FIELD(commits, FIGURE, "Those that made data durable."),
    FIELD(creates, FIGURE, "Files that it created."),
    FIELD(opens, FIGURE, "Files that it opened."),
    FIELD(name_changes, FIGURE, "Names that it made, moved or removed."),
    FIELD(accepts, FIGURE, "Connections that it accepted."),
};
DEFINE_SCHEMA(tracing);

const char *wait_kind_phrase(enum wait_kind kind)
{
    static const char *const phrases[WAIT_KINDS] = {
        [WAIT_DISK] = "for the disk",
        [WAIT_SYNC] = "for commits",
        [WAIT_SEND] = "to send",
        [WAIT_RECEIVE] = "to receive",
        [WAIT_EVENTS] = "for events",
        [WAIT_PIPE] = "on a pipe",
        [WAIT_LOCK] = "on a lock or timer",
        [WAIT_CHILD] = "for a child",
        [WAIT_SLEEP] = "asleep",
        [WAIT_TERMINAL] = "for a terminal",
        [WAIT_STOPPED] = "stopped",
        [WAIT_METADATA] = "on names and inodes",
        [WAIT_FAULT] = "for pages",
        [WAIT_RECLAIM] = "for memory",
        [WAIT_WRITEBACK] = "for writeback",
    };
    return kind < WAIT_KINDS && phrases[kind] ? phrases[kind] : "elsewhere";
}
