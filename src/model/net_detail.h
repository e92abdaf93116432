// Settings and evidence of a network test. net_detail.c says what each field means.
#pragma once

#include "model/measurement.h"

// What TCP_INFO said over the window, across the connections of one end.
struct tcp_evidence {
    char *congestion;
    double busy_share, receive_window_share, send_buffer_share;
    double segments, retransmits;
    double least_rtt_ns, rtt_ns, window_bytes;
};

// What one end saw.
struct net_end {
    char *engine;
    struct number_list cpus;
    double seconds;
    struct cpu_cost cpu;
    int packet_cpu;
    double packet_softirq_share, packet_busy_share;
    char *interface;
    bool virtual_interface;
    double nominal_bits_per_second;
    uint64_t mtu;
    double sent_bytes, received_bytes;
    double interface_sent_bytes, interface_received_bytes, interface_drops;
    char *provider_limit;
    double over_limit_packets;
    struct tcp_evidence tcp;
};

struct udp_evidence {
    double sent, lost, reordered, loss_share, jitter_ns, receiver_drops;
    uint64_t batch;
};

struct net_detail {
    char *protocol, *family, *counted;
    bool loopback, same_machine, bidirectional, discard, zero_copy;
    uint64_t request_bytes, response_bytes, overlapping_runs;
    double offered_bytes_per_second, single_flow_bytes_per_second, more_load_gain;
    double nominal_share;
    struct latency idle_rtt_ns, loaded_rtt_ns;
    struct udp_evidence udp;
    struct net_end local, remote;
};

extern const struct schema net_detail_schema, net_end_schema, udp_evidence_schema;

// UDP loss up to this share is "no loss to speak of".
#define UDP_LOSS_ALLOWED 0.001

// The end that sent most of the bytes, and the other.
const struct net_end *net_sender(const struct measurement *measurement);
const struct net_end *net_receiver(const struct measurement *measurement);
