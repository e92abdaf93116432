// Hosts and links that are slower than the rest.
#include "diagnose/hosts/hosts.h"

#include "base/text.h"
#include "model/host_ends.h"
#include "model/host_loads.h"
#include "model/quantity.h"
#include "stats/summary.h"

// Of the typical rate, even at the top of the figure's own error bar.
#define SLOW_SHARE 0.6
#define MAX_NAMED_LINKS 8

// The upper median, so that the slow are found even when they are half of all.
static double typical_of(const struct number_list *rates)
{
    const size_t middle = rates->count / 2;
    return rates->count < 2 ? NAN
                            : summary_quantile(rates->items, rates->count,
                                               (double)middle / (double)(rates->count - 1));
}

static bool is_slow(const struct measurement *figure, double typical)
{
    return rate_of(figure) * (1 + fmax(figure->margin, 0)) < SLOW_SHARE * typical;
}

static const char *load_name(const struct measurement *figure)
{
    return figure->test ? figure->test : "its load";
}

static const char *advice_for(const struct measurement *figure)
{
    if (figure->limit == CAUSE_THROTTLE)
        return "A cgroup rule holds it back; `ioceil topo` there shows which.";
    if (figure->limit == CAUSE_CPU || figure->limit == CAUSE_LOAD_GENERATOR)
        return "Its CPU was the limit. Look at what else runs there with `ioceil contention`.";
    if (figure->resource == RESOURCE_NET)
        return "Check its NIC's speed, its cable or switch port, and any shaping of its traffic.";
    return "Compare its disk and mount with the others' by `ioceil topo`, and look for a neighbour "
           "with `ioceil contention`.";
}

// A host that is slow in five tests on one disk is one finding, which cites them all.
static struct finding *earlier_finding(const struct result *result,
                                       const struct measurement *figure, const char *host)
{
    FOR_EACH (finding, result->findings) {
        if (!text_equal(finding->id, "slow-host") || !text_equal(finding->subject, host) ||
            !finding->measurements.count)
            continue;
        const struct measurement *cited =
            result_measurement(result, finding->measurements.items[0]);
        if (cited && cited->resource == figure->resource &&
            text_equal(cited->target, figure->target))
            return finding;
    }
    return NULL;
}

static void note_slow_figure(struct result *result, const struct measurement *figure,
                             double typical)
{
    struct finding *finding = earlier_finding(result, figure, figure->host);
    if (finding)
        text_append(&finding->message, " In %s it reached %s.", load_name(figure),
                    format_percent(rate_of(figure) / typical).text);
    else
        finding = result_note(
            result, SEVERITY_WARNING, "slow-host", figure->host, advice_for(figure),
            "%s is slow%s%s: %s gave %s, %s of the typical %s.", figure->host,
            figure->target ? " at " : "", figure->target ? figure->target : "", load_name(figure),
            format_rate_of(figure).text, format_percent(rate_of(figure) / typical).text,
            format_rate_like(figure, typical).text);
    finding_cite(finding, figure);
}

static void compare_hosts(struct result *result, const struct selection *load)
{
    struct number_list rates = {0};
    FOR_EACH (figure, *load)
        if (measurement_is_sound(figure) && known(rate_of(figure)))
            LIST_PUSH(rates, rate_of(figure));
    const double typical = typical_of(&rates);
    FOR_EACH (figure, *load)
        if (measurement_is_sound(figure) && is_slow(figure, typical))
            note_slow_figure(result, figure, typical);
    free(rates.items);
}

static double typical_best(const struct host_ends *rows, enum pair_end which)
{
    struct number_list rates = {0};
    FOR_EACH (row, *rows)
        if (row.ends[which].best)
            LIST_PUSH(rates, rate_of(row.ends[which].best));
    const double typical = typical_of(&rates);
    free(rates.items);
    return typical;
}

// A slow host is slow with every peer, so even its best pair is. One pair cannot show that.
static bool end_is_slow(const struct host_row *row, enum pair_end which, const double *typical)
{
    const struct host_end *end = &row->ends[which];
    return end->rates.count > 1 && is_slow(end->best, typical[which]);
}

static void note_slow_ends(struct result *result, const struct host_row *row, const double *typical)
{
    const bool sends = end_is_slow(row, END_SENDING, typical);
    const bool receives = end_is_slow(row, END_RECEIVING, typical);
    if (!sends && !receives)
        return;
    const enum pair_end which = sends ? END_SENDING : END_RECEIVING;
    const struct measurement *best = row->ends[which].best;
    struct finding *finding = earlier_finding(result, best, row->host);
    if (!finding)
        finding = result_note(
            result, SEVERITY_WARNING, "slow-host", row->host, advice_for(best),
            "%s is slow %s every host, so the fault is its own and not one link's: %s gave at "
            "most %s, %s of the typical %s.",
            row->host,
            sends && receives ? "to and from"
            : sends           ? "in sending to"
                              : "in receiving from",
            load_name(best), format_rate_of(best).text,
            format_percent(rate_of(best) / typical[which]).text,
            format_rate_like(best, typical[which]).text);
    finding_cite(finding, best);
}

// What the pair should have reached, by what each end did with others.
static double expected_of(const struct host_ends *rows, const struct measurement *pair,
                          const double *typical)
{
    const struct host_row *sender = host_ends_find(rows, pair_sender(pair));
    const struct host_row *receiver = host_ends_find(rows, pair_receiver(pair));
    if (!sender || !receiver || !measurement_is_sound(pair) || !known(rate_of(pair)) ||
        end_is_slow(sender, END_SENDING, typical) || end_is_slow(receiver, END_RECEIVING, typical))
        return NAN;
    if (rows->count == 2)
        return typical[END_SENDING];
    return fmin(typical[END_SENDING], fmin(rate_of(sender->ends[END_SENDING].best),
                                           rate_of(receiver->ends[END_RECEIVING].best)));
}

static void note_slow_link(struct result *result, const struct measurement *pair, double expected,
                           bool only_two)
{
    char *subject = text_format("%s -> %s", pair_sender(pair), pair_receiver(pair));
    struct finding *finding = result_find(result, "slow-link", subject);
    if (!finding)
        finding = result_note(
            result, SEVERITY_WARNING, "slow-link", subject,
            only_two ? "Add a third host to tell which end is at fault, if either."
                     : "Look at the path between them: a switch, an uplink or a route.",
            "The link from %s to %s is slow: %s gave %s, where %s %s.", pair_sender(pair),
            pair_receiver(pair), load_name(pair), format_rate_of(pair).text,
            only_two ? "the other way gave" : "both reach other hosts at",
            format_rate_like(pair, expected).text);
    finding_cite(finding, pair);
    free(subject);
}

static void compare_pairs(struct result *result, const struct selection *pairs)
{
    struct host_ends rows = host_ends_of(pairs);
    const double typical[END_COUNT] = {typical_best(&rows, END_SENDING),
                                       typical_best(&rows, END_RECEIVING)};
    for (size_t i = 0; i < rows.count; i++)
        note_slow_ends(result, &rows.items[i], typical);
    size_t slow = 0;
    FOR_EACH (pair, *pairs) {
        const double expected = expected_of(&rows, pair, typical);
        if (is_slow(pair, expected) && ++slow <= MAX_NAMED_LINKS)
            note_slow_link(result, pair, expected, rows.count == 2);
    }
    if (slow > MAX_NAMED_LINKS)
        result_note(result, SEVERITY_WARNING, "slow-link", NULL,
                    "So many suggest one shared uplink. The matrix in --html shows the pattern.",
                    "%zu of the %zu links are slow, of which the first %d are named.", slow,
                    pairs->count, MAX_NAMED_LINKS);
    host_ends_free(&rows);
}

void find_slow_links(const struct selection *pairs, struct selection *slow)
{
    struct host_ends rows = host_ends_of(pairs);
    const double typical[END_COUNT] = {typical_best(&rows, END_SENDING),
                                       typical_best(&rows, END_RECEIVING)};
    FOR_EACH (pair, *pairs)
        if (is_slow(pair, expected_of(&rows, pair, typical)))
            LIST_PUSH(*slow, pair);
    host_ends_free(&rows);
}

void diagnose_slow_hosts(struct result *result)
{
    struct host_loads loads = host_loads_of(result);
    FOR_EACH (load, loads) {
        if (load_is_pair(load.items[0]))
            compare_pairs(result, &load);
        else
            compare_hosts(result, &load);
    }
    host_loads_free(&loads);
}
