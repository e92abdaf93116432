// What timing showed of a cache below this machine, in words.
#include "diagnose/disk/disk.h"

#include "base/text.h"
#include "base/units.h"

// Larger requests are spoken of in bytes a second.
#define LARGEST_SMALL_BLOCK (16 * KIB)

static struct label format_rate(const struct cache_below *cache, double bytes_per_second)
{
    return cache->block_bytes > LARGEST_SMALL_BLOCK
               ? format_byte_rate(bytes_per_second)
               : format_iops(bytes_per_second / (double)cache->block_bytes);
}

static char *describe(const struct cache_below *cache, const char *target)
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

static const char *advice_for(const struct measurement *measurement)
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

void disk_note_cache(struct result *result, const struct measurement *measurement)
{
    const struct cache_below *cache = measurement->disk->cache;
    if (!cache || !cache->sign)
        return;
    char *message = describe(cache, measurement->target);
    struct finding *finding = result_note(result, SEVERITY_INFO, "cache-below", measurement->target,
                                          advice_for(measurement), "%s", message);
    if (!cache->passed) {
        finding->severity = SEVERITY_WARNING;
        text_set(&finding->advice, "%s", advice_for(measurement));
    }
    finding_cite(finding, measurement);
    free(message);
}

void disk_note_not_ruled_out(struct result *result, const struct measurement *measurement)
{
    if (!measurement_is_sound(measurement) || measurement->disk->no_op ||
        measurement->limit == CAUSE_THROTTLE)
        return;
    finding_cite(result_note(result, SEVERITY_INFO, "not-ruled-out", NULL,
                             "Leave it out for figures that are taken behind them.",
                             "With --time there is no search for a cache below this machine, and a "
                             "burst that lasts longer is not seen."),
                 measurement);
}
