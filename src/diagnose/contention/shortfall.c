#include "diagnose/contention/blame.h"

// A disk that needed no more than this part of the time that it took has fallen short. An episode
// at least doubles a latency, which gives a half.
#define SHORTFALL_SHARE 0.7
// Reads and writes can differ in price by this factor, as on RAID 6.
#define DIRECTION_FACTOR 6.0
// With fewer requests in flight than this, they seldom wait for one another.
#define UNQUEUED_SHARE 0.8
// A steady load varies by this much from one stretch to the next.
#define STEADY_LOAD_FACTOR 1.15
#define STEADY_LOAD_REQUESTS 10.0
#define STEADY_LOAD_BYTES 100e3
// A quick answer to one request says nothing of a cap on their rate. But the smallest volumes that
// are sold take this much, so a load below it needs no proof.
#define MODEST_REQUESTS 400.0
#define MODEST_NEW_REQUESTS 160.0
#define MODEST_BYTES 4e6
// New work that keeps this many requests in flight takes whatever the disk can give, and can find
// it slower than other work did, by seeking or by missing a cache.
#define GREEDY_QUEUE 3.5
// Requests this large are streamed, and do not show what a small one costs.
#define STREAMING_BYTES 64e3
// Behind a neighbour all requests wait alike. Writes that take this much longer than reads are dear
// in themselves, and with this many in flight they would make reads wait as long.
#define DEAR_WRITE_FACTOR 1.25
#define DEAR_WRITE_QUEUE 1.7

static double ratio(double now, double known_good)
{
    return now > 0 ? now / known_good : 0;
}

static double write_share(const struct track_level *level)
{
    return fmax(level->writes_per_second / (level->reads_per_second + level->writes_per_second), 0);
}

static double direction_penalty(const struct track_level *now, const struct track_level *calm)
{
    if (!(now->ops_per_second > 0) || !known(calm->writes_per_second))
        return 1;
    return 1 + (DIRECTION_FACTOR - 1) * fabs(write_share(now) - write_share(calm));
}

// At most how many times the one load the other is.
static double scale_of(const struct track_level *now, double ops, double bytes)
{
    return fmax(ratio(now->ops_per_second, ops), ratio(now->bytes_per_second, bytes));
}

static double request_size(const struct track_level *level)
{
    return level->bytes_per_second / level->ops_per_second;
}

// Flushes and discards cost what they were seen to take, unless the quiet time had them for less.
static double priced(double share, double calm_share, double scale)
{
    return share > 0 ? fmin(share, calm_share > 0 ? calm_share * scale : share) : 0;
}

// Where requests do not queue, each costs at most the time that it took, and reads and writes can
// be priced apart. NAN where that does not hold.
static double unqueued_share(const struct track_level *now, const struct track_level *calm)
{
    if (!(calm->queue < UNQUEUED_SHARE))
        return NAN;
    const double reads = fmax(ratio(now->reads_per_second, calm->reads_per_second),
                              ratio(now->read_bytes_per_second, calm->read_bytes_per_second));
    const double writes = fmax(ratio(now->writes_per_second, calm->writes_per_second),
                               ratio(now->write_bytes_per_second, calm->write_bytes_per_second));
    return ((reads > 0 ? reads * calm->reads_per_second * calm->read_wait_ns : 0) +
            (writes > 0 ? writes * calm->writes_per_second * calm->write_wait_ns : 0)) /
           1e9;
}

static double needed_share(const struct track_level *now, const struct track_level *calm)
{
    const double calm_busy = fmin(calm->queue, 1);
    const double transfers =
        fmax(calm_busy - fmax(calm->flush_share, 0) - fmax(calm->discard_share, 0),
             fmin(calm->ops_per_second * calm->wait_ns / 1e9, calm_busy) / 2);
    const double scale =
        scale_of(now, calm->ops_per_second, calm->bytes_per_second) * direction_penalty(now, calm);
    // A flush takes longer the more was written before it.
    const double flush_scale =
        fmax(ratio(now->flushes_per_second, calm->flushes_per_second),
             ratio(now->write_bytes_per_second, calm->write_bytes_per_second));
    return fmin(transfers * scale, unqueued_share(now, calm)) +
           priced(now->flush_share, calm->flush_share, flush_scale) +
           priced(now->discard_share, calm->discard_share,
                  DIRECTION_FACTOR * ratio(now->discards_per_second, calm->discards_per_second));
}

bool load_rose(const struct track_level *now, const struct track_level *calm, double factor)
{
    return now->writes_per_second > factor * calm->writes_per_second + STEADY_LOAD_REQUESTS ||
           now->ops_per_second > factor * fmax(calm->ops_per_second, 0) + STEADY_LOAD_REQUESTS ||
           now->bytes_per_second > factor * fmax(calm->bytes_per_second, 0) + STEADY_LOAD_BYTES;
}

static bool is_modest(const struct track_level *now, const struct track_level *calm)
{
    const double new_writes = now->writes_per_second - calm->writes_per_second;
    const bool dear = new_writes > STEADY_LOAD_REQUESTS &&
                      (now->write_wait_ns > DEAR_WRITE_FACTOR * now->read_wait_ns ||
                       new_writes * now->write_wait_ns / 1e9 >= DEAR_WRITE_QUEUE);
    return now->ops_per_second <= MODEST_REQUESTS && now->bytes_per_second <= MODEST_BYTES &&
           !(now->ops_per_second - calm->ops_per_second > MODEST_NEW_REQUESTS) && !dear;
}

// Whether the disk did clearly more at some other time of the recording.
static bool has_done_more(const struct blame *blame, const struct track_level *now,
                          const struct track_level *calm)
{
    const struct stretch before = {0, blame->trouble.during.first};
    const struct stretch after = {blame->trouble.during.end, blame->timeline->end_seconds.count};
    const struct track *track = blame->track;
    const double ops = fmax(timeline_max(&track->ops_per_second, before),
                            timeline_max(&track->ops_per_second, after));
    const double bytes = fmax(timeline_max(&track->bytes_per_second, before),
                              timeline_max(&track->bytes_per_second, after));
    return scale_of(now, ops, bytes) * direction_penalty(now, calm) <= SHORTFALL_SHARE;
}

// The device books a long flush or discard in the sample in which it ends.
static struct track_level level_during(const struct blame *blame)
{
    struct track_level now = blame_level(blame);
    const struct stretch longer = {blame->trouble.during.first, blame->trouble.during.end + 1};
    if (longer.end <= blame->timeline->end_seconds.count && !(now.discard_share > 0))
        now.discard_share = timeline_mean(blame->timeline, &blame->track->discard_share, longer);
    return now;
}

static bool is_greedy(const struct track_level *now, const struct track_level *calm,
                      const struct usage_survey *users)
{
    FOR_EACH (user, users->users)
        if (user.load.discards > 0 && user.new_share >= user.share / 2 &&
            !(calm->discards_per_second > 0))
            return true;
    const bool reshaped = is_reshaped(request_size(now) / request_size(calm));
    return now->queue * fmin(users->new_requests / now->ops_per_second, 1) *
                   (users->new_requests > 0) >=
               GREEDY_QUEUE ||
           (reshaped && now->queue >= fmax(calm->queue, 0) + GREEDY_QUEUE);
}

struct shortfall shortfall_of(const struct blame *blame, const struct usage_survey *users)
{
    const struct track_level now = level_during(blame);
    struct track_level calm = blame_calm_level(blame);
    // With no quiet load to go by, there is only the quiet latency of one request.
    const bool unproven = !(calm.ops_per_second > 0);
    if (unproven) {
        calm = now;
        calm.read_wait_ns = calm.write_wait_ns = NAN;
        calm.wait_ns = blame->track->quiet_ns;
        calm.queue = now.ops_per_second * calm.wait_ns / 1e9;
        calm.flush_share = calm.discard_share = 0;
    }
    struct shortfall shortfall = {.needed_share = needed_share(&now, &calm),
                                  .busy_share = fmin(now.queue, 1)};
    if (request_size(&calm) > STREAMING_BYTES)
        shortfall.needed_share += users->new_requests * blame->track->quiet_ns / 1e9;
    const bool within_reach = (!unproven && !load_rose(&now, &calm, STEADY_LOAD_FACTOR)) ||
                              is_modest(&now, &calm) || has_done_more(blame, &now, &calm);
    shortfall.shown = known(now.queue) &&
                      shortfall.needed_share <= SHORTFALL_SHARE * shortfall.busy_share &&
                      within_reach && !is_greedy(&now, &calm, users);
    return shortfall;
}
