// iperf3's text, and the assembly of its --json-stream. The figure is the receiver's summary.
#include "base/text.h"
#include "import/context.h"
#include "import/formats/iperf/iperf.h"
#include "import/text/document.h"
#include "import/text/scan.h"

#include <string.h>

#define MAX_STREAMED_INTERVALS 200000

// Lines of single streams, and [SUM] lines.
struct iperf3_totals {
    struct iperf_total streams, sum;
};

// One direction of a test.
struct lane {
    struct iperf3_totals sender, receiver, intervals;
    double first_id, from, interval_end, furthest_end;
    double covered;          // by the intervals shown, in seconds; some may have been cut
    double latest_from_zero; // the stream, or -1 for their sum
    double first_end;        // and half an interval more, since streams end unevenly
    double latest_id;
    bool awaits_receiver;
    size_t streams_at_start;
    struct series series;
};

struct iperf3_state {
    struct iperf_test test;
    struct lane lanes[2]; // the second is for [RX-...] lines
    bool is_client, is_server, reversed, two_way, sends_by_header;
    bool after_rule, in_summary, has_figures, done, echoing_server;
    char *version;
    json_t *streamed; // the events so far, as the document that -J would print
    uint64_t streamed_line;
};

static const struct iperf_total *best_of(const struct iperf3_totals *totals)
{
    return totals->sum.parts ? &totals->sum : &totals->streams;
}

static enum direction direction_of(const struct iperf3_state *state, const struct lane *lane)
{
    if (state->two_way)
        return lane == state->lanes ? DIRECTION_SEND : DIRECTION_RECEIVE;
    if (state->is_client)
        return state->reversed ? DIRECTION_RECEIVE : DIRECTION_SEND;
    if (!state->is_server)
        return DIRECTION_ABSENT;
    // A server says nothing of -R, but it counts only its own side.
    const bool sent = best_of(&lane->sender)->moved > 0;
    const bool received = best_of(&lane->receiver)->moved > 0;
    return (sent != received ? sent : state->sends_by_header) ? DIRECTION_SEND : DIRECTION_RECEIVE;
}

static void add_lane(struct import_context *import, struct iperf3_state *state,
                     const struct lane *lane)
{
    const struct iperf_total *sender = best_of(&lane->sender);
    const struct iperf_total *receiver = best_of(&lane->receiver);
    const bool summed = sender->parts + receiver->parts > 0;
    const bool stopped = text_has_any(state->test.failure, IPERF_STOPPED);
    // After an interrupt, and on a server, the far end's line is a false zero.
    const bool one_sided = !(receiver->moved > 0) && !receiver->counts_loss;
    struct iperf_total total = one_sided ? *sender : *receiver;
    const bool interrupted = stopped || (state->is_client && receiver->parts && sender->parts &&
                                         (one_sided || !(sender->moved > 0)));
    if (!summed) {
        total = *best_of(&lane->intervals);
        total.seconds = lane->covered;
    }
    if (total.parts == 0 && !summed)
        return;
    const size_t streams = MAX(MAX(lane->sender.streams.parts, lane->receiver.streams.parts),
                               summed ? 0 : lane->streams_at_start);
    state->test.udp |= total.counts_loss;
    struct measurement *run =
        iperf_add_run(import, &state->test, direction_of(state, lane), streams);
    run->source->version = text_copy(state->version);
    if (total.parts)
        iperf_set_total(run, &total);
    if (state->test.udp && summed && !(receiver->moved > 0) &&
        (state->is_client || run->direction != DIRECTION_RECEIVE)) {
        // Old versions print one line: the sender's rate with the receiver's loss.
        if (interrupted || !state->is_client)
            run->source->loss_share = NAN;
        else if (known(run->source->loss_share))
            run_recompute(run, total.moved - total.lost, total.seconds);
    }
    intervals_keep(&lane->series, run);
    iperf_judge(import, &state->test, run);
    if (state->test.failure && !stopped)
        run_fail(run, state->test.failure);
    else if (interrupted || !summed)
        import_doubt(import, run, summed ? &iperf_interrupted : &iperf_no_summary);
}

static void iperf3_finish(struct reading *reading, void *context)
{
    struct iperf3_state *state = context;
    struct import_context *import = reading->import;
    if (state->streamed)
        iperf3_read_document(reading, state->streamed, state->streamed_line);
    json_decref(state->streamed);
    state->streamed = NULL;
    if (!state->test.line)
        return;
    for (size_t i = 0; i < COUNT_OF(state->lanes); i++)
        add_lane(import, state, &state->lanes[i]);
    if (!state->has_figures)
        iperf_note_no_figures(import, &state->test, state->is_client, "iperf3 printed no figure");
    iperf_test_free(&state->test);
    char *version = state->version;
    memset(state, 0, sizeof *state);
    free(version);
}

static bool has_summary(const struct lane *lane)
{
    return best_of(&lane->sender)->parts + best_of(&lane->receiver)->parts > 0;
}

static void take(struct reading *reading, struct iperf3_state *state, bool starts_test)
{
    starts_test |= reading_after_prose(reading) &&
                   (has_summary(state->lanes) || (state->test.failure && !state->has_figures));
    reading_take(reading);
    if (starts_test || state->done || state->streamed)
        iperf3_finish(reading, state);
    iperf_test_start(&state->test, reading, "iperf3");
}

static void add_interval(struct lane *lane, const struct iperf_line *line, uint64_t number)
{
    struct iperf3_totals *totals = &lane->intervals;
    if (totals->streams.parts + totals->sum.parts == 0) {
        lane->from = line->start;
        lane->first_end = line->end + (line->end - line->start) / 2;
    }
    struct iperf_total *total = line->is_sum ? &totals->sum : &totals->streams;
    const double id = line->is_sum ? -1 : line->id;
    // Mail wraps "sender" and "receiver" away, and leaves the same span stated again.
    if (line->start == 0 && id == lane->latest_from_zero)
        *total = (struct iperf_total){0};
    else
        lane->streams_at_start += !line->is_sum && line->start == lane->from;
    if (line->start == 0)
        lane->latest_from_zero = id;
    iperf_total_add(total, line, number);
}

// The series gets an interval once the next begins, when all its streams are in.
static void close_interval(struct lane *lane, double next_start, double next_end)
{
    if (next_end == lane->interval_end)
        return;
    if (lane->interval_end > 0)
        intervals_follow(&lane->series, lane->covered, best_of(&lane->intervals)->moved);
    lane->covered += fmax(next_end - fmax(next_start, lane->furthest_end), 0);
    lane->furthest_end = fmax(lane->furthest_end, next_end);
    lane->interval_end = next_end;
}

static void read_figures(struct reading *reading, struct iperf3_state *state,
                         const struct iperf_line *line)
{
    struct lane *lane = &state->lanes[line->role == DIRECTION_RECEIVE];
    const bool labelled = strstr(line->rate_end, "receiver") || strstr(line->rate_end, "sender");
    // Where the tags were cut off, a summary is known by its header or by spanning the intervals.
    const bool spans = lane->furthest_end > lane->first_end && line->end >= lane->furthest_end;
    const bool summary = labelled || (line->start == 0 && (state->in_summary || spans));
    // The receiver's line follows the sender's.
    const double id = line->is_sum ? -1 : line->id;
    const bool receiver = labelled ? strstr(line->rate_end, "receiver") != NULL
                                   : summary && lane->awaits_receiver && id == lane->latest_id;
    lane->awaits_receiver = summary && !receiver;
    lane->latest_id = id;
    const bool on_server = state->is_server && !state->sends_by_header;
    struct iperf3_totals *totals =
        receiver || (!labelled && on_server) ? &lane->receiver : &lane->sender;
    const bool repeats = totals->sum.parts > 0 ||
                         (!line->is_sum && totals->streams.parts && line->id == lane->first_id);
    take(reading, state, summary ? repeats : has_summary(lane));
    state->has_figures = true;
    state->two_way |= line->role != DIRECTION_ABSENT;
    if (strstr(line->rate_end, "omitted"))
        return;
    close_interval(lane, summary ? 0 : line->start, summary ? 0 : line->end);
    if (!summary) {
        add_interval(lane, line, reading->line);
        return;
    }
    if (lane->sender.streams.parts + lane->receiver.streams.parts == 0)
        lane->first_id = line->id;
    iperf_total_add(line->is_sum ? &totals->sum : &totals->streams, line, reading->line);
}

// Lines that say something about a test that is open.
static bool read_remark(struct iperf3_state *state, const char *text)
{
    const double target = scan_number(scan_past(text, "Target Bitrate:"));
    const double streams = scan_number(scan_past(scan_past(text, "Starting Test:"), ", "));
    const bool header = strstr(text, "] Interval");
    const bool rule = strstr(text, "- - - - -") || strstr(text, "Test Complete");
    if (header) {
        state->in_summary = state->after_rule;
        state->test.udp |= strstr(text, "Datagrams") != NULL;
        if (!state->has_figures)
            state->sends_by_header = strstr(text, "Retr") || strstr(text, "  Total Datagrams");
    }
    state->after_rule = rule;
    if (strstr(text, "Reverse mode"))
        state->reversed = true;
    else if (strstr(text, "iperf Done."))
        state->done = true;
    else if (text_starts(text, "iperf3:") && text_has_any(text, IPERF_STOPPED) && !state->done &&
             !(state->is_server && strstr(text, "server has")))
        text_set(&state->test.failure, "%s", text);
    else if (text_starts(text, "Server output:"))
        state->echoing_server = true;
    else if (known(target))
        state->test.target_rate = target / 8;
    else if (streams > 0 && state->test.target_rate > 0 && !state->test.command)
        state->test.target_rate *= streams;
    else
        return header || rule || text_starts(text, "Sent ") ||
               text_has_any(text, "CPU Utilization|_tcp_congestion") ||
               text_is_any(text, "sender|receiver");
    return true;
}

static bool read_opening(struct reading *reading, struct iperf3_state *state, const char *text)
{
    const char *server = scan_past(text, "Connecting to host ");
    const char *client = scan_past(text, "Accepted connection from ");
    const char *version = scan_word(text, "iperf 3.");
    if (server || client) {
        if (!strstr(text, ", port "))
            return false;
        take(reading, state,
             state->is_client || state->is_server || state->has_figures || state->test.failure);
        state->test.peer = scan_copy(server ? server : client, ", ");
        state->is_client = server;
        state->is_server = !server;
    } else if (version && is_digit(*version) && !strchr(version, ' ')) {
        take(reading, state, true);
        state->version = text_format("3.%s", version);
    } else if (strstr(text, "] Interval") && strstr(text, "Bitrate") &&
               (!state->test.line || has_summary(state->lanes))) {
        take(reading, state, true);
        return read_remark(state, text);
    } else if (text_starts(text, "iperf3:") && strstr(text, "error")) {
        take(reading, state,
             state->test.failure || (state->has_figures && strstr(text, "unable to connect")));
        text_set(&state->test.failure, "%s", text);
    } else {
        return false;
    }
    return true;
}

static bool iperf3_line(struct reading *reading, void *context, const char *text)
{
    struct iperf3_state *state = context;
    struct iperf_line line;
    // --get-server-output shows the same test again.
    if (state->echoing_server && !reading_at_command(reading) && !strstr(text, "Connecting to")) {
        state->done = strstr(text, "iperf Done.");
        state->echoing_server = !state->done;
        return true;
    }
    state->echoing_server = false;
    if (iperf_read_line(text, &line)) {
        // Web pages squeeze the spaces that tell the two programs' lines apart.
        const bool ours =
            line.is_iperf3 || (reading->owner == &iperf3_importer && !state->done &&
                               state->test.line && state->lanes[0].receiver.streams.parts == 0);
        if (ours)
            read_figures(reading, state, &line);
        return ours;
    }
    return read_opening(reading, state, text) ||
           (reading->owner == &iperf3_importer && state->test.line && read_remark(state, text));
}

static bool read_event(struct reading *reading, struct iperf3_state *state, json_t *json)
{
    const char *event = document_text(json, "event");
    json_t *data = json_object_get(json, "data");
    const bool starts = text_equal(event, "start") && json_object_get(data, "connected");
    if (!starts && !(state->streamed && data && text_is_any(event, "interval|end|error")))
        return false;
    reading_take(reading);
    if (starts) {
        iperf3_finish(reading, state);
        state->streamed = json_pack("{s:[]}", "intervals");
        state->streamed_line = reading->line;
    }
    json_t *intervals = json_object_get(state->streamed, "intervals");
    if (!text_is_any(event, "interval")) {
        json_object_set(state->streamed, event, data);
    } else if (json_array_size(intervals) < MAX_STREAMED_INTERVALS) {
        json_object_del(data, "streams");
        json_array_append(intervals, data);
    }
    return true;
}

static bool iperf3_document(struct reading *reading, void *state, json_t *json)
{
    if (!iperf3_is_document(json))
        return read_event(reading, state, json);
    reading_take(reading);
    iperf3_finish(reading, state);
    iperf3_read_document(reading, json, reading->line);
    return true;
}

const struct importer iperf3_importer = {sizeof(struct iperf3_state), iperf3_line, iperf3_document,
                                         iperf3_finish, .ends_at_command = true};
