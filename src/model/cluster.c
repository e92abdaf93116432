#include "model/cluster.h"

static const char *const host_state_names[] = {"",           "finished", "unreachable", "no-binary",
                                               "mismatched", "refused",  "lost",        NULL};

#define SCHEMA_OF struct cluster_host
static const struct field cluster_host_fields[] = {
    FIELD(host, TEXT, "As the user wrote it.", .privacy = PRIVATE_HOST),
    FIELD(address, TEXT, "Where the other hosts sent it data.", .privacy = PRIVATE_HOST),
    FIELD(version, TEXT, "The version of its ioceil."),
    FIELD(state, CHOICE, "Whether it took part to the end, or why not.",
          .choices = host_state_names),
    FIELD(clock_offset_seconds, FIGURE,
          "How far its clock is ahead of the coordinator's. Times in the result are corrected."),
    FIELD(clock_error_seconds, FIGURE, "The most by which that offset can be wrong."),
};
DEFINE_SCHEMA(cluster_host);
#undef SCHEMA_OF

#define SCHEMA_OF struct cluster_round
static const struct field cluster_round_fields[] = {
    FIELD(pattern, TEXT, "hosts (some of them), together (all), many-to-one or servers."),
    FIELD(measurement, TEXT, "The id of its total."),
    FIELD(receiver, TEXT, "The one, in many-to-one.", .privacy = PRIVATE_HOST),
    FIELD(hosts, SETTING, "The hosts that made the load."),
    FIELD(servers, SETTING, "The hosts that took it, where those are others."),
    FIELD(efficiency, FIGURE,
          "The total as a share of what its parts reached alone; for servers, of that many times "
          "what one server reached."),
    FIELD(start_skew_seconds, FIGURE, "From the first host's start to the last one's."),
};
DEFINE_SCHEMA(cluster_round);
#undef SCHEMA_OF

#define SCHEMA_OF struct cluster_group
static const struct field cluster_group_fields[] = {
    FIELD(hosts, TEXTS, "Hosts that slow each other.", .privacy = PRIVATE_HOST),
    FIELD(target, TEXT, "The path at which they do.", .privacy = PRIVATE_PATH),
    FIELD(test, TEXT, "The load that showed it."),
    FIELD(loss, FIGURE, "The share of their rates alone that they lose when all run."),
};
DEFINE_SCHEMA(cluster_group);
#undef SCHEMA_OF

#define SCHEMA_OF struct cluster
static const struct field cluster_fields[] = {
    FIELD(start_skew_seconds, FIGURE, "The widest spread of a common start."),
    FIELD(hosts, LIST, "Every host asked for, in order.", .schema = &cluster_host_schema),
    FIELD(rounds, LIST, "Loads that several hosts ran at once.", .schema = &cluster_round_schema),
    FIELD(groups, LIST, "Hosts that share a channel.", .schema = &cluster_group_schema),
};
DEFINE_SCHEMA(cluster);
