// One ladder from those of several senders that climbed at once.
#include "diagnose/hosts/hosts.h"

#include "base/text.h"
#include "diagnose/hosts/total.h"
#include "model/ingest_detail.h"
#include "model/text_map.h"
#include "stats/summary.h"

// Of the mean size of an object, from one sender's share to another's.
#define EVEN_RATIO 1.5

// Sessions that did not overlap each saw only their own writes, and then the counts prove nothing.
static void doubt_device_bytes(const struct selection *parts, struct ingest_receiver *merged)
{
    double sum = 0;
    FOR_EACH (part, *parts)
        for (size_t i = 0; part->ingest && i < part->ingest->receivers.count; i++)
            if (text_equal(part->ingest->receivers.items[i]->peer, merged->peer))
                sum += part->ingest->receivers.items[i]->device_bytes;
    if (merged->device_bytes < LADDER_BORNE_OUT * merged->stored_bytes &&
        sum >= LADDER_BORNE_OUT * merged->stored_bytes)
        merged->device_bytes = NAN;
}

// A host takes objects from several senders. Its device's counters saw them all already.
static void merge_receivers(const struct selection *parts, struct ingest_detail *detail)
{
    struct text_map positions = {0};
    FOR_EACH (part, *parts) {
        if (!part->ingest)
            continue;
        FOR_EACH (own, part->ingest->receivers) {
            const size_t at = text_map_place(&positions, own->peer ? own->peer : "");
            if (at >= detail->receivers.count) {
                LIST_PUSH(detail->receivers, schema_copy(&ingest_receiver_schema, own));
                continue;
            }
            struct ingest_receiver *merged = detail->receivers.items[at];
            merged->received_bytes += own->received_bytes;
            merged->stored_bytes += own->stored_bytes;
            merged->commits += own->commits;
            merged->cpu.seconds += own->cpu.seconds;
            merged->seconds = fmax(merged->seconds, own->seconds);
            merged->device_bytes = fmax(merged->device_bytes, own->device_bytes);
            merged->device_writes = fmax(merged->device_writes, own->device_writes);
            merged->device_flushes = fmax(merged->device_flushes, own->device_flushes);
        }
    }
    FOR_EACH (merged, detail->receivers)
        doubt_device_bytes(parts, merged);
    text_map_free(&positions);
}

static void merge_details(const struct selection *parts, struct measurement *total)
{
    const struct measurement *first = parts->items[0];
    struct ingest_detail *detail = total->ingest =
        first->ingest ? schema_copy(&ingest_detail_schema, first->ingest)
                      : schema_new(&ingest_detail_schema);
    schema_free_list(&ingest_receiver_schema, &detail->receivers);
    text_list_free(&detail->measurements);
    free(detail->costliest);
    detail->costliest = NULL;
    detail->floor_seconds = detail->cost_seconds = NAN;
    detail->workload_bytes = detail->acknowledged_bytes = detail->confirmed_bytes = 0;
    detail->failed_objects = detail->throttled_requests = detail->retries = 0;
    FOR_EACH (part, *parts) {
        if (!part->ingest)
            continue;
        total->objects += part->objects;
        detail->workload_bytes += part->ingest->workload_bytes;
        detail->acknowledged_bytes += part->ingest->acknowledged_bytes;
        detail->confirmed_bytes += part->ingest->confirmed_bytes;
        detail->failed_objects += part->ingest->failed_objects;
        detail->throttled_requests += part->ingest->throttled_requests;
        detail->retries += part->ingest->retries;
        detail->loopback &= part->ingest->loopback;
    }
    merge_receivers(parts, detail);
    total->object_bytes =
        (uint64_t)fmax(round(detail->workload_bytes / (double)MAX(total->objects, 1)), 0);
    total->replicas = first->replicas;
    total->stage = text_copy(first->stage);
}

static double floor_of(const struct measurement *part)
{
    return part->ingest ? part->ingest->workload_bytes / part->bytes_per_second : NAN;
}

// What a sender's rate brought to one of its receivers. On the disk rung they timed themselves.
static double rate_into(const struct measurement *part, const struct ingest_receiver *receiver)
{
    if (role_of(part) == RUNG_DISK)
        return receiver->stored_bytes / receiver->seconds;
    double all = 0;
    FOR_EACH (other, part->ingest->receivers)
        all += other->received_bytes;
    return part->bytes_per_second * receiver->received_bytes / all;
}

// Objects are spread evenly, so the slowest receiver sets the pace for all. The senders' own rates
// would mislead, since those that meet at a receiver need not share it fairly.
static void take_sample_rate(const struct selection *parts, struct measurement *total)
{
    struct text_map positions = {0};
    struct number_list rates = {0};
    double variance = 0;
    double sum = 0;
    FOR_EACH (part, *parts) {
        if (!part->ingest)
            continue;
        variance += pow(part->margin * part->bytes_per_second, 2);
        sum += part->bytes_per_second;
        FOR_EACH (receiver, part->ingest->receivers) {
            const size_t at = text_map_place(&positions, receiver->peer ? receiver->peer : "");
            if (at >= rates.count)
                LIST_PUSH(rates, rate_into(part, receiver));
            else
                rates.items[at] += rate_into(part, receiver);
        }
    }
    total->bytes_per_second = (double)rates.count * summary_quantile(rates.items, rates.count, 0);
    total->margin = sqrt(variance) / sum;
    free(rates.items);
    text_map_free(&positions);
}

bool shares_are_uneven(const struct selection *parts)
{
    double least = INFINITY;
    double most = 0;
    FOR_EACH (part, *parts) {
        least = fmin(least, (double)part->object_bytes);
        most = fmax(most, (double)part->object_bytes);
    }
    return most > EVEN_RATIO * least;
}

struct measurement *total_of_ingests(const struct selection *parts, bool whole)
{
    struct measurement *total = total_of_work(parts);
    merge_details(parts, total);
    const struct measurement *slowest = parts->items[0];
    FOR_EACH (part, *parts)
        if (floor_of(part) > floor_of(slowest))
            slowest = part;
    total->cpu = slowest->cpu;
    FOR_EACH (cpu, slowest->cpus)
        LIST_PUSH(total->cpus, cpu);
    if (!whole)
        take_sample_rate(parts, total);
    if (!whole && shares_are_uneven(parts)) {
        total->bytes_per_second = total->ingest->workload_bytes / floor_of(slowest);
        total->margin = slowest->margin;
    }
    if (total->resource != RESOURCE_INGEST)
        return total;
    // diagnose_ladder judges the rung afresh.
    total->trust = TRUST_ABSENT;
    total->limit = CAUSE_ABSENT;
    free(total->limit_evidence);
    total->limit_evidence = NULL;
    return total;
}

struct ladder ladders_merge(const struct ladder *ladders, size_t count)
{
    struct ladder merged = {0};
    for (struct selection parts = {0};; parts.count = 0) {
        for (size_t i = 0; i < count && merged.count < ladders[i].count; i++)
            LIST_PUSH(parts, ladders[i].rungs[merged.count]);
        if (count == 0 || parts.count < count) {
            free((void *)parts.items);
            return merged;
        }
        merged.rungs[merged.count++] = total_of_ingests(&parts, false);
    }
}

void ladder_add_hosts(const struct measurement *disk, struct result *result)
{
    FOR_EACH (receiver, disk->ingest->receivers) {
        struct measurement *own = result_add(result, schema_new(&measurement_schema));
        own->resource = RESOURCE_DISK;
        own->test = text_copy("store");
        own->direction = DIRECTION_WRITE;
        own->scope = SCOPE_HOST;
        own->host = text_copy(receiver->peer);
        own->target = text_copy(disk->target);
        own->object_bytes = disk->object_bytes;
        own->bytes = receiver->stored_bytes;
        own->seconds = receiver->seconds;
        own->bytes_per_second = own->bytes / own->seconds;
        own->trust = disk->trust;
        own->incomplete = disk->incomplete;
    }
}
