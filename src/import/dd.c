// dd: GNU in any language, BusyBox, toybox and BSD.
#include "base/text.h"
#include "import/dd_output.h"
#include "import/importer.h"

#include <string.h>

#define PROGRAMS "dd|gdd"
#define ENDLESS "/dev/zero|/dev/urandom|/dev/random"
#define NETWORK_PIPES "nc|ncat|netcat|socat|ssh"
#define DEFAULT_BLOCK 512

static const struct caveat unknown_flags = {
    CAVEAT_CACHED, "dd's command line is not shown, so nothing proves that it waited for the disk",
    "Paste the command too, or measure with 'ioceil disk'."};
static const struct caveat unsynced_write = {
    CAVEAT_CACHED, "dd's clock stopped before the data had to reach the disk",
    "Add conv=fdatasync or oflag=direct, or measure with 'ioceil disk'."};
static const struct caveat buffered_read = {CAVEAT_CACHED, "dd read through the cache",
                                            "Add iflag=direct, or measure with 'ioceil disk'."};
static const struct caveat no_device = {CAVEAT_HOLLOW, "dd copied from memory to /dev/null", NULL};
static const struct caveat one_of_many = {CAVEAT_PACED,
                                          "several dd ran at once, so each got only a share",
                                          "Add up their rates, or measure with 'ioceil disk'."};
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
};

static bool has_flag(const struct shell_step *step, const char *operand, const char *flags)
{
    bool found = false;
    for (size_t i = 1; i < step->words.count && !found; i++) {
        if (!text_starts(step->words.items[i], operand))
            continue;
        struct text_list given = {0};
        text_split(step->words.items[i] + strlen(operand), ",", &given);
        FOR_EACH (flag, given)
            found |= scan_is_any(flag, flags);
        text_list_free(&given);
    }
    return found;
}

static double block_of(const struct shell_step *step)
{
    const char *size = shell_value(step, "bs=");
    if (!size)
        size = shell_value(step, "obs=");
    return size ? dd_operand_number(size) : DEFAULT_BLOCK;
}

static const char *end_of(const struct shell_step *step, const char *operand, const char *redirect)
{
    const char *path = shell_value(step, operand);
    return path ? path : shell_word_after(step, redirect);
}

static void set_path(struct measurement *run, enum direction direction, const char *path)
{
    run->direction = direction;
    text_set(&run->test, "seq-%s", direction_names[direction]);
    free(run->target);
    run->target = text_copy(path);
}

// Returns the doubt that the command leaves, or NULL.
static const struct caveat *describe(const struct reading *reading, const struct dd_state *state,
                                     const struct shell_step *step, struct measurement *run)
{
    const char *input = end_of(step, "if=", "<");
    const char *output = end_of(step, "of=", ">");
    const bool sends = step->piped &&
                       step + 1 < reading->command.steps.items + reading->command.steps.count &&
                       shell_runs(step + 1, NETWORK_PIPES);
    const bool receives = step > reading->command.steps.items && step[-1].piped &&
                          shell_runs(step - 1, NETWORK_PIPES) && text_equal(output, "/dev/null");
    run->block_bytes = setting_of(block_of(step));
    run->depth = 1;
    if (sends || receives) {
        run->resource = RESOURCE_NET;
        run->direction = sends ? DIRECTION_SEND : DIRECTION_RECEIVE;
        run->depth = 0;
        text_set(&run->test, "stream");
        return NULL;
    }
    if (output && !scan_is_any(output, "/dev/null|/dev/zero")) {
        set_path(run, DIRECTION_WRITE, output);
        const bool waits = has_flag(step, "oflag=", "direct|dsync|sync|fsync") ||
                           has_flag(step, "conv=", "fsync|fdatasync") ||
                           text_starts(output, "/dev/rdisk");
        return waits ? NULL : &unsynced_write;
    }
    if (!input || scan_is_any(input, ENDLESS)) {
        run->resource = RESOURCE_SYSTEM;
        return input && output ? &no_device : NULL;
    }
    set_path(run, DIRECTION_READ, input);
    const bool cold = reading->cache_drop_line > state->last_run_line;
    return cold || has_flag(step, "iflag=", "direct") || text_starts(input, "/dev/rdisk")
               ? NULL
               : &buffered_read;
}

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
    const struct shell_step *step =
        shell_step(&reading->command, PROGRAMS, state->runs_of_command++);
    const double most = dd_operand_number(shell_value(step, "count=")) * block_of(step);
    return bytes > most && !shell_value(step, "ibs=") ? NULL : step;
}

static bool run_side_by_side(const struct shell_line *command)
{
    bool behind = false;
    FOR_EACH (step, command->steps) {
        if (!shell_runs(&step, PROGRAMS))
            continue;
        if (behind || (step.background && step.repeats))
            return true;
        behind = step.background;
    }
    return false;
}

static struct measurement *add_run(struct reading *reading, struct dd_state *state, uint64_t line,
                                   double bytes)
{
    const struct shell_step *step = next_step(reading, state, bytes);
    struct measurement *run = harvest_run(reading->harvest, "dd", RESOURCE_DISK, line);
    const struct caveat *caveat = &unknown_flags;
    run->test = text_copy("copy");
    if (step) {
        run->source->command = text_copy(reading->command.text);
        caveat = describe(reading, state, step, run);
        if (run_side_by_side(&reading->command))
            harvest_doubt(reading->harvest, run, &one_of_many);
    } else if (state->message && dd_message_direction(state->message)) {
        char *path = dd_message_path(state->message);
        set_path(run, dd_message_direction(state->message), path);
        free(path);
    }
    if (!step && state->record_lines && state->partial_records == 0)
        run->block_bytes = setting_of(bytes / state->whole_records);
    if (caveat)
        harvest_doubt(reading->harvest, run, caveat);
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
        harvest_doubt(reading->harvest, run, &only_progress);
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
        harvest_skip(reading->harvest, state->records_line, NULL, "dd printed no time",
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
    const struct measurement *run = harvest_latest(reading->harvest);
    return run && run->source->line == state->last_run_line && !run->incomplete &&
           state->message_kind != DD_ERROR && !state->last_run_ended &&
           reading->prose_line < state->last_run_line && reading->run_step &&
           state->command_line == reading->command_line &&
           !shell_step(&reading->command, PROGRAMS, state->runs_of_command) &&
           later->bytes > run->bytes && later->seconds.value > run->seconds &&
           !(later->bytes > dd_operand_number(shell_value(reading->run_step, "count=")) *
                                block_of(reading->run_step));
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
                             (shell_value(shell_step(&reading->command, PROGRAMS, 0), "status=p") &&
                              seconds - floor(seconds) < 0.05));
        return;
    }
    if (is_interim(reading, state, statistics)) {
        struct measurement *run = harvest_latest(reading->harvest);
        set_rate(run, statistics);
        run->source->line = state->last_run_line = reading->line;
    } else {
        add_statistics(reading, state, line, reading->line);
    }
    forget_lines(state);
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
    } else {
        // BSD's Ctrl-T, before an interim report.
        return text_starts(line, "load: ") && strstr(line, "cmd: dd");
    }
    return true;
}

const struct importer dd_importer = {sizeof(struct dd_state), dd_line, NULL, dd_finish,
                                     .ends_at_command = true};
