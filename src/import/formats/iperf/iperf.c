#include "import/formats/iperf/iperf.h"

#include "base/text.h"
#include "import/text/scan.h"
#include "model/net_detail.h"

#include <stdio.h>
#include <string.h>

// With less loss than this, the path carried all that it was offered.
#define SATURATED_LOSS 0.01
#define REACHED_TARGET 0.9

const struct caveat iperf_no_summary = {
    CAVEAT_PARTIAL, "iperf's summary is missing, so it is the mean of the intervals shown", NULL};
const struct caveat iperf_interrupted = {
    CAVEAT_PARTIAL, "iperf3 was interrupted, and only one end's count is known",
    "Let it run to its end."};
static const struct caveat paced = {CAVEAT_PACED, "iperf sent at a set rate, and reached it",
                                    "Raise -b, or measure with 'ioceil net'."};
static const struct caveat unreceived = {
    CAVEAT_PACED, "it is the rate at which UDP was sent, and nothing shows how much arrived",
    "Import the server's output."};
static const struct caveat loopback = {CAVEAT_LOCAL, "both ends were on one machine", NULL};

// Past " MBytes" or " Mbits". Bytes count in 1024s, and bits in 1000s.
static const char *scan_amount(const char *at, double *bytes)
{
    struct figure figure;
    if (!(at = scan_spaces(scan_figure(at, &figure))))
        return NULL;
    const int power = prefix_power(*at);
    at += power > 0;
    const bool bits = text_starts(at, "bit");
    if (!bits && !text_starts(at, "Byte"))
        return NULL;
    *bytes = figure.value * pow(bits ? 1000 : 1024, power) / (bits ? 8 : 1);
    at += bits ? strlen("bit") : strlen("Byte");
    return at + (*at == 's');
}

// "0.021 ms  3/18 (17%)"
static double loss_in(const char *rest)
{
    struct figure lost;
    const double sent = scan_number(scan_word(scan_figure(scan_past(rest, " ms "), &lost), "/"));
    return sent > 0 ? fmin(lost.value / sent, 1) : NAN;
}

// Past "[  5]", "[SUM]" or "[  5][TX-C]".
static const char *scan_stream(const char *open, struct iperf_line *line)
{
    const char *at = scan_spaces(open + 1);
    const char *close = memchr(at, ']', strnlen(at, 10));
    if (!close)
        return NULL;
    *line = (struct iperf_line){.is_sum = text_starts(at, "SUM"), .starred = *at == '*'};
    line->id = scan_number(at + (line->is_sum ? strlen("SUM") + (at[3] == '-') : line->starred));
    at = close + 1;
    if (text_starts(at, "[TX-") || text_starts(at, "[RX-")) {
        line->role = at[1] == 'T' ? DIRECTION_SEND : DIRECTION_RECEIVE;
        at += strnlen(at, strlen("[TX-C]"));
    }
    return at;
}

static bool read_interval(const char *at, struct iperf_line *line)
{
    struct figure start;
    struct figure end;
    const char *unit = scan_figure(scan_word(scan_figure(at, &start), "-"), &end);
    line->rate_start = scan_spaces(scan_amount(scan_word(unit, "sec"), &line->bytes));
    line->rate_end = scan_word(scan_amount(line->rate_start, &line->rate), "/sec");
    if (!line->rate_end || !(line->is_sum || known(line->id)) || end.value < start.value)
        return false;
    line->start = start.value;
    line->end = end.value;
    line->loss_share = loss_in(line->rate_end);
    line->is_iperf3 = line->role || strstr(line->rate_end, "sender") ||
                      strstr(line->rate_end, "receiver") ||
                      (text_starts(unit, "  ") && fabs(end.step - 0.01) < 1e-6);
    return true;
}

bool iperf_read_line(const char *text, struct iperf_line *line)
{
    // A title or a time stamp may come first, in brackets of its own.
    const char *open = strchr(text, '[');
    for (int tries = 0; open && tries < 4; tries++, open = strchr(open + 1, '['))
        if (read_interval(scan_stream(open, line), line))
            return true;
    *line = (struct iperf_line){0};
    return read_interval(text, line);
}

void iperf_total_merge(struct iperf_total *total, const struct iperf_total *more)
{
    memcpy(total->printed, more->printed, sizeof total->printed);
    total->line = MAX(total->line, more->line);
    total->parts += more->parts;
    total->bytes += more->bytes;
    total->seconds = fmax(total->seconds, more->seconds);
    total->moved += more->moved;
    total->lost += more->lost;
    total->counts_loss |= more->counts_loss;
}

void iperf_total_add(struct iperf_total *total, const struct iperf_line *line, uint64_t number)
{
    const double moved = line->rate > 0 ? line->rate * (line->end - line->start) : line->bytes;
    struct iperf_total one = {
        .line = number,
        .parts = 1,
        .bytes = line->bytes,
        .seconds = line->end,
        .moved = moved,
        .lost = known(line->loss_share) ? moved * line->loss_share : 0,
        .counts_loss = known(line->loss_share),
    };
    snprintf(one.printed, sizeof one.printed, "%.*s", (int)(line->rate_end - line->rate_start),
             line->rate_start);
    iperf_total_merge(total, &one);
}

// The value of an option that may be written "-b 1M", "-b1M", "--bitrate 1M" or "--bitrate=1M".
static const char *option_of(const struct shell_step *step, const char *letter, const char *name)
{
    const char *const forms[] = {letter, name};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *value = shell_word_after(step, forms[i]);
        if (value || (value = shell_value(step, forms[i])))
            return value + (*value == '=');
    }
    return NULL;
}

double iperf_target_rate(double bitrate, double fq_rate, double streams)
{
    const double lower = fmin(bitrate > 0 ? bitrate : NAN, fq_rate > 0 ? fq_rate : NAN);
    return known(lower) ? lower / 8 * fmax(streams, 1) : 0;
}

static double target_of(const struct shell_step *step)
{
    const char *bitrate = option_of(step, "-b", "--bitrate");
    return iperf_target_rate(
        scan_scaled(bitrate ? bitrate : option_of(step, "-b", "--bandwidth"), 1000),
        scan_scaled(option_of(step, "--fq-rate", "--fq-rate"), 1000),
        scan_number(option_of(step, "-P", "--parallel")));
}

static void read_request(struct iperf_test *test, const struct shell_step *step)
{
    const char *peer = option_of(step, "-c", "--client");
    if (!peer || !*peer || strchr("-$", *peer))
        return;
    test->asked_peer = text_copy(peer);
    bool reversed = false;
    FOR_EACH (word, step->words)
        reversed |= text_equal(word, "--reverse") ||
                    (*word == '-' && word[1 + strspn(word + 1, "uJVZ46")] == 'R');
    if (reversed)
        test->asked_direction = DIRECTION_RECEIVE;
    else if (!shell_value(step, "-d") && !shell_value(step, "-r"))
        test->asked_direction = DIRECTION_SEND;
}

void iperf_test_start(struct iperf_test *test, const struct reading *reading, const char *tool)
{
    static const char programs[] = "iperf|iperf2|iperf3|iperf.exe|iperf3.exe";
    if (test->line)
        return;
    test->tool = tool;
    test->line = reading->line;
    const struct shell_step *step = shell_step(&reading->command, programs, 0);
    if (!step)
        return;
    test->command = text_copy(reading->command.text);
    if (reading->command.loops || !shell_step(&reading->command, programs, 1))
        test->target_rate = target_of(step);
    if (!reading_command_is_spent(reading) && !shell_step(&reading->command, programs, 1))
        read_request(test, step);
}

void iperf_test_free(struct iperf_test *test)
{
    free(test->peer);
    free(test->asked_peer);
    free(test->command);
    free(test->failure);
    *test = (struct iperf_test){0};
}

struct measurement *iperf_add_run(struct import_context *import, const struct iperf_test *test,
                                  enum direction direction, size_t streams)
{
    struct measurement *run = import_add_run(import, test->tool, RESOURCE_NET, test->line);
    run->test = text_copy(test->udp ? "udp" : "stream");
    run->direction = direction ? direction : test->asked_direction;
    run->streams = streams;
    run->peer = text_copy(test->peer ? test->peer : test->asked_peer);
    run->source->command = text_copy(test->command);
    return run;
}

void iperf_note_no_figures(struct import_context *import, const struct iperf_test *test,
                           bool is_client, const char *reason)
{
    if (test->failure)
        run_fail(iperf_add_run(import, test, DIRECTION_ABSENT, 0), test->failure);
    else if (is_client)
        import_skip(import, test->line, NULL, reason, "Copy all the output.");
}

void iperf_set_total(struct measurement *run, const struct iperf_total *total)
{
    run->source->line = total->line;
    run->bytes = total->bytes;
    run->seconds = total->seconds;
    if (total->counts_loss && total->moved > 0)
        run->source->loss_share = total->lost / total->moved;
    if (!(total->seconds > 0))
        return;
    run->bytes_per_second = total->moved / total->seconds;
    text_set(&run->source->basis, "the printed rates of its parts");
    if (total->parts == 1) {
        run_printed(run, total->printed, strchr(total->printed, '\0'), run->bytes_per_second);
        run_believe_printed(run);
    }
}

static bool is_loopback(const char *peer)
{
    return peer && (text_starts(peer, "127.") || text_starts(peer, "::ffff:127.") ||
                    text_is_any(peer, "localhost|::1|ip6-localhost"));
}

void iperf_judge(struct import_context *import, const struct iperf_test *test,
                 struct measurement *run)
{
    const double loss = run->source->loss_share;
    if (!(run->bytes_per_second > 0)) {
        run_fail(run, test->failure ? test->failure : "no data arrived");
        return;
    }
    if (test->udp && !known(loss))
        import_doubt(import, run, &unreceived);
    else if (test->target_rate > 0 ? run->bytes_per_second >= REACHED_TARGET * test->target_rate &&
                                         !(loss >= SATURATED_LOSS)
                                   : test->udp && loss < SATURATED_LOSS)
        import_doubt(import, run, &paced);
    if (is_loopback(run->peer)) {
        run->net = schema_new(&net_detail_schema);
        run->net->loopback = run->net->same_machine = true;
        import_doubt(import, run, &loopback);
    }
}
