#include "model/net_detail.h"

#define SCHEMA_OF struct tcp_evidence
static const struct field tcp_evidence_fields[] = {
    FIELD(congestion, TEXT, "The congestion control algorithm."),
    FIELD(busy_share, FIGURE, "The part of the window in which a connection had data to send."),
    FIELD(receive_window_share, FIGURE, "The part in which the receiver's window held it back."),
    FIELD(send_buffer_share, FIGURE, "The part in which its own send buffer did."),
    FIELD(segments, FIGURE, "Data segments sent."),
    FIELD(retransmits, FIGURE, "Segments sent again."),
    FIELD(least_rtt_ns, FIGURE, "The shortest round trip that TCP saw."),
    FIELD(rtt_ns, FIGURE, "TCP's smoothed round trip, averaged over the window."),
    FIELD(window_bytes, FIGURE, "The mean congestion window at the end."),
};
static DEFINE_SCHEMA(tcp_evidence);
#undef SCHEMA_OF

#define SCHEMA_OF struct net_end
static const struct field net_end_fields[] = {
    FIELD(engine, TEXT, "io_uring or sync."),
    FIELD(cpus, FIGURES, "The OS numbers of its workers' CPUs."),
    FIELD(seconds, FIGURE, "Its own window, which differs a little from the other end's."),
    FIELD(cpu, PART, "What that window cost this end.", .schema = &cpu_cost_schema),
    FIELD(packet_cpu, INDEX,
          "Of the CPUs that took its packets and had no worker, the one with most softirq."),
    FIELD(packet_softirq_share, FIGURE, "The share of the time that it spent on interrupts."),
    FIELD(packet_busy_share, FIGURE, "The share of the time that it was busy with anything."),
    FIELD(interface, TEXT, "The network interface that carried the run.",
          .privacy = PRIVATE_INTERFACE),
    FIELD(virtual_interface, FLAG, "It is virtual, so its stated speed means little."),
    FIELD(nominal_bits_per_second, FIGURE, "Its stated speed."),
    FIELD(mtu, SETTING, "Its MTU."),
    FIELD(sent_bytes, FIGURE, "What the workers sent, with the warm-up."),
    FIELD(received_bytes, FIGURE, "What the workers received, with the warm-up."),
    FIELD(interface_sent_bytes, FIGURE, "What the interface sent meanwhile."),
    FIELD(interface_received_bytes, FIGURE, "What the interface received meanwhile."),
    FIELD(interface_drops, FIGURE, "Packets that the interface dropped meanwhile."),
    FIELD(provider_limit, TEXT, "The provider's limit that the adapter reported as exceeded."),
    FIELD(over_limit_packets, FIGURE, "The packets that it queued or dropped for that."),
    FIELD(tcp, PART, "Its side of the connections.", .schema = &tcp_evidence_schema),
};
DEFINE_SCHEMA(net_end);
#undef SCHEMA_OF

#define SCHEMA_OF struct udp_evidence
static const struct field udp_evidence_fields[] = {
    FIELD(sent, FIGURE, "Datagrams that should have arrived in the window, by their numbers."),
    FIELD(lost, FIGURE, "Those that did not."),
    FIELD(reordered, FIGURE, "Those that arrived after a later one."),
    FIELD(loss_share, FIGURE, "Lost as a share of sent."),
    FIELD(jitter_ns, FIGURE, "The mean change in transit time from one arrival to the next."),
    FIELD(receiver_drops, FIGURE, "Arrivals that found the receiver's socket full."),
    FIELD(batch, SETTING, "Datagrams handed to the kernel at once."),
};
DEFINE_SCHEMA(udp_evidence);
#undef SCHEMA_OF

#define SCHEMA_OF struct net_detail
static const struct field net_detail_fields[] = {
    FIELD(protocol, TEXT, "ioceil, iperf3 or raw."),
    FIELD(family, TEXT, "IPv4 or IPv6."),
    FIELD(counted, TEXT, "received: by the receiving program. acknowledged: by its kernel."),
    FIELD(loopback, FLAG, "The ceiling of the stack, not of a link."),
    FIELD(same_machine, FLAG, "Both ends ran under one kernel."),
    FIELD(bidirectional, FLAG, "The other direction was loaded at the same time."),
    FIELD(discard, FLAG, "The receiver dropped the data without copying it."),
    FIELD(zero_copy, FLAG, "The sender passed pages to the kernel without copying them."),
    FIELD(request_bytes, SETTING, "The size of a request."),
    FIELD(response_bytes, SETTING, "The size of a response."),
    FIELD(overlapping_runs, SETTING, "The most other runs that the server had at the same time."),
    FIELD(offered_bytes_per_second, FIGURE, "The rate that the sender was held to."),
    FIELD(single_flow_bytes_per_second, FIGURE, "What one flow alone carried."),
    FIELD(more_load_gain, FIGURE, "What more flows or clients added in the search, as a share."),
    FIELD(nominal_share, FIGURE, "The rate as a share of the slower physical interface's speed."),
    FIELD(idle_rtt_ns, PART, "Round trips before the load.", .schema = &latency_schema),
    FIELD(loaded_rtt_ns, PART, "Round trips beside the load.", .schema = &latency_schema),
    FIELD(udp, PART, "What became of the datagrams.", .schema = &udp_evidence_schema),
    FIELD(local, PART, "The client's end.", .schema = &net_end_schema),
    FIELD(remote, PART, "The server's end.", .schema = &net_end_schema),
};
DEFINE_SCHEMA(net_detail);

static bool local_end_sends(const struct measurement *measurement)
{
    if (measurement->direction == DIRECTION_MIXED)
        return measurement->net->request_bytes > measurement->net->response_bytes;
    return measurement->direction != DIRECTION_RECEIVE;
}

const struct net_end *net_sender(const struct measurement *measurement)
{
    return local_end_sends(measurement) ? &measurement->net->local : &measurement->net->remote;
}

const struct net_end *net_receiver(const struct measurement *measurement)
{
    return local_end_sends(measurement) ? &measurement->net->remote : &measurement->net->local;
}
