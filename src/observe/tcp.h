// What the kernel knows about a run's own sockets.
#pragma once

#include <stddef.h>

// The seconds and counts are running totals over all the connections; the rest are levels.
struct tcp_counters {
    double busy_seconds, receive_window_seconds, send_buffer_seconds;
    double segments, retransmits, acknowledged_bytes;
    double rtt_ns, least_rtt_ns, window_bytes;
    char congestion[17];
};

// Many connections are sampled, and the totals scaled up. NAN where the kernel does not say.
struct tcp_counters tcp_counters_read(const int *fds, size_t count);

// Arrivals that found these sockets' buffers full.
double socket_drops_read(const int *fds, size_t count);

// The largest UDP payload that goes unfragmented along this connected socket's path, or 0.
size_t socket_datagram_room(int fd);
