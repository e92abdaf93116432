// What the numbers and times in a flow's datagrams say about loss, reordering and jitter.
#pragma once

#include "kernels/sockets.h"

#include <endian.h>
#include <string.h>

// The start of each datagram, big-endian.
struct stamp {
    uint64_t number, sent_ns;
};

// All zeros is a flow that has seen nothing.
struct arrivals {
    uint64_t next_number, last_sent_ns, last_transit_ns;
};

static inline void stamp_write(char *datagram, uint64_t number, uint64_t sent_ns)
{
    memcpy(datagram, &(struct stamp){htobe64(number), htobe64(sent_ns)}, sizeof(struct stamp));
}

static inline void arrivals_note(struct arrivals *arrivals, const char *datagram, uint64_t now_ns,
                                 struct udp_report *report)
{
    struct stamp stamp;
    memcpy(&stamp, datagram, sizeof stamp);
    const uint64_t number = be64toh(stamp.number);
    const uint64_t sent_ns = be64toh(stamp.sent_ns);
    if (number < arrivals->next_number) {
        report->reordered++;
    } else {
        report->expected += number + 1 - arrivals->next_number;
        arrivals->next_number = number + 1;
    }
    // A batch shares one time, and would dilute the jitter with zeros.
    if (sent_ns == arrivals->last_sent_ns)
        return;
    // The offset between the two clocks cancels in the difference.
    const uint64_t change_ns = now_ns - sent_ns - arrivals->last_transit_ns;
    if (arrivals->last_sent_ns) {
        report->transit_changes++;
        report->transit_change_ns += change_ns >> 63 ? -change_ns : change_ns;
    }
    arrivals->last_sent_ns = sent_ns;
    arrivals->last_transit_ns = now_ns - sent_ns;
}
