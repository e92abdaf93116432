// Runs written up by hand: lines such as "Size: 100 * 52428800 bytes" and "Duration: 389034 ms",
// named by the heading above them. They may stand inside another tool's output, so this importer
// never takes over from one.
#include "base/text.h"
#include "import/entry.h"
#include "import/formats/notes/text.h"
#include "import/importer.h"
#include "import/text/scan.h"

#include <string.h>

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
    bool follows_run;
    struct note unread_size, unread_duration; // the latest that were not understood
    char uncounted[LONGEST_NOTE + 1];         // words such as "Images", which may count the objects
    char heading[LONGEST_NOTE + 1];           // the best name for the next run
    bool heading_is_marked;
    char previous[LONGEST_NOTE + 1]; // becomes a heading if it is underlined
};

// The value that the run lacks because it was not understood, or NULL.
static const struct note *unread_need(const struct notes_state *state, bool has_amount, bool timed)
{
    const struct note *note = !timed ? &state->unread_duration : &state->unread_size;
    const bool near =
        note->line + WIDEST_GAP >= state->first_line && note->line <= state->last_line + WIDEST_GAP;
    return note->text && near && !(timed && has_amount) ? note : NULL;
}

static void import_add_notes(struct import_context *import, struct notes_state *state)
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
    const struct note *unread = unread_need(state, sized || counted || rated, timed);
    const bool is_sequel = timed && state->follows_run && state->name;
    // One such line alone is likely to be about something else, as the size that stat prints is.
    if (sized + counted + rated + timed + (unread != NULL) < 2 && !is_sequel) {
        const struct note *rate =
            &state->notes[values[QUANTITY_RATE].text ? QUANTITY_RATE : QUANTITY_OPS_RATE];
        if (rated) {
            char *text = text_format("%s %s", rate->text, rate->meaning.unit);
            import_pass_over(import, rate->line, text);
            free(text);
        }
        return;
    }
    state->follows_run = true;
    if (unread) {
        char *reason =
            text_format("'%.80s' after '%s' was not understood", unread->text, unread->label);
        import_skip(import, unread->line, values[QUANTITY_NAME].text, reason,
                    "Write the lines like 'Size: 100 * 50 MB' and 'Duration: 6 min 29 s'.");
        free(reason);
        return;
    }
    if (timed && values[QUANTITY_SIZE].text && !counted && !rated && state->uncounted[0])
        entry_doubt_size(import, values[QUANTITY_SIZE].line, values[QUANTITY_SIZE].label,
                         state->uncounted);
    if (timed)
        entry_import(import, &entry);
    else
        import_skip(import, entry.line, values[QUANTITY_NAME].text, "it has no duration",
                    "Add a line such as 'Duration: 389034 ms'.");
}

static void forget_note(struct note *note)
{
    free(note->label);
    free(note->text);
    *note = (struct note){0};
}

static void end_run(struct reading *reading, struct notes_state *state)
{
    if (state->first_line) {
        import_add_notes(reading->import, state);
        state->uncounted[0] = '\0';
    }
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        forget_note(&state->notes[i]);
    free(state->name);
    state->name = NULL;
    state->first_line = 0;
}

static void notes_finish(struct reading *reading, void *context)
{
    struct notes_state *state = context;
    end_run(reading, state);
    forget_note(&state->unread_size);
    forget_note(&state->unread_duration);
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
    note_copy_bare(bare, confluence ? line + 4 : line, line + length);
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
    const bool resized = state->unread_size.line > notes[QUANTITY_DURATION].line &&
                         entry_is_number(state->unread_size.text);
    if (!size_line || resized || notes[QUANTITY_DURATION].line <= size_line ||
        (state->heading[0] && !numbers_a_run(state->heading)) ||
        reading->line - state->last_line > WIDEST_GAP)
        return;
    import_add_notes(reading->import, state);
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
        end_run(reading, state);
    if (!state->first_line) {
        state->first_line = reading->line;
        state->name = state->heading[0] ? text_copy(state->heading) : NULL;
    }
    state->heading[0] = state->previous[0] = '\0';
    state->heading_is_marked = false;
    state->last_line = reading->line;
    state->notes[meaning.quantity] =
        (struct note){text_copy(label), text_copy(text), reading->line, meaning};
}

// Keeps a count and the size of each, as in "100 * 52428800 bytes".
static void keep_product(struct reading *reading, struct notes_state *state, const char *label,
                         struct label_meaning meaning, const char *count, const char *size)
{
    if (state->notes[QUANTITY_SIZE].text)
        end_run(reading, state);
    meaning.quantity = QUANTITY_SIZE;
    if (!state->notes[QUANTITY_OBJECTS].text)
        keep(reading, state, label, (struct label_meaning){.quantity = QUANTITY_OBJECTS}, count);
    keep(reading, state, label, meaning, size);
}

static bool read_size(struct reading *reading, struct notes_state *state, struct note_text *text,
                      struct label_meaning meaning)
{
    const enum table_quantity scope = note_cut_scope(text);
    meaning.quantity = scope ? scope : meaning.quantity;
    char count[LONGEST_NOTE + 1];
    char size[LONGEST_NOTE + 1];
    if (note_split_product(text->value, count, size)) {
        keep_product(reading, state, text->label, meaning, count, size);
        return true;
    }
    if (!note_is_value_of(meaning.quantity, text->value))
        return false;
    const enum remark_count remark = note_count_in_remark(text->remark, count);
    if ((remark == REMARK_MULTIPLIES && meaning.quantity == QUANTITY_SIZE) ||
        (remark == REMARK_COUNTS && scope == QUANTITY_SIZE)) {
        keep_product(reading, state, text->label, meaning, count, text->value);
        return true;
    }
    keep(reading, state, text->label, meaning, text->value);
    if (remark == REMARK_COUNTS && meaning.quantity == QUANTITY_SIZE)
        memcpy(state->uncounted, text->remark, sizeof state->uncounted);
    return true;
}

// "Status: failed", within a run.
static bool read_status(const struct reading *reading, struct notes_state *state, const char *label,
                        const char *value)
{
    struct note *note = &state->notes[QUANTITY_STATUS];
    if (!state->first_line || note->text || reading->line - state->last_line > WIDEST_GAP ||
        label_read(label).quantity != QUANTITY_STATUS)
        return false;
    *note = (struct note){text_copy(label), text_copy(value), reading->line};
    return true;
}

// Remembers a value that cannot be read, in case its run turns out to need it.
static void keep_unread(const struct reading *reading, struct notes_state *state,
                        const struct note_text *text, struct label_meaning meaning)
{
    const bool is_size = quantity_dimension(meaning.quantity) == DIMENSION_SIZE;
    if (meaning.vague || !*text->value)
        return;
    if (meaning.quantity == QUANTITY_OBJECTS &&
        (strpbrk(text->value, DIGITS) ||
         text_has_any(text->value, "dozen|hundred|thousand|million|many|several")))
        memcpy(state->uncounted, text->value, sizeof state->uncounted);
    if (!is_size && meaning.quantity != QUANTITY_DURATION)
        return;
    struct note *note = is_size ? &state->unread_size : &state->unread_duration;
    forget_note(note);
    *note = (struct note){text_copy(text->label), text_copy(text->value), reading->line};
}

static bool read_note(struct reading *reading, struct notes_state *state, const char *line)
{
    struct note_text text;
    if (!note_split(line, &text))
        return false;
    const bool is_number = entry_is_number(text.value);
    if (!is_number && read_status(reading, state, text.label, text.value))
        return true;
    const struct label_meaning meaning = label_read(text.label);
    if (meaning.quantity == QUANTITY_NONE && is_number && !text.value[strspn(text.value, DIGITS)] &&
        text_equal(strrchr(text.label, 's'), "s"))
        memcpy(state->uncounted, text.label, sizeof state->uncounted);
    const bool time_of_day = meaning.vague && strchr(text.value, ':');
    if (meaning.quantity < QUANTITY_OBJECTS || time_of_day)
        return false;
    const bool is_size = quantity_dimension(meaning.quantity) == DIMENSION_SIZE;
    if (is_size && read_size(reading, state, &text, meaning))
        return true;
    const bool is_duration = meaning.quantity == QUANTITY_DURATION;
    const bool failed = is_duration && !meaning.vague && note_tells_of_failure(text.value);
    if (is_size || !(failed || note_is_value_of(meaning.quantity, text.value))) {
        keep_unread(reading, state, &text, meaning);
        return false;
    }
    keep(reading, state, text.label, meaning, text.value);
    if (is_duration && note_tells_of_failure(text.remark))
        read_status(reading, state, "status", text.remark);
    return true;
}

static bool notes_line(struct reading *reading, void *context, const char *line)
{
    struct notes_state *state = context;
    if (!*line || strlen(line) > LONGEST_NOTE)
        return false;
    const bool taken = read_note(reading, state, line);
    if (!taken)
        follow_headings(reading, state, line);
    else if (state->notes[QUANTITY_RATE].line != reading->line &&
             state->notes[QUANTITY_OPS_RATE].line != reading->line)
        import_pass_over(reading->import, reading->line, line);
    return taken;
}

const struct importer notes_importer = {sizeof(struct notes_state), notes_line, NULL, notes_finish};
