// A repository that answers before it stores. Its rate is then its page cache's, and no ceiling
// that it happens to reach is the cause.
#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "diagnose/explain/predict.h"
#include "diagnose/explain/recorded.h"
#include "model/ingest_detail.h"

// Above a disk's rate by this factor and its error bar, an upload is more than a burst allowance.
#define OUTRUN_FACTOR 1.2
// A watched server that stored less than this share of an upload was seen to hold it in memory.
#define HELD_IN_MEMORY_SHARE 0.8

static const struct measurement *upload_of(const struct run *run)
{
    if (test_of(run->figures) == TEST_HTTP_PUT)
        return run->figures;
    FOR_EACH (upload, run->result->measurements)
        if (run->recording && test_of(upload) == TEST_HTTP_PUT && upload->ingest &&
            text_list_has(&upload->ingest->measurements, run->figures->id))
            return upload;
    return NULL;
}

// NAN unless its server was watched.
static double stored_share(const struct run *run)
{
    return run->recording ? recorded_stored_bytes(run->recording) / run->figures->bytes : NAN;
}

// Small files are no ceiling for a store that packs its objects together.
static bool is_bandwidth(const struct measurement *disk)
{
    return disk->limit != CAUSE_CPU && disk->direction != DIRECTION_READ &&
           (!disk->ingest || (double)disk->object_bytes >= LARGE_REQUEST_BYTES);
}

struct bound *outrun_disk(const struct run *run)
{
    const struct measurement *upload = upload_of(run);
    if (!upload || stored_share(run) >= CLEAR_SHARE)
        return NULL;
    const double packed = 1 - (upload->ingest ? fmax(upload->ingest->compressibility, 0) : 0);
    FOR_EACH (bound, run->gap->bounds) {
        const struct measurement *disk = bound_measurement(run->result, bound);
        if (disk && !bound->alternative && is_bandwidth(disk) &&
            (disk->resource == RESOURCE_DISK || role_of(disk) == RUNG_DISK) &&
            upload->bytes_per_second * packed >
                bound->bytes_per_second * (OUTRUN_FACTOR + fmax(disk->margin, 0)))
            return bound;
    }
    return NULL;
}

bool rule_acknowledged_early(struct run *run)
{
    struct bound *disk = run->outrun;
    if (!disk)
        return false;
    const double rate = run->gap->bytes_per_second;
    const struct label answered = format_byte_rate(rate);
    const struct label sustained = format_byte_rate(disk->bytes_per_second);
    disk->used_bytes_per_second = rate;
    disk->share = run->verdict->share = rate / disk->bytes_per_second;
    disk->floor_seconds = disk->share * run->gap->seconds;
    disk->exceeded = true;
    run->verdict->ceiling_bytes_per_second = disk->bytes_per_second;
    run->gap->floor_seconds = NAN;

    const bool seen = stored_share(run) < HELD_IN_MEMORY_SHARE;
    run_conclude(run, disk->cause, seen ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY,
                 "It answers before it stores: it took %s, but can sustain only the %s of the %s.",
                 answered.text, sustained.text, disk->name);
    if (seen)
        run_evidence(run, "Only %s of what it accepted reached the disk meanwhile.",
                     format_percent(stored_share(run)).text);
    else
        run_evidence(run,
                     "That holds if it stores on that disk, and ioceil ingest --url with --pid "
                     "would show whether it does.");
    advise_on_ceiling(run, disk->cause);
    struct finding *finding = result_note(
        run->result, SEVERITY_WARNING, "acknowledged-early", upload_of(run)->target,
        "A power cut would lose objects that it has accepted, unless it syncs before it answers. "
        "Expect the lower rate once its memory is full.",
        "%s answered at %s, and the %s stores %s.", upload_of(run)->target, answered.text,
        disk->name, sustained.text);
    finding_cite(finding, upload_of(run));
    text_list_add(&finding->measurements, disk->measurement);
    return true;
}

void predict_sustained(struct run *run, const struct what_if_list *changes)
{
    const double factor = 1 / run->outrun->share;
    struct run steady = {run->result, run->figures, NULL, run->verdict,
                         schema_copy(&gap_schema, run->gap)};
    struct gap *gap = steady.gap;
    gap->bytes_per_second *= factor;
    gap->ops_per_second *= factor;
    gap->cpu_share *= factor;
    gap->seconds /= factor;
    FOR_EACH (bound, gap->bounds) {
        bound->share *= factor;
        bound->exceeded &= bound->share > OUTRUN_FACTOR;
    }
    predict_run(&steady, changes);
    FOR_EACH (prediction, run->verdict->predictions)
        text_list_add(&prediction->doubts, "Gains are over the rate that it can sustain.");
    run->gap->gain = gap->gain;
    run->gap->next_ceiling = text_copy(gap->next_ceiling);
    schema_free(&gap_schema, gap);
}
