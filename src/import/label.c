#include "import/label.h"

#include "base/text.h"
#include "base/units.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LONGEST_LABEL 48
#define LONGEST_UNIT 22
#define THINGS "objects|object|files|file|ops|op|operations|requests|request|reqs|req|items|actions"
#define MORE_THINGS "transactions|tx|messages|msgs|msg|queries|obj|docs|documents|records"

// Names are matched in small letters, without spaces and punctuation. "/" is spelt "per".
static const struct {
    enum dimension dimension;
    const char *names, *vague_names;
} vocabulary[QUANTITY_COUNT] = {
    [QUANTITY_NAME] = {DIMENSION_TEXT, "name|runname|testname|label|title|scenario|case|testcase",
                       "run|test|id|runid|testid|config|configuration|setup|benchmark|workload|"
                       "experiment|system|variant"},
    [QUANTITY_NOTE] = {DIMENSION_TEXT, "note|notes|comment|comments", "description"},
    [QUANTITY_STATUS] = {DIMENSION_TEXT, "status|outcome", "result"},
    [QUANTITY_OBJECTS] = {DIMENSION_COUNT, THINGS "|" MORE_THINGS "|datastreams", "count|n|num"},
    [QUANTITY_CLIENTS] = {DIMENSION_COUNT, "clients|client|connections|conns|users|concurrency",
                          ""},
    [QUANTITY_THREADS] = {DIMENSION_COUNT, "threads|thread|workers|worker|clientthreads", "jobs"},
    [QUANTITY_NODES] = {DIMENSION_COUNT, "nodes|servers|hosts|machines|clustersize|clusternodes",
                        "node|server|instances"},
    [QUANTITY_REPLICAS] = {DIMENSION_COUNT, "replicas|replica|copies|replicationfactor|rf",
                           "replication"},
    [QUANTITY_SIZE] = {DIMENSION_SIZE,
                       "size|objectsize|objsize|filesize|itemsize|valuesize|messagesize|payload|"
                       "payloadsize|requestsize|recordsize|binarysize|datastreamsize|objectbytes|"
                       "bytesperobject|bytesperfile|sizeperobject|sizeperfile|blocksize",
                       "object|file"},
    [QUANTITY_BYTES] = {DIMENSION_SIZE, "totalsize|totaldata|transferred|bytestransferred|datasize",
                        "|total|data|volume|transfer"},
    [QUANTITY_DURATION] = {DIMENSION_TIME,
                           "duration|elapsed|elapsedtime|timeelapsed|runtime|walltime|wallclock|"
                           "wall|totaltime|totalduration|timetaken|took|real|realtime|ingesttime",
                           "|time"},
    [QUANTITY_RATE] = {DIMENSION_RATE,
                       "throughput|rate|bandwidth|bw|speed|transferrate|datarate|ingestrate|"
                       "bitrate|goodput|tput",
                       "|"},
    [QUANTITY_OPS_RATE] = {DIMENSION_OPS_RATE, "requestrate|oprate|opsrate|throughput|rate", "|"},
    [QUANTITY_PEAK_OPS_RATE] = {DIMENSION_OPS_RATE,
                                "peak|max|maximum|peakthroughput|maxthroughput|peakrate|maxrate",
                                ""},
    [QUANTITY_LATENCY] = {DIMENSION_TIME, "latency|lat|responsetime|resptime|rtt", "response"},
    [QUANTITY_P50] = {DIMENSION_TIME,
                      "p50|p50latency|latencyp50|median|medianlatency|latencymedian", ""},
    [QUANTITY_P90] = {DIMENSION_TIME, "p90|p90latency|latencyp90", ""},
    [QUANTITY_P99] = {DIMENSION_TIME, "p99|p99latency|latencyp99|99thpercentile", ""},
    [QUANTITY_P999] = {DIMENSION_TIME, "p999|p999latency|latencyp999", ""},
    [QUANTITY_MAX_LATENCY] = {DIMENSION_TIME, "maxlatency|latencymax|maximumlatency", ""},
    [QUANTITY_CPU] = {DIMENSION_SHARE,
                      "cpu|cpuusage|cpuuse|cpuutil|cpuutilization|cpuutilisation|cpuload|servercpu|"
                      "percentcpu",
                      ""},
};

enum dimension quantity_dimension(enum table_quantity quantity)
{
    return vocabulary[quantity].dimension;
}

static double rate_worth(char *one, bool *either)
{
    struct error ignored;
    struct rate rate;
    if (parse_rate(one, &rate, &ignored) == 0)
        return rate.unit == RATE_BYTES || rate.unit == RATE_BITS ? rate.value : NAN;
    char *b = strpbrk(one, "bB");
    if (!b || !text_is_any(b, "b/s|b/sec|bps"))
        return NAN;
    *either = true;
    memcpy(b, "B/s", sizeof "B/s");
    return parse_rate(one, &rate, &ignored) == 0 ? rate.value : NAN;
}

static double ops_rate_worth(const char *unit)
{
    char things[sizeof(struct label_meaning)];
    snprintf(things, sizeof things, "%.*s", (int)strcspn(unit, "/"), unit);
    const char *per = strchr(unit, '/');
    if (!per)
        return text_is_any(unit, "|ops|iops|rps|qps|tps") ? 1 : NAN;
    if (!text_is_any(things, "|" THINGS "|" MORE_THINGS))
        return NAN;
    if (text_is_any(per, "/min|/minute"))
        return 1.0 / 60;
    return text_is_any(per, "/s|/sec|/second") ? 1 : NAN;
}

double unit_worth(const char *unit, enum dimension dimension, bool *either)
{
    char one[48];
    struct error ignored;
    uint64_t whole;
    *either = false;
    if (strlen(unit) > 24 || is_digit(*unit) || *unit == '.')
        return NAN;
    snprintf(one, sizeof one, "1%s", unit);
    switch (dimension) {
    case DIMENSION_COUNT:
        if (text_is_any(unit, "|x|" THINGS "|nodes|node|threads|thread|clients|client|replicas"))
            return 1;
        return text_is_any(unit, "k|m") && parse_count(one, &whole, &ignored) == 0 ? (double)whole
                                                                                   : NAN;
    case DIMENSION_SIZE:
        return parse_size(one, &whole, &ignored) == 0 ? (double)whole : NAN;
    case DIMENSION_TIME:
        return seconds_in(unit) > 0 ? seconds_in(unit) : NAN;
    case DIMENSION_RATE:
        return rate_worth(one, either);
    case DIMENSION_OPS_RATE:
        if (*unit == 'k' || *unit == 'K' || (*unit == 'M' && isnan(ops_rate_worth(unit))))
            return pow(1000, prefix_power(*unit)) * ops_rate_worth(scan_spaces(unit + 1));
        return ops_rate_worth(unit);
    case DIMENSION_SHARE:
        if (text_is_any(unit, "%|percent|pct|percentage"))
            return 0.01;
        return text_is_any(unit, "share|fraction|ratio") ? 1 : NAN;
    default:
        return *unit ? NAN : 1;
    }
}

// Keeps letters and digits, in their case. False if the label is too long to be one.
static bool squash(const char *label, char squashed[static LONGEST_LABEL + 8])
{
    char *end = squashed;
    for (const char *at = label; *at && end < squashed + LONGEST_LABEL; at++) {
        if (*at == '/' || *at == '%')
            end = stpcpy(end, *at == '/' ? "per" : "percent");
        else if (text_starts(at, "µ") || text_starts(at, "μ"))
            *end++ = 'u';
        else if ((unsigned char)*at < 0x80 && isalnum((unsigned char)*at))
            *end++ = *at;
    }
    *end = '\0';
    return end > squashed && end < squashed + LONGEST_LABEL;
}

static const char *without_prefix(const char *text, const char *prefixes)
{
    for (const char *prefix = prefixes; *prefix;) {
        const size_t length = strcspn(prefix, "|");
        if (strncasecmp(text, prefix, length) == 0 && text[length])
            return text + length;
        prefix += length + (prefix[length] == '|');
    }
    return text;
}

// Turns the end of a squashed name back into a unit: "inMBpersec" and "mbs" become "MB/s", "mb/s".
static bool read_unit(const char *tail, struct label_meaning *meaning)
{
    static const char *const per_second[] = {"persecond", "persec", "pers", "sec", "s"};
    const enum dimension dimension = quantity_dimension(meaning->quantity);
    if (dimension == DIMENSION_COUNT || dimension == DIMENSION_TEXT)
        return !*tail || (dimension == DIMENSION_COUNT && text_is_any(tail, "count|num|total"));
    if (text_is_any(tail, "|avg|mean|average"))
        return true;
    tail = without_prefix(without_prefix(tail, "avg|mean|average"), "in");
    // Of a clock's layouts, only h:mm changes what 1:30 means.
    if (dimension == DIMENSION_TIME && text_is_any(tail, "hhmm|hmm"))
        tail = "h";
    else if (dimension == DIMENSION_TIME && text_is_any(tail, "hhmmss|hmmss|hms|mmss|mss|minsec"))
        tail = "s";
    const size_t length = strlen(tail);
    if (length > LONGEST_UNIT)
        return false;
    bool either;
    snprintf(meaning->unit, sizeof meaning->unit, "%s", tail);
    // A lone "ops" is a count, and a lone "mb" or "k" is too little to name a rate.
    if (dimension != DIMENSION_RATE && dimension != DIMENSION_OPS_RATE)
        return !isnan(unit_worth(tail, dimension, &either));
    if (length >= 3 && !isnan(unit_worth(tail, dimension, &either)))
        return true;
    for (size_t i = 0; i < COUNT_OF(per_second); i++) {
        const size_t kept = length - strlen(per_second[i]);
        if (length <= strlen(per_second[i]) || strcasecmp(tail + kept, per_second[i]) != 0)
            continue;
        snprintf(meaning->unit, sizeof meaning->unit, "%.*s/s", (int)kept, tail);
        if (!isnan(unit_worth(meaning->unit, dimension, &either)))
            return true;
    }
    return false;
}

// Whether `text` is one of the names followed by a unit of the quantity.
static bool read_as(const char *text, const char *names, struct label_meaning *meaning)
{
    for (const char *name = names; *name;) {
        const size_t length = (size_t)(strchrnul(name, '|') - name);
        meaning->unit[0] = '\0';
        const bool starts = length == 0 || ((*text | 0x20) == (*name | 0x20) &&
                                            strncasecmp(text, name, length) == 0);
        // A unit alone names its column ("MB/s", "seconds"), unless it is a mere letter.
        if (starts && read_unit(text + length, meaning) &&
            (length > 0 || (strlen(meaning->unit) > 1)))
            return true;
        name += length + (name[length] == '|');
    }
    return false;
}

static struct label_meaning read_squashed(const char *text)
{
    for (int vague = 0; vague < 2; vague++) {
        for (enum table_quantity quantity = QUANTITY_NAME; quantity < QUANTITY_COUNT; quantity++) {
            struct label_meaning meaning = {.quantity = quantity};
            if (!read_as(text,
                         vague ? vocabulary[quantity].vague_names : vocabulary[quantity].names,
                         &meaning))
                continue;
            meaning.vague = vague && !meaning.unit[0];
            // "file" alone is a name, and "total" alone could be anything.
            if (!meaning.vague || quantity_dimension(quantity) != DIMENSION_SIZE)
                return meaning;
        }
    }
    return (struct label_meaning){0};
}

struct label_meaning label_read(const char *label)
{
    static const char *const qualifiers[] = {
        "numberof", "numof", "noof", "nrof",  "number",  "num", "nr",   "nb",
        "no",       "of",    "n",    "total", "average", "avg", "mean", "concurrent"};
    char squashed[LONGEST_LABEL + 8];
    // Alone, "min" is a minimum far more often than minutes.
    if (!squash(label, squashed) || text_is_any(squashed, "min"))
        return (struct label_meaning){0};
    struct label_meaning meaning = read_squashed(squashed);
    for (size_t i = 0; i < COUNT_OF(qualifiers) && meaning.quantity == QUANTITY_NONE; i++)
        if (strncasecmp(squashed, qualifiers[i], strlen(qualifiers[i])) == 0 &&
            squashed[strlen(qualifiers[i])])
            meaning = read_squashed(squashed + strlen(qualifiers[i]));
    meaning.vague |= text_is_any(squashed, "file|object|client|thread|worker|max|maximum");
    meaning.is_mean = text_has_any(squashed, "avg|mean|average");
    meaning.caseless = !strchr(label, '/') && !strcasestr(label, "bps");
    return meaning;
}
