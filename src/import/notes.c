// Runs written up by hand: lines such as "Size: 100 * 52428800 bytes" and "Duration: 389034 ms",
// named by the heading above them. They may stand inside another tool's output, so this importer
// never takes over from one.
#include "base/text.h"
#include "import/decode.h"
#include "import/entry.h"
#include "import/importer.h"
#include "import/numeral.h"
#include "import/scan.h"

#include <string.h>

#define LONGEST_NOTE 200
#define LONGEST_LABEL 40
// Lines that may part two figures of one run.
#define WIDEST_GAP 8

struct note {
    char *label, *text;
    uint64_t line;
    struct label_meaning meaning;
};

struct notes_state {
    struct note notes[QUANTITY_COUNT];
    uint64_t first_line; // 0 when no run is open
    uint64_t last_line;
    char *name;
    char uncounted[LONGEST_LABEL + 1]; // a label such as "Images", which may count the objects
    char heading[LONGEST_NOTE + 1];    // the best name for the next run
    bool heading_is_marked;
    char previous[LONGEST_NOTE + 1]; // becomes a heading if it is underlined
};

static void harvest_notes(struct harvest *harvest, const struct notes_state *state)
{
    struct entry entry = {.tool = "notes", .line = state->first_line};
    struct notation notation = {0};
    for (size_t i = QUANTITY_OBJECTS; i < QUANTITY_COUNT; i++)
        if (state->notes[i].text)
            notation_learn(&notation, state->notes[i].text);
    for (size_t i = 0; i < QUANTITY_COUNT; i++) {
        const struct note *note = &state->notes[i];
        entry.values[i] =
            (struct entry_value){note->text, note->label, note->line, note->meaning, notation};
    }
    if (!entry.values[QUANTITY_NAME].text)
        entry.values[QUANTITY_NAME].text = state->name;
    const struct entry_value *values = entry.values;
    const bool sized = values[QUANTITY_SIZE].text || values[QUANTITY_BYTES].text;
    const bool counted = values[QUANTITY_OBJECTS].text;
    const bool rated = values[QUANTITY_RATE].text || values[QUANTITY_OPS_RATE].text;
    const bool timed = values[QUANTITY_DURATION].text;
    // One such line alone is likely to be about something else, as the size that stat prints is.
    if (sized + counted + rated + timed < 2)
        return;
    if (timed && values[QUANTITY_SIZE].text && !counted && !rated && state->uncounted[0])
        entry_doubt_size(harvest, values[QUANTITY_SIZE].line, values[QUANTITY_SIZE].label,
                         state->uncounted);
    if (timed)
        entry_harvest(harvest, &entry);
    else
        harvest_skip(harvest, entry.line, values[QUANTITY_NAME].text, "it has no duration",
                     "Add a line such as 'Duration: 389034 ms'.");
}

static void forget_note(struct note *note)
{
    free(note->label);
    free(note->text);
    *note = (struct note){0};
}

static void notes_finish(struct reading *reading, void *context)
{
    struct notes_state *state = context;
    if (state->first_line) {
        harvest_notes(reading->harvest, state);
        state->uncounted[0] = '\0';
    }
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        forget_note(&state->notes[i]);
    free(state->name);
    state->name = NULL;
    state->first_line = 0;
}

// Copies the text without the bullets, emphasis and heading marks around it.
static void copy_bare(char bare[static LONGEST_NOTE + 1], const char *start, const char *end)
{
    static const char marks[] = " \t*_#=`+-:";
    if (text_starts(start, "•"))
        start += strlen("•");
    while (start < end && strchr(marks, *start) && !(*start == '-' && is_digit(start[1])))
        start++;
    while (end > start && strchr(marks, end[-1]))
        end--;
    *(char *)mempcpy(bare, start, (size_t)(MAX(end, start) - start)) = '\0';
}

// "Test B: clustered", as against "Java: 1.7".
static bool names_a_run(const char *line)
{
    char *word = scan_copy(line, " :");
    const bool names = label_read(word ? word : "").quantity == QUANTITY_NAME;
    free(word);
    return names;
}

// "Test C" or "Run 12", as against "Test results".
static bool numbers_a_run(const char *line)
{
    const char *second = scan_past(line, " ");
    return second && (is_digit(*second) || strcspn(second, " :") == 1) && names_a_run(line);
}

static void follow_headings(struct reading *reading, struct notes_state *state, const char *line)
{
    const size_t length = strlen(line);
    const bool confluence = line[0] == 'h' && is_digit(line[1]) && text_starts(line + 2, ". ");
    const bool underline = length >= 3 && line[strspn(line, "=-~")] == '\0';
    const bool wrapped = strchr("*=", line[0]) && line[length - 1] == line[0];
    char bare[LONGEST_NOTE + 1];
    copy_bare(bare, confluence ? line + 4 : line, line + length);
    const char *title = underline ? state->previous : bare;
    const bool marked = *title && (line[0] == '#' || confluence || underline || wrapped);
    // With the markup lost, a heading is a short line that is no sentence, setting or list item.
    const bool plain = *bare && length <= 100 && !strchr(".,!", line[length - 1]) &&
                       (!strstr(bare, ": ") || names_a_run(bare)) && !strchr("*-{[`~", line[0]) &&
                       !reading_at_command(reading);
    if (marked || (plain && numbers_a_run(bare) && numbers_a_run(state->name))) {
        notes_finish(reading, state);
        state->uncounted[0] = '\0';
    }
    if (marked || (plain && !state->heading_is_marked)) {
        memcpy(state->heading, title, strlen(title) + 1);
        state->heading_is_marked = marked;
    }
    memcpy(state->previous, bare, sizeof bare);
}

// Several durations under one size are repeats of that run.
static void start_repeat(struct reading *reading, struct notes_state *state)
{
    struct note *notes = state->notes;
    const uint64_t size_line = MAX(notes[QUANTITY_SIZE].line, notes[QUANTITY_BYTES].line);
    if (!size_line || notes[QUANTITY_DURATION].line <= size_line ||
        (state->heading[0] && !numbers_a_run(state->heading)) ||
        reading->line - state->last_line > WIDEST_GAP)
        return;
    harvest_notes(reading->harvest, state);
    forget_note(&notes[QUANTITY_STATUS]);
    for (size_t i = QUANTITY_DURATION; i < QUANTITY_COUNT; i++)
        forget_note(&notes[i]);
    state->first_line = reading->line;
}

static void keep(struct reading *reading, struct notes_state *state, const char *label,
                 struct label_meaning meaning, const char *text)
{
    if (meaning.quantity == QUANTITY_DURATION)
        start_repeat(reading, state);
    const bool restarts = meaning.quantity != QUANTITY_DURATION && state->heading[0] &&
                          state->notes[QUANTITY_DURATION].text &&
                          (state->notes[QUANTITY_SIZE].text || state->notes[QUANTITY_BYTES].text) &&
                          meaning.quantity != QUANTITY_RATE;
    if (state->notes[meaning.quantity].text || restarts ||
        reading->line - state->last_line > WIDEST_GAP)
        notes_finish(reading, state);
    if (!state->first_line) {
        state->first_line = reading->line;
        state->name = state->heading[0] ? decode_legacy(state->heading) : NULL;
    }
    state->heading[0] = state->previous[0] = '\0';
    state->heading_is_marked = false;
    state->last_line = reading->line;
    state->notes[meaning.quantity] =
        (struct note){text_copy(label), decode_legacy(text), reading->line, meaning};
}

// Past the sign in "100 * 50 MB" or "100 files x 50 MB", or NULL.
static const char *after_times_sign(const char *value)
{
    static const char *const signs[] = {"*", "×", "x", "X", " of ", " à ", "s, "};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *after = scan_spaces(scan_past(value, signs[i]));
        if (after && is_digit(*after))
            return after;
    }
    return NULL;
}

static bool is_value_of(enum quantity quantity, const char *value)
{
    const enum dimension dimension = quantity_dimension(quantity);
    struct numeral numeral;
    bool either;
    double seconds;
    value = entry_without_hedge(value);
    if (!numeral_read(value, &numeral))
        return false;
    const char *clock_end = dimension == DIMENSION_TIME ? scan_clock(value, &seconds) : NULL;
    return !*numeral.rest || (clock_end && !*clock_end) ||
           known(unit_worth(numeral.rest, dimension, &either)) ||
           (dimension == DIMENSION_RATE &&
            known(unit_worth(numeral.rest, DIMENSION_OPS_RATE, &either)));
}

// Keeps both factors of "100 * 52428800 bytes", whichever comes first.
static bool read_product(struct reading *reading, struct notes_state *state, const char *label,
                         struct label_meaning meaning, const char *value)
{
    const char *second = after_times_sign(value);
    struct numeral numeral;
    if (!second || !numeral_read(value, &numeral))
        return false;
    char first[LONGEST_NOTE + 1] = {0};
    bool either;
    memcpy(first, value, (size_t)(numeral.rest - value));
    char *unit = scan_copy(numeral.rest, " *xX\\\xc3");
    const bool size_first = unit && known(unit_worth(unit, DIMENSION_SIZE, &either)) &&
                            is_value_of(QUANTITY_OBJECTS, second);
    if (size_first)
        strncat(first, unit, sizeof first - strlen(first) - 1);
    free(unit);
    if (!is_value_of(QUANTITY_SIZE, size_first ? first : second))
        return false;
    if (state->notes[QUANTITY_SIZE].text)
        notes_finish(reading, state);
    meaning.quantity = QUANTITY_SIZE;
    if (!state->notes[QUANTITY_OBJECTS].text)
        keep(reading, state, label, (struct label_meaning){.quantity = QUANTITY_OBJECTS},
             size_first ? second : first);
    keep(reading, state, label, meaning, size_first ? first : second);
    return true;
}

// Cuts the words after a size, as in "50 MB each", and returns the quantity that they make of it.
static enum quantity cut_scope(char *value, enum quantity quantity)
{
    for (char *at = strchr(value, ' '); at; at = strchr(at + 1, ' ')) {
        const bool whole = scan_is_any(at + 1, "total|in total|in all|overall");
        if (whole || scan_is_any(at + 1, "each|per file|per object|files|objects")) {
            *at = '\0';
            return whole ? QUANTITY_BYTES : QUANTITY_SIZE;
        }
    }
    return quantity;
}

// "Status: failed", within a run.
static bool read_status(const struct reading *reading, struct notes_state *state, const char *label,
                        const char *value)
{
    struct note *note = &state->notes[QUANTITY_STATUS];
    if (!state->first_line || note->text || reading->line - state->last_line > WIDEST_GAP ||
        label_read(label).quantity != QUANTITY_STATUS)
        return false;
    *note = (struct note){text_copy(label), decode_legacy(value), reading->line};
    return true;
}

static bool read_note(struct reading *reading, struct notes_state *state, const char *line)
{
    const char *label_end = line + strcspn(line, ":");
    const char *value_start = label_end + 1;
    const bool has_colon = *label_end;
    if (!has_colon) {
        label_end = value_start = line + strcspn(line, DIGITS "~");
        if (label_end - line > 5 && text_starts(label_end - 5, " was "))
            label_end -= 5;
    }
    // A label in quotation marks is a key in what is left of some JSON.
    if (!*label_end || label_end == line || label_end - line > LONGEST_LABEL ||
        strchr("\"'", *line))
        return false;
    char label[LONGEST_NOTE + 1];
    char value[LONGEST_NOTE + 1];
    // A remark may follow the value, in brackets or after an equals sign.
    copy_bare(value, value_start, value_start + strcspn(value_start, "(=;"));
    if (*value && strchr(".,", value[strlen(value) - 1]))
        value[strlen(value) - 1] = '\0';
    copy_bare(label, line, label_end);
    if (!entry_is_number(value))
        return has_colon && read_status(reading, state, label, value);
    // Without a colon, only a unit tells a note from a setting, such as runtime=60.
    if (!has_colon && (value_start[-1] != ' ' || is_digit(value[strlen(value) - 1])))
        return false;
    struct label_meaning meaning = label_read(label);
    if (meaning.quantity == QUANTITY_NONE && label_end[-1] == 's' && !value[strspn(value, DIGITS)])
        memcpy(state->uncounted, label, strlen(label) + 1);
    if (quantity_dimension(meaning.quantity) == DIMENSION_SIZE &&
        !is_value_of(QUANTITY_OBJECTS, value))
        meaning.quantity = cut_scope(value, meaning.quantity);
    if (quantity_dimension(meaning.quantity) == DIMENSION_SIZE &&
        read_product(reading, state, label, meaning, value))
        return true;
    const bool time_of_day = meaning.vague && strchr(value, ':');
    if (meaning.quantity < QUANTITY_OBJECTS || time_of_day || !is_value_of(meaning.quantity, value))
        return false;
    keep(reading, state, label, meaning, value);
    return true;
}

// Where a second label starts, as in "Size: 5 GB, duration: 9 s" or "Size: 5 GB Duration: 9 s".
static const char *next_label(const char *line)
{
    const char *value = scan_past(line, ": ");
    const char *at = value ? strstr(value, ": ") : NULL;
    while (at && at > value && !is_digit(at[-1]) &&
           !(at[-1] == ' ' && (strchr(",;", at[-2]) || (*at >= 'A' && *at <= 'Z'))))
        at--;
    return at && at[-1] == ' ' && at > value ? at : NULL;
}

static bool notes_line(struct reading *reading, void *state, const char *line)
{
    if (!*line || strlen(line) > LONGEST_NOTE)
        return false;
    bool taken = false;
    for (const char *at = line; at;) {
        const char *next = next_label(at);
        char *piece = text_copy_part(at, next ? (size_t)(next - at) : strlen(at));
        taken |= read_note(reading, state, piece);
        free(piece);
        at = next;
    }
    if (!taken)
        follow_headings(reading, state, line);
    return taken;
}

const struct importer notes_importer = {sizeof(struct notes_state), notes_line, NULL, notes_finish};
