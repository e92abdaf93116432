// What the user should hear about a judged disk measurement.
#include "diagnose/disk/disk.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/steadiness.h"
#include "diagnose/thresholds.h"

// Drives have caches of up to this size, and controllers larger ones.
#define SMALL_SPAN (512.0 * MIB)
#define SHARED_DEVICE_SHARE 0.2
#define MIN_SHARED_BYTES (4.0 * MIB)
// Larger requests are spoken of in bytes a second.
#define LARGEST_SMALL_BLOCK (16 * KIB)

// These are facts about the target, told once however many runs show them.
static bool cite_earlier(struct result *result, const char *id,
                         const struct measurement *measurement)
{
    struct finding *earlier = result_find(result, id, measurement->target);
    if (earlier)
        finding_cite(earlier, measurement);
    return earlier != NULL;
}

static void note_target(struct result *result, const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    const char *target = measurement->target;
    struct finding *finding = NULL;
    if (disk->memory_backed)
        finding = result_note(
            result, SEVERITY_WARNING, "memory-backed", target,
            "Name a directory on the disk that you mean to measure.",
            "%s is in memory: its figures are not a disk's, and its data is lost at a restart.",
            target);
    else if (disk_went_through_cache(measurement))
        finding = result_note(result, SEVERITY_WARNING, "direct-io-ignored", target,
                              "Its figures may be the page cache's. Look for mount options such as "
                              "data=journal, or use --buffered for writes.",
                              "%s does not honour direct I/O.", target);
    if (finding)
        finding_cite(finding, measurement);
    if (disk_skipped_flushes(measurement))
        result_note_on(result, measurement, SEVERITY_WARNING, "no-flush", target,
                       "`ioceil check` names the option or program that is the cause.",
                       "A sync on %s does not flush the disk's write cache, so a power "
                       "cut can lose commits.",
                       target);
    if (disk->compressed)
        result_note_on(result, measurement, SEVERITY_WARNING, "compressing", target,
                       "For the disk's own speed, name a directory.",
                       "%s is stored compressed, so reading it moves fewer bytes than it returns.",
                       target);
}

static void note_throttle(struct result *result, const struct measurement *measurement)
{
    const struct cgroup_limit *rule = measurement->disk->throttle;
    if (!rule)
        return;
    char *amount = limit_describe(rule);
    result_note_on(result, measurement, SEVERITY_WARNING, "throttled", measurement->target, NULL,
                   "%s is held to %s by %s in %s.",
                   measurement->target ? measurement->target : "ioceil", amount, rule->rule,
                   rule->cgroup);
    free(amount);
}

static void note_provider_limit(struct result *result, const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    const double share = disk->counters.over_limit_seconds / disk->counters.seconds;
    if (disk->provider_limit && share > 0)
        result_note_on(result, measurement, SEVERITY_WARNING, "provider-limit", measurement->target,
                       "More needs a higher limit from the provider.",
                       "The provider's own counters say that %s was exceeded for %s of %s.",
                       disk->provider_limit, format_percent(fmin(share, 1)).text,
                       measurement->test);
}

static struct label format_rate(const struct cache_below *cache, double bytes_per_second)
{
    return cache->block_bytes > LARGEST_SMALL_BLOCK
               ? format_byte_rate(bytes_per_second)
               : format_iops(bytes_per_second / (double)cache->block_bytes);
}

static char *describe_cache(const struct cache_below *cache, const char *target)
{
    const struct label fast = format_rate(cache, cache->bytes_per_second);
    const struct label slow = format_rate(cache, cache->medium_bytes_per_second);
    const struct label least = format_bytes(cache->least_bytes);
    const struct label most = format_bytes(cache->most_bytes);
    switch (cache->sign) {
    case CACHE_OLDEST_BLOCKS:
        return text_format(
            "A cache of %s to %s below %s answers reads at %s, where older blocks give %s.",
            known(cache->least_bytes) ? least.text : "0", most.text, target, fast.text, slow.text);
    case CACHE_SECOND_READ:
        return text_format("A cache of unknown size below %s answers a second read at %s, where "
                           "the first gives %s.",
                           target, fast.text, slow.text);
    case CACHE_SLOW_WRITES:
        return text_format(
            "A cache of at least %s below %s answers reads at %s, where writes get only %s.",
            least.text, target, fast.text, slow.text);
    case CACHE_DEVICE_BLOCKS:
        return text_format("A cache of at least %s below %s answers reads one at a time at %s, "
                           "where the device's other data gives %s.",
                           least.text, target, fast.text, slow.text);
    default:
        return text_format("A cache below %s, or a credit that refills, takes about %s of writes "
                           "at up to %s, and then %s.",
                           target, most.text, fast.text, slow.text);
    }
}

static const char *cache_advice(const struct measurement *measurement)
{
    const struct cache_below *cache = measurement->disk->cache;
    if (cache->passed)
        return "Figures that are not marked were taken behind it; a smaller working set runs "
               "faster.";
    return cache->sign == CACHE_ABSORBED_WRITES
               ? "The load did not fill it, so the marked figures may be the cache's. "
                 "--sustained goes on until it does."
               : "It could not be passed, so the marked figures are the cache's. Give a --size "
                 "well above it, or measure on the host or server.";
}

static void note_cache(struct result *result, const struct measurement *measurement)
{
    const struct cache_below *cache = measurement->disk->cache;
    if (!cache || !cache->sign)
        return;
    char *message = describe_cache(cache, measurement->target);
    struct finding *finding = result_note(result, SEVERITY_INFO, "cache-below", measurement->target,
                                          cache_advice(measurement), "%s", message);
    if (!cache->passed) {
        finding->severity = SEVERITY_WARNING;
        text_set(&finding->advice, "%s", cache_advice(measurement));
    }
    finding_cite(finding, measurement);
    free(message);
}

static void note_span(struct result *result, const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    // A throttle or a core is the limit whether or not some cache below holds the file.
    const bool matters = measurement->limit == CAUSE_DISK ||
                         measurement->limit == CAUSE_CONCURRENCY ||
                         (measurement->limit == CAUSE_CPU && measurement->trust == TRUST_VERIFIED);
    if (!matters || (disk->cache && disk->cache->sign) ||
        !(disk->counters.issued_read_bytes > 0 && disk->span_bytes < SMALL_SPAN) ||
        cite_earlier(result, "small-file", measurement))
        return;
    result_note_on(result, measurement, SEVERITY_WARNING, "small-file", measurement->target,
                   "To rule that out, run `ioceil disk` with a --size well above that cache.",
                   "Reads on %s covered only %s, which a cache in the drive, controller or "
                   "host could hold unseen.",
                   measurement->target, format_size(disk->span_bytes).text);
}

// Bytes that this run cannot have caused. Small writes and some file systems write extra of their
// own.
static double foreign_bytes(const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    const struct disk_counters *counters = &disk->counters;
    const bool plain = text_equal(disk->file_system, "ext4") ||
                       text_equal(disk->file_system, "xfs") || !disk->mount;
    const bool writes_exactly =
        counters->issued_write_bytes == 0 ||
        (plain && !disk->commit && !disk->buffered && measurement->block_bytes >= 4096 &&
         test_of(measurement) != TEST_FILES);
    return counters->neighbour_bytes +
           fmax(counters->device_read_bytes - counters->process_read_bytes, 0) +
           (writes_exactly ? fmax(counters->device_write_bytes - counters->issued_write_bytes, 0)
                           : 0);
}

static void note_sharing(struct result *result, const struct measurement *measurement)
{
    const struct disk_counters *counters = &measurement->disk->counters;
    const double foreign = foreign_bytes(measurement);
    const double share =
        foreign / (foreign + counters->issued_read_bytes + counters->issued_write_bytes);
    if (measurement->trust != TRUST_VERIFIED || role_of(measurement) == ROLE_BESIDE_APPLICATION ||
        !(foreign >= MIN_SHARED_BYTES && share >= SHARED_DEVICE_SHARE) ||
        cite_earlier(result, "busy-machine", measurement))
        return;
    result_note_on(result, measurement, SEVERITY_WARNING, "busy-machine", measurement->target,
                   "Figures may be low; `ioceil contention` can name who it is.",
                   "Something else made %s of the traffic on the disk of %s during %s.",
                   format_percent(share).text, measurement->target, measurement->test);
}

void disk_note_findings(struct result *result, const struct measurement *measurement)
{
    const struct disk_detail *disk = measurement->disk;
    note_throttle(result, measurement);
    note_provider_limit(result, measurement);
    steadiness_note(result, measurement);
    if (disk->no_op || measurement->incomplete)
        return;
    note_target(result, measurement);
    note_cache(result, measurement);
    note_span(result, measurement);
    note_sharing(result, measurement);
    if (measurement->latency_ns.max >= 1e9 &&
        disk->longest_pause_seconds * 1e9 > 10 * measurement->latency_ns.p50)
        result_note_on(result, measurement, SEVERITY_WARNING, "paused", measurement->target,
                       "The rate includes the pause; `ioceil contention` can watch for more.",
                       "%s completed nothing for %s during %s, then went on.", measurement->target,
                       format_seconds(disk->longest_pause_seconds).text, measurement->test);
}

void disk_note_not_ruled_out(struct result *result, const struct measurement *measurement)
{
    if (!measurement_is_sound(measurement) || measurement->disk->no_op ||
        measurement->limit == CAUSE_THROTTLE)
        return;
    result_note_on(result, measurement, SEVERITY_INFO, "not-ruled-out", NULL,
                   "Leave it out for figures that are taken behind them.",
                   "With --time there is no search for a cache below this machine, and a "
                   "burst that lasts longer is not seen.");
}

static bool is_write_ceiling(const struct measurement *measurement)
{
    return measurement->resource == RESOURCE_DISK && measurement->scope == SCOPE_TOTAL &&
           measurement->target && test_of(measurement) == TEST_SEQ_WRITE &&
           measurement_is_sound(measurement) && !known(measurement->offered_ops_per_second);
}

// The best write rate of one target, or of all for NULL.
static const struct measurement *best_writer(const struct result *result, const char *target)
{
    const struct measurement *best = NULL;
    FOR_EACH (measurement, result->measurements)
        if (is_write_ceiling(measurement) && (!target || text_equal(measurement->target, target)) &&
            (!best || measurement->bytes_per_second > best->bytes_per_second))
            best = measurement;
    return best;
}

void disk_note_faster_mount(struct result *result)
{
    const struct measurement *fast = best_writer(result, NULL);
    FOR_EACH (slow, result->measurements) {
        if (!fast || !is_write_ceiling(slow) || slow != best_writer(result, slow->target) ||
            (slow->disk && fast->disk && slow->disk->mount &&
             text_equal(slow->disk->mount, fast->disk->mount)))
            continue;
        const double factor = fast->bytes_per_second / slow->bytes_per_second;
        const bool beyond_noise = factor * (1 - fmax(fast->margin, 0)) > 1 + fmax(slow->margin, 0);
        if (factor < FASTER_MOUNT_FACTOR || !beyond_noise)
            continue;
        char *advice = text_format("Keep the data on %s.", fast->target);
        struct finding *finding =
            result_note(result, SEVERITY_WARNING, "faster-mount", slow->target, advice,
                        "%s writes %s times faster than %s.", fast->target,
                        format_number(factor).text, slow->target);
        finding_cite(finding, slow);
        finding_cite(finding, fast);
        free(advice);
    }
}
