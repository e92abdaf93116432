#include "import/text/durations.h"

#include "base/clock.h"
#include "base/text.h"
#include "import/importer.h"
#include "import/text/scan.h"

#include <string.h>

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
