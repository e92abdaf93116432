#include "import/formats/iperf/iperf.h"

#include "base/text.h"
#include "base/units.h"
#include "import/context.h"
#include "import/text/document.h"
#include "import/text/scan.h"

struct count {
    double bytes, seconds, bits_per_second;
    double loss_share;
};

// One direction of a test, as its two ends counted it.
struct counts {
    struct count sent, received;
};

bool iperf3_is_document(const json_t *json)
{
    const json_t *start = json_object_get(json, "start");
    return json_is_object(start) &&
           (json_object_get(start, "connected") || json_object_get(json, "intervals") ||
            json_object_get(start, "test_start"));
}

static struct count count_of(const json_t *sum)
{
    return (struct count){document_number(sum, "bytes"), document_number(sum, "seconds"),
                          document_number(sum, "bits_per_second"),
                          document_number(sum, "lost_percent") / 100};
}

static struct counts counts_of(const json_t *end, const char *suffix)
{
    char *keys[] = {text_format("sum_sent%s", suffix), text_format("sum_received%s", suffix),
                    text_format("sum%s", suffix)};
    struct counts counts = {count_of(json_object_get(end, keys[0])),
                            count_of(json_object_get(end, keys[1]))};
    // Before 3.11, UDP has only this, with the sender's rate.
    if (!known(counts.sent.bytes))
        counts.sent = count_of(json_object_get(end, keys[2]));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        free(keys[i]);
    return counts;
}

static void add_count(struct count *total, const json_t *part)
{
    const struct count more = count_of(part);
    if (!known(more.bytes))
        return;
    total->bytes += more.bytes;
    // A stream's "seconds" are the sender's, even on the receiver's side.
    total->seconds = fmax(total->seconds, fmax(more.seconds, document_number(part, "end")));
    total->bits_per_second += more.bits_per_second;
    total->loss_share = fmax(total->loss_share, more.loss_share);
}

// 3.7 to 3.10 give both directions' sums the same keys, so those come from the streams.
static struct counts counts_of_streams(const json_t *end, bool local_sends)
{
    struct counts counts = {{.loss_share = NAN}, {.loss_share = NAN}};
    size_t i;
    const json_t *stream;
    json_array_foreach (json_object_get(end, "streams"), i, stream) {
        const json_t *sent =
            json_object_get(stream, json_object_get(stream, "udp") ? "udp" : "sender");
        if (json_is_true(json_object_get(sent, "sender")) != local_sends)
            continue;
        add_count(&counts.sent, sent);
        add_count(&counts.received, json_object_get(stream, "receiver"));
    }
    return counts;
}

// Keeps the rate over time, and returns what the intervals add up to.
static struct count read_intervals(const json_t *json, const char *key, struct measurement *run)
{
    struct count total = {.bits_per_second = NAN, .loss_share = NAN};
    struct series series = {0};
    size_t i;
    const json_t *interval;
    json_array_foreach (json_object_get(json, "intervals"), i, interval) {
        const json_t *sum = json_object_get(interval, key);
        const struct count one = count_of(sum);
        if (json_is_true(json_object_get(sum, "omitted")) || !(one.bytes >= 0 && one.seconds > 0))
            continue;
        total.bytes += one.bytes;
        total.seconds += one.seconds;
        intervals_follow(&series, total.seconds, total.bytes);
    }
    intervals_keep(&series, run);
    return total;
}

static void add_run(struct import_context *import, const struct iperf_test *test,
                    const json_t *json, enum direction direction, const char *sum_key,
                    struct counts counts)
{
    const json_t *start = json_object_get(json, "start");
    const json_t *settings = json_object_get(start, "test_start");
    struct measurement *run = iperf_add_run(import, test, direction,
                                            setting_of(document_number(settings, "num_streams")));
    run->block_bytes = setting_of(document_number(settings, "blksize"));
    run->started_at = document_number(json_object_get(start, "timestamp"), "timesecs");
    run->source->version = scan_copy(scan_word(document_text(start, "version"), "iperf"), " ");
    run->name = text_copy(document_text(json, "title"));

    const struct count intervals = read_intervals(json, sum_key, run);
    const bool received = counts.received.bytes > 0;
    struct count count = received ? counts.received : counts.sent;
    const bool summed = count.bytes > 0;
    if (!summed)
        count = intervals;
    // Old versions give the sender's bytes, except on the server, and the receiver's loss.
    const bool by_sender =
        direction == DIRECTION_SEND || (summed && json_object_get(start, "connecting_to"));
    const bool offered = test->udp && !received && by_sender && count.loss_share > 0;
    run_recompute(run, count.bytes * (offered ? 1 - fmin(count.loss_share, 1) : 1), count.seconds);
    run->source->loss_share = test->udp && (received || !test->failure) ? count.loss_share : NAN;
    if (known(count.bits_per_second)) {
        run->source->printed = text_copy(format_bit_rate(count.bits_per_second / 8).text);
        run->source->printed_bytes_per_second = count.bits_per_second / 8;
    }
    iperf_judge(import, test, run);
    if (test->failure && !text_has_any(test->failure, IPERF_STOPPED))
        run_fail(run, test->failure);
    else if (test->failure || !summed)
        import_doubt(import, run, summed ? &iperf_interrupted : &iperf_no_summary);
}

static bool streams_go_both_ways(const json_t *end)
{
    return counts_of_streams(end, true).sent.bytes > 0 &&
           (counts_of_streams(end, false).sent.bytes > 0 ||
            counts_of_streams(end, false).received.bytes > 0);
}

void iperf3_read_document(struct reading *reading, const json_t *json, uint64_t line)
{
    const json_t *start = json_object_get(json, "start");
    const json_t *end = json_object_get(json, "end");
    const json_t *settings = json_object_get(start, "test_start");
    const json_t *accepted = json_object_get(start, "accepted_connection");
    struct iperf_test test = {0};
    iperf_test_start(&test, reading, "iperf3");
    test.line = line;
    test.peer = text_copy(
        document_text(accepted ? accepted : json_object_get(start, "connecting_to"), "host"));
    test.failure = text_copy(document_text(json, "error"));
    test.udp = text_equal(document_text(settings, "protocol"), "UDP");
    const double target = iperf_target_rate(document_number(settings, "target_bitrate"),
                                            document_number(settings, "fqrate"),
                                            document_number(settings, "num_streams"));
    if (target > 0)
        test.target_rate = target;

    const bool reversed = document_number(settings, "reverse") > 0;
    const enum direction forward =
        reversed == (accepted != NULL) ? DIRECTION_SEND : DIRECTION_RECEIVE;
    struct import_context *import = reading->import;
    if (json_object_get(end, "sum_sent_bidir_reverse") ||
        json_object_get(end, "sum_bidir_reverse")) {
        add_run(import, &test, json, forward, "sum", counts_of(end, ""));
        add_run(import, &test, json, opposite(forward), "sum_bidir_reverse",
                counts_of(end, "_bidir_reverse"));
    } else if (streams_go_both_ways(end)) {
        add_run(import, &test, json, DIRECTION_SEND, "", counts_of_streams(end, true));
        add_run(import, &test, json, DIRECTION_RECEIVE, "", counts_of_streams(end, false));
    } else {
        add_run(import, &test, json, settings ? forward : DIRECTION_ABSENT, "sum",
                counts_of(end, ""));
    }
    iperf_test_free(&test);
}
