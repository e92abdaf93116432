// dd: GNU in any language, BusyBox, toybox and BSD.
#include "import/formats/dd/dd.h"

#include "base/text.h"
#include "import/importer.h"

#include <string.h>

#define LONGEST_WRAPPED 120

static const struct caveat unknown_flags = {
    CAVEAT_CACHED, "dd's command line is not shown, so nothing proves that it waited for the disk",
    "Paste the command too, or measure with 'ioceil disk'."};
static const struct caveat only_progress = {
    CAVEAT_PARTIAL, "it is a progress line, and dd's last line is missing", "Copy all the output."};

struct dd_state {
    uint64_t command_line; // of the command whose runs are being counted
    size_t runs_of_command;
    uint64_t last_run_line;
    bool last_run_ended; // with a message, so it was no interim report

    char *message; // the error before the statistics
    enum dd_message message_kind;
    uint64_t message_line;
    size_t record_lines;
    uint64_t records_line;
    double whole_records, partial_records;

    // Statistics that no records came before: a progress line, or a line pasted alone.
    char *loose;
    uint64_t loose_line;
    bool loose_is_progress;

    // What may be the first half of statistics that mail or a narrow terminal wrapped.
    char wrapped[LONGEST_WRAPPED + 1];
    uint64_t wrapped_line;
};

static void forget_lines(struct dd_state *state)
{
    free(state->message);
    free(state->loose);
    state->message = state->loose = NULL;
    state->message_kind = DD_NO_MESSAGE;
    state->record_lines = 0;
}

// The step that the next run belongs to, unless the output shows that it cannot be that one.
static const struct shell_step *next_step(const struct reading *reading, struct dd_state *state,
                                          double bytes)
{
    if (state->command_line != reading->command_line)
        state->runs_of_command = 0;
    state->command_line = reading->command_line;
    const struct shell_step *step = dd_step(&reading->command, state->runs_of_command++);
    return bytes > dd_max_bytes(step) ? NULL : step;
}

static struct measurement *add_run(struct reading *reading, struct dd_state *state, uint64_t line,
                                   double bytes)
{
    const struct shell_step *step = next_step(reading, state, bytes);
    struct measurement *run = import_add_run(reading->import, "dd", RESOURCE_DISK, line);
    run->test = text_copy("copy");
    if (step)
        dd_describe(reading->import, &reading->command, step,
                    reading->cache_drop_line > state->last_run_line, run);
    else
        import_doubt(reading->import, run, &unknown_flags);
    if (!step && state->message && dd_message_direction(state->message)) {
        char *path = dd_message_path(state->message);
        dd_set_path(run, dd_message_direction(state->message), path);
        free(path);
    }
    if (!run->block_bytes && state->record_lines && state->partial_records == 0)
        run->block_bytes = setting_of(bytes / state->whole_records);
    reading->run_step = step;
    state->last_run_line = line;
    state->last_run_ended = state->message;
    return run;
}

static void set_rate(struct measurement *run, const struct dd_statistics *statistics)
{
    run_recompute(run, statistics->bytes, statistics->seconds.value);
    run_printed(run, statistics->rate_start, statistics->rate_end, statistics->rate.value);
    const double time_digits = floor(log10(statistics->seconds.value / statistics->seconds.step));
    const double rate_digits = floor(log10(statistics->rate.value / statistics->rate.step));
    if (rate_digits > time_digits)
        run_believe_printed(run);
}

static void add_statistics(struct reading *reading, struct dd_state *state, const char *text,
                           uint64_t line)
{
    struct dd_statistics statistics;
    if (!dd_read_statistics(text, &statistics))
        return;
    struct measurement *run = add_run(reading, state, line, statistics.bytes);
    set_rate(run, &statistics);
    if (state->message_kind == DD_ERROR || (state->message_kind == DD_FULL && run->bytes == 0))
        run_fail(run, state->message);
    else if (!(run->bytes > 0 && run->bytes_per_second > 0))
        run_fail(run, "dd copied nothing");
    if (text == state->loose && state->loose_is_progress)
        import_doubt(reading->import, run, &only_progress);
}

static void dd_finish(struct reading *reading, void *context)
{
    struct dd_state *state = context;
    if (state->loose) {
        add_statistics(reading, state, state->loose, state->loose_line);
    } else if (state->message_kind == DD_ERROR) {
        run_fail(add_run(reading, state, state->message_line, NAN), state->message);
    } else if (state->record_lines >= 2 && reading->offered == &time_importer) {
        // Some builds print no statistics; `time` will give this run its rate.
        struct measurement *run = add_run(reading, state, state->records_line, NAN);
        if (run->block_bytes && state->partial_records <= 1)
            run->bytes = state->whole_records * (double)run->block_bytes;
        if (reading->transfer_bytes && !known(run->bytes))
            run->bytes = (double)reading->transfer_bytes;
    } else if (state->record_lines >= 2) {
        next_step(reading, state, NAN);
        import_skip(reading->import, state->records_line, NULL, "dd printed no time",
                    "Run it under `time`, and paste both outputs.");
    }
    forget_lines(state);
}

// Whether the loose line was only a stage on the way to these statistics.
static bool continues(const struct dd_state *state, const struct dd_statistics *later)
{
    struct dd_statistics earlier;
    return state->loose && dd_read_statistics(state->loose, &earlier) &&
           later->bytes >= earlier.bytes &&
           later->seconds.value + earlier.seconds.step > earlier.seconds.value &&
           (state->loose_is_progress || (state->record_lines && later->bytes > earlier.bytes));
}

// After SIGUSR1, dd prints all its lines and goes on.
static bool is_interim(const struct reading *reading, const struct dd_state *state,
                       const struct dd_statistics *later)
{
    const struct measurement *run = import_latest(reading->import);
    return run && run->source->line == state->last_run_line && !run->incomplete &&
           state->message_kind != DD_ERROR && !state->last_run_ended &&
           reading->prose_line < state->last_run_line && reading->run_step &&
           state->command_line == reading->command_line &&
           !dd_step(&reading->command, state->runs_of_command) && later->bytes > run->bytes &&
           later->seconds.value > run->seconds && !(later->bytes > dd_max_bytes(reading->run_step));
}

static void take_statistics(struct reading *reading, struct dd_state *state, const char *line,
                            const struct dd_statistics *statistics)
{
    if (state->loose && !continues(state, statistics))
        add_statistics(reading, state, state->loose, state->loose_line);
    free(state->loose);
    state->loose = NULL;
    if (state->record_lines == 0 && !state->message) {
        // Progress comes once a second.
        const double seconds = statistics->seconds.value;
        state->loose = text_copy(line);
        state->loose_line = reading->line;
        state->loose_is_progress =
            seconds >= 1 && (statistics->seconds.step >= 1 ||
                             (shell_value(dd_step(&reading->command, 0), "status=p") &&
                              seconds - floor(seconds) < 0.05));
        return;
    }
    if (is_interim(reading, state, statistics)) {
        struct measurement *run = import_latest(reading->import);
        set_rate(run, statistics);
        run->source->line = state->last_run_line = reading->line;
    } else {
        add_statistics(reading, state, line, reading->line);
    }
    forget_lines(state);
}

static bool read_wrapped(struct reading *reading, struct dd_state *state, const char *line)
{
    if (!state->wrapped_line || reading->line != state->wrapped_line + 1) {
        const bool may_start = is_digit(*line) && strlen(line) <= LONGEST_WRAPPED &&
                               (state->record_lines == 2 || strstr(line, " copied,"));
        if (may_start) {
            memcpy(state->wrapped, line, strlen(line) + 1);
            state->wrapped_line = reading->line;
        }
        return false;
    }
    struct dd_statistics statistics;
    char *whole = text_format("%s %s", state->wrapped, line);
    const bool read = dd_read_statistics(whole, &statistics);
    if (read) {
        reading_take(reading);
        take_statistics(reading, state, whole, &statistics);
    }
    free(whole);
    return read;
}

static bool dd_line(struct reading *reading, void *context, const char *line)
{
    struct dd_state *state = context;
    struct dd_statistics statistics;
    double whole;
    double partial;
    const enum dd_message kind = dd_read_message(line);
    if (kind != DD_NO_MESSAGE) {
        reading_take(reading);
        if (kind > state->message_kind && kind != DD_WARNING) {
            text_set(&state->message, "%s", line);
            state->message_kind = kind;
            state->message_line = reading->line;
        }
    } else if (dd_read_statistics(line, &statistics)) {
        reading_take(reading);
        take_statistics(reading, state, line, &statistics);
    } else if (dd_read_records(line, &whole, &partial)) {
        reading_take(reading);
        if (state->record_lines == 2)
            dd_finish(reading, state);
        state->record_lines++;
        state->records_line = reading->line;
        state->whole_records = whole;
        state->partial_records = partial;
    } else if (!read_wrapped(reading, state, line)) {
        // BSD's Ctrl-T, before an interim report.
        return text_starts(line, "load: ") && strstr(line, "cmd: dd");
    }
    return true;
}

const struct importer dd_importer = {sizeof(struct dd_state), dd_line, NULL, dd_finish,
                                     .ends_at_command = true};
