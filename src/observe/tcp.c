#include "observe/tcp.h"

#include "base/alloc.h"

#include <linux/sock_diag.h>
#include <linux/tcp.h> // the C library's copy lacks the newer fields
#include <math.h>
#include <netinet/in.h>
#include <sys/socket.h>

#define MAX_SAMPLED 256
#define UDP_OVER_IPV4_BYTES 28
#define UDP_OVER_IPV6_BYTES 48

struct tcp_counters tcp_counters_read(const int *fds, size_t count)
{
    struct tcp_counters sum = {.least_rtt_ns = NAN};
    const size_t sampled = MIN(count, MAX_SAMPLED);
    const double weight = (double)count / (double)sampled;
    for (size_t i = 0; i < sampled; i++) {
        struct tcp_info info;
        socklen_t length = sizeof info;
        if (getsockopt(fds[i * count / sampled], IPPROTO_TCP, TCP_INFO, &info, &length) < 0 ||
            length < offsetof(struct tcp_info, tcpi_delivered))
            return (struct tcp_counters){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
        sum.busy_seconds += weight * (double)info.tcpi_busy_time / 1e6;
        sum.receive_window_seconds += weight * (double)info.tcpi_rwnd_limited / 1e6;
        sum.send_buffer_seconds += weight * (double)info.tcpi_sndbuf_limited / 1e6;
        sum.segments += weight * info.tcpi_data_segs_out;
        sum.retransmits += weight * info.tcpi_total_retrans;
        sum.acknowledged_bytes += weight * (double)info.tcpi_bytes_acked;
        sum.rtt_ns += 1e3 * info.tcpi_rtt / (double)sampled;
        sum.least_rtt_ns = fmin(sum.least_rtt_ns, 1e3 * info.tcpi_min_rtt);
        sum.window_bytes += (double)info.tcpi_snd_cwnd * info.tcpi_snd_mss / (double)sampled;
    }
    if (count > 0)
        getsockopt(fds[0], IPPROTO_TCP, TCP_CONGESTION, sum.congestion,
                   &(socklen_t){sizeof sum.congestion - 1});
    return sum;
}

double socket_drops_read(const int *fds, size_t count)
{
    double drops = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t memory[SK_MEMINFO_VARS];
        if (getsockopt(fds[i], SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) < 0)
            return NAN;
        drops += memory[SK_MEMINFO_DROPS];
    }
    return drops;
}

size_t socket_datagram_room(int fd)
{
    int mtu = 0;
    if (getsockopt(fd, IPPROTO_IPV6, IPV6_MTU, &mtu, &(socklen_t){sizeof mtu}) == 0)
        return (size_t)MAX(mtu - UDP_OVER_IPV6_BYTES, 0);
    getsockopt(fd, IPPROTO_IP, IP_MTU, &mtu, &(socklen_t){sizeof mtu});
    return (size_t)MAX(mtu - UDP_OVER_IPV4_BYTES, 0);
}
