// iperf 2, as text and as CSV (-y C). Nothing marks a total: it is a stream's longest interval that
// starts at 0.
#include "base/text.h"
#include "import/formats/iperf/iperf.h"
#include "import/text/scan.h"

#include <string.h>

#define MAX_STREAMS 1024
#define DEFAULT_PORT 5001
#define FIRST_EPHEMERAL_PORT 32768
#define SAME_START_SECONDS 2.5

struct iperf2_stream {
    double id, local_port, peer_port;
    bool starred, announced, reversed;
    enum direction direction;
    double covered, until;                 // by the intervals seen; some may have been cut
    struct iperf_total longest, intervals; // this end's counts
    struct iperf_total report;             // the server's count of a UDP stream
};

struct iperf2_state {
    struct iperf_test test;
    LIST(struct iperf2_stream) streams;
    struct iperf2_stream sum;
    bool has_figures, report_follows, is_client;
    double started;                   // by a CSV's time stamps
    double connect_port, listen_port; // from banners, which outlast a test
    bool listens_udp;
    struct iperf2_header header;
    bool after_header;
};

// A total that ends before the last interval does is only the first interval.
static bool has_total(const struct iperf2_stream *stream)
{
    return stream->longest.parts > 0 && stream->longest.seconds >= stream->until - 0.11;
}

static struct iperf_total total_of(const struct iperf2_stream *stream, bool *partial)
{
    if (stream->report.parts)
        return stream->report;
    if (has_total(stream))
        return stream->longest;
    struct iperf_total total = stream->intervals;
    if (stream->longest.parts)
        iperf_total_merge(&total, &stream->longest);
    total.seconds = stream->longest.seconds + stream->covered;
    *partial |= total.parts > 0;
    return total;
}

static void add_direction(struct import_context *import, struct iperf2_state *state,
                          enum direction direction)
{
    struct iperf_total total = {0};
    size_t streams = 0;
    bool alone = true;
    bool reported = false;
    bool partial = false;
    bool announced = false;
    FOR_EACH (stream, state->streams) {
        alone &= stream.direction == direction;
        if (stream.direction != direction)
            continue;
        const struct iperf_total own = total_of(&stream, &partial);
        iperf_total_merge(&total, &own);
        streams += own.parts > 0;
        reported |= stream.report.parts > 0;
        announced = true;
    }
    // With traffic both ways, nothing says what a [SUM] adds up.
    bool sum_partial = false;
    struct iperf_total sum = total_of(&state->sum, &sum_partial);
    if (alone && sum.parts && !reported && (announced || direction == state->sum.direction) &&
        (total.parts == 0 || (sum_partial == partial && sum.seconds >= 0.9 * total.seconds))) {
        if (total.counts_loss)
            sum.lost = total.lost;
        sum.counts_loss |= total.counts_loss;
        total = sum;
        partial = sum_partial;
        streams = MAX(streams, setting_of(state->sum.id));
    }
    if (total.parts == 0)
        return;
    state->test.udp |= total.counts_loss;
    struct measurement *run = iperf_add_run(import, &state->test, direction, streams);
    iperf_set_total(run, &total);
    if (partial)
        import_doubt(import, run, &iperf_no_summary);
    iperf_judge(import, &state->test, run);
    if (state->test.failure)
        run_fail(run, state->test.failure);
}

static void iperf2_finish(struct reading *reading, void *context)
{
    static const enum direction directions[] = {DIRECTION_SEND, DIRECTION_RECEIVE,
                                                DIRECTION_ABSENT};
    struct iperf2_state *state = context;
    struct import_context *import = reading->import;
    for (size_t i = 0; i < COUNT_OF(directions) && state->has_figures; i++)
        add_direction(import, state, directions[i]);
    if (!state->has_figures)
        iperf_note_no_figures(import, &state->test, state->is_client, "iperf printed no figure");
    iperf_test_free(&state->test);
    free(state->streams.items);
    *state = (struct iperf2_state){.connect_port = state->connect_port,
                                   .listen_port = state->listen_port,
                                   .listens_udp = state->listens_udp,
                                   .header = state->header};
}

static void take(struct reading *reading, struct iperf2_state *state, bool starts_test)
{
    reading_take(reading);
    if (starts_test)
        iperf2_finish(reading, state);
    iperf_test_start(&state->test, reading, "iperf2");
}

static struct iperf2_stream *find_stream(struct iperf2_state *state, double id, bool starred)
{
    for (size_t i = state->streams.count; i > 0; i--)
        if (state->streams.items[i - 1].id == id && state->streams.items[i - 1].starred == starred)
            return &state->streams.items[i - 1];
    return NULL;
}

static struct iperf2_stream *add_stream(struct reading *reading, struct iperf2_state *state,
                                        struct iperf2_stream stream)
{
    if (state->streams.count == MAX_STREAMS)
        import_refuse(reading->import, reading->line, "one test has more than %d streams.",
                      MAX_STREAMS);
    LIST_PUSH(state->streams, stream);
    return &state->streams.items[state->streams.count - 1];
}

static enum direction direction_by_ports(const struct iperf2_state *state, double local,
                                         double peer)
{
    if (state->connect_port > 0 && peer == state->connect_port)
        return DIRECTION_SEND;
    if ((state->listen_port > 0 && local == state->listen_port) || local == DEFAULT_PORT)
        return DIRECTION_RECEIVE;
    if (peer == DEFAULT_PORT || (local >= FIRST_EPHEMERAL_PORT && peer < FIRST_EPHEMERAL_PORT))
        return DIRECTION_SEND;
    return local < FIRST_EPHEMERAL_PORT && peer >= FIRST_EPHEMERAL_PORT ? DIRECTION_RECEIVE
                                                                        : DIRECTION_ABSENT;
}

static enum direction direction_by_banner(const struct iperf2_state *state)
{
    if (state->is_client || (state->connect_port > 0 && !(state->listen_port > 0)))
        return DIRECTION_SEND;
    return state->listen_port > 0 ? DIRECTION_RECEIVE : DIRECTION_ABSENT;
}

static void add_figures(struct iperf2_state *state, struct iperf2_stream *stream,
                        const struct iperf_line *line, uint64_t number)
{
    state->has_figures = true;
    if (state->report_follows) {
        stream->report = (struct iperf_total){0};
        iperf_total_add(&stream->report, line, number);
    } else if (line->start == 0) {
        stream->longest = (struct iperf_total){0};
        iperf_total_add(&stream->longest, line, number);
    } else {
        stream->covered += line->end - line->start;
        iperf_total_add(&stream->intervals, line, number);
        stream->until = fmax(stream->until, line->end);
    }
    state->report_follows = false;
}

// Whether this line cannot belong to the test that the stream is in.
static bool starts_again(const struct iperf2_stream *stream, const struct iperf_line *line)
{
    return stream && line->start == 0 && stream->longest.parts > 0 &&
           (line->end < stream->longest.seconds - 0.5 || (!stream->announced && has_total(stream)));
}

static void read_figures(struct reading *reading, struct iperf2_state *state,
                         const struct iperf_line *line)
{
    struct iperf2_stream *stream =
        line->is_sum ? &state->sum : find_stream(state, line->id, line->starred);
    const bool connected =
        state->streams.count > 0 && state->streams.items[0].announced && (line->is_sum || stream);
    const bool pasted_apart =
        reading_after_prose(reading) && state->has_figures && line->start == 0 && !connected;
    const bool again =
        !state->report_follows && (pasted_apart || (starts_again(stream, line) &&
                                                    (!line->is_sum || state->streams.count == 0)));
    take(reading, state, again);
    if (line->is_sum) {
        stream = &state->sum;
        stream->id = line->id;
        stream->announced = state->is_client;
        stream->direction = direction_by_banner(state);
    } else if (again || !stream) {
        struct iperf2_stream *twin = line->starred ? find_stream(state, line->id, false) : NULL;
        struct iperf2_stream fresh = {.id = line->id, .starred = line->starred, .announced = twin};
        fresh.direction = twin ? twin->direction : direction_by_banner(state);
        if (line->starred && !(twin && twin->reversed))
            fresh.direction = opposite(fresh.direction);
        stream = add_stream(reading, state, fresh);
    }
    add_figures(state, stream, line, reading->line);
}

// "[  3] local 10.0.0.1 port 56016 connected with 10.0.0.2 port 5001"
static bool read_connection(struct reading *reading, struct iperf2_state *state, const char *text)
{
    const char *peer = scan_past(text, " connected with ");
    const char *open = peer ? strstr(text, "] local ") : NULL;
    if (!open)
        return false;
    while (open > text && strchr(DIGITS, open[-1]))
        open--;
    struct iperf2_stream stream = {.id = scan_number(open), .announced = true};
    stream.reversed = strstr(peer, "(reverse)");
    stream.direction = direction_by_ports(state, scan_number(scan_past(open, " port ")),
                                          scan_number(scan_past(peer, " port ")));
    if (stream.reversed)
        stream.direction = opposite(stream.direction);
    take(reading, state, state->has_figures);
    add_stream(reading, state, stream);
    state->test.udp |= state->listens_udp && !state->is_client;
    if (!state->test.peer)
        state->test.peer = scan_copy(peer, " ");
    return true;
}

static bool read_banner(struct reading *reading, struct iperf2_state *state, const char *text)
{
    const char *peer = scan_past(text, "Client connecting to ");
    const char *listens = scan_past(text, "Server listening on ");
    const double port = scan_number(scan_past(peer ? peer : listens, "P port "));
    if (!known(port))
        return false;
    take(reading, state, state->has_figures || (peer && state->is_client));
    const bool udp = strstr(text, "UDP port");
    if (peer) {
        free(state->test.peer);
        state->test.peer = scan_copy(peer, ", ");
        state->test.udp = udp;
        state->connect_port = port;
        state->is_client = true;
    } else {
        state->listen_port = port;
        state->listens_udp = udp;
    }
    return true;
}

// A two-way test mixes its rows below both headers, so the peer's address decides once it is known.
static enum direction direction_by_header(const struct iperf2_state *state,
                                          const struct iperf2_row *row)
{
    const bool to_peer = text_equal(row->peer, state->test.peer);
    if (to_peer == text_equal(row->local, state->test.peer))
        return state->header.direction;
    return to_peer ? DIRECTION_SEND : DIRECTION_RECEIVE;
}

// The two halves of --full-duplex have one id. In text, a star tells them apart.
static bool counts_as_starred(const struct iperf2_state *state, const struct iperf2_row *row)
{
    return row->headed && direction_by_header(state, row) == DIRECTION_RECEIVE;
}

static struct iperf2_stream *add_row_stream(struct reading *reading, struct iperf2_state *state,
                                            const struct iperf2_row *row)
{
    struct iperf2_stream stream = {.id = row->line.id,
                                   .starred = counts_as_starred(state, row),
                                   .local_port = row->local_port,
                                   .peer_port = row->peer_port};
    bool swapped;
    if (row->headed) {
        stream.direction = direction_by_header(state, row);
        swapped = stream.direction == DIRECTION_RECEIVE;
    } else {
        stream.direction = direction_by_ports(state, row->local_port, row->peer_port);
        // Since 2.1, a server writes the client's address first, so only its command gives it away.
        swapped = stream.direction == DIRECTION_SEND &&
                  shell_value(shell_step(&reading->command, "iperf|iperf2", 0), "-s");
        stream.direction = swapped ? DIRECTION_RECEIVE : stream.direction;
    }
    if (!state->test.peer)
        state->test.peer = text_copy(swapped ? row->local : row->peer);
    return add_stream(reading, state, stream);
}

static void read_row(struct reading *reading, struct iperf2_state *state,
                     const struct iperf2_row *row)
{
    struct iperf_line line = row->line;
    const double local = row->local_port;
    const double peer = row->peer_port;
    struct iperf2_stream *stream =
        line.is_sum ? &state->sum : find_stream(state, line.id, counts_as_starred(state, row));
    // A UDP client adds the server's report, with the addresses swapped.
    const bool report = stream && stream->local_port == peer && stream->peer_port == local &&
                        !line.is_sum && known(line.loss_share);
    const bool moved = stream && (stream->local_port != local || stream->peer_port != peer);
    const bool other_end = stream && state->after_header && line.start == 0;
    const bool later = !stream && fabs(row->started - state->started) > SAME_START_SECONDS;
    const bool again = !line.is_sum && !report && (moved || other_end || later);
    take(reading, state, again);
    if (!state->has_figures)
        state->started = row->started;
    if (!line.is_sum && (again || !stream))
        stream = add_row_stream(reading, state, row);
    if (!state->test.peer)
        state->test.peer = text_copy(row->peer);
    // Below a header, a sender fills the cells for loss too, though it cannot know of any.
    if (row->headed &&
        (line.is_sum ? state->header.direction : stream->direction) == DIRECTION_SEND)
        line.loss_share = NAN;
    state->report_follows = report;
    state->after_header = false;
    state->test.udp |= row->udp;
    add_figures(state, stream, &line, reading->line);
}

static bool read_csv(struct reading *reading, struct iperf2_state *state, const char *text)
{
    struct iperf2_header header;
    struct iperf2_row row;
    if (iperf2_read_header(text, &header)) {
        const bool two_way = header.direction == opposite(state->header.direction) &&
                             header.udp == state->header.udp;
        take(reading, state, !two_way);
        state->header = header;
        state->after_header = true;
    } else if (iperf2_read_row(text, state->header, &row)) {
        read_row(reading, state, &row);
    } else {
        return false;
    }
    return true;
}

static bool iperf2_line(struct reading *reading, void *context, const char *text)
{
    struct iperf2_state *state = context;
    struct iperf_line line;
    if (iperf_read_line(text, &line)) {
        if (!line.is_iperf3)
            read_figures(reading, state, &line);
        return !line.is_iperf3;
    }
    if (read_connection(reading, state, text) || read_banner(reading, state, text) ||
        read_csv(reading, state, text))
        return true;
    const bool expected = state->test.line || shell_step(&reading->command, "iperf|iperf2", 0);
    if (expected && (strstr(text, "connect failed") || strstr(text, "write failed") ||
                     strstr(text, "write1 failed") || strstr(text, "write2 failed"))) {
        take(reading, state, state->has_figures && strstr(text, "connect"));
        // A write may fail as the server closes, after a sound test.
        if (!state->has_figures)
            text_set(&state->test.failure, "%s", text);
        return true;
    }
    state->report_follows |= state->test.line && strstr(text, "Server Report");
    return state->test.line && *text == '[' && !reading_at_command(reading) &&
           strstr(text, "Interval");
}

const struct importer iperf2_importer = {sizeof(struct iperf2_state), iperf2_line, NULL,
                                         iperf2_finish, .ends_at_command = true};
