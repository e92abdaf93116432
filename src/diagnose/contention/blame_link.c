// The rules about the path to a peer.
#include "base/units.h"
#include "diagnose/contention/blame.h"

// Less new traffic than this fills no link that is in use today.
#define FILLING_BYTES_PER_SECOND 500e3
// Traffic has risen or fallen when it differs from its quiet level by this factor.
#define TRAFFIC_FACTOR 1.5
// A process that brought this share of the traffic anew is the cause.
#define NEW_TRAFFIC_SHARE 0.25

void blame_describe_link(const struct blame *blame)
{
    const double retransmits = blame_mean(blame, &blame->timeline->retransmits_per_second);
    const double traffic = blame_mean(blame, &blame->track->bytes_per_second);
    const double calm = blame_calm_level(blame).bytes_per_second;
    if (known(traffic + calm))
        blame_evidence(blame, "This machine's traffic was %s, against %s when quiet.",
                       format_bit_rate(traffic).text, format_bit_rate(calm).text);
    if (retransmits > 0)
        blame_evidence(blame, "TCP sent %s segments a second again.",
                       format_number(retransmits).text);
}

static bool conclude_traffic(const struct blame *blame, const struct usage_survey *users,
                             double traffic)
{
    const char *advice = "Look for UDP traffic, and for containers with a network of their own.";
    if (users->victim.new_share >= NEW_TRAFFIC_SHARE && users->victim.new_share > users->new_share)
        return blame_conclude(
            blame, CAUSE_NONE, CONFIDENCE_CLEAR,
            "The victim's own traffic (%s) filled the link; nobody else was in its way.",
            format_bit_rate(users->victim.load.bytes).text);
    if (users->new_share >= NEW_TRAFFIC_SHARE) {
        const double share = suspects_add(users, true, blame->verdict);
        char *names = suspects_names(blame->verdict);
        blame_conclude(blame, CAUSE_LOCAL_PROCESS, CONFIDENCE_CLEAR,
                       "%s moved %s of this machine's %s, and round trips waited behind it.", names,
                       format_percent(share).text, format_bit_rate(traffic).text);
        free(names);
        return blame_advise(blame, "Move that transfer to another time, or limit its rate.");
    }
    if (timeline_has_victim(blame->timeline))
        blame_conclude(blame, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                       "This machine's own traffic filled the link, and it may be the victim's.");
    else
        blame_conclude(blame, CAUSE_LOCAL_PROCESS, CONFIDENCE_LIKELY,
                       "This machine's own traffic rose to %s, and round trips waited behind it.",
                       format_bit_rate(traffic).text);
    return blame_advise(blame, blame->timeline->processes_hidden
                                   ? "Run as root to see which process it is."
                                   : advice);
}

bool blame_link_load(const struct blame *blame)
{
    const struct number_list *rates = &blame->track->bytes_per_second;
    const double traffic = blame_mean(blame, rates);
    const double calm = fmax(blame_calm_level(blame).bytes_per_second, 0);
    if (!(traffic >= FILLING_BYTES_PER_SECOND) || traffic * TRAFFIC_FACTOR <= calm)
        return false;
    struct usage_survey users =
        suspects_survey(blame->timeline, blame->track, DEVICE_NETWORK, &blame->trouble);
    const bool rose =
        traffic >= TRAFFIC_FACTOR * calm && traffic - calm >= FILLING_BYTES_PER_SECOND;
    const bool joined = users.new_share >= NEW_TRAFFIC_SHARE &&
                        users.new_share * traffic >= FILLING_BYTES_PER_SECOND;
    const bool decided = (rose || joined) && conclude_traffic(blame, &users, traffic);
    suspects_survey_free(&users);
    return decided;
}

bool blame_path(const struct blame *blame)
{
    blame_describe_cpus(blame);
    blame_advise(blame, "Run ioceil contention on the peer too. If it is quiet, ask the provider "
                        "about the network between them.");
    const bool lossy = blame->trouble.symptom == SYMPTOM_TAIL &&
                       blame_mean(blame, &blame->timeline->retransmits_per_second) > 0;
    return blame_conclude(
        blame, CAUSE_OUTSIDE, CONFIDENCE_LIKELY, "%s while nothing on this machine explains it.",
        lossy ? "The path to the peer lost packets" : "The network or the peer slowed");
}
