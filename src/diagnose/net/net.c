#include "diagnose/net/net.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/steadiness.h"

#define AGREES 0.98 // of the payload; counters are read a moment apart
// Some drivers bring their counters up to date only every two seconds.
#define COUNTER_LAG_SECONDS 2.0
#define CONTRADICTS 0.5       // under this share, late counters are no excuse
#define CAPPED_FLOW 0.8       // of what several flows carry
#define MANY_RETRANSMITS 0.01 // of the segments; probing for a limit resends fewer
#define UDP_IPV4_HEADER_BYTES 28
#define UDP_IPV6_HEADER_BYTES 48

static double physical_speed(const struct net_end *end)
{
    return end->virtual_interface ? NAN : end->nominal_bits_per_second;
}

static void set_nominal_share(struct measurement *measurement)
{
    struct net_detail *net = measurement->net;
    const double bytes_per_second =
        measurement->direction == DIRECTION_MIXED
            ? measurement->ops_per_second * (double)MAX(net->request_bytes, net->response_bytes)
            : measurement->bytes_per_second;
    const double nominal = fmin(physical_speed(&net->local), physical_speed(&net->remote));
    net->nominal_share = net->loopback ? NAN : bytes_per_second * 8 / nominal;
}

// Headers and other traffic only add to an interface's counters, so they bound the payload above.
static void set_trust(struct measurement *measurement)
{
    const struct net_end *receiver = net_receiver(measurement);
    const struct net_end *sender = net_sender(measurement);
    const double payload =
        known(receiver->interface_received_bytes) ? receiver->received_bytes : sender->sent_bytes;
    const bool at_receiver = receiver->interface_received_bytes >= payload * AGREES ||
                             !known(sender->interface_sent_bytes);
    const double seen =
        at_receiver ? receiver->interface_received_bytes : sender->interface_sent_bytes;
    const char *interface = (at_receiver ? receiver : sender)->interface;
    char **evidence = &measurement->trust_evidence;
    measurement->trust = TRUST_UNVERIFIED;
    if (!known(seen) || !(payload > 0) || !interface) {
        text_set(evidence, "There is no interface counter to check it against.");
        return;
    }
    text_set(evidence, "The %s's %s counted %s for %s of payload.",
             at_receiver ? "receiver" : "sender", interface, format_bytes(seen).text,
             format_bytes(payload).text);
    if (seen >= payload * AGREES)
        measurement->trust = TRUST_VERIFIED;
    else if (seen < payload * CONTRADICTS && measurement->seconds > 2 * COUNTER_LAG_SECONDS)
        measurement->trust = TRUST_SUSPECT;
}

void diagnose_net(struct measurement *measurement, const struct measurement *overload)
{
    set_nominal_share(measurement);
    set_trust(measurement);
    steadiness_doubt(measurement);
    diagnose_net_limit(measurement, overload);
}

const char *net_fragment_advice(const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    const uint64_t headers =
        text_equal(net->family, "IPv6") ? UDP_IPV6_HEADER_BYTES : UDP_IPV4_HEADER_BYTES;
    const bool fragmented = test_of(measurement) == TEST_UDP && net->local.mtu > 0 &&
                            measurement->block_bytes + headers > net->local.mtu;
    return fragmented ? "Datagrams of this size travel in fragments. One lost fragment loses them "
                        "all, and the rest can fill the receiver's reassembly memory for up to a "
                        "minute. Leave out --block, or wait and set a lower --rate."
                      : NULL;
}

static void note_requests(struct result *result, const struct measurement *measurement)
{
    if (!measurement->incomplete && measurement->clients > 1 &&
        measurement->ops < 2 * (double)measurement->clients &&
        !(net_share_of_offered(measurement) >= NET_RATE_MET))
        result_note_on(result, measurement, SEVERITY_WARNING, "few-requests", measurement->peer,
                       "Use a longer --time, or fewer --clients.",
                       "%ju clients finished only %.0f request%s in the window. Slower ones were "
                       "still under way, so the latency may be far too low.",
                       (uintmax_t)measurement->clients, measurement->ops, plural(measurement->ops));
}

static void note_load(struct result *result, const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    const char *peer = measurement->peer;
    if (net->overlapping_runs)
        result_note_on(result, measurement, SEVERITY_WARNING, "overlapped", peer,
                       "Run it again alone for the ceiling.",
                       "%s was serving other runs at the same time, which shared its CPU "
                       "and its link.",
                       peer);
    if (measurement->limit == CAUSE_THROTTLE)
        result_note_on(result, measurement, SEVERITY_WARNING, "throttled", peer,
                       "Raise that quota, or measure outside the cgroup.", "%s",
                       measurement->limit_evidence);
    const double share = net_share_of_offered(measurement);
    if (share < NET_RATE_MET && !measurement->searched.count)
        result_note_on(result, measurement, SEVERITY_WARNING, "rate-missed", peer,
                       "Leave out --rate to find the ceiling.",
                       "%s reached %s of the rate that was set.", measurement->test,
                       format_percent(share).text);
}

static void note_path(struct result *result, const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    const struct tcp_evidence *tcp = &net_sender(measurement)->tcp;
    const char *peer = measurement->peer;
    const char *on_loss = net_fragment_advice(measurement);
    if (measurement->limit == CAUSE_CPU)
        on_loss = "Raise net.core.rmem_max at the receiver, or set a lower --rate.";
    else if (!on_loss)
        on_loss = "Try a lower --rate; loss at every rate is a faulty path.";
    if (net_is_lossy(measurement))
        result_note_on(result, measurement, SEVERITY_WARNING, "packet-loss", peer, on_loss,
                       "%s of the datagrams were lost with %s arriving.",
                       format_percent(net->udp.loss_share).text,
                       format_bit_rate(measurement->bytes_per_second).text);
    if (tcp->retransmits > tcp->segments * MANY_RETRANSMITS && !net->loopback)
        result_note_on(result, measurement, SEVERITY_INFO, "retransmits", peer,
                       "The path drops packets: a policer, a short queue or a fault.",
                       "%s of the segments had to be sent again.",
                       format_percent(tcp->retransmits / tcp->segments).text);
    if (net->single_flow_bytes_per_second < measurement->bytes_per_second * CAPPED_FLOW &&
        measurement->streams > 1 && !net->loopback)
        result_note_on(result, measurement, SEVERITY_INFO, "flow-limit", peer,
                       "An application needs several connections to fill this link.",
                       "One flow carries %s, and %ju carry %s.",
                       format_bit_rate(net->single_flow_bytes_per_second).text,
                       (uintmax_t)measurement->streams,
                       format_bit_rate(measurement->bytes_per_second).text);
}

static void note_provider_limit(struct result *result, const struct measurement *measurement,
                                const struct net_end *end, const char *where)
{
    if (end->provider_limit && end->over_limit_packets > 0)
        result_note_on(result, measurement, SEVERITY_WARNING, "provider-limit", measurement->peer,
                       "More needs a larger instance.",
                       "The adapter %s says that %s was exceeded, by %s packets in %s.", where,
                       end->provider_limit, format_count(end->over_limit_packets).text,
                       measurement->test);
}

void diagnose_net_findings(struct result *result, const struct measurement *measurement)
{
    steadiness_note(result, measurement);
    note_load(result, measurement);
    note_requests(result, measurement);
    note_path(result, measurement);
    note_provider_limit(result, measurement, &measurement->net->local, "here");
    note_provider_limit(result, measurement, &measurement->net->remote, "at the peer");
}
