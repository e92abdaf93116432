#include "diagnose/hosts/total.h"

#include "base/text.h"
#include "base/units.h"
#include "model/disk_detail.h"
#include "model/net_detail.h"
#include "stats/series.h"
#include "stats/summary.h"

static uint64_t common(uint64_t so_far, uint64_t own)
{
    return so_far == own ? own : 0;
}

// Only what says which load this is. The evidence stays with the hosts' own figures.
static void copy_details(const struct measurement *first, struct measurement *total)
{
    if (first->disk) {
        total->disk = schema_new(&disk_detail_schema);
        total->disk->commit = first->disk->commit;
        total->disk->buffered = first->disk->buffered;
        total->disk->no_op = first->disk->no_op;
        total->disk->write_share = first->disk->write_share;
    }
    if (first->net) {
        total->net = schema_new(&net_detail_schema);
        total->net->loopback = first->net->loopback;
        total->net->bidirectional = first->net->bidirectional;
        total->net->request_bytes = first->net->request_bytes;
        total->net->response_bytes = first->net->response_bytes;
        total->net->offered_bytes_per_second = 0;
    }
}

static struct measurement *describe_load(const struct selection *parts)
{
    const struct measurement *first = parts->items[0];
    struct measurement *total = schema_new(&measurement_schema);
    total->resource = first->resource;
    total->test = text_copy(first->test);
    total->direction = first->direction;
    total->target = text_copy(first->target);
    total->engine = text_copy(first->engine);
    total->block_bytes = first->block_bytes;
    total->depth = first->depth;
    total->offered_share = first->offered_share;
    total->offered_ops_per_second = 0;
    total->nodes = parts->count;
    copy_details(first, total);
    FOR_EACH (part, *parts) {
        total->block_bytes = common(total->block_bytes, part->block_bytes);
        total->depth = common(total->depth, part->depth);
        total->workers += part->workers;
        total->streams += part->streams;
        total->clients += part->clients;
        total->offered_ops_per_second += part->offered_ops_per_second;
        total->incomplete |= part->incomplete;
        if (total->net)
            total->net->offered_bytes_per_second +=
                part->net ? part->net->offered_bytes_per_second : NAN;
        FOR_EACH (name, part->searched)
            text_list_add_new(&total->searched, name);
    }
    return total;
}

static void merge_latency(const struct selection *parts, struct measurement *total)
{
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    FOR_EACH (part, *parts)
        distribution_add_to(&part->histogram, &part->latency_ns, histogram);
    latency_from_histogram(&total->latency_ns, histogram);
    distribution_from_histogram(&total->histogram, histogram);
    free(histogram);
}

// The worst trust stands, and the limit is the one that most hosts met.
static void judge(const struct selection *parts, struct measurement *total)
{
    size_t votes[CAUSE_UNKNOWN + 1] = {0};
    const struct measurement *doubted = parts->items[0];
    const struct measurement *usual = parts->items[0];
    FOR_EACH (part, *parts) {
        if (++votes[part->limit] > votes[usual->limit])
            usual = part;
        if (part->trust > doubted->trust)
            doubted = part;
    }
    total->trust = doubted->trust;
    if (doubted->trust == TRUST_VERIFIED)
        total->trust_evidence = text_copy("Each host's figure agrees with its own counters.");
    else if (doubted->trust_evidence && doubted->host)
        total->trust_evidence = text_format("On %s: %s", doubted->host, doubted->trust_evidence);
    total->limit = usual->limit;
    if (usual->limit_evidence && usual->host)
        total->limit_evidence =
            text_format("So on %zu of %zu hosts. On %s: %s", votes[usual->limit], parts->count,
                        usual->host, usual->limit_evidence);
}

static struct measurement *new_total(const struct selection *parts)
{
    struct measurement *total = describe_load(parts);
    merge_latency(parts, total);
    judge(parts, total);
    return total;
}

// A window's `seconds` may include a final sync, in which the host no longer loaded anything.
static double loaded_until(const struct measurement *part)
{
    const double intervals = (double)part->series.bytes_per_second.count + 1;
    return part->started_at + fmin(part->seconds, intervals * part->series.interval_seconds);
}

// The part's rate between two moments, as a share of its rate over its whole window. After a step
// down its figure is the sustained rate, which needs no weighting.
static double weight_between(const struct measurement *part, double from, double to)
{
    const struct number_list *rates = &part->series.bytes_per_second;
    const double interval = part->series.interval_seconds;
    const double mean = summary_mean(rates->items, rates->count);
    if (!(mean > 0) || !(interval > 0) || known(part->step_down.at_seconds))
        return 1;
    double bytes = 0;
    for (size_t i = 0; i < rates->count; i++) {
        const double start = part->started_at + (double)i * interval;
        const double end = i + 1 < rates->count ? start + interval : INFINITY;
        bytes += rates->items[i] * fmax(fmin(end, to) - fmax(start, from), 0);
    }
    return bytes / (to - from) / mean;
}

static void sum_series(const struct selection *parts, struct measurement *total)
{
    double interval = 0;
    FOR_EACH (part, *parts)
        interval = fmax(interval, part->series.interval_seconds);
    if (!(interval > 0) || !(total->bytes_per_second > 0))
        return;
    struct number_list *rates = &total->series.bytes_per_second;
    const size_t count = (size_t)fmin(total->seconds / interval, SERIES_CAPACITY);
    for (size_t i = 0; i < count; i++) {
        const double from = total->started_at + (double)i * interval;
        double sum = 0;
        FOR_EACH (part, *parts)
            sum += part->bytes_per_second * weight_between(part, from, from + interval);
        LIST_PUSH(*rates, round(sum));
    }
    total->series.interval_seconds = count ? interval : NAN;
    total->margin = series_margin(rates->items, rates->count);
}

struct measurement *total_over_common_window(const struct selection *parts)
{
    struct measurement *total = new_total(parts);
    double from = -INFINITY;
    double to = INFINITY;
    bool timed = true;
    FOR_EACH (part, *parts) {
        timed &= known(part->started_at + part->seconds);
        from = fmax(from, part->started_at);
        to = fmin(to, loaded_until(part));
    }
    if (!timed || !(to > from)) {
        total->incomplete = true;
        total->trust = TRUST_SUSPECT;
        text_set(&total->trust_evidence, "There was no moment at which all the hosts ran.");
        return total;
    }
    total->started_at = from;
    total->seconds = to - from;
    total->bytes_per_second = total->ops_per_second = 0;
    double variance = 0;
    double plain_sum = 0;
    FOR_EACH (part, *parts) {
        const double weight = weight_between(part, from, to);
        const double rate = fmax(part->bytes_per_second, part->ops_per_second);
        total->bytes_per_second += weight * part->bytes_per_second;
        total->ops_per_second += weight * part->ops_per_second;
        variance += pow(part->margin * rate, 2);
        plain_sum += rate;
    }
    total->bytes = round(total->bytes_per_second * total->seconds);
    total->ops = round(total->ops_per_second * total->seconds);
    sum_series(parts, total);
    if (!known(total->margin))
        total->margin = sqrt(variance) / plain_sum;
    return total;
}

struct measurement *total_of_work(const struct selection *parts)
{
    struct measurement *total = new_total(parts);
    double to = NAN;
    total->bytes = total->ops = 0;
    FOR_EACH (part, *parts) {
        total->started_at = fmin(total->started_at, part->started_at);
        to = fmax(to, part->started_at + part->seconds);
        total->bytes += part->bytes;
        total->ops += part->ops;
    }
    total->seconds = to - total->started_at;
    total->bytes_per_second = total->bytes / total->seconds;
    total->ops_per_second = total->ops / total->seconds;
    return total;
}
