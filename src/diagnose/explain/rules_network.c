// Rules for a load that waits for a peer.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"

// A state of the connections explains a wait when it lasts for this much of it.
#define EXPLAINING_SHARE 0.6
#define HELD_SHARE 0.3
// Linux delays an acknowledgement by this long, give or take its ticks.
#define DELAYED_ACK_SECONDS 0.040
#define DELAYED_ACK_SLACK_SECONDS 0.009
// With less of an answer's time on the path than this, it is the far end that is slow.
#define PATH_SHARE 0.3
#define FEWEST_EXCHANGES 8
// Connections that come and go between scans hide their exchanges, but not the path's length.
#define FEWEST_CLOSED 2
#define SHORT_CONNECTION_EXCHANGES 4
#define LONG_PATH_NS 2e6

bool has_send_backlog(const struct run *run)
{
    return run->recording && reaches(run->recording->network.backlog_share, LIKELY_SHARE);
}

static bool network_leads(const struct run *run)
{
    return run->lead && run->lead->part == PART_NETWORK;
}

static const struct peer_use *leading_peer(const struct run *run)
{
    return network_leads(run) ? run->lead->peer : NULL;
}

static double share_of_wait(const struct run *run, double seconds)
{
    return seconds / (run->lead->occupied * run->recording->seconds);
}

bool rule_link_full(struct run *run)
{
    return network_leads(run) && conclude_if_full(run, CAUSE_NETWORK);
}

bool rule_nagle(struct run *run)
{
    const struct peer_use *peer = leading_peer(run);
    if (!peer || !(peer->exchanges >= FEWEST_EXCHANGES))
        return false;
    const double delay = price_of(run, run->lead).seconds - peer->round_trip_ns / 1e9;
    if (share_of_wait(run, peer->held_seconds) >= HELD_SHARE && delay > DELAYED_ACK_SECONDS / 4) {
        run_conclude(run, CAUSE_ROUND_TRIP, run_lead_confidence(run),
                     "Nagle's algorithm holds a small send to %s back until the one before is "
                     "acknowledged, which costs %s for each answer.",
                     run->lead_place, format_seconds(delay).text);
        run_advise(run, "Set TCP_NODELAY on that socket, or send each message in one call.");
        return true;
    }
    if (fabs(delay - DELAYED_ACK_SECONDS - DELAYED_ACK_SLACK_SECONDS / 2) <
        DELAYED_ACK_SLACK_SECONDS / 2)
        run_evidence(run,
                     "Each answer takes %s more than the path, as it would if the far end lacked "
                     "TCP_NODELAY.",
                     format_seconds(delay).text);
    return false;
}

static bool conclude_new_connections(struct run *run, const struct peer_use *peer)
{
    // A request that is seen at a random moment has waited for half of its time.
    const double answer_ns = run->lead->calls >= FEWEST_EXCHANGES
                                 ? run->lead->call_seconds / run->lead->calls * 1e9
                                 : 2 * peer->unanswered_ns;
    if (peer->serving || run->recording->network.closed < FEWEST_CLOSED ||
        peer->exchanges > SHORT_CONNECTION_EXCHANGES * (double)peer->connections ||
        !(peer->round_trip_ns >= LONG_PATH_NS) ||
        !(peer->round_trip_ns >= PATH_SHARE * answer_ns) ||
        share_of_wait(run, peer->streaming_seconds + peer->backlog_seconds) >= PATH_SHARE)
        return false;
    run_conclude(run, CAUSE_ROUND_TRIP, CONFIDENCE_LIKELY,
                 "It opens one short connection after another to %s, which is %s away.",
                 run->lead_place, format_ns(peer->round_trip_ns).text);
    run_advise(run,
               "Keep the connections open, and use several at once. A faster link will not help.");
    return true;
}

bool rule_round_trips(struct run *run)
{
    const struct peer_use *peer = leading_peer(run);
    if (!peer || peer->loopback)
        return false;
    if (conclude_new_connections(run, peer))
        return true;
    const struct price price = price_of(run, run->lead);
    const double on_path = peer->round_trip_ns / 1e9 / price.seconds;
    // A stream's acknowledgements of its own make it look like many exchanges.
    if (!(price.count >= FEWEST_EXCHANGES) || !(on_path >= PATH_SHARE) ||
        (on_path > 2 &&
         share_of_wait(run, peer->streaming_seconds + peer->backlog_seconds) >= EXPLAINING_SHARE))
        return false;
    const enum confidence confidence =
        reaches(on_path, LIKELY_SHARE) ? run_lead_confidence(run) : CONFIDENCE_LIKELY;
    if (peer->serving) {
        run_conclude(
            run, CAUSE_ROUND_TRIP, confidence,
            "Its %.0f clients are %s away, and each waits for one answer before it asks again.",
            price.in_flight, format_ns(peer->round_trip_ns).text);
        run_advise(
            run, "Give %s more connections, batch or pipeline their requests, or move them closer.",
            run->lead_place);
    } else {
        run_conclude(
            run, CAUSE_ROUND_TRIP, confidence,
            "It waits for one answer after another from %s, %.0f at a time: %s each, over a "
            "round trip of %s.",
            run->lead_place, price.in_flight, format_seconds(price.seconds).text,
            format_ns(peer->round_trip_ns).text);
        run_advise(run, "Keep more requests to %s in flight, batch them, or run it closer.",
                   run->lead_place);
    }
    run_advise(run, "A faster link will not help.");
    return true;
}

static void advise_on_path(struct run *run)
{
    const struct bound *link = bound_of(run, run->lead, CAUSE_NETWORK);
    if (link) {
        run->verdict->confidence = CONFIDENCE_LIKELY;
        run_advise(
            run,
            "It gets only %s of the link's ceiling. Look for other traffic, packet loss or a "
            "limit on each flow; more connections may help.",
            format_percent(link->share).text);
        return;
    }
    advise_on_ceiling(run, CAUSE_NETWORK);
    char *word =
        text_as_shell_word(run->recording->network.peer ? run->recording->network.peer : "HOST");
    run_advise(run, "See whether more connections get more, with `ioceil serve` at the far end.");
    run_suggest_command(run, "ioceil net %s", word);
    free(word);
}

// What clients send comes at their own pace, so only a known ceiling shows that link full.
bool rule_path_full(struct run *run)
{
    const struct peer_use *peer = leading_peer(run);
    if (!peer || peer->loopback)
        return false;
    if (share_of_wait(run, peer->backlog_seconds) >= EXPLAINING_SHARE) {
        const double share = peer->backlog_seconds / run->recording->seconds;
        run_conclude(run, CAUSE_NETWORK, confidence_of(share),
                     "For %s of the time it has data queued that the path to %s has yet to take.",
                     format_percent(share).text, run->lead_place);
        run_evidence(run,
                     "The receiver's window held it back for %s of the time, and %s segments "
                     "were sent again.",
                     format_percent(run->recording->network.receiver_limited_share).text,
                     format_count(run->recording->network.retransmits).text);
    } else if (!peer->serving && share_of_wait(run, peer->streaming_seconds) >= LIKELY_SHARE &&
               !bound_of(run, run->lead, CAUSE_NETWORK)) {
        run_conclude(run, CAUSE_NETWORK, CONFIDENCE_LIKELY,
                     "It waits for data that arrives from %s without a pause, at %s.",
                     run->lead_place,
                     format_byte_rate(peer->received_bytes / peer->streaming_seconds).text);
        run_evidence(run, "A sender that is steadily slow would look the same from here.");
    } else {
        return false;
    }
    advise_on_path(run);
    return true;
}

bool rule_far_end(struct run *run)
{
    if (!network_leads(run))
        return false;
    const struct peer_use *peer = run->lead->peer;
    const struct price price = price_of(run, run->lead);
    if (peer && share_of_wait(run, peer->receiver_limited_seconds) >= EXPLAINING_SHARE) {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "The receiver at %s has no room for its data for %s of the time, so the cause "
                     "is at the far end.",
                     run->lead_place,
                     format_percent(peer->receiver_limited_seconds / run->recording->seconds).text);
        run_advise(run, "Check that its receive buffer suits the round trip.");
    } else if (peer && !peer->serving && price.count >= FEWEST_EXCHANGES) {
        run_conclude(
            run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
            "An answer from %s takes %s, and the path only %s of that, so the cause is at the "
            "far end.",
            run->lead_place, format_seconds(price.seconds).text,
            format_ns(peer->round_trip_ns).text);
    } else {
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "It waits for %s for %s of the time, and no link is shown to be full.",
                     run->lead_place, format_percent(run->lead->occupied).text);
        advise_on_missing_ceilings(run);
    }
    run_advise(run, "Explain the far end under this load.");
    run_suggest_command(run, "ioceil explain --pid PID");
    return true;
}
