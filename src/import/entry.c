#include "import/entry.h"

#include "base/numeral.h"
#include "base/text.h"
#include "base/units.h"
#include "import/text/scan.h"

#include <string.h>

#define LARGEST_VALUE 0x1p62
// Rounding, and megabytes of 2^20 bytes, stay inside this.
#define MISPRINT_SHARE 0.1
// More than a mix-up of bits and bytes can explain.
#define MANY_OBJECTS 10

// The values of one entry in base units; NAN where none was given.
struct figures {
    struct import_context *import;
    const struct entry *entry;
    double of[QUANTITY_COUNT];
    bool rate_has_no_unit, rate_may_be_bits, rejected;
};

bool entry_is_blank(const char *text)
{
    return !text || (text[0] == '#' && strpbrk(text, "!?")) ||
           (!is_digit(*text) &&
            text_is_any(
                text,
                "|-|--|---|–|—|?|??|n/a|#n/a|na|n.a.|nan|null|none|nil|tbd|unknown|auto|default"));
}

const char *entry_without_hedge(const char *text)
{
    static const char *const hedges[] = {"~", "≈", "+", "about ", "approx. ", "approx ", "ca. "};
    for (size_t i = 0; i < COUNT_OF(hedges) && !is_digit(*text); i++)
        if (text_starts(text, hedges[i]))
            return scan_spaces(text + strlen(hedges[i]));
    return text;
}

bool entry_is_number(const char *text)
{
    struct numeral numeral;
    return numeral_read(entry_without_hedge(text), NUMERAL_WRITTEN, &numeral);
}

void notation_learn(struct notation *notation, const char *text)
{
    struct numeral numeral;
    if (!strpbrk(text, ".,") || !numeral_read(entry_without_hedge(text), NUMERAL_WRITTEN, &numeral))
        return;
    notation->point |= numeral_mark(&numeral) == '.';
    notation->comma |= numeral_mark(&numeral) == ',';
}

static double refuse_value(struct figures *figures, const struct entry_value *value,
                           const char *problem)
{
    if (!figures->rejected)
        import_reject(figures->import, value->line, "'%.80s' under '%.80s' %s", value->text,
                      value->label, problem);
    figures->rejected = true;
    return NAN;
}

// Chooses between the readings of a number such as 1,234.
static double settle(struct figures *figures, const struct entry_value *value,
                     const struct numeral *numeral, bool whole)
{
    const double point = (double)numeral->with_point;
    const double comma = (double)numeral->with_comma;
    if (!known(point) || !known(comma) || point == comma)
        return known(point) ? point : comma;
    if (whole && fmin(point, comma) != floor(fmin(point, comma)))
        return fmax(point, comma);
    if (value->notation.point != value->notation.comma)
        return value->notation.point ? point : comma;
    // Nobody gives a count three decimals after a comma.
    if (whole && point > comma)
        return point;
    const bool has_point = point < comma;
    if (has_point && !value->notation.comma && figures->entry->lone_point != LONE_POINT_REFUSED) {
        if (figures->entry->lone_point == LONE_POINT_DOUBTFUL)
            import_warn(figures->import, "ambiguous-value", value->line,
                        "If the point separates thousands, leave it out.",
                        "'%.80s' under '%.80s' was read as %.15g, and could mean %.15g.",
                        value->text, value->label, point, comma);
        return point;
    }
    char *problem =
        text_format("could mean %.15g or %.15g. Write %.0f or %.4f.", fmax(point, comma),
                    fmin(point, comma), fmax(point, comma), fmin(point, comma));
    refuse_value(figures, value, problem);
    free(problem);
    return NAN;
}

static double refuse_readings(struct figures *figures, const struct entry_value *value,
                              const char *one, const char *other, const char *units)
{
    char *problem = text_format("could mean %s or %s. Put the unit, such as %s, in the value or in "
                                "its column's name.",
                                one, other, units);
    refuse_value(figures, value, problem);
    free(problem);
    return NAN;
}

// A number that has no unit, in its cell or in its label.
static double without_unit(struct figures *figures, const struct entry_value *value, double number)
{
    const enum table_quantity quantity = value->meaning.quantity;
    figures->rate_has_no_unit |= quantity == QUANTITY_RATE;
    if (quantity == QUANTITY_CPU && number > 0 && number <= 1)
        return refuse_readings(figures, value, format_percent(number).text,
                               format_percent(number / 100).text, "%");
    if (quantity == QUANTITY_CPU)
        return number / 100;
    if (quantity >= QUANTITY_LATENCY)
        return refuse_readings(figures, value, format_seconds(number / 1e3).text,
                               format_seconds(number).text, "ms");
    return number;
}

static double read_value(struct figures *figures, const struct entry_value *value)
{
    static const char *const examples[] = {
        [DIMENSION_COUNT] = "is not a whole number. Write it like 100, or leave it empty.",
        [DIMENSION_SIZE] = "is not a size. Write it like 4096, 2KiB or 50MB, or leave it empty.",
        [DIMENSION_TIME] = "is not a time. Write it like 1.5ms, 389s or 6:29, or leave it empty.",
        [DIMENSION_RATE] = "is not a rate. Write it like 13.5MB/s or 2000/s, or leave it empty.",
        [DIMENSION_OPS_RATE] = "is not a rate. Write it like 2000 or 28.6k, or leave it empty.",
        [DIMENSION_SHARE] = "is not a percentage. Write it like 65%, or leave it empty.",
    };
    const enum dimension dimension = quantity_dimension(value->meaning.quantity);
    const char *text = entry_without_hedge(value->text);
    struct numeral numeral;
    if (!numeral_read(text, NUMERAL_WRITTEN, &numeral))
        return refuse_value(figures, value, examples[dimension]);
    double seconds;
    const char *clock_end = dimension == DIMENSION_TIME && strpbrk(numeral.rest, DIGITS)
                                ? scan_clock(text, &seconds)
                                : NULL;
    bool either;
    if (clock_end && !*clock_end) {
        const bool two_parts = strchr(text, ':') && strchr(text, ':') == strrchr(text, ':');
        const bool in_hours = unit_worth(value->meaning.unit, dimension, &either) == 3600;
        return two_parts && in_hours ? seconds * 60 : seconds;
    }

    const char *unit = *numeral.rest ? numeral.rest : value->meaning.unit;
    double worth = *unit ? unit_worth(unit, dimension, &either) : 1;
    const bool whole = worth == 1 && (dimension == DIMENSION_COUNT || dimension == DIMENSION_SIZE);
    const double number = settle(figures, value, &numeral, whole);
    if (!known(number))
        return NAN;
    if (!known(worth) && dimension == DIMENSION_RATE &&
        known(worth = unit_worth(unit, DIMENSION_OPS_RATE, &either)) && strlen(unit) > 1) {
        figures->of[QUANTITY_OPS_RATE] = number * worth;
        return NAN;
    }
    if (!(number * worth < LARGEST_VALUE) || (dimension == DIMENSION_RATE && strlen(unit) == 1) ||
        (dimension == DIMENSION_COUNT && fabs(remainder(number * worth, 1)) > 1e-6))
        return refuse_value(figures, value, examples[dimension]);
    if (!*unit)
        return without_unit(figures, value, number);
    figures->rate_may_be_bits |= either;
    return number * worth;
}

// The written rate in bytes a second. The rate that the other figures give, if any, settles a unit
// that is in doubt.
static double written_rate(struct figures *figures, double computed)
{
    const struct entry_value *value = &figures->entry->values[QUANTITY_RATE];
    const double rate = figures->of[QUANTITY_RATE];
    if (!known(rate) || (figures->rate_has_no_unit && known(computed)))
        return NAN;
    if (figures->rate_has_no_unit)
        return refuse_readings(figures, value, format_byte_rate(rate * 1e6).text,
                               format_per_second(rate).text, "MB/s or ops/s");
    if (!figures->rate_may_be_bits)
        return rate;
    if (known(computed))
        return rate > computed * sqrt(8) ? rate / 8 : rate;
    if (!value->meaning.caseless || strpbrk(value->text, "bB"))
        return refuse_readings(figures, value, format_byte_rate(rate).text,
                               format_bit_rate(rate / 8).text, "MB/s or Mbit/s");
    import_warn(figures->import, "ambiguous-value", value->line,
                "Write MB/s or Mbit/s in the column's name.",
                "'%.80s' under '%.80s' was read as %s, and could mean %s.", value->text,
                value->label, format_byte_rate(rate).text, format_bit_rate(rate / 8).text);
    return rate;
}

static void warn_of_mismatch(const struct figures *figures, uint64_t line, const char *advice,
                             const char *written, const char *computed)
{
    import_warn(figures->import, "rate-mismatch", line, advice,
                "the rate is written as %s, but the other figures give %s.", written, computed);
}

static void fill_rates(struct figures *figures, struct measurement *run)
{
    const double *of = figures->of;
    const double size = of[QUANTITY_SIZE];
    const double seconds = of[QUANTITY_DURATION] > 0 ? of[QUANTITY_DURATION] : NAN;
    double bytes = known(of[QUANTITY_BYTES]) ? of[QUANTITY_BYTES] : of[QUANTITY_OBJECTS] * size;
    // A size with nothing to multiply it by is that of the whole transfer, unless the rate says
    // that many such were moved.
    const bool many =
        !figures->rate_has_no_unit && of[QUANTITY_RATE] * seconds > MANY_OBJECTS * size;
    if (!known(bytes) && !known(of[QUANTITY_OPS_RATE]) && !many &&
        !figures->entry->values[QUANTITY_OBJECTS].label)
        bytes = known(seconds) ? size : NAN;
    run_recompute(run, bytes, seconds);
    run->ops = of[QUANTITY_OBJECTS];
    run->ops_per_second = known(run->ops / seconds) ? run->ops / seconds : of[QUANTITY_OPS_RATE];
    run->object_bytes = setting_of(known(size) ? size : bytes / run->ops);
    if (!known(run->bytes_per_second) && known(run->ops_per_second * size)) {
        run->bytes_per_second = run->ops_per_second * size;
        text_set(&run->source->basis, "operations a second times their size");
    }

    const struct entry_value *written = &figures->entry->values[QUANTITY_RATE];
    if (!known(of[QUANTITY_RATE]))
        return;
    const double rate = written_rate(figures, run->bytes_per_second);
    struct numeral numeral;
    const bool bare = numeral_read(entry_without_hedge(written->text), NUMERAL_WRITTEN, &numeral) &&
                      !*numeral.rest;
    text_set(&run->source->printed, "%s%s%s", written->text,
             bare && written->meaning.unit[0] ? " " : "", bare ? written->meaning.unit : "");
    run->source->printed_bytes_per_second = rate;
    if (!known(run->bytes_per_second))
        run_believe_printed(run);
    else if (fabs(rate / run->bytes_per_second - 1) > MISPRINT_SHARE)
        warn_of_mismatch(figures, written->line,
                         "The computed rate is used. Check the units of the size and the time.",
                         run->source->printed, format_byte_rate(run->bytes_per_second).text);
    if (!known(run->ops_per_second) && size > 0 && !known(bytes))
        run->ops_per_second = run->bytes_per_second / size;
}

// "avg time" is that of a request, not of a run, where operations a second say so.
static void settle_mean_time(struct figures *figures)
{
    double *of = figures->of;
    const double rate = of[QUANTITY_OBJECTS] / of[QUANTITY_DURATION];
    if (!figures->entry->values[QUANTITY_DURATION].meaning.is_mean ||
        !known(of[QUANTITY_OPS_RATE]) || known(of[QUANTITY_LATENCY]) ||
        !(known(rate) ? rate > 2 * of[QUANTITY_OPS_RATE] : of[QUANTITY_DURATION] < 1))
        return;
    of[QUANTITY_LATENCY] = of[QUANTITY_DURATION];
    of[QUANTITY_DURATION] = NAN;
}

static void check_ops_rate(const struct figures *figures, double computed)
{
    const double written = figures->of[QUANTITY_OPS_RATE];
    struct figure digits;
    const bool rounded = scan_figure(figures->entry->values[QUANTITY_OPS_RATE].text, &digits);
    const double rounding = rounded ? written * digits.step / digits.value / 2 : 0;
    if (fabs(written - computed) > MISPRINT_SHARE * computed + rounding)
        warn_of_mismatch(figures, figures->entry->line,
                         "The computed rate is used. Check that the time is that of the whole run.",
                         format_per_second(written).text, format_per_second(computed).text);
}

static void fill_run(struct figures *figures, struct measurement *run)
{
    const double *of = figures->of;
    run->objects = setting_of(of[QUANTITY_OBJECTS]);
    run->clients = setting_of(of[QUANTITY_CLIENTS]);
    run->threads = setting_of(of[QUANTITY_THREADS]);
    run->nodes = setting_of(of[QUANTITY_NODES]);
    run->replicas = setting_of(of[QUANTITY_REPLICAS]);
    run->peak_ops_per_second = of[QUANTITY_PEAK_OPS_RATE];
    run->latency_ns = (struct latency){
        .mean = of[QUANTITY_LATENCY] * 1e9,
        .p50 = of[QUANTITY_P50] * 1e9,
        .p90 = of[QUANTITY_P90] * 1e9,
        .p99 = of[QUANTITY_P99] * 1e9,
        .p999 = of[QUANTITY_P999] * 1e9,
        .max = of[QUANTITY_MAX_LATENCY] * 1e9,
    };
    if (of[QUANTITY_CPU] > 1)
        import_warn(figures->import, "ambiguous-value", figures->entry->values[QUANTITY_CPU].line,
                    "Divide it by the number of cores that the application could use.",
                    "a CPU use of %s counts several cores, and was left out.",
                    format_percent(of[QUANTITY_CPU]).text);
    else
        run->cpu_share = of[QUANTITY_CPU];
    fill_rates(figures, run);
    check_ops_rate(figures, run->ops_per_second);
}

static const char *what_is_missing(const struct figures *figures)
{
    const double *of = figures->of;
    if (known(of[QUANTITY_RATE]) || known(of[QUANTITY_OPS_RATE]))
        return NULL;
    if (!(of[QUANTITY_DURATION] > 0))
        return "it has no duration and no rate";
    if (known(of[QUANTITY_OBJECTS]) || known(of[QUANTITY_BYTES]))
        return NULL;
    if (figures->entry->values[QUANTITY_OBJECTS].label)
        return "its count of objects is empty";
    return known(of[QUANTITY_SIZE]) ? NULL : "it has a duration, but no size and no count";
}

bool entry_means_failure(const char *text)
{
    char *word = text && !is_digit(*text) ? scan_copy(text, " (:,;.!") : NULL;
    const bool failure =
        text_is_any(word, "failed|fail|failure|error|aborted|crashed|crash|timeout|timed|killed|"
                          "cancelled|canceled|interrupted|oom|dnf");
    free(word);
    return failure;
}

// People also write the outcome in place of the duration or the rate.
static const char *failure_of(const struct entry *entry)
{
    static const enum table_quantity places[] = {QUANTITY_STATUS, QUANTITY_DURATION, QUANTITY_RATE,
                                                 QUANTITY_OPS_RATE};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (entry_means_failure(entry->values[places[i]].text))
            return entry->values[places[i]].text;
    return NULL;
}

void entry_doubt_size(struct import_context *import, uint64_t line, const char *size_label,
                      const char *unknown_label)
{
    import_warn(import, "ambiguous-value", line, "If that counts the objects, call it 'objects'.",
                "'%s' was read as the size of a whole run, and '%.80s' was not understood.",
                size_label, unknown_label);
}

void entry_import(struct import_context *import, const struct entry *entry)
{
    const char *name = entry->values[QUANTITY_NAME].text;
    const char *note = entry->values[QUANTITY_NOTE].text;
    const char *status = failure_of(entry);
    const bool failed = status;
    name = name && *name ? name : NULL;
    struct figures figures = {.import = import, .entry = entry};
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        figures.of[i] = NAN;
    for (size_t i = QUANTITY_OBJECTS; i < QUANTITY_COUNT; i++) {
        const struct entry_value *value = &entry->values[i];
        if (!entry_is_blank(value->text) && (!failed || entry_is_number(value->text)))
            figures.of[i] = read_value(&figures, value);
    }
    if (figures.rejected)
        return;
    settle_mean_time(&figures);
    const char *missing = what_is_missing(&figures);
    if (missing && !failed) {
        import_skip(import, entry->line, name, missing, "Add what is missing, to have it read.");
        return;
    }
    struct measurement *run = import_add_run(import, entry->tool, RESOURCE_APP, entry->line);
    run->test = text_copy("run");
    run->name = text_copy(name);
    run->source->note = note && *note ? text_copy(note) : NULL;
    fill_run(&figures, run);
    if (figures.rejected) {
        import_withdraw(import);
    } else if (failed) {
        char *words = text_format("its status is '%s'", status);
        run_fail(run, words);
        free(words);
    }
}
