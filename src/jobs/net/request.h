// One network run as the client asks for it, and what each end reports of it.
#pragma once

#include "base/cpu_list.h"
#include "base/units.h"
#include "model/net_detail.h"
#include "run/request.h"

// What one run may ask of a server.
#define NET_MAX_STREAMS 128
#define NET_MAX_CLIENTS 10000
#define NET_MAX_BLOCK_BYTES (16 * MIB)
#define NET_MAX_MESSAGE_BYTES GIB
#define NET_MAX_BUFFER_BYTES (256 * MIB)
#define NET_MAX_WARM_UP_SECONDS 60
#define NET_MIN_PER_SECOND 0.1 // sends or requests, at a set rate

// The order of net_test_names.
enum net_test {
    NET_STREAM,
    NET_RR,
    NET_UDP,
};

extern const char *const net_test_names[];

// The server's first message.
struct net_welcome {
    char *machine;
};

struct net_request {
    enum net_test test;
    enum direction direction; // as the client sees it; mixed is rr, or a stream each way
    uint64_t flows;           // in each direction
    uint64_t workers;         // for each direction; 0 leaves it to each end
    uint64_t block_bytes, request_bytes, response_bytes, batch;
    double rate; // bytes a second, or for rr requests; NAN for no limit
    double warm_up_seconds, seconds, least_seconds;
    bool discard, zero_copy;
    enum engine engine;
    char *congestion;
    struct number_list taken_cpus, server_cpus;
};

enum net_ending {
    ENDING_DONE,
    ENDING_CUT_SHORT, // by a signal, the caller or the other end
    ENDING_FAILED,
    ENDING_STALLED,
};

struct net_report {
    enum net_ending ending;
    char *failure;
    bool out_of_room, at_own_limit;
    struct measurement figures;
    struct net_end end;
    struct udp_evidence udp;
    struct latency rtt_ns;
    double acknowledged_bytes;
    uint64_t overlapping_runs, shortfalls;
};

// Sent by each end when its window has closed.
struct net_stop {
    bool early;
};

extern const struct schema net_welcome_schema, net_request_schema, net_report_schema,
    net_stop_schema;

// Refuses a request that is malformed or beyond the limits. Nothing else trusts one.
int net_request_check(const struct net_request *request, double most_seconds, struct error *error);

static inline bool net_request_is_two_way(const struct net_request *request)
{
    return request->test == NET_STREAM && request->direction == DIRECTION_MIXED;
}

// Both directions' together. Those that carry data to the server come first.
static inline size_t net_request_connections(const struct net_request *request)
{
    return net_request_is_two_way(request) ? 2 * request->flows : request->flows;
}

// The same under one kernel, and different under another; for the caller to free, or NULL.
char *net_machine_id(void);

// NAN without a set rate.
double net_request_sends_per_second(const struct net_request *request);
