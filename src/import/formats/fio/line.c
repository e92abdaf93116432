#include "import/formats/fio/fio.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

// Version 1 writes 9211 as 9,211.
static const char *scan_grouped(const char *at, struct figure *figure)
{
    const char *end = scan_figure(at, figure);
    if (end && end - at > 4 && end[-4] == ',')
        *figure = (struct figure){figure->value * 1000, 1};
    return end;
}

// Past "103759KB" or "1215MiB". Version 2 counts in 1024s; version 3 only where it writes an i.
static const char *scan_bytes(const char *at, bool always_binary, struct figure *bytes)
{
    if (!(at = scan_grouped(at, bytes)))
        return NULL;
    at = scan_spaces(at);
    const int power = prefix_power(*at);
    at += power > 0;
    double worth = pow(always_binary || *at == 'i' ? 1024 : 1000, power);
    at += *at == 'i';
    const char *after_bits = scan_word(at, "bit"); // unit_base=1
    worth /= after_bits ? 8 : 1;
    *bytes = (struct figure){bytes->value * worth, bytes->step * worth};
    return after_bits ? after_bits : at + (*at == 'B');
}

// Under kb_base=1000, 64 KiB is printed as 65.5kB: the roundest size that prints so is the true
// one.
static double block_printed_as(struct figure size, const char *unit)
{
    const int power = prefix_power(*unit);
    if (!power || unit[1] != 'B')
        return size.value * pow(1024, power);
    const double bytes = size.value * pow(1000, power);
    for (int shift = 40; shift >= 12; shift--) {
        const double aligned = ldexp(round(ldexp(bytes, -shift)), shift);
        if (fabs(aligned - bytes) <= size.step * pow(1000, power) / 2)
            return aligned;
    }
    return bytes;
}

void fio_read_header_options(const char *line, struct fio_options *options)
{
    static const char *const keys[] = {"rw", "ioengine", "iodepth"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *key = text_format(" %s=", keys[i]);
        char *value = scan_copy(scan_past(line, key), ", ");
        if (value)
            fio_set_option(options, keys[i], value);
        free(value);
        free(key);
    }
    const char *at = scan_past(line, " bs=");
    for (enum fio_side side = FIO_READ; side <= FIO_WRITE && at; side++) {
        struct figure least;
        struct figure most;
        const char *unit = scan_figure(at + strcspn(at, DIGITS), &least);
        at = scan_figure(scan_past(unit, "-"), &most);
        const bool fixed = at && least.value == most.value && *unit == *at;
        options->block_bytes[side] = fixed ? block_printed_as(least, at) : 0;
    }
    options->block_bytes[FIO_MIXED] = options->block_bytes[FIO_READ];
}

// "311k", "5535.9K"
static double scan_count(const char *at)
{
    struct figure count;
    at = scan_grouped(at, &count);
    return at ? count.value * pow(1000, prefix_power(*at)) : NAN;
}

// Reads the rate after `key`. Of version 3's two spellings the finer wins, unless they disagree:
// 3.1 prints 11.99 MiB/s as 11.0.
static bool read_rate(const char *line, const char *key, bool old, struct fio_work *work,
                      struct figure *rate)
{
    const char *start = scan_spaces(scan_past(line, key));
    const char *size_end = scan_bytes(start, old, rate);
    // The total of several clients has no unit: "BW=260Mi (273M)".
    const char *end = scan_word(size_end, "(") ? size_end : scan_word(size_end, "/s");
    if (!end)
        return false;
    snprintf(work->printed, sizeof work->printed, "%.*s", (int)(end - start), start);
    work->printed_rate = rate->value;
    struct figure other;
    if (scan_bytes(scan_word(end, "("), false, &other) &&
        (other.step < rate->step || fabs(other.value - rate->value) > other.step + rate->step))
        *rate = other;
    return true;
}

// Past "read:", "read :" or "READ:" and the like.
static const char *scan_side(const char *line, bool capitals, enum fio_side *side)
{
    static const char *const words[2][FIO_SIDES] = {{"read", "write", "mixed"},
                                                    {"READ", "WRITE", "MIXED"}};
    for (*side = FIO_READ; *side < FIO_SIDES; (*side)++) {
        const char *at = scan_word(scan_word(line, words[capitals][*side]), ":");
        if (at)
            return at;
    }
    return NULL;
}

static bool read_figures(const char *line, const char *key, bool old, const char *milliseconds,
                         struct fio_rate_line *figures)
{
    struct fio_work *work = &figures->work;
    *work = fio_no_work();
    work->seconds = scan_number(milliseconds) / 1000;
    if (!read_rate(line, key, old, work, &figures->rate) || !(work->seconds > 0))
        return false;
    // The total often has a digit more than either rate.
    struct figure total;
    struct figure *rate = &figures->rate;
    if (!old && scan_bytes(scan_past(line, ")("), false, &total) &&
        total.step / work->seconds < rate->step &&
        fabs(total.value / work->seconds - rate->value) <= rate->step)
        *rate = (struct figure){total.value / work->seconds, total.step / work->seconds};
    figures->iops = scan_count(scan_past(line, old ? "iops=" : "IOPS="));
    work->bytes = figures->rate.value * work->seconds;
    work->ops = figures->iops * work->seconds;
    return true;
}

bool fio_read_job_line(const char *line, struct fio_rate_line *figures)
{
    if (!scan_side(line, false, &figures->side))
        return false;
    const char *old_time = scan_past(line, "runt=");
    if (old_time)
        return read_figures(line, "bw=", true, old_time, figures);
    return read_figures(line, "BW=", false, scan_past(scan_past(line, ")("), "/"), figures);
}

bool fio_read_status_line(const char *line, struct fio_rate_line *figures)
{
    if (!scan_side(line, true, &figures->side))
        return false;
    if (strstr(line, "aggrb="))
        return read_figures(line, "aggrb=", true, scan_past(line, "maxt="), figures);
    return read_figures(line, "bw=", false, scan_past(scan_past(line, "run="), "-"), figures);
}

// The count of requests gives the exact bytes, unless it takes in the ramp time or sizes vary.
void fio_read_issued(struct fio_entry *entry, struct fio_group *group, const char *line)
{
    const char *at = scan_past(line, "total");
    double counts[4] = {0};
    for (size_t i = 0; i < COUNT_OF(counts) && at && *(at += strcspn(at, DIGITS " ")) > ' '; i++) {
        // Here a comma parts two counts.
        char *end;
        counts[i] = (double)strtoull(at, &end, 10);
        at = end;
    }
    for (enum fio_side side = FIO_READ; side <= FIO_WRITE; side++) {
        struct fio_work *work = &entry->work[side];
        const double bytes = counts[side] * fio_options_of(group, side)->block_bytes[side];
        if (fabs(bytes - work->bytes) <= entry->rate_step[side] * work->seconds + 0.001 * bytes) {
            work->bytes = bytes;
            work->ops = counts[side];
        }
    }
    struct fio_options *options = fio_options_of(group, FIO_WRITE);
    const double syncs = fmax(counts[3], scan_number(scan_past(line, "short=")));
    if (known(entry->sync_latency.mean) && syncs >= 0.9 * counts[FIO_WRITE])
        options->commits = true;
    options->syncs |= known(entry->sync_latency.mean);
}

bool fio_read_latency(struct fio_entry *entry, const char *line)
{
    static const double ranks[] = {50, 90, 99, 99.9};
    if (text_starts(line, "sync ("))
        entry->latency = &entry->sync_latency;
    struct latency *latency = entry->latency;
    const char *unit = scan_past(line, "(");
    if (!latency || (*line != '|' && !(unit && *unit && text_starts(unit + 1, "sec)"))))
        return false;
    if (*line == '|') {
        double *const slots[] = {&latency->p50, &latency->p90, &latency->p99, &latency->p999};
        struct figure rank;
        for (const char *at = line + 1; (at = scan_word(scan_figure(at, &rank), "th=["));
             at = scan_past(at, ","))
            for (size_t i = 0; i < COUNT_OF(ranks); i++)
                if (fabs(rank.value - ranks[i]) < 1e-6 && entry->percentile_unit > 0)
                    *slots[i] = scan_number(at) * entry->percentile_unit;
        return strstr(line, "th=[");
    }
    const double worth = pow(1000, (*unit != 'n') + (*unit == 'm'));
    if (strstr(line, "percentiles")) {
        entry->percentile_unit = text_starts(line, "slat") ? 0 : worth;
    } else if (strstr(line, "avg=") && !text_starts(line, "slat")) {
        latency->mean = scan_count(scan_past(line, "avg=")) * worth;
        latency->max = scan_count(scan_past(line, "max=")) * worth;
    }
    return true;
}
