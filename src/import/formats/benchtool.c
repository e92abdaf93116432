// Fedora BenchTool. The same words meant different things in its three generations:
//   A (2013)          "took T ms" is wall time, and 1 mb/s is 1,024,000 bytes a second.
//   B (to May 2014)   "executed in T ms" is the sum of the requests' times. MB/sec is MiB/s.
//   C                 as B, but it logs "Starting clock", and T is wall time.
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "import/importer.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <string.h>

#define GENERATION_A_UNIT 1024000.0
// Further from the rest of the log, a throughput line belongs to someone's notes.
#define NEAR_LINES 4

static const struct caveat summed_time = {
    CAVEAT_ESTIMATE, "this BenchTool gives no wall time, and assumes that every thread was busy",
    NULL};
static const struct caveat unread_body = {
    CAVEAT_HOLLOW, "BenchTool stops its clock when the headers of a read arrive",
    "Time a client that reads the whole body."};

// Zero is "not seen".
struct benchtool_state {
    uint64_t line, figure_line;
    char action[24];
    double actions, size, threads, nodes, milliseconds;
    bool size_is_exact, first_generation, clocked, condensed;
    char *printed, *failure;
    double printed_rate, per_thread_rate;
};

static void set_rate(struct import_context *import, const struct benchtool_state *state,
                     struct measurement *run)
{
    const double unit = state->first_generation ? GENERATION_A_UNIT : (double)MIB;
    double threads = state->threads;
    if (!threads && state->per_thread_rate > 0)
        threads = round(state->printed_rate / state->per_thread_rate);
    run->threads = setting_of(threads);
    const bool wall = state->first_generation || state->clocked;
    const double seconds = state->milliseconds / 1000 / (wall ? 1 : fmax(threads, 1));
    if (seconds > 0 && state->actions > 0) {
        run->seconds = seconds;
        run->ops_per_second = state->actions / seconds;
    }
    if (!wall && threads > 1)
        import_doubt(import, run, &summed_time);
    // For other actions, BenchTool prints a rate of bytes that were never sent.
    if (!text_is_any(state->action, "|ingest|read|update"))
        return;
    if (state->printed)
        run_printed(run, state->printed, strchr(state->printed, '\0'), state->printed_rate * unit);
    if (state->size > 0 && known(run->seconds))
        run_recompute(run, state->actions * state->size, seconds);
    else if (state->printed)
        run_believe_printed(run);
    if (text_equal(state->action, "read"))
        import_doubt(import, run, &unread_body);
}

static void benchtool_finish(struct reading *reading, void *context)
{
    struct benchtool_state *state = context;
    if (state->figure_line || state->failure) {
        struct measurement *run =
            import_add_run(reading->import, "benchtool", RESOURCE_APP,
                           state->figure_line ? state->figure_line : state->line);
        run->test = text_copy(state->action[0] ? state->action : "run");
        run->objects = setting_of(state->actions);
        run->ops = state->actions > 0 ? state->actions : NAN;
        run->object_bytes = setting_of(state->size);
        run->nodes = setting_of(state->nodes);
        set_rate(reading->import, state, run);
        if (state->failure)
            run_fail(run, state->failure);
    } else if (state->actions > 0) {
        import_skip(reading->import, state->line, NULL, "BenchTool's result is missing",
                    "Copy all the output.");
    }
    free(state->printed);
    free(state->failure);
    *state = (struct benchtool_state){0};
}

// The first generation takes URL [USER PASSWORD] COUNT SIZE [THREADS], and later ones take flags.
// Since it may hold a password, the command itself is not kept.
static void read_command(const struct reading *reading, struct benchtool_state *state)
{
    const struct shell_step *java = shell_step(&reading->command, "java", 0);
    if (!java || !strcasestr(reading->command.text, "bench") ||
        (reading_command_is_spent(reading) && !reading->command.loops))
        return;
    const double size = scan_scaled(shell_word_after(java, "-s"), 1024);
    if (known(size)) {
        state->size = size;
        state->size_is_exact = true;
    }
    double *const positions[] = {&state->actions, &state->size, &state->threads};
    size_t found = 0;
    for (size_t i = 1; i < java->words.count && strstr(reading->command.text, "BenchToolFC"); i++) {
        const char *word = java->words.items[i];
        if (found < COUNT_OF(positions) && *word && !word[strspn(word, DIGITS)])
            *positions[found++] = fmax(scan_number(word), 0);
    }
}

static void take(struct reading *reading, struct benchtool_state *state, bool starts_run)
{
    reading_take(reading);
    if (starts_run)
        benchtool_finish(reading, state);
    if (state->line)
        return;
    state->line = reading->line;
    read_command(reading, state);
}

static void set_action(struct benchtool_state *state, const char *at)
{
    at = scan_spaces(at);
    memset(state->action, 0, sizeof state->action);
    for (size_t i = 0;
         i + 1 < sizeof state->action && (isalpha((unsigned char)at[i]) || at[i] == '_'); i++)
        state->action[i] = (char)tolower((unsigned char)at[i]);
}

// The lines before the clock starts.
static bool read_setup(struct reading *reading, struct benchtool_state *state, const char *line)
{
    struct figure count;
    struct figure size;
    const char *action = scan_figure(scan_past(line, "Running "), &count);
    const char *unit = scan_figure(scan_past(action, "with a binary size of "), &size);
    const char *exact = scan_past(
        line, strstr(line, "datastreams with size ") ? "with size " : "with datastream size ");
    const double nodes = fmax(scan_number(scan_past(line, "The Fedora cluster has ")),
                              scan_number(scan_past(line, "Initial cluster size is ")));
    if (unit) {
        take(reading, state, state->figure_line || state->failure || state->action[0]);
        set_action(state, action);
        state->actions = count.value;
        state->threads = fmax(scan_number(scan_past(unit, "using ")), 0);
        const double worth = pow(1024, prefix_power(*scan_spaces(unit)));
        if (!state->size_is_exact || fabs(state->size / worth - size.value) > size.step)
            state->size = size.value * worth;
    } else if (known(scan_number(exact))) {
        take(reading, state, state->figure_line || state->failure);
        state->size = scan_number(exact);
        state->size_is_exact = true;
        if (strstr(line, "reading ") || strstr(line, "updating "))
            set_action(state, strstr(line, "reading ") ? "read" : "update");
    } else if (strstr(line, "Found Fedora ")) {
        take(reading, state, state->line);
    } else if (known(nodes)) {
        take(reading, state, state->figure_line && !strstr(line, "after the"));
        state->nodes = state->nodes > 0 ? state->nodes : nodes;
    } else if (strstr(line, "Starting clock now") || strstr(line, "Stopping clock")) {
        take(reading, state, state->figure_line);
        state->clocked = true;
    } else {
        return false;
    }
    return true;
}

static bool read_time(struct reading *reading, struct benchtool_state *state, const char *line)
{
    struct figure count;
    const char *action = scan_figure(scan_past(line, "Completed "), &count);
    double milliseconds = scan_number(scan_past(action, "action(s) executed in "));
    const bool later_generation = known(milliseconds);
    if (!later_generation) {
        const char *files = scan_figure(scan_past(line, " of "), &count);
        if (scan_word(files, "files took") && text_has_any(line, "Complete |Ingest of"))
            action = strstr(line, "Complete ") ? scan_past(line, "Complete ") : "ingest";
        else if (scan_word(scan_figure(scan_past(line, "Processing "), &count), "objects took"))
            action = NULL;
        else
            return false;
        milliseconds = scan_number(scan_past(line, " took "));
    }
    if (!known(milliseconds))
        return false;
    take(reading, state, state->milliseconds > 0);
    if (action)
        set_action(state, action);
    state->first_generation = !later_generation;
    state->actions = count.value;
    state->milliseconds = milliseconds;
    state->figure_line = reading->line;
    return true;
}

// "100 52428800 7 INGEST 676016 1.05 no-tx" has the exact size.
static bool read_condensed(struct reading *reading, struct benchtool_state *state, const char *line)
{
    if (!strstr(line, "no-tx") && !strstr(line, " tx "))
        return false;
    struct text_list words = {0};
    text_split(line, " \t", &words);
    size_t end = 6;
    while (end < words.count && !text_is_any(words.items[end], "tx|no-tx"))
        end++;
    char *const *word = end < words.count ? words.items + end - 6 : NULL;
    const bool is_condensed = word && isupper((unsigned char)*word[3]) &&
                              known(scan_number(word[0]) + scan_number(word[1]) +
                                    scan_number(word[2]) + scan_number(word[4]));
    if (is_condensed) {
        take(reading, state, state->condensed);
        state->condensed = true;
        set_action(state, word[3]);
        state->actions = scan_number(word[0]);
        state->size = scan_number(word[1]);
        state->threads = scan_number(word[2]);
        if (!state->figure_line) {
            state->milliseconds = scan_number(word[4]);
            state->figure_line = reading->line;
        }
    }
    text_list_free(&words);
    return is_condensed;
}

static bool read_throughput(struct reading *reading, struct benchtool_state *state,
                            const char *line)
{
    const char *rate = scan_past(line, "hroughput was ");
    rate = scan_spaces(rate ? rate : scan_past(line, "Avg. throughput:"));
    const double per_thread = scan_number(scan_past(line, "Throughput per thread was "));
    if (known(per_thread))
        state->per_thread_rate = per_thread;
    const bool is_far = state->figure_line && reading->line - reading->owner_line > NEAR_LINES;
    if (!known(scan_number(rate)) || strstr(line, "/thread") || state->printed || is_far)
        return known(per_thread);
    text_set(&state->printed, "%s", rate);
    state->printed_rate = scan_number(rate);
    if (!state->figure_line)
        state->figure_line = reading->line;
    return true;
}

static bool benchtool_line(struct reading *reading, void *context, const char *line)
{
    struct benchtool_state *state = context;
    if (read_setup(reading, state, line) || read_time(reading, state, line) ||
        read_condensed(reading, state, line))
        return true;
    const bool unreachable = strstr(line, "Unable to connect to a Fedora");
    if (unreachable || strstr(line, "Error while getting results from worker") ||
        (state->line && strstr(line, "Unable to prepare"))) {
        take(reading, state, unreachable || state->printed);
        if (!state->failure)
            state->failure =
                text_copy(strstr(line, unreachable || strstr(line, "Unable") ? "Unable" : "Error"));
        return true;
    }
    // Such a line is BenchTool's only within a run; alone, it is someone's note.
    return state->line && read_throughput(reading, state, line);
}

const struct importer benchtool_importer = {sizeof(struct benchtool_state), benchtool_line, NULL,
                                            benchtool_finish};

// Its durations.log has the milliseconds of one request on each line, and nothing else.
struct durations_state {
    struct histogram *histogram; // NULL when no log is open
    uint64_t line;
    bool named; // by a command such as `cat durations.log`
};

// The log may hold more lines than the run has actions, since transactions are requests too.
static bool belongs_to(double requests, const struct measurement *run, bool exactly)
{
    return run && run->source && text_equal(run->source->tool, "benchtool") &&
           test_of(run) != TEST_DURATIONS && run->histogram.count.count == 0 &&
           (exactly ? requests == run->ops : requests >= run->ops);
}

static void durations_finish(struct reading *reading, void *context)
{
    struct durations_state *state = context;
    const double requests = state->histogram ? (double)histogram_count(state->histogram) : 0;
    if (requests >= (state->named ? 1 : 2)) {
        struct measurement *run = import_latest(reading->import);
        if (!belongs_to(requests, run, false)) {
            run = import_add_run(reading->import, "benchtool", RESOURCE_APP, state->line);
            run->test = text_copy(test_names[TEST_DURATIONS]);
            run->ops = requests;
        }
        latency_from_histogram(&run->latency_ns, state->histogram);
        distribution_from_histogram(&run->histogram, state->histogram);
    }
    free(state->histogram);
    state->histogram = NULL;
}

static bool durations_line(struct reading *reading, void *context, const char *line)
{
    struct durations_state *state = context;
    const size_t digits = strspn(line, DIGITS);
    if (!*line || text_starts(line, "```"))
        return false;
    if (line[digits] || digits > 9) {
        // Numbers that run on into other text were something else.
        if (state->histogram && !state->named && !reading_at_command(reading))
            memset(state->histogram, 0, sizeof *state->histogram);
        durations_finish(reading, state);
        return false;
    }
    if (!state->histogram) {
        state->named = reading->line == reading->command_line + 1 &&
                       text_has_any(reading->command.text, "durations.log|ingest.log");
        if (!state->named && !reading->first)
            return false;
        reading_take(reading);
        state->histogram = alloc_zeroed(1, sizeof *state->histogram);
        state->line = reading->line;
    }
    histogram_add(state->histogram, strtoull(line, NULL, 10) * NS_PER_MS, 1);
    return true;
}

const struct importer durations_importer = {sizeof(struct durations_state), durations_line, NULL,
                                            durations_finish};

// The last fitting run of the nearest file, looking back first.
static struct measurement *find_run(struct result **results, size_t count, size_t log, bool exactly)
{
    const double requests = results[log]->measurements.items[0]->ops;
    for (size_t step = 1; step < count; step++) {
        const struct result *result = results[step <= log ? log - step : step];
        for (size_t i = result->measurements.count; i > 0; i--)
            if (belongs_to(requests, result->measurements.items[i - 1], exactly))
                return result->measurements.items[i - 1];
    }
    return NULL;
}

void durations_join(struct result **results, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (results[i]->measurements.count != 1 ||
            test_of(results[i]->measurements.items[0]) != TEST_DURATIONS)
            continue;
        struct measurement *log = results[i]->measurements.items[0];
        struct measurement *run = find_run(results, count, i, true);
        if (!run && !(run = find_run(results, count, i, false)))
            continue;
        const struct distribution empty = run->histogram;
        run->latency_ns = log->latency_ns;
        run->histogram = log->histogram;
        log->histogram = empty;
        schema_free_list(&measurement_schema, &results[i]->measurements);
    }
}
