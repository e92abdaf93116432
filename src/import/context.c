#include "import/context.h"

#include "base/text.h"
#include "import/text/scan.h"

#include <inttypes.h>
#include <string.h>

#define MOST_REMARKS 200
#define LINES_NAMED 4
#define LONGEST_QUOTE 200

static const struct {
    const char *id;
    enum severity severity;
    const char *claim;
} caveat_findings[] = {
    [CAVEAT_CACHED] = {"cached-figure", SEVERITY_WARNING, "may have measured the page cache"},
    [CAVEAT_PACED] = {"not-a-ceiling", SEVERITY_INFO, "gives no ceiling"},
    [CAVEAT_HOLLOW] = {"no-transfer", SEVERITY_WARNING, "counts data that was not moved"},
    [CAVEAT_PARTIAL] = {"partial-run", SEVERITY_WARNING, "covers only part of a run"},
    [CAVEAT_LOCAL] = {"loopback-figure", SEVERITY_INFO, "says nothing about a network"},
    [CAVEAT_ESTIMATE] = {"estimated-figure", SEVERITY_INFO, "is an estimate"},
};

void harvest_start(struct harvest *harvest, const char *file, struct error *error)
{
    *harvest = (struct harvest){.file = file, .result = result_new("import"), .error = error};
}

struct measurement *harvest_run(struct harvest *harvest, const char *tool, enum resource resource,
                                uint64_t line)
{
    if (harvest->runs.count == MOST_RUNS)
        harvest_refuse(harvest, line, "there are more than %d runs. Split the file.", MOST_RUNS);
    struct measurement *run = shape_append(&measurement_shape, &harvest->runs);
    run->resource = resource;
    run->scope = SCOPE_TOTAL;
    run->trust = TRUST_UNVERIFIED;
    run->source = shape_new(&source_shape);
    run->source->tool = text_copy(tool);
    run->source->file = text_copy(harvest->file);
    run->source->line = line;
    return run;
}

struct measurement *harvest_latest(const struct harvest *harvest)
{
    return harvest->runs.count ? harvest->runs.items[harvest->runs.count - 1] : NULL;
}

void harvest_doubt(struct harvest *harvest, struct measurement *run, const struct caveat *caveat)
{
    LIST_PUSH(harvest->doubts, (struct doubt){run, caveat});
}

void harvest_reassure(struct harvest *harvest, enum caveat_kind kind)
{
    const struct measurement *run = harvest_latest(harvest);
    struct doubt *doubts = harvest->doubts.items;
    for (size_t i = harvest->doubts.count; i > 0 && doubts[i - 1].run == run; i--)
        if (doubts[i - 1].caveat && doubts[i - 1].caveat->kind == kind)
            doubts[i - 1].caveat = NULL;
}

void harvest_warn(struct harvest *harvest, const char *id, uint64_t line, const char *advice,
                  const char *message, ...)
{
    if (++harvest->remarks > MOST_REMARKS)
        return;
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    result_note(harvest->result, SEVERITY_WARNING, id, harvest->file, advice,
                "%s, line %" PRIu64 ": %s", harvest->file, line, text);
    free(text);
}

void harvest_skip(struct harvest *harvest, uint64_t line, const char *name, const char *reason,
                  const char *advice)
{
    harvest_warn(harvest, "skipped-run", line, advice, "skipped %s%.*s%s: %s.", name ? "'" : "",
                 LONGEST_QUOTE, name ? name : "a run", name ? "'" : "", reason);
}

void harvest_refuse(struct harvest *harvest, uint64_t line, const char *message, ...)
{
    if (harvest->refused)
        return;
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    error_set(harvest->error, ERROR_REFUSED, "cannot read %s, line %" PRIu64 ": %s", harvest->file,
              line, text);
    harvest->refused = true;
    free(text);
}

void harvest_reject(struct harvest *harvest, uint64_t line, const char *message, ...)
{
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    harvest_warn(harvest, "skipped-run", line, NULL, "skipped a run: %s", text);
    if (harvest->rejection) {
        free(text);
        return;
    }
    harvest->rejection = text;
    harvest->rejection_line = line;
}

void harvest_withdraw(struct harvest *harvest)
{
    shape_free(&measurement_shape, harvest->runs.items[--harvest->runs.count]);
}

static void settle_rejection(struct harvest *harvest)
{
    bool from_tools = false;
    FOR_EACH (run, harvest->runs)
        from_tools |= !scan_is_any(run->source->tool, "table|notes");
    if (harvest->rejection && !from_tools)
        harvest_refuse(harvest, harvest->rejection_line, "%s", harvest->rejection);
    free(harvest->rejection);
}

struct place {
    struct measurement *run;
    size_t arrival;
};

static int by_line_then_arrival(const void *a, const void *b)
{
    const struct place *one = a;
    const struct place *other = b;
    if (one->run->source->line != other->run->source->line)
        return one->run->source->line < other->run->source->line ? -1 : 1;
    return one->arrival < other->arrival ? -1 : one->arrival > other->arrival;
}

static void sort_by_line(struct measurement **runs, size_t count)
{
    struct place *places = alloc_zeroed(count + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place){runs[i], i};
    qsort(places, count, sizeof *places, by_line_then_arrival);
    for (size_t i = 0; i < count; i++)
        runs[i] = places[i].run;
    free(places);
}

static void apply_caveat(struct measurement *run, const struct caveat *caveat)
{
    run->source->cached |= caveat->kind == CAVEAT_CACHED;
    run->source->paced |= caveat->kind == CAVEAT_PACED;
    if (caveat->kind == CAVEAT_HOLLOW)
        run->trust = TRUST_SUSPECT;
    text_append(&run->trust_evidence, "%sIt %s: %s.", run->trust_evidence ? " " : "",
                caveat_findings[caveat->kind].claim, caveat->reason);
}

// One finding for every run that has the caveat of doubt number `first`, which is then settled.
static void report_caveat(struct harvest *harvest, size_t first)
{
    const struct caveat *caveat = harvest->doubts.items[first].caveat;
    struct text_list cited = {0};
    char *lines = NULL;
    size_t line_count = 0;
    uint64_t last_line = 0;
    for (size_t i = first; i < harvest->doubts.count; i++) {
        struct doubt *doubt = &harvest->doubts.items[i];
        if (doubt->caveat != caveat || doubt->run->incomplete)
            continue;
        doubt->caveat = NULL;
        apply_caveat(doubt->run, caveat);
        text_list_add(&cited, doubt->run->id);
        if (doubt->run->source->line != last_line && ++line_count <= LINES_NAMED)
            text_append(&lines, "%s%" PRIu64, lines ? ", " : "", doubt->run->source->line);
        last_line = doubt->run->source->line;
    }
    if (line_count > LINES_NAMED)
        text_append(&lines, " and %zu more", line_count - LINES_NAMED);
    struct finding *finding = result_note(
        harvest->result, caveat_findings[caveat->kind].severity, caveat_findings[caveat->kind].id,
        harvest->file, caveat->advice, "%s, line%s %s: %s %s: %s.", harvest->file,
        plural((double)line_count), lines, cited.count > 1 ? "each figure" : "the figure",
        caveat_findings[caveat->kind].claim, caveat->reason);
    text_list_free(&finding->measurements);
    finding->measurements = cited;
    free(lines);
}

static void hand_over(struct harvest *harvest, struct measurement *run)
{
    result_add(harvest->result, run);
    run->source->unnamed = !run->name && run->resource == RESOURCE_APP;
    if (run->source->unnamed)
        run->name = text_format("%s:%" PRIu64, basename(harvest->file), run->source->line);
    if (!run->incomplete)
        return;
    harvest->result->complete = false;
    finding_cite(result_note(harvest->result, SEVERITY_FAILURE, "failed-run", harvest->file,
                             "It gives no figure. Mend the cause and run it again.",
                             "%s, line %" PRIu64 ": %s", harvest->file, run->source->line,
                             run->trust_evidence),
                 run);
}

static struct result *join_saved(struct harvest *harvest)
{
    struct result *result = harvest->result;
    if (harvest->saved.count == 1 && result->measurements.count + result->findings.count == 0) {
        result_free(result);
        result = harvest->saved.items[0];
    } else {
        FOR_EACH (saved, harvest->saved)
            result_absorb(result, saved);
    }
    free(harvest->saved.items);
    return result;
}

struct result *harvest_finish(struct harvest *harvest)
{
    struct result *result = harvest->result;
    settle_rejection(harvest);
    if (harvest->refused) {
        shape_free_list(&measurement_shape, &harvest->runs);
        free(harvest->doubts.items);
        shape_free_list(&result_shape, &harvest->saved);
        result_free(result);
        return NULL;
    }
    sort_by_line(harvest->runs.items, harvest->runs.count);
    FOR_EACH (run, harvest->runs)
        hand_over(harvest, run);
    for (size_t i = 0; i < harvest->doubts.count; i++)
        if (harvest->doubts.items[i].caveat && !harvest->doubts.items[i].run->incomplete)
            report_caveat(harvest, i);
    if (harvest->remarks > MOST_REMARKS)
        result_note(result, SEVERITY_WARNING, "skipped-run", harvest->file, NULL,
                    "%s has %zu more lines that were skipped or are in doubt.", harvest->file,
                    harvest->remarks - MOST_REMARKS);
    free(harvest->runs.items);
    free(harvest->doubts.items);
    return join_saved(harvest);
}

void run_recompute(struct measurement *run, double bytes, double seconds)
{
    run->bytes = bytes;
    run->seconds = seconds;
    if (!(seconds > 0) || !known(bytes))
        return;
    run->bytes_per_second = bytes / seconds;
    text_set(&run->source->basis, "bytes over time");
}

void run_printed(struct measurement *run, const char *start, const char *end, double rate)
{
    text_set(&run->source->printed, "%.*s", (int)MIN(end - start, LONGEST_QUOTE), start);
    run->source->printed_bytes_per_second = rate;
}

void run_believe_printed(struct measurement *run)
{
    run->bytes_per_second = run->source->printed_bytes_per_second;
    text_set(&run->source->basis, "the printed rate");
}

void run_fail(struct measurement *run, const char *words)
{
    run->incomplete = true;
    run->trust = TRUST_SUSPECT;
    run->bytes_per_second = run->ops_per_second = run->peak_ops_per_second = NAN;
    free(run->source->basis);
    run->source->basis = NULL;
    size_t length = strnlen(words, LONGEST_QUOTE);
    length -= length > 0 && words[length - 1] == '.';
    text_set(&run->trust_evidence, "The run failed: %.*s.", (int)length, words);
}
