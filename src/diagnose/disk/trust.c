// Whether the kernel's counters bear a disk figure out.
#include "diagnose/disk/disk.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/steadiness.h"
#include "diagnose/thresholds.h"

#define CACHED_SHARE 0.1
#define FLUSHES_PER_COMMIT 0.02 // commits of several workers can share a flush
#define MIN_JUDGED_DEPTH 4
#define SHORT_DEPTH_SHARE 0.25

// The share of the bytes issued that reached the device, in the direction that fared worse.
// Another user's I/O can swell the device's count, so the workers' own count must agree too.
static double reached_share(const struct disk_counters *counters)
{
    const double fetched = fmin(counters->device_read_bytes, counters->process_read_bytes);
    const double stored = fmin(counters->device_write_bytes, counters->process_write_bytes);
    const double reads =
        counters->issued_read_bytes > 0 ? fetched / counters->issued_read_bytes : NAN;
    const double writes =
        counters->issued_write_bytes > 0 ? stored / counters->issued_write_bytes : NAN;
    return known(counters->device_read_bytes) ? fmin(reads, writes) : NAN;
}

bool disk_went_through_cache(const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    return !disk->buffered && (disk->direct_refused || disk->cached_share >= CACHED_SHARE);
}

static bool commits(const struct measurement *measurement)
{
    return measurement->disk->commit ||
           (test_of(measurement) == TEST_FILES && measurement->direction == DIRECTION_WRITE);
}

bool disk_skipped_flushes(const struct measurement *measurement)
{
    const struct disk_counters *counters = &measurement->disk->counters;
    const double least =
        FLUSHES_PER_COMMIT * counters->issued_ops / (double)MAX(measurement->workers, 1);
    return commits(measurement) && (measurement->disk->drops_syncs ||
                                    (measurement->disk->write_back && counters->flushes < least));
}

// Operations that waited in the kernel for each other, as behind an inode lock, never were in
// flight together. A throttle or a full core holds them back too, but those are limits and are
// named as such. Behind FUSE, the device sees its program's requests and not ours.
static bool fell_short_of_depth(const struct measurement *measurement, double *reached)
{
    const struct disk_detail *disk = measurement->disk;
    const double asked = (double)(measurement->depth * measurement->workers);
    const double requests = disk->counters.device_reads + disk->counters.device_writes;
    const double merging = fmax(disk->counters.issued_ops / requests, 1);
    *reached = disk->device_depth * merging;
    return asked >= MIN_JUDGED_DEPTH && !text_list_has(&measurement->searched, "depth") &&
           known(disk->achieved_depth) && known(disk->counters.process_read_bytes) &&
           !disk->buffered && disk->rules.count == 0 && measurement->cpu.busiest_share < 0.5 &&
           *reached < 1.5 && *reached < SHORT_DEPTH_SHARE * asked;
}

static char *suspicion(const struct measurement *measurement, double reached)
{
    const struct disk_detail *disk = measurement->disk;
    double depth;
    if (disk->memory_backed)
        return text_copy("The target is memory, so this is no disk's speed.");
    if (disk->unwritten)
        return text_copy(
            "It has no written data, and reading what was never written takes no real I/O.");
    if (disk->direct_refused)
        return text_copy(
            "The file system does no direct I/O here, so the page cache was in the way.");
    if (disk_went_through_cache(measurement))
        return text_format("Direct I/O was not direct: %s of the data was left in the page cache.",
                           format_percent(disk->cached_share).text);
    if (reached < NEARLY_ALL_SHARE && !disk->compressed)
        return text_format(
            "Only %s of the bytes reached the device; %s.", format_percent(reached).text,
            disk->buffered ? "the page cache served the rest" : "a cache took the rest");
    if (disk_is_cached(disk))
        return text_copy(
            "A cache below this machine was seen, and the load did not get behind it.");
    if (disk_skipped_flushes(measurement) && disk->drops_syncs)
        return text_copy("This mount ignores syncs, so the commits were not made durable.");
    if (disk_skipped_flushes(measurement))
        return text_format(
            "The disk saw %.0f flushes for %.0f commits, so they were not made durable.",
            disk->counters.flushes, disk->counters.issued_ops);
    if (fell_short_of_depth(measurement, &depth))
        return text_format(
            "The depth was not achieved: the device had %s requests at a time, not %llu.",
            format_number(depth).text,
            (unsigned long long)measurement->depth * measurement->workers);
    return NULL;
}

static void conclude(struct measurement *measurement, enum trust trust, char *evidence)
{
    free(measurement->trust_evidence);
    measurement->trust = trust;
    measurement->trust_evidence = evidence;
}

static char *agreement(const struct measurement *measurement)
{
    const struct disk_counters *counters = &measurement->disk->counters;
    const double counted = (counters->issued_read_bytes > 0 ? counters->device_read_bytes : 0) +
                           (counters->issued_write_bytes > 0 ? counters->device_write_bytes : 0);
    char *evidence =
        text_format("The %s counted %s for the %s issued",
                    known(measurement->disk->server.requests) ? "NFS client" : "device",
                    format_bytes(counted).text,
                    format_bytes(counters->issued_read_bytes + counters->issued_write_bytes).text);
    if (known(measurement->disk->server.requests))
        text_append(&evidence, ", as far as the server, whose own cache cannot be seen");
    else if (commits(measurement) && measurement->disk->write_back)
        text_append(&evidence, ", and %.0f flushes for %.0f commits", counters->flushes,
                    counters->issued_ops);
    else if (measurement->disk->cached_share == 0)
        text_append(&evidence, ", and none stayed in the page cache");
    text_append(&evidence, ".");
    return evidence;
}

void disk_judge_trust(struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    const double reached = reached_share(&disk->counters);
    char *doubt = suspicion(measurement, reached);
    if (doubt)
        conclude(measurement, TRUST_SUSPECT, doubt);
    else if (disk->no_op)
        conclude(measurement, TRUST_UNVERIFIED, text_copy("No data was moved."));
    else if (measurement->incomplete)
        conclude(measurement, TRUST_UNVERIFIED, text_copy("The run was cut short."));
    else if (!known(disk->counters.device_read_bytes))
        conclude(measurement, TRUST_UNVERIFIED,
                 text_format("This %s mount has no device counters to check against.",
                             disk->file_system ? disk->file_system : "kind of"));
    else if (!known(reached))
        conclude(measurement, TRUST_UNVERIFIED,
                 text_copy("It moves no data that counters could confirm."));
    else if (reached < NEARLY_ALL_SHARE)
        conclude(measurement, TRUST_UNVERIFIED,
                 text_format("The file is compressed, so the device moved only %s of the bytes.",
                             format_percent(reached).text));
    else
        conclude(measurement, TRUST_VERIFIED, agreement(measurement));
    steadiness_doubt(measurement);
}
