#include "model/gap.h"

const char *const unit_names[] = {"",      "commits",       "flushes", "requests",
                                  "files", "disk requests", NULL};

#define SCHEMA_OF struct bound
static const struct field bound_fields[] = {
    FIELD(name, TEXT, "The ceiling, such as \"disk /mnt\".", .privacy = PRIVATE_PROSE),
    FIELD(cause, CHOICE, "The cause, if this is what limits the run.", .choices = cause_names),
    FIELD(direction, CHOICE, "For a disk or a limit that holds one way only.",
          .choices = direction_names),
    FIELD(limit, CHOICE, "For a cgroup limit of a watched run.", .choices = limit_kind_names),
    FIELD(bytes_per_second, FIGURE, "The ceiling, allowing for nodes, replicas and overhead."),
    FIELD(ops_per_second, FIGURE, "The ceiling, if it is one of requests."),
    FIELD(used_bytes_per_second, FIGURE, "What the run asked of it."),
    FIELD(share, FIGURE, "The one as a share of the other."),
    FIELD(floor_seconds, FIGURE, "The least time that this ceiling allows."),
    FIELD(exceeded, FLAG, "The run went so far above it that it cannot apply."),
    FIELD(alternative, FLAG, "It would apply if the data lived there; the verdict leaves it out."),
    FIELD(rough, FLAG, "It is in doubt, so a verdict that rests on it is at most likely."),
    FIELD(basis, TEXT, "Where it comes from, and any allowances.", .privacy = PRIVATE_PROSE),
    FIELD(measurement, TEXT, "The id of the measurement behind it."),
};
DEFINE_SCHEMA(bound);
#undef SCHEMA_OF

#define SCHEMA_OF struct gap
static const struct field gap_fields[] = {
    FIELD(bytes_per_second, FIGURE, "The run's rate."),
    FIELD(ops_per_second, FIGURE, "The same in operations, where bytes say little."),
    FIELD(unit, CHOICE, "What those are. Flushes are the device's.", .choices = unit_names),
    FIELD(seconds, FIGURE, "The time that it took."),
    FIELD(floor_seconds, FIGURE, "The least time that the ceilings allow."),
    FIELD(cpu_share, FIGURE, "Its share of the CPU that it could use, or its busiest thread's."),
    FIELD(in_flight, FIGURE, "Requests in flight: the rate times the mean latency."),
    FIELD(write_amplification, FIGURE, "Bytes that the device stored for each that it wrote."),
    FIELD(lacks_shape, FLAG, "A disk test with its own requests would decide the cause."),
    FIELD(bounds, LIST, "Each ceiling, the fullest first.", .schema = &bound_schema),
    FIELD(gain, FIGURE, "At most how many times faster a fix of the cause could make it."),
    FIELD(next_ceiling, TEXT, "The name of that ceiling.", .privacy = PRIVATE_PROSE),
    FIELD(rule, TEXT, "The rule that gave the cause."),
    FIELD(commands, TEXTS, "Shell commands to run next.", .privacy = PRIVATE_COMMAND),
};
DEFINE_SCHEMA(gap);
