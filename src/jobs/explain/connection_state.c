#include "jobs/explain/connection_state.h"

#include <math.h>

// A round trip this much above the least, with this many segments out, is a queue in the path.
#define QUEUED_ROUND_TRIP_FACTOR 4
#define QUEUED_ROUND_TRIP_NS 2e6
#define QUEUED_SEGMENTS 10
// A connection that has been silent for this long is not in use.
#define SILENT_SECONDS 1.0
// Data that arrives at this rate, with pauses no longer than a few ticks, is a stream.
#define STREAM_BYTES_PER_SECOND 100e3
#define STREAM_PAUSE_SECONDS 0.02
#define STREAM_ASYMMETRY 8
#define RECENT_SECONDS 0.2
// Two offloaded segments.
#define UNREAD_BYTES (128.0 * 1024)
// A first request is no longer than this.
#define FIRST_REQUEST_SEGMENTS 2

static bool has_backlog(const struct connection *connection)
{
    const bool queued =
        connection->unacknowledged_segments >= QUEUED_SEGMENTS &&
        connection->round_trip_ns >
            QUEUED_ROUND_TRIP_FACTOR * connection->min_round_trip_ns + QUEUED_ROUND_TRIP_NS;
    return !connection->paced && (connection->unsent_bytes > 0 || queued);
}

// Whether the last data went out, and not in. The kernel keeps those times in ticks. Within one,
// a far end that replies at once acknowledges with its reply, and one that takes its time does not.
static bool spoke_last(const struct own_connection *own, const struct connection *now)
{
    if (now->unread_bytes > 0)
        return false;
    if (now->seconds_since_sent != now->seconds_since_received)
        return now->seconds_since_sent < now->seconds_since_received;
    return now->unacknowledged_segments > 0 || own->bare_acks >= own->received_segments / 2;
}

// A stream that the application is slow to read is not what it waits for.
static bool is_streaming(const struct own_connection *own, const struct connection *now)
{
    const double rate = own->recent.received_bytes / own->recent.seconds;
    return rate > STREAM_BYTES_PER_SECOND && now->unread_bytes <= UNREAD_BYTES &&
           own->recent.received_segments > STREAM_ASYMMETRY * own->recent.sent_segments &&
           now->seconds_since_received <= STREAM_PAUSE_SECONDS;
}

void connection_count(struct own_connection *own, const struct connection *now, double span)
{
    const struct connection *before = &own->latest;
    const double kept = exp(-span / RECENT_SECONDS);
    const double segments = now->received_segments - before->received_segments;
    own->bare_acks += now->bare_acks - before->bare_acks;
    own->received_segments += segments;
    own->recent.seconds = kept * own->recent.seconds + span;
    own->recent.received_bytes =
        kept * own->recent.received_bytes + now->received_bytes - before->received_bytes;
    own->recent.received_segments = kept * own->recent.received_segments + segments;
    own->recent.sent_segments =
        kept * own->recent.sent_segments + now->sent_segments - before->sent_segments;
}

enum connection_state connection_state_of(bool serving, const struct own_connection *own,
                                          const struct connection *now)
{
    const struct connection *before = &own->latest;
    if (now->connecting)
        return CONNECTION_UNANSWERED;
    if (now->unsent_bytes > 0 && now->unsent_bytes < now->segment_bytes &&
        now->unacknowledged_segments == 1)
        return CONNECTION_HELD;
    if (has_backlog(now)) {
        const double busy = now->busy_seconds - before->busy_seconds;
        const double limited = now->receiver_limited_seconds - before->receiver_limited_seconds;
        if (limited > busy / 2)
            return CONNECTION_RECEIVER_FULL;
        if (!now->loopback)
            return CONNECTION_BACKLOG;
    }
    if (fmin(now->seconds_since_sent, now->seconds_since_received) > SILENT_SECONDS)
        return CONNECTION_UNUSED;
    if (is_streaming(own, now))
        return CONNECTION_STREAMING;
    // What goes one way only, such as a log, expects no answer.
    const bool converses = now->sent_segments > 0 && (now->received_segments > 0 ||
                                                      now->sent_segments <= FIRST_REQUEST_SEGMENTS);
    return converses && spoke_last(own, now) != serving ? CONNECTION_UNANSWERED
                                                        : CONNECTION_BETWEEN_REQUESTS;
}
