#include "model/pairing.h"

const char *const sharing_names[] = {"", "independent", "shared-channel", "cpu", "unclear", NULL};

#define SCHEMA_OF struct pairing_side
static const struct field pairing_side_fields[] = {
    FIELD(name, TEXT, "The directory or peer, as written.", .privacy = PRIVATE_NAME),
    FIELD(device, TEXT, "The disks under the directory."),
    FIELD(test, TEXT, "The load, such as seq-read or stream."),
    FIELD(resource, CHOICE, "What was loaded.", .choices = resource_names),
    FIELD(alone_bytes_per_second, FIGURE, "Its rate alone."),
    FIELD(together_bytes_per_second, FIGURE, "Its rate beside the other."),
    FIELD(loss, FIGURE, "The part of its rate that it lost."),
    FIELD(alone_rounds, FIGURES, "Its bytes a second alone, in each round."),
    FIELD(together_rounds, FIGURES, "The same beside the other."),
};
static DEFINE_SCHEMA(pairing_side);
#undef SCHEMA_OF

#define SCHEMA_OF struct pairing
static const struct field pairing_fields[] = {
    FIELD(host, TEXT, "Where it was measured.", .privacy = PRIVATE_HOST),
    FIELD(first, PART, "One resource.", .schema = &pairing_side_schema),
    FIELD(second, PART, "The other.", .schema = &pairing_side_schema),
    FIELD(loss, FIGURE, "The mean of their losses: 0 if independent, 0.5 behind one full queue."),
    FIELD(joint_bytes_per_second, FIGURE, "What the two moved together."),
    FIELD(cpu_share, FIGURE, "How full the CPUs, or the busiest worker's, were meanwhile."),
    FIELD(load_share, FIGURE, "The least that the two used of the CPUs, with the kernel's work."),
    FIELD(others_share, FIGURE, "The most that other processes used of the CPUs in any round."),
    FIELD(suspect, FLAG, "The kernel's counters did not bear out one of the runs."),
    FIELD(sharing, CHOICE, "What they share.", .choices = sharing_names),
    FIELD(evidence, TEXT, "Why, in a sentence.", .privacy = PRIVATE_PROSE),
    FIELD(measurements, TEXTS, "The ids of the runs behind it."),
};
DEFINE_SCHEMA(pairing);
