// The client's side of iperf3's control protocol, for TCP tests against a stock `iperf3 -s`.
#pragma once

#include "wire/socket.h"

#define IPERF3_PORT 5201
#define IPERF3_MAX_BLOCK_BYTES (1U << 20)

struct iperf3 {
    int control;
    char cookie[37];
    struct address_text peer;
    bool turned_away; // the server was busy, or between two tests
};

struct iperf3_test {
    size_t streams, block_bytes;
    double most_seconds;
    bool reverse;
    const char *congestion; // may be NULL
};

// What the server says of the whole test. NAN for what it leaves out.
struct iperf3_results {
    double bytes, retransmits, cpu_share;
    char congestion[17];
};

// In this order. iperf3_close is always safe after iperf3_open.
int iperf3_open(struct iperf3 *client, const struct address *address, struct error *error);
// Opens the streams, which are the caller's to close also on failure, and starts the test.
int iperf3_start(struct iperf3 *client, const struct iperf3_test *test, int *fds,
                 struct error *error);
// Never blocks. Fails if the server has ended the test.
int iperf3_check(struct iperf3 *client, struct error *error);
int iperf3_end(struct iperf3 *client, struct error *error);
int iperf3_exchange(struct iperf3 *client, const struct iperf3_test *test, double bytes,
                    double seconds, struct iperf3_results *results, struct error *error);
void iperf3_close(struct iperf3 *client);

// -1 if the text is not iperf3's results.
int iperf3_parse_results(const char *text, size_t length, struct iperf3_results *results);
