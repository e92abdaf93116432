/*
 * delay_line SECONDS NAMESPACE NAMESPACE: join two network namespaces, given as files, by a tun
 * device called eth0 in each, and hold every packet for SECONDS. It says "ready", and ends with its
 * standard input.
 */
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    PACKET_BYTES = 1500,
    HELD_PACKETS = 8192,
    NS_PER_SECOND = 1000000000
};

static struct packet {
    int64_t due_ns;
    int to;
    ssize_t size;
    char data[PACKET_BYTES];
} held[HELD_PACKETS];
static size_t taken, passed;

static int64_t now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int open_end(const char *namespace)
{
    struct ifreq request = {.ifr_name = "eth0", .ifr_flags = IFF_TUN | IFF_NO_PI};
    const int inside = open(namespace, O_RDONLY);
    const int fd = setns(inside, CLONE_NEWNET) < 0 ? -1 : open("/dev/net/tun", O_RDWR | O_NONBLOCK);

    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0) {
        perror(namespace);
        _exit(EXIT_FAILURE);
    }
    return fd;
}

static void take(int from, int to, int64_t delay_ns)
{
    while (taken - passed < HELD_PACKETS) {
        struct packet *packet = &held[taken % HELD_PACKETS];

        packet->size = read(from, packet->data, sizeof packet->data);
        if (packet->size <= 0)
            return;
        packet->due_ns = now_ns() + delay_ns;
        packet->to = to;
        taken++;
    }
}

/* Returns how long the next packet has yet to wait. */
static int64_t pass_on(void)
{
    for (; passed < taken; passed++) {
        const struct packet *packet = &held[passed % HELD_PACKETS];
        const int64_t left_ns = packet->due_ns - now_ns();

        if (left_ns > 0)
            return left_ns;
        if (write(packet->to, packet->data, (size_t)packet->size) < 0)
            continue; /* lost, as it is while that end is down */
    }
    return NS_PER_SECOND;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: delay_line SECONDS NAMESPACE NAMESPACE\n", stderr);
        return EXIT_FAILURE;
    }
    const int64_t delay_ns = (int64_t)(strtod(argv[1], NULL) * NS_PER_SECOND);
    const int near = open_end(argv[2]), far = open_end(argv[3]);
    struct pollfd waited[] = {{STDIN_FILENO, POLLIN}, {near, POLLIN}, {far, POLLIN}};

    prctl(PR_SET_TIMERSLACK, 1);
    dprintf(STDOUT_FILENO, "ready\n");
    while (!waited[0].revents) {
        const int64_t left_ns = pass_on();
        const struct timespec pause = {left_ns / NS_PER_SECOND, left_ns % NS_PER_SECOND};

        ppoll(waited, 3, &pause, NULL);
        if (waited[1].revents)
            take(near, far, delay_ns);
        if (waited[2].revents)
            take(far, near, delay_ns);
    }
    return EXIT_SUCCESS;
}
