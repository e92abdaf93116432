#include "base/text.h"
#include "base/units.h"
#include "model/net_detail.h"
#include "report/views.h"

typedef void row_filler(struct table *table, const struct measurement *measurement);

// A step is shown when it is a figure in its own right, or all that a broken run has left.
static bool is_shown(const struct result *result, const struct measurement *measurement)
{
    if (!measurement->net)
        return false;
    if (measurement->scope != SCOPE_STEP || role_of(measurement) == ROLE_CEILING ||
        !result->complete)
        return true;
    if (role_of(measurement) != ROLE_ONE_FLOW)
        return false;
    bool after = false;
    FOR_EACH (other, result->measurements) {
        if (after && other->scope != SCOPE_STEP)
            return other->streams > 1;
        after |= other == measurement;
    }
    return true;
}

static bool is_headline(const struct measurement *measurement)
{
    return measurement->net && measurement->scope == SCOPE_TOTAL;
}

static void core_cell(struct table *table, const struct measurement *measurement)
{
    if (measurement->scope == SCOPE_CORE && measurement->cpus.count)
        table_cell(table, "%.0f", measurement->cpus.items[0]);
    else
        table_text(table, "");
}

static void whole_cell(struct table *table, double count)
{
    if (known(count))
        table_cell(table, "%.0f", count);
    else
        table_text(table, NULL);
}

static void limit_cell(struct table *table, const struct measurement *measurement)
{
    if (measurement->incomplete)
        table_text(table, "cut short")->tone = TONE_FAILURE;
    else if (measurement->trust == TRUST_SUSPECT)
        table_text(table, "suspect")->tone = TONE_WARNING;
    else
        table_text(table, limit_name(measurement));
}

static void stream_row(struct table *table, const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    table_put(table, "STREAM", COLUMN_LEFT, direction_names[measurement->direction]);
    core_cell(in_column(table, "CORE", COLUMN_RIGHT | COLUMN_OPTIONAL), measurement);
    whole_cell(in_column(table, "FLOWS", COLUMN_RIGHT), (double)measurement->streams);
    table_put(table, "BLOCK", COLUMN_RIGHT, format_size((double)measurement->block_bytes).text);
    table_put(table, "OFFERED", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_bit_rate(net->offered_bytes_per_second).text);
    table_put(table, "RATE", COLUMN_RIGHT, format_bit_rate(measurement->bytes_per_second).text);
    table_put(table, "ERROR", COLUMN_RIGHT | COLUMN_MINOR, format_margin(measurement->margin).text);
    table_put(table, "RTT IDLE", COLUMN_RIGHT, format_ns(net->idle_rtt_ns.p50).text);
    table_put(table, "LOADED", COLUMN_RIGHT, format_ns(net->loaded_rtt_ns.p50).text);
    table_put(table, "RESENT", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_count(net_sender(measurement)->tcp.retransmits).text);
    table_put(table, "CPU/MB", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_ns(measurement->cpu.ns_per_byte * 1e6).text);
    limit_cell(in_column(table, "LIMIT", COLUMN_LEFT), measurement);
}

static void rr_row(struct table *table, const struct measurement *measurement)
{
    table_put(table, "REQUEST", COLUMN_RIGHT,
              format_size((double)measurement->net->request_bytes).text);
    table_put(table, "RESPONSE", COLUMN_RIGHT,
              format_size((double)measurement->net->response_bytes).text);
    core_cell(in_column(table, "CORE", COLUMN_RIGHT | COLUMN_OPTIONAL), measurement);
    whole_cell(in_column(table, "CLIENTS", COLUMN_RIGHT), (double)measurement->clients);
    table_put(table, "OFFERED", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_per_second(measurement->offered_ops_per_second).text);
    table_put(table, "MEAN", COLUMN_RIGHT, format_per_second(measurement->ops_per_second).text);
    table_put(table, "PEAK", COLUMN_RIGHT | COLUMN_MINOR,
              format_per_second(measurement->peak_ops_per_second).text);
    table_put(table, "p50", COLUMN_RIGHT, format_ns(measurement->latency_ns.p50).text);
    table_put(table, "p99", COLUMN_RIGHT, format_ns(measurement->latency_ns.p99).text);
    table_put(table, "p99.9", COLUMN_RIGHT | COLUMN_MINOR,
              format_ns(measurement->latency_ns.p999).text);
    table_put(table, "PAYLOAD", COLUMN_RIGHT | COLUMN_MINOR,
              format_byte_rate(measurement->bytes_per_second).text);
    limit_cell(in_column(table, "LIMIT", COLUMN_LEFT), measurement);
}

static void udp_row(struct table *table, const struct measurement *measurement)
{
    const struct udp_evidence *udp = &measurement->net->udp;
    table_put(table, "UDP", COLUMN_LEFT, direction_names[measurement->direction]);
    core_cell(in_column(table, "CORE", COLUMN_RIGHT | COLUMN_OPTIONAL), measurement);
    table_cell(in_column(table, "SIZE", COLUMN_RIGHT), "%ju B",
               (uintmax_t)measurement->block_bytes);
    table_put(table, "OFFERED", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_bit_rate(measurement->net->offered_bytes_per_second).text);
    table_put(table, "RATE", COLUMN_RIGHT, format_bit_rate(measurement->bytes_per_second).text);
    table_put(table, "PACKETS", COLUMN_RIGHT, format_per_second(measurement->ops_per_second).text);
    table_put(table, "LOSS", COLUMN_RIGHT, format_percent(udp->loss_share).text)->tone =
        udp->loss_share > UDP_LOSS_ALLOWED ? TONE_WARNING : TONE_PLAIN;
    whole_cell(in_column(table, "REORDERED", COLUMN_RIGHT), udp->reordered);
    table_put(table, "JITTER", COLUMN_RIGHT, format_ns(udp->jitter_ns).text);
    limit_cell(in_column(table, "LIMIT", COLUMN_LEFT), measurement);
}

static void describe_path(struct page *page, const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    const struct net_end *local = &net->local;
    const char *congestion = net_sender(measurement)->tcp.congestion;
    char *text = text_copy(measurement->peer ? measurement->peer : "The far end");
    if (net->loopback)
        text_set(&text, "Loopback: the ceiling of this machine's network stack, not of a link");
    else if (local->interface)
        text_append(&text, " through %s", local->interface);
    if (!net->loopback && known(local->nominal_bits_per_second) && !local->virtual_interface)
        text_append(&text, " (%s)", format_bit_rate(local->nominal_bits_per_second / 8).text);
    if (!net->loopback && local->mtu)
        text_append(&text, ", MTU %ju", (uintmax_t)local->mtu);
    page_add(page, BLOCK_TEXT, "%s. %s%s%s%s.", text, net->family ? net->family : "IP",
             congestion ? ", " : "", congestion ? congestion : "",
             net->same_machine && !net->loopback ? ", both ends on one machine" : "");
    free(text);
}

static char *describe_figure(const struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    if (test_of(measurement) == TEST_RR)
        return text_format("%s responses: %s from %ju client%s",
                           format_size((double)net->response_bytes).text,
                           format_per_second(measurement->ops_per_second).text,
                           (uintmax_t)measurement->clients, plural((double)measurement->clients));
    char *text = text_format("%s %s: %s (%s)", test_of(measurement) == TEST_UDP ? "UDP" : "TCP",
                             direction_names[measurement->direction],
                             format_bit_rate(measurement->bytes_per_second).text,
                             format_byte_rate(measurement->bytes_per_second).text);
    if (known(net->nominal_share))
        text_append(&text, ", %s of the link's speed", format_percent(net->nominal_share).text);
    return text;
}

static void conclude(struct page *page, const struct measurement *measurement)
{
    if (measurement->incomplete || !measurement->limit || measurement->limit == CAUSE_NONE)
        return;
    char *figure = describe_figure(measurement);
    page_add(page, BLOCK_ANSWER, "%s; limit: %s. %s", figure, cause_names[measurement->limit],
             measurement->limit_evidence ? measurement->limit_evidence : "");
    free(figure);
    const struct knee *knee = &measurement->knee;
    if (knee->clients)
        page_add(page, BLOCK_TEXT, "The knee is at %ju client%s: %s with a median of %s.",
                 (uintmax_t)knee->clients, plural((double)knee->clients),
                 format_per_second(knee->ops_per_second).text,
                 format_ns(knee->latency_ns.p50).text);
}

static void describe_method(struct page *page, const struct result *result)
{
    bool discard = false;
    bool acknowledged = false;
    bool zero_copy = false;
    uint64_t batch = 0;
    FOR_EACH (measurement, result->measurements) {
        if (!is_shown(result, measurement))
            continue;
        discard |= measurement->net->discard;
        zero_copy |= measurement->net->zero_copy;
        acknowledged |= text_equal(measurement->net->counted, "acknowledged");
        batch = MAX(batch, measurement->net->udp.batch);
    }
    if (discard)
        page_note(page, TONE_WARNING,
                  "The receiver discarded the data; an application must copy it.");
    if (acknowledged)
        page_note(page, TONE_PLAIN,
                  "Rates count the bytes that the far end's kernel acknowledged.");
    if (zero_copy)
        page_note(page, TONE_PLAIN, "The sender did not copy, as with sendfile; see --zero-copy.");
    if (batch > 1)
        page_note(page, TONE_PLAIN, "Datagrams were sent up to %ju at a time; see --batch.",
                  (uintmax_t)batch);
}

static void describe_trust(struct page *page, const struct result *result)
{
    size_t count = 0;
    size_t verified = 0;
    double widest = NAN;
    FOR_EACH (measurement, result->measurements) {
        if (!is_shown(result, measurement) || measurement->incomplete)
            continue;
        count++;
        verified += measurement->trust == TRUST_VERIFIED;
        widest = fmax(widest, measurement->margin);
        if (measurement->trust == TRUST_SUSPECT && measurement->trust_evidence)
            page_note(page, TONE_WARNING, "%s", measurement->trust_evidence);
    }
    if (count == 0)
        return;
    char *text = verified < count
                     ? text_format("%zu of %zu figures could be checked against", verified, count)
                 : count > 1 ? text_format("All %zu figures agree with", count)
                             : text_copy("The figure agrees with");
    text_append(&text, " the interface's counters");
    if (known(widest))
        text_append(&text, "; the %serror is %s", count > 1 ? "widest " : "",
                    format_margin(widest).text);
    page_add(page, BLOCK_TEXT, "%s.", text);
    free(text);
}

void view_net(struct page *page, const struct result *result)
{
    static const struct {
        enum test test;
        row_filler *row;
    } tables[] = {{TEST_STREAM, stream_row}, {TEST_RR, rr_row}, {TEST_UDP, udp_row}};

    view_machine_line(page, result);
    FOR_EACH (measurement, result->measurements) {
        if (measurement->net) {
            describe_path(page, measurement);
            break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct table *table = page_table(page);
        FOR_EACH (measurement, result->measurements)
            if (is_shown(result, measurement) && test_of(measurement) == tables[i].test)
                tables[i].row(table, measurement);
    }
    FOR_EACH (measurement, result->measurements)
        if (is_headline(measurement))
            conclude(page, measurement);
    describe_trust(page, result);
    describe_method(page, result);
}
