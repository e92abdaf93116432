#include "observe/connections.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "stats/summary.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Established, SYN-SENT, both FIN-WAITs, CLOSE-WAIT, LAST-ACK, LISTEN and CLOSING, by the kernel's
// numbers.
#define SYN_SENT_STATE 2
#define LISTEN_STATE 10
#define OPEN_STATES                                                                                \
    (1 << 1 | 1 << SYN_SENT_STATE | 1 << 4 | 1 << 5 | 1 << 8 | 1 << 9 | 1 << LISTEN_STATE | 1 << 11)

static int open_namespace(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid ? pid : getpid());
    return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t network_namespace_of(pid_t pid)
{
    struct stat status;
    const int fd = open_namespace(pid);
    if (fd < 0)
        return 0;
    const uint64_t inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
    close(fd);
    return inode;
}

static int open_diagnostics(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

// Runs in a thread of its own, so that ioceil itself never leaves its namespace.
static void *open_inside(void *descriptor)
{
    int *fd = descriptor;
    *fd = setns(*fd, CLONE_NEWNET) == 0 ? open_diagnostics() : -1;
    return NULL;
}

int connections_open(pid_t pid)
{
    if (network_namespace_of(pid) == network_namespace_of(0))
        return open_diagnostics();
    const int namespace = open_namespace(pid);
    if (namespace < 0)
        return -1;
    int fd = namespace;
    pthread_t thread;
    if (pthread_create(&thread, NULL, open_inside, &fd) == 0)
        pthread_join(thread, NULL);
    else
        fd = -1;
    close(namespace);
    return fd;
}

static void take_addresses(const struct inet_diag_msg *socket, struct connection *connection)
{
    const uint32_t *far = socket->id.idiag_dst;
    const bool mapped =
        socket->idiag_family == AF_INET6 && !far[0] && !far[1] && far[2] == htonl(0xffff);
    const bool version_4 = mapped || socket->idiag_family == AF_INET;
    const uint32_t *address = mapped ? far + 3 : far;
    inet_ntop(version_4 ? AF_INET : AF_INET6, address, connection->peer, sizeof connection->peer);
    connection->loopback = (version_4 && ntohl(*address) >> 24 == IN_LOOPBACKNET) ||
                           memcmp(far, socket->id.idiag_src, sizeof socket->id.idiag_src) == 0;
}

static void take_connection(struct nlmsghdr *message, struct connection_list *connections)
{
    struct inet_diag_msg *socket = NLMSG_DATA(message);
    int length = (int)(message->nlmsg_len - NLMSG_LENGTH(sizeof *socket));
    struct rtattr *attribute = (struct rtattr *)(socket + 1);
    while (RTA_OK(attribute, length) && attribute->rta_type != INET_DIAG_INFO)
        attribute = RTA_NEXT(attribute, length);
    if (!RTA_OK(attribute, length))
        return;
    struct tcp_info info = {0};
    memcpy(&info, RTA_DATA(attribute), MIN(sizeof info, RTA_PAYLOAD(attribute)));
    struct connection connection = {
        .cookie = (uint64_t)socket->id.idiag_cookie[1] << 32 | socket->id.idiag_cookie[0],
        .inode = socket->idiag_inode,
        .id = socket->id,
        .family = socket->idiag_family,
        .local_port = ntohs(socket->id.idiag_sport),
        .peer_port = ntohs(socket->id.idiag_dport),
        .listening = socket->idiag_state == LISTEN_STATE,
        .connecting = socket->idiag_state == SYN_SENT_STATE,
        .paced = info.tcpi_max_pacing_rate < UINT32_MAX,
        .sent_bytes = (double)info.tcpi_bytes_acked,
        .received_bytes = (double)info.tcpi_bytes_received,
        .retransmits = info.tcpi_total_retrans,
        .unsent_bytes = info.tcpi_notsent_bytes,
        .unacknowledged_segments = info.tcpi_unacked,
        .round_trip_ns = info.tcpi_rtt * 1e3,
        .min_round_trip_ns = info.tcpi_min_rtt * 1e3,
        .busy_seconds = (double)info.tcpi_busy_time / 1e6,
        .receiver_limited_seconds = (double)info.tcpi_rwnd_limited / 1e6,
        .sent_segments = info.tcpi_data_segs_out,
        .received_segments = info.tcpi_data_segs_in,
        .segment_bytes = info.tcpi_snd_mss,
        .seconds_since_sent = info.tcpi_last_data_sent / 1e3,
        .seconds_since_received = info.tcpi_last_data_recv / 1e3,
        .bare_acks = info.tcpi_segs_in - info.tcpi_data_segs_in,
        .unread_bytes = socket->idiag_rqueue,
    };
    take_addresses(socket, &connection);
    LIST_PUSH(*connections, connection);
}

// Without an `id`, asks for all of the family's.
static void ask(int diagnostics, uint8_t family, const struct inet_diag_sockid *id,
                struct connection_list *connections)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | (id ? 0 : NLM_F_DUMP)},
        {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, OPEN_STATES,
         id ? *id : (struct inet_diag_sockid){0}},
    };
    if (send(diagnostics, &request, sizeof request, 0) < 0)
        return;
    struct nlmsghdr reply[2048];
    for (ssize_t length; (length = recv(diagnostics, reply, sizeof reply, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *message = reply; NLMSG_OK(message, (size_t)length);
             message = NLMSG_NEXT(message, length)) {
            if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return;
            take_connection(message, connections);
        }
    }
}

void connections_read(int diagnostics, struct connection_list *connections)
{
    ask(diagnostics, AF_INET, NULL, connections);
    ask(diagnostics, AF_INET6, NULL, connections);
}

void connections_read_again(int diagnostics, const struct connection *earlier,
                            struct connection_list *connections)
{
    ask(diagnostics, earlier->family, &earlier->id, connections);
}

void unix_sockets_count(pid_t pid, const struct number_list *inodes, uint64_t *listeners,
                        uint64_t *clients)
{
    // The columns are Num, RefCount, Protocol, Flags, Type, St, Inode and, if it has one, Path.
    enum {
        FLAGS = 3,
        STATE = 5,
        INODE,
        PATH
    };
    char *table = inodes->count ? sysfile_text("/proc/%d/net/unix", pid) : NULL;
    struct text_list lines = {0};
    text_split(table ? table : "", "\n", &lines);
    FOR_EACH (line, lines) {
        struct text_list cells = {0};
        text_split(line, " ", &cells);
        const double inode = cells.count > PATH ? strtod(cells.items[INODE], NULL) : NAN;
        if (inode > 0 &&
            bsearch(&inode, inodes->items, inodes->count, sizeof inode, compare_numbers)) {
            *listeners += text_equal(cells.items[FLAGS], "00010000");
            *clients += text_equal(cells.items[STATE], "03");
        }
        text_list_free(&cells);
    }
    text_list_free(&lines);
    free(table);
}
