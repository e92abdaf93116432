#include "import/context.h"

#include "base/text.h"
#include "import/text/paste.h"
#include "import/text/scan.h"
#include "stats/summary.h"

#include <inttypes.h>
#include <string.h>

#define MAX_REMARKS 200
#define LINES_NAMED 4
#define UNREAD_LINES_NAMED 20
#define LONGEST_QUOTE 200
// An interval far longer than the first is a gap in the log, and would be drawn as invented rates.
#define LONGEST_GAP 16
#define SHORTEST_INTERVAL 0.005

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

void import_start(struct import_context *import, const char *file, struct error *error)
{
    *import = (struct import_context){.file = file, .result = result_new("import"), .error = error};
}

struct measurement *import_add_run(struct import_context *import, const char *tool,
                                   enum resource resource, uint64_t line)
{
    if (import->runs.count == MAX_RUNS)
        import_refuse(import, line, "there are more than %d runs. Split the file.", MAX_RUNS);
    struct measurement *run = schema_append(&measurement_schema, &import->runs);
    run->resource = resource;
    run->scope = SCOPE_TOTAL;
    run->trust = TRUST_UNVERIFIED;
    run->source = schema_new(&source_schema);
    run->source->tool = text_copy(tool);
    run->source->file = text_copy(import->file);
    run->source->line = line;
    return run;
}

struct measurement *import_latest(const struct import_context *import)
{
    return import->runs.count ? import->runs.items[import->runs.count - 1] : NULL;
}

void import_doubt(struct import_context *import, struct measurement *run,
                  const struct caveat *caveat)
{
    LIST_PUSH(import->doubts, (struct doubt){run, caveat});
}

void import_reassure(struct import_context *import, enum caveat_kind kind)
{
    const struct measurement *run = import_latest(import);
    struct doubt *doubts = import->doubts.items;
    for (size_t i = import->doubts.count; i > 0 && doubts[i - 1].run == run; i--)
        if (doubts[i - 1].caveat && doubts[i - 1].caveat->kind == kind)
            doubts[i - 1].caveat = NULL;
}

void import_enter_directory(struct import_context *import, uint64_t line, const char *directory)
{
    LIST_PUSH(import->directories, {line, text_copy(directory)});
}

void import_pass_over(struct import_context *import, uint64_t line, const char *text)
{
    struct number_list *lines = &import->unread_lines;
    char *rate = paste_find_rate(text);
    if (rate && !(lines->count && lines->items[lines->count - 1] == (double)line))
        LIST_PUSH(*lines, (double)line);
    if (import->unread_rate)
        free(rate);
    else
        import->unread_rate = rate;
}

void import_warn(struct import_context *import, const char *id, uint64_t line, const char *advice,
                 const char *message, ...)
{
    if (++import->remarks > MAX_REMARKS)
        return;
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    result_note(import->result, SEVERITY_WARNING, id, import->file, advice,
                "%s, line %" PRIu64 ": %s", import->file, line, text);
    free(text);
}

void import_skip(struct import_context *import, uint64_t line, const char *name, const char *reason,
                 const char *advice)
{
    import_warn(import, "skipped-run", line, advice, "skipped %s%.*s%s: %s.", name ? "'" : "",
                LONGEST_QUOTE, name ? name : "a run", name ? "'" : "", reason);
}

void import_refuse(struct import_context *import, uint64_t line, const char *message, ...)
{
    if (import->refused)
        return;
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    error_set(import->error, ERROR_REFUSED, "cannot read %s, line %" PRIu64 ": %s", import->file,
              line, text);
    import->refused = true;
    free(text);
}

void import_reject(struct import_context *import, uint64_t line, const char *message, ...)
{
    va_list arguments;
    va_start(arguments, message);
    char *text = text_vformat(message, arguments);
    va_end(arguments);
    import_warn(import, "skipped-run", line, NULL, "skipped a run: %s", text);
    if (import->rejection) {
        free(text);
        return;
    }
    import->rejection = text;
    import->rejection_line = line;
}

void import_withdraw(struct import_context *import)
{
    schema_free(&measurement_schema, import->runs.items[--import->runs.count]);
}

static void settle_rejection(struct import_context *import)
{
    bool from_tools = false;
    FOR_EACH (run, import->runs)
        from_tools |= !text_is_any(run->source->tool, "table|notes");
    if (import->rejection && !from_tools)
        import_refuse(import, import->rejection_line, "%s", import->rejection);
    free(import->rejection);
}

struct source_place {
    struct measurement *run;
    size_t arrival;
};

static int by_line_then_arrival(const void *a, const void *b)
{
    const struct source_place *one = a;
    const struct source_place *other = b;
    if (one->run->source->line != other->run->source->line)
        return one->run->source->line < other->run->source->line ? -1 : 1;
    return one->arrival < other->arrival ? -1 : one->arrival > other->arrival;
}

static void sort_by_line(struct measurement **runs, size_t count)
{
    struct source_place *places = alloc_zeroed(count + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct source_place){runs[i], i};
    qsort(places, count, sizeof *places, by_line_then_arrival);
    for (size_t i = 0; i < count; i++)
        runs[i] = places[i].run;
    free(places);
}

static void resolve_path(char **path, const char *directory)
{
    static const char *const here[] = {"$PWD/", "${PWD}/", "./"};
    const char *rest = *path;
    for (size_t i = 0; i < COUNT_OF(here); i++)
        rest += text_starts(rest, here[i]) ? strlen(here[i]) : 0;
    if (!directory || (*rest && strchr("/~$\\", *rest)) || strchr(rest, ':'))
        return;
    const bool itself = text_is_any(rest, "|.");
    const bool joins = !itself && directory[strlen(directory) - 1] != '/';
    text_set(path, "%s%s%s", directory, joins ? "/" : "", itself ? "" : rest);
}

// The runs are in the order of their lines.
static void resolve_paths(struct import_context *import)
{
    size_t next = 0;
    const char *directory = NULL;
    FOR_EACH (run, import->runs) {
        while (next < import->directories.count &&
               import->directories.items[next].line <= run->source->line)
            directory = import->directories.items[next++].directory;
        if (run->resource == RESOURCE_DISK && run->target)
            resolve_path(&run->target, directory);
    }
}

static void report_unread(struct import_context *import)
{
    struct number_list *lines = &import->unread_lines;
    if (lines->count == 0)
        return;
    qsort(lines->items, lines->count, sizeof *lines->items, compare_numbers);
    char *named = NULL;
    for (size_t i = 0; i < MIN(lines->count, UNREAD_LINES_NAMED); i++)
        text_append(&named, "%s%.0f", i ? ", " : "", lines->items[i]);
    if (lines->count > UNREAD_LINES_NAMED)
        text_append(&named, " and %zu more", lines->count - UNREAD_LINES_NAMED);
    result_note(import->result, SEVERITY_WARNING, "unread-rate", import->file,
                "If it matters, give it to 'ioceil explain' with --app-rate, --disk or --net, as "
                "in --app-rate 12MB/s.",
                "%s, line%s %s: %s '%s' was not read, since it is in no format that ioceil knows.",
                import->file, plural((double)lines->count), named,
                lines->count > 1 ? "a rate such as" : "the rate", import->unread_rate);
    free(named);
}

static void forget_context(struct import_context *import)
{
    FOR_EACH (change, import->directories)
        free(change.directory);
    free(import->directories.items);
    free(import->unread_lines.items);
    free(import->unread_rate);
    free(import->doubts.items);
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
static void report_caveat(struct import_context *import, size_t first)
{
    const struct caveat *caveat = import->doubts.items[first].caveat;
    struct text_list cited = {0};
    char *lines = NULL;
    size_t line_count = 0;
    uint64_t last_line = 0;
    for (size_t i = first; i < import->doubts.count; i++) {
        struct doubt *doubt = &import->doubts.items[i];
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
        import->result, caveat_findings[caveat->kind].severity, caveat_findings[caveat->kind].id,
        import->file, caveat->advice, "%s, line%s %s: %s %s: %s.", import->file,
        plural((double)line_count), lines, cited.count > 1 ? "each figure" : "the figure",
        caveat_findings[caveat->kind].claim, caveat->reason);
    text_list_free(&finding->measurements);
    finding->measurements = cited;
    free(lines);
}

static void hand_over(struct import_context *import, struct measurement *run)
{
    result_add(import->result, run);
    run->source->unnamed = !run->name && run->resource == RESOURCE_APP;
    if (run->source->unnamed)
        run->name = text_format("%s:%" PRIu64, basename(import->file), run->source->line);
    if (!run->incomplete)
        return;
    import->result->complete = false;
    result_note_on(import->result, run, SEVERITY_FAILURE, "failed-run", import->file,
                   "It gives no figure. Mend the cause and run it again.",
                   "%s, line %" PRIu64 ": %s", import->file, run->source->line,
                   run->trust_evidence);
}

static struct result *join_saved(struct import_context *import)
{
    struct result *result = import->result;
    if (import->saved.count == 1 && result->measurements.count + result->findings.count == 0) {
        result_free(result);
        result = import->saved.items[0];
    } else {
        FOR_EACH (saved, import->saved)
            result_absorb(result, saved);
    }
    free(import->saved.items);
    return result;
}

struct result *import_finish(struct import_context *import)
{
    struct result *result = import->result;
    settle_rejection(import);
    if (import->refused) {
        schema_free_list(&measurement_schema, &import->runs);
        forget_context(import);
        schema_free_list(&result_schema, &import->saved);
        result_free(result);
        return NULL;
    }
    sort_by_line(import->runs.items, import->runs.count);
    resolve_paths(import);
    FOR_EACH (run, import->runs)
        hand_over(import, run);
    for (size_t i = 0; i < import->doubts.count; i++)
        if (import->doubts.items[i].caveat && !import->doubts.items[i].run->incomplete)
            report_caveat(import, i);
    if (import->remarks > MAX_REMARKS)
        result_note(result, SEVERITY_WARNING, "skipped-run", import->file, NULL,
                    "%s has %zu more lines that were skipped or are in doubt.", import->file,
                    import->remarks - MAX_REMARKS);
    report_unread(import);
    free(import->runs.items);
    forget_context(import);
    return join_saved(import);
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

void intervals_follow(struct series *series, double seconds, double bytes)
{
    if (!(seconds >= SHORTEST_INTERVAL && seconds < 1e9 && isfinite(bytes)))
        return;
    if (series->interval_seconds == 0)
        series_start(series, round(seconds * 100) / 100);
    if (seconds > series->last_seconds &&
        seconds - series->last_seconds <= LONGEST_GAP * series->interval_seconds)
        series_advance(series, seconds, bytes);
}

void intervals_keep(const struct series *series, struct measurement *run)
{
    if (series->count < 2)
        return;
    run->series.interval_seconds = series->interval_seconds;
    for (size_t i = 0; i < series->count; i++)
        LIST_PUSH(run->series.bytes_per_second, series->rates[i]);
    if (run->resource != RESOURCE_SYSTEM)
        run->margin = series_margin(series->rates, series->count);
}
