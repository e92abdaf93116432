// Reads fio's JSON into groups.
#include "base/text.h"
#include "base/units.h"
#include "import/formats/fio/fio.h"
#include "import/text/document.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

static void set_options(struct fio_options *options, json_t *given)
{
    const char *name;
    json_t *value;
    json_object_foreach (given, name, value) {
        char *text = json_is_string(value) ? text_copy(json_string_value(value))
                                           : text_format("%.0f", json_number_value(value));
        fio_set_option(options, name, text);
        free(text);
    }
}

// Keys were "99.00" before they were "99.000000".
static double percentile(json_t *latency, double wanted)
{
    const char *key;
    json_t *value;
    json_t *ranks = json_object_get(latency, "percentile");
    json_object_foreach (ranks, key, value)
        if (fabs(scan_number(key) - wanted) < 1e-4 && document_number(ranks, key) > 0)
            return document_number(ranks, key);
    return NAN;
}

// Microseconds until 2.99, when the keys gained "_ns".
static struct latency latency_of(const json_t *side)
{
    const bool in_ns = json_object_get(side, "lat_ns");
    const double unit = in_ns ? 1 : 1000;
    json_t *total = json_object_get(side, in_ns ? "lat_ns" : "lat");
    json_t *ranked = json_object_get(total, "percentile")
                         ? total
                         : json_object_get(side, in_ns ? "clat_ns" : "clat");
    if (!(document_number(total, "mean") > 0))
        return fio_no_work().latency;
    return (struct latency){
        document_number(total, "mean") * unit, percentile(ranked, 50) * unit,
        percentile(ranked, 90) * unit,         percentile(ranked, 99) * unit,
        percentile(ranked, 99.9) * unit,       document_number(total, "max") * unit,
    };
}

static struct fio_work work_of(const json_t *side, uint64_t line)
{
    struct fio_work work = fio_no_work();
    work.line = line;
    work.seconds = document_number(side, "runtime") / 1000;
    work.printed_rate = document_number(side, "bw_bytes");
    if (!known(work.printed_rate))
        work.printed_rate = document_number(side, "bw") * 1024;
    // io_bytes held KiB until 2.21 added io_kbytes.
    const bool in_bytes = json_object_get(side, "io_kbytes") || json_object_get(side, "bw_bytes");
    work.bytes = document_number(side, "io_bytes") * (in_bytes ? 1 : 1024);
    // total_ios counts the ramp time too.
    const double ios = document_number(side, "total_ios");
    work.ops = document_number(side, "iops") * work.seconds;
    if (fabs(ios - work.ops) <= work.seconds)
        work.ops = ios;
    work.latency = latency_of(side);
    snprintf(work.printed, sizeof work.printed, "%.20s", format_byte_rate(work.printed_rate).text);
    return work;
}

// With group_reporting, the options shown are those of only one job. The work may tell of others.
static void doubt_options(struct fio_group *group, enum fio_side side, const struct fio_work *work,
                          const struct fio_options *shared)
{
    struct fio_options *options = &group->options;
    const double block = options->block_bytes[side];
    // What was in flight at the end of a ramp counts in the bytes alone.
    const double leeway = 0.05 * work->ops + options->depth * fmax(options->jobs, 1);
    if (!(block > 0 && fabs(work->bytes / block - work->ops) > leeway))
        return;
    if (fio_goes(options, side)) {
        options->block_bytes[side] = 0;
    } else {
        struct fio_options unseen = *shared;
        snprintf(unseen.rw, sizeof unseen.rw, "%s", side == FIO_READ ? "read" : "write");
        unseen.block_bytes[side] = 0;
        unseen.mixes_patterns = true;
        fio_join(group, group->name, &unseen);
    }
}

static void read_job(struct reading *reading, struct fio_output *run, const json_t *json,
                     const json_t *job)
{
    static const char *const sides[] = {"read", "write", "mixed"};
    const char *name = document_text(job, "jobname");
    const double id = document_number(job, "groupid");
    if (!json_is_object(job) || text_equal(name, "All clients"))
        return;
    struct fio_group *group =
        fio_group_for(reading, run, known(id) ? id : 0, document_text(job, "hostname"));
    const bool first = group->jobs == 0;
    json_t *global = json_object_get(json, "global options");
    json_t *own = json_object_get(job, "job options");
    struct fio_options shared = {.direct = global || own ? FIO_OFF : FIO_UNSEEN};
    set_options(&shared, global);
    struct fio_options options = shared;
    set_options(&options, own);
    bool borrowed = false; // the options are those of the last of several jobs
    if (first) {
        group->name = text_copy(name);
        group->options = options;
        const char *last_name = document_text(own, "name");
        borrowed = last_name && !text_equal(last_name, name);
    } else {
        fio_join(group, name, &options);
    }
    // With group_reporting, one entry stands for all the jobs.
    group->reports++;
    group->jobs = fmax(group->options.jobs, group->reports);
    for (enum fio_side side = FIO_READ; side < FIO_SIDES; side++) {
        const struct fio_work work = work_of(json_object_get(job, sides[side]), reading->line);
        fio_add_work(group, side, &work);
        if (first && work.bytes > 0)
            doubt_options(group, side, &work, &shared);
        if (borrowed && work.bytes > 0 && fio_goes(&group->options, side) &&
            !group->options.block_bytes[side])
            group->options.mixes_patterns = true;
    }
    group->sync_latency = first ? latency_of(json_object_get(job, "sync")) : fio_no_work().latency;
    group->trimmed |= document_number(json_object_get(job, "trim"), "io_bytes") > 0;
    const double error = document_number(job, "error");
    if (error > 0 && error < 4096 && !group->failure)
        group->failure = text_format("fio reports error %.0f (%s)", error, strerror((int)error));
}

void fio_read_document(struct reading *reading, const json_t *json, struct fio_output *run)
{
    const json_t *jobs = json_object_get(json, "jobs");
    size_t i;
    const json_t *item;
    run->from_json = true;
    run->has_clients = !jobs;
    run->version = scan_copy(scan_word(document_text(json, "fio version"), "fio-"), " ");
    json_array_foreach (jobs ? jobs : json_object_get(json, "client_stats"), i, item)
        if (!reading->import->refused)
            read_job(reading, run, json, item);
    json_array_foreach (json_object_get(json, "disk_util"), i, item) {
        fio_count_device(run, FIO_READ, document_number(item, "read_ios"),
                         document_number(item, "read_merges"));
        fio_count_device(run, FIO_WRITE, document_number(item, "write_ios"),
                         document_number(item, "write_merges"));
    }
}
