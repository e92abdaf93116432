#include "import/forms.h"

#include "import/text/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// No tool's line is longer, and matching takes the square of the length at worst.
#define LONGEST_FORM 400
// Headings and lines of no interest may stand between two details.
#define WIDEST_GAP 6

static const char *const slot_names[] = {
    [SLOT_BYTES] = "bytes",
    [SLOT_OTHER_BYTES] = "other_bytes",
    [SLOT_BLOCK] = "block",
    [SLOT_RATE] = "rate",
    [SLOT_SECONDS] = "seconds",
    [SLOT_MEAN] = "mean",
    [SLOT_P50] = "p50",
    [SLOT_P90] = "p90",
    [SLOT_P99] = "p99",
    [SLOT_MAX] = "max",
    [SLOT_OPS] = "ops",
    [SLOT_OPS_RATE] = "ops_rate",
    [SLOT_PERCENT] = "percent",
    [SLOT_FACTOR] = "factor",
    [SLOT_CLIENTS] = "clients",
    [SLOT_NODES] = "nodes",
    NULL,
};

static struct captures captures_none(void)
{
    struct captures captures = {0};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        captures.of[i] = NAN;
    return captures;
}

// Fills what `into` lacks. False, with nothing changed, if it has any of those figures already.
static bool captures_add(struct captures *into, const struct captures *more)
{
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (!isnan(into->of[i]) && !isnan(more->of[i]))
            return false;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        into->of[i] = fmax(into->of[i], more->of[i]);
    if (more->name[0])
        memcpy(into->name, more->name, sizeof into->name);
    if (more->printed[0])
        memcpy(into->printed, more->printed, sizeof into->printed);
    return true;
}

// A space ends the number here: in "8,388,608 100%" it groups nothing.
static const char *scan_numeral(const char *at, struct numeral *numeral)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.*s", (int)strspn(at, DIGITS ".,'"), at);
    return is_digit(*at) && numeral_read(digits, NUMERAL_WRITTEN, numeral)
               ? at + (numeral->end - digits)
               : NULL;
}

// Past "1.5 GiB", "25.17M bytes", "11.9 MBytes" or "95 Mbit".
static const char *scan_size(const char *at, double base, double *bytes)
{
    struct numeral numeral;
    if (!(at = scan_numeral(at, &numeral)))
        return NULL;
    const char *unit = scan_spaces(at);
    const int power = prefix_power(*unit);
    unit += power > 0;
    const bool binary = power && *unit == 'i';
    unit += binary;
    if (power && scan_word(unit, "bytes"))
        unit = scan_spaces(unit);
    size_t length = 0;
    while (isalpha((unsigned char)unit[length]))
        length++;
    char word[8];
    snprintf(word, sizeof word, "%.*s", (int)length, unit);
    const bool bits = text_is_any(word, "bit|bits");
    const bool has_unit = bits || text_is_any(word, power ? "|b|byte|bytes" : "b|byte|bytes");
    // Bytes are whole, so 41,882 and 41.882 are thousands.
    *bytes = has_unit && power ? (double)fminl(numeral.with_point, numeral.with_comma) *
                                     pow(binary ? 1024 : base, power)
                               : (double)fmaxl(numeral.with_point, numeral.with_comma);
    *bytes /= bits ? 8 : 1;
    return has_unit ? unit + length : at;
}

static const char *scan_count(const char *at, double *count)
{
    struct numeral numeral;
    if (!(at = scan_numeral(at, &numeral)))
        return NULL;
    *count = (double)fminl(numeral.with_point, numeral.with_comma);
    if (at[0] != ' ' || !at[1] || !strchr("kMG", at[1]) || at[2] != ' ')
        return at;
    *count *= pow(1000, prefix_power(at[1]));
    return at + strlen(" k");
}

static const char *scan_slot(const char *at, int slot, double base, struct captures *captures)
{
    double ignored;
    double *value = slot < 0 ? &ignored : &captures->of[slot];
    if (slot < 0 || slot >= SLOT_OPS)
        return scan_count(at, value);
    if (slot >= SLOT_SECONDS)
        return scan_clock(at, value);
    const char *end = scan_size(at, base, value);
    if (slot != SLOT_RATE)
        return end;
    const char *per = scan_word(end, "/sec");
    if ((end = per ? per : scan_word(end, "/s")))
        snprintf(captures->printed, sizeof captures->printed, "%.*s", (int)(end - at), at);
    return end;
}

// A prefix with no "i" counts in `base`: 1000 or 1024.
// NOLINTNEXTLINE(misc-no-recursion): once for each ~ or {name} of the pattern
static bool pattern_match(const char *pattern, const char *line, double base,
                          struct captures *captures)
{
    while (*pattern && line) {
        const bool named = text_starts(pattern, "{name}");
        if (named || *pattern == '~') {
            pattern += named ? strlen("{name}") : 1;
            size_t length = named;
            const size_t longest = strlen(line);
            while (length <= longest && !pattern_match(pattern, line + length, base, captures))
                length++;
            if (named)
                snprintf(captures->name, sizeof captures->name, "%.*s", (int)length, line);
            return length <= longest;
        }
        if (*pattern == '{') {
            char name[16];
            const size_t length = strcspn(++pattern, "}");
            snprintf(name, sizeof name, "%.*s", (int)length, pattern);
            line = is_digit(*line) ? scan_slot(line, choice_named(slot_names, name), base, captures)
                                   : NULL;
            pattern += length;
        } else if (*pattern == ' ') {
            line = scan_spaces(line);
        } else {
            line = *line == *pattern ? line + 1 : NULL;
        }
        pattern++;
    }
    return line;
}

static void fill_plainly(struct measurement *run, const struct captures *seen)
{
    const double *of = seen->of;
    run->test = text_copy("run");
    run->bytes = of[SLOT_BYTES];
    run->ops = of[SLOT_OPS];
    run->seconds = of[SLOT_SECONDS];
    run->ops_per_second = of[SLOT_OPS_RATE];
    run->clients = setting_of(of[SLOT_CLIENTS]);
    run->nodes = setting_of(of[SLOT_NODES]);
    run->latency_ns = (struct latency){.mean = of[SLOT_MEAN] * 1e9,
                                       .p50 = of[SLOT_P50] * 1e9,
                                       .p90 = of[SLOT_P90] * 1e9,
                                       .p99 = of[SLOT_P99] * 1e9,
                                       .p999 = NAN,
                                       .max = of[SLOT_MAX] * 1e9};
    if (known(of[SLOT_RATE])) {
        run_printed(run, seen->printed, strchr(seen->printed, '\0'), of[SLOT_RATE]);
        run_believe_printed(run);
    }
}

static void add_block(struct reading *reading, const struct form_reader *reader,
                      const struct form_block *block)
{
    struct import_context *import = reading->import;
    const char *flaw = !block->figure ? "its summary is missing"
                       : reader->flaw ? reader->flaw(block)
                                      : NULL;
    if (flaw && !block->failure[0]) {
        import_skip(import, block->line, reader->tool, flaw,
                    block->figure ? "Time a longer run." : "Copy all the output.");
        return;
    }
    const struct shell_step *command = shell_step(&reading->command, reader->tool, 0);
    struct measurement *run = import_add_run(import, reader->tool, reader->resource, block->line);
    run->source->command = command ? text_copy(reading->command.text) : NULL;
    fill_plainly(run, &block->seen);
    if (block->failure[0]) {
        run_fail(run, block->failure);
        return;
    }
    if (reader->describe)
        reader->describe(import, block, command, run);
    if (block->caveat)
        import_doubt(import, run, block->caveat);
}

static void close_block(struct reading *reading, struct form_state *state)
{
    const struct form_reader *reader = state->reader;
    const bool folds = state->held.figure && state->open.figure && reader->fold &&
                       reader->fold(&state->held, &state->open);
    if (!folds) {
        if (state->held.line)
            add_block(reading, reader, &state->held);
        state->held = state->open;
    }
    state->open = (struct form_block){.seen = captures_none()};
}

void forms_finish(struct reading *reading, void *context)
{
    struct form_state *state = context;
    if (!state->reader)
        return;
    close_block(reading, state);
    close_block(reading, state);
    state->reader = NULL;
}

// Ends the open block if this line starts the next.
static void begin(struct reading *reading, struct form_state *state, const struct form *form,
                  const struct captures *seen)
{
    struct form_block *block = &state->open;
    if (!state->reader)
        *state = (struct form_state){reading->offered->forms, .open.seen = captures_none()};
    const struct form *opening = block->opening;
    struct captures both = block->seen;
    if (block->figure || !captures_add(&both, seen))
        close_block(reading, state);
    if (form->kind == FORM_OPENING) {
        block->opening = form;
        state->heading = *seen;
    } else if (state->reader->opening_lasts && opening) {
        *block = (struct form_block){state->heading, opening, .caveat = opening->caveat};
    }
    if (form->kind == FORM_FIGURE)
        block->figure = form;
    block->line = reading->line;
}

bool forms_line(struct reading *reading, void *context, const char *line)
{
    struct form_state *state = context;
    const bool close_below = state->reader && reading->line - reading->owner_line <= WIDEST_GAP;
    for (const struct form *form = reading->offered->forms->forms; form->marker; form++) {
        const bool own = form->kind <= FORM_FIGURE;
        if ((!own && !close_below) || !strstr(line, form->marker) || strlen(line) > LONGEST_FORM)
            continue;
        struct captures seen = captures_none();
        if (!pattern_match(form->pattern, line, form->decimal ? 1000 : 1024, &seen))
            continue;
        for (const char *const *also = form->also; also && *also; also++) {
            struct captures more = captures_none();
            if (pattern_match(*also, line, 1024, &more))
                captures_add(&seen, &more);
        }
        if (own) {
            const bool after_prose = reading_after_prose(reading);
            reading_take(reading);
            begin(reading, state, form, &seen);
            state->open.after_prose = after_prose;
        }
        if (!captures_add(&state->open.seen, &seen))
            continue;
        reading_take(reading);
        if (form->caveat)
            state->open.caveat = form->caveat;
        if (form->kind == FORM_FAILURE)
            snprintf(state->open.failure, sizeof state->open.failure, "%s", line);
        return true;
    }
    return false;
}
