// The CSV of dstat, dool and pcp-dstat: the mean traffic of the disks and the network.
#include "base/text.h"
#include "import/context.h"
#include "import/importer.h"
#include "import/text/scan.h"

#include <string.h>

#define MAX_COLUMNS 512

static const struct caveat observed = {
    CAVEAT_PACED, "it is the traffic that happened to pass, not the most that can", NULL};

enum dstat_tool {
    TOOL_UNNAMED, // the title is missing
    TOOL_DSTAT,
    TOOL_DOOL,
    TOOL_PCP,
};

static const char *const tool_names[] = {"dstat", "dstat", "dool", "pcp-dstat"};

struct dstat_column {
    size_t position;
    char *device; // NULL for the total
    enum direction direction;
    double sum;
    size_t samples;
    struct series series;
};

struct dstat_state {
    enum dstat_tool tool;
    char *version, *host, *command;
    bool in_bits;
    double delay;
    struct text_list groups; // the upper header row, until the lower one comes
    LIST(struct dstat_column) columns;
    size_t epoch_position; // from 1; 0 if there is no such column
    double first_epoch, last_epoch;
    size_t rows;
    uint64_t line;
};

// dool counts bits unless it is told otherwise, and pcp-dstat counts a disk's traffic in KiB.
static double unit_of(const struct dstat_state *state, enum direction direction)
{
    if (state->tool == TOOL_PCP)
        return direction <= DIRECTION_WRITE ? 1024 : 1;
    return state->in_bits ? 1.0 / 8 : 1;
}

// The first row is the mean since boot, which pcp-dstat leaves empty or out.
static size_t opening_rows(const struct dstat_state *state)
{
    return state->tool == TOOL_PCP ? 0 : 1;
}

static double interval_of(const struct dstat_state *state)
{
    const double measured = (state->last_epoch - state->first_epoch) / ((double)state->rows - 1);
    if (measured > 0)
        return measured;
    return state->delay > 0 ? state->delay : 1;
}

static void add_column(struct import_context *import, const struct dstat_state *state,
                       const struct dstat_column *column)
{
    struct measurement *run =
        import_add_run(import, tool_names[state->tool], RESOURCE_SYSTEM, state->line);
    const double seconds = (double)column->samples * interval_of(state);
    run->test = text_copy(column->direction <= DIRECTION_WRITE ? "disk" : "net");
    run->direction = column->direction;
    run->host = text_copy(state->host);
    run->target = text_copy(column->device);
    run->source->version = text_copy(state->version);
    run->source->command = text_copy(state->command);
    run_recompute(run, column->sum * interval_of(state), seconds);
    text_set(&run->source->basis, "the mean of the samples%s",
             opening_rows(state) ? " after the first" : "");
    intervals_keep(&column->series, run);
    run->series.interval_seconds *= interval_of(state);
    import_doubt(import, run, &observed);
}

static void end_table(struct import_context *import, struct dstat_state *state)
{
    static const enum direction directions[] = {DIRECTION_READ, DIRECTION_WRITE, DIRECTION_RECEIVE,
                                                DIRECTION_SEND};
    bool has_total[DIRECTION_MIXED] = {0};
    for (size_t i = 0; i < state->columns.count; i++)
        has_total[state->columns.items[i].direction] |= !state->columns.items[i].device;
    // A total already holds every device.
    for (size_t order = 0; order < COUNT_OF(directions); order++) {
        for (size_t i = 0; i < state->columns.count; i++) {
            const struct dstat_column *column = &state->columns.items[i];
            if (column->direction == directions[order] && column->samples > 0 &&
                !(column->device && has_total[column->direction]))
                add_column(import, state, column);
        }
    }
    if (state->line && (state->rows <= opening_rows(state) || state->columns.count == 0))
        import_skip(import, state->line, NULL,
                    state->columns.count
                        ? "dstat has no sample after its first, the mean since boot"
                        : "dstat recorded no disk or network traffic",
                    "Record for longer, with -d and -n.");
    for (size_t i = 0; i < state->columns.count; i++)
        free(state->columns.items[i].device);
    free(state->columns.items);
    state->columns.items = NULL;
    state->columns.count = state->rows = state->epoch_position = state->line = 0;
    state->first_epoch = state->last_epoch = 0;
    text_list_free(&state->groups);
}

static void dstat_finish(struct reading *reading, void *context)
{
    struct dstat_state *state = context;
    end_table(reading->import, state);
    free(state->version);
    free(state->host);
    free(state->command);
    *state = (struct dstat_state){0};
}

// The delay is the first number that is not an option's value, as in "dstat -dn 5 100".
static void read_command(struct dstat_state *state, const char *command)
{
    struct text_list words = {0};
    text_split(command, " ", &words);
    text_set(&state->command, "%s", command);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        if (text_is_any(word, "--bits|--bytes|--dstat"))
            state->in_bits = text_equal(word, "--bits") && state->tool == TOOL_DOOL;
        if (!(state->delay > 0) && !word[strspn(word, DIGITS)] &&
            !(words.items[i - 1][0] == '-' && strpbrk(words.items[i - 1], "CDINS")))
            state->delay = scan_number(word);
    }
    text_list_free(&words);
}

static bool read_title(struct reading *reading, struct dstat_state *state, const char *line)
{
    line += *line == '"';
    for (enum dstat_tool tool = TOOL_DSTAT; tool <= TOOL_PCP; tool++) {
        const size_t length = strlen(tool_names[tool]);
        if (strncasecmp(line, tool_names[tool], length) != 0 || line[length] != ' ' ||
            !strcasestr(line, " CSV output"))
            continue;
        reading_take(reading);
        dstat_finish(reading, state);
        state->tool = tool;
        state->in_bits = state->tool == TOOL_DOOL;
        state->version = scan_copy(line + length, " ");
        return true;
    }
    return false;
}

// Without the "dsk/sda:" that some versions put before it.
static const char *bare_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

// A heading stands over the first of its pair, so in another order nothing tells whose a column is.
static bool is_rearranged(const struct text_list *names)
{
    FOR_EACH (name, *names)
        if (text_is_any(bare_name(name), "read|writ|recv|send"))
            return text_is_any(bare_name(name), "writ|send");
    return false;
}

static enum direction direction_of(const char *group, const char *name)
{
    if (strncasecmp(group, "dsk/", 4) == 0 && text_is_any(name, "read|writ|write"))
        return text_is_any(name, "read") ? DIRECTION_READ : DIRECTION_WRITE;
    if (strncasecmp(group, "net/", 4) == 0 && text_is_any(name, "recv|send"))
        return text_is_any(name, "recv") ? DIRECTION_RECEIVE : DIRECTION_SEND;
    return DIRECTION_ABSENT;
}

// An empty cell of the upper row repeats the one before it.
static void read_names(struct reading *reading, struct dstat_state *state,
                       const struct text_list *names)
{
    const char *group = "";
    for (size_t i = 0; i < names->count && state->columns.count < MAX_COLUMNS; i++) {
        if (i < state->groups.count && state->groups.items[i][0])
            group = state->groups.items[i];
        const enum direction direction = direction_of(group, bare_name(names->items[i]));
        if (text_is_any(names->items[i], "epoch"))
            state->epoch_position = i + 1;
        if (direction == DIRECTION_ABSENT)
            continue;
        const char *device = group + strlen("dsk/");
        LIST_PUSH(state->columns,
                  (struct dstat_column){i, text_is_any(device, "total") ? NULL : text_copy(device),
                                        direction});
    }
    text_list_free(&state->groups);
    state->line = reading->line;
}

static bool read_samples(struct dstat_state *state, const struct text_list *cells)
{
    bool any = false;
    for (size_t i = 0; i < state->columns.count; i++) {
        struct dstat_column *column = &state->columns.items[i];
        struct figure sample;
        const char *end = column->position < cells->count
                              ? scan_figure(cells->items[column->position], &sample)
                              : NULL;
        any |= end && !*end;
        if (!end || *end || state->rows < opening_rows(state))
            continue;
        column->sum += sample.value * unit_of(state, column->direction);
        intervals_follow(&column->series, (double)++column->samples, column->sum);
    }
    if (any && state->epoch_position && state->epoch_position <= cells->count) {
        state->last_epoch = scan_number(cells->items[state->epoch_position - 1]);
        if (state->rows == 0)
            state->first_epoch = state->last_epoch;
    }
    state->rows += any;
    return any;
}

static bool is_upper_header(const struct dstat_state *state, const struct text_list *cells)
{
    FOR_EACH (cell, *cells)
        if (((strncasecmp(cell, "dsk/", 4) == 0 || strncasecmp(cell, "net/", 4) == 0) &&
             !strpbrk(cell, " |")) ||
            (state->tool && text_is_any(cell, "total cpu usage|total usage|memory usage")))
            return true;
    return false;
}

static bool read_cells(struct reading *reading, struct dstat_state *state, struct text_list *cells)
{
    const char *first = cells->items[0];
    if (state->groups.count > 0 && is_rearranged(cells)) {
        import_skip(reading->import, reading->line, NULL, "dstat's columns were rearranged",
                    "Import the file as dstat wrote it.");
        text_list_free(&state->groups);
    } else if (state->groups.count > 0) {
        read_names(reading, state, cells);
    } else if (state->tool && cells->count > 1 && text_is_any(first, "Author:|Host:|Cmdline:")) {
        if (text_is_any(first, "Host:"))
            text_set(&state->host, "%s", cells->items[1]);
        else if (text_is_any(first, "Cmdline:"))
            read_command(state, cells->items[1]);
    } else if (is_upper_header(state, cells)) {
        reading_take(reading);
        end_table(reading->import, state);
        state->groups = *cells;
        *cells = (struct text_list){0};
    } else {
        return read_samples(state, cells);
    }
    return true;
}

static bool dstat_line(struct reading *reading, void *context, const char *line)
{
    struct dstat_state *state = context;
    if (read_title(reading, state, line))
        return true;
    const bool open = reading->owner == &dstat_importer;
    if (!*line || (!open && !text_has_any(line, "dsk/|net/")) || !strpbrk(line, ",;\t"))
        return false;
    struct text_list cells = {0};
    const char delimiter = csv_guess_delimiter(line);
    // A row may start with an empty cell, which looks like indentation.
    const bool taken = csv_split(delimiter == '\t' && *reading->raw != '>' ? reading->raw : line,
                                 delimiter, &cells) &&
                       read_cells(reading, state, &cells);
    text_list_free(&cells);
    return taken;
}

const struct importer dstat_importer = {sizeof(struct dstat_state), dstat_line, NULL, dstat_finish};
