// Walks through a text, and offers its lines and JSON documents to importers.
#include "import/importer.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "import/text/document.h"
#include "import/text/paste.h"
#include "import/text/scan.h"

#include <inttypes.h>
#include <string.h>

#define LONGEST_LINE ((size_t)1 << 20)

struct transcript {
    struct reading reading;
    const struct importer *const *importers;
    LIST(void *) states;
    char *clean; // room for the longest line
    bool command_continues;
    bool listing; // the last line with text was a command without a prompt, or opened a loop
};

void reading_take(struct reading *reading)
{
    if (reading->owner && reading->owner != reading->offered && reading->owner->finish)
        reading->owner->finish(reading, reading->owner_state);
    reading->owner = reading->offered;
    reading->owner_state = reading->offered_state;
    reading->owner_line = reading->line;
}

static bool offer_to(struct reading *reading, const struct importer *importer, void *state,
                     const char *line, json_t *json)
{
    reading->offered = importer;
    reading->offered_state = state;
    if (json)
        return importer->document && importer->document(reading, state, json);
    return importer->line && importer->line(reading, state, line);
}

static bool offer(struct transcript *transcript, const char *line, json_t *json)
{
    struct reading *reading = &transcript->reading;
    const struct importer *owner = reading->owner;
    if (owner && offer_to(reading, owner, reading->owner_state, line, json))
        return true;
    for (size_t i = 0; i < transcript->states.count; i++)
        if (transcript->importers[i] != owner &&
            offer_to(reading, transcript->importers[i], transcript->states.items[i], line, json))
            return true;
    return false;
}

// Scripts often wrap a tool's documents in a list or an object of their own.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_NESTING
static void offer_document(struct transcript *transcript, json_t *json)
{
    if (transcript->reading.import->refused ||
        (json_is_object(json) && offer(transcript, NULL, json)))
        return;
    for (size_t i = 0; i < json_array_size(json); i++)
        offer_document(transcript, json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        offer_document(transcript, json_object_iter_value(at));
}

static void report_fault(struct reading *reading, const char *start,
                         const struct document *document)
{
    static const struct {
        const char *key, *what;
    } kinds[] = {
        {"\"fio version\"", "fio's JSON"},
        {"\"connected\"", "iperf3's JSON"},
        {"\"format\"", "the saved result"},
    };
    if (document->too_deep)
        import_refuse(reading->import, reading->line,
                      "its JSON is nested more than %d deep, which no result or tool's output is.",
                      DEEPEST_NESTING);
    if (document->too_many)
        import_refuse(reading->import, reading->line,
                      "its JSON has more than %d values or %d objects. Cut out the part that you "
                      "need.",
                      MAX_JSON_VALUES, MAX_JSON_OBJECTS);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!memmem(start, (size_t)(document->end - start), kinds[i].key, strlen(kinds[i].key)))
            continue;
        import_warn(reading->import, "skipped-run", reading->line, "Copy all of it again.",
                    "%s is cut short or is not valid JSON at line %" PRIu64 ": %s.", kinds[i].what,
                    reading->line + (uint64_t)MAX(document->syntax.line, 1) - 1,
                    document->syntax.text);
        return;
    }
}

// Returns where to go on: after the document, or at the line on which it broke off.
static char *read_document(struct transcript *transcript, char *start)
{
    struct reading *reading = &transcript->reading;
    struct document document;
    document_read(start, &document);
    char *end = start + (document.end - start);
    if (document.json) {
        offer_document(transcript, document.json);
        json_decref(document.json);
    } else {
        report_fault(reading, start, &document);
        char *last_break = memrchr(start, '\n', (size_t)(end - start));
        end = last_break ? last_break : strchrnul(end, '\n');
    }
    for (const char *at = start; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        reading->line++;
    reading->first = false;
    return end;
}

// A drop holds until it is refused, or another program moves data through the cache.
static void follow_cache(struct reading *reading, const char *line)
{
    const struct shell_line *command = &reading->command;
    if (!reading_at_command(reading)) {
        if (strstr(line, "drop_caches") && text_has_any(line, "denied|read-only|not permitted"))
            reading->cache_drop_line = 0;
    } else if (strstr(command->text, "drop_caches") || shell_step(command, "purge", 0)) {
        reading->cache_drop_line = reading->line;
    } else if (shell_step(command, "cp|rsync|scp|tar|fio|md5sum|sha256sum|wget|curl", 0)) {
        reading->cache_drop_line = 0;
    }
}

// The prompt shows the directory, or else the last `cd` does.
static void follow_directory(struct reading *reading, const char *line, const char *command)
{
    char *shown = shell_prompt_directory(line, command);
    const struct shell_step *cd = shell_step(&reading->command, "cd|pushd|popd|su", 0);
    const bool elsewhere = text_has_any(reading->command.text, "ssh |docker |kubectl ");
    if (!shown && !cd && !elsewhere)
        return;
    const char *to =
        cd && shell_runs(cd, "cd|pushd") && cd->words.count > 1 ? cd->words.items[1] : "";
    const char *directory = !cd ? shown : *to == '/' ? to : NULL;
    import_enter_directory(reading->import, reading->line, elsewhere ? NULL : directory);
    free(shown);
}

static void follow_commands(struct transcript *transcript, const char *line)
{
    struct reading *reading = &transcript->reading;
    reading->offered = NULL;
    const bool continued = transcript->command_continues;
    transcript->command_continues = false;
    const char *command = continued ? line : shell_find_command(line);
    // People list their commands first, and paste all the output below.
    const bool listed = transcript->listing && command == line && !continued;
    if (*line && !continued)
        transcript->listing = command == line;
    if (!command)
        return;
    const char *before = continued || listed ? reading->command.text : NULL;
    const size_t kept = before ? strlen(before) - continued : 0;
    if (kept + strlen(command) > LONGEST_COMMAND) {
        transcript->listing = false;
        return;
    }
    char *text = text_format("%.*s%s%.*s", (int)kept, before ? before : "", listed ? "; " : "",
                             (int)shell_command_length(line, command), command);
    if (reading->owner && reading->owner->ends_at_command)
        reading->owner->finish(reading, reading->owner_state);
    reading->run_step = NULL;
    shell_parse(&reading->command, text);
    reading->command_line = reading->line;
    if (!continued)
        follow_directory(reading, line, command);
    transcript->listing |= reading->command.loops && !shell_step(&reading->command, "done", 0);
    transcript->command_continues = *text && text[strlen(text) - 1] == '\\';
    free(text);
}

// Up to a line break, or the CR (or its picture, ^M) with which a progress line starts again.
static char *piece_end(char *at)
{
    while (at += strcspn(at, "\n\r^"), *at == '^' && at[1] != 'M')
        at++;
    return at;
}

static void pass_over(struct reading *reading, const char *line)
{
    if (paste_is_prose(line))
        reading->prose_line = reading->line;
    if (!reading_at_command(reading))
        import_pass_over(reading->import, reading->line, line);
}

static char *read_piece(struct transcript *transcript, char *start)
{
    struct reading *reading = &transcript->reading;
    char *end = piece_end(start);
    const char stop = *end;
    *end = '\0';
    if ((size_t)(end - start) < LONGEST_LINE) {
        reading->raw = start;
        paste_clean(paste_skip_stamp(start), transcript->clean);
        follow_commands(transcript, transcript->clean);
        follow_cache(reading, transcript->clean);
        if (!offer(transcript, transcript->clean, NULL))
            pass_over(reading, transcript->clean);
        reading->first &= !*transcript->clean;
    } else {
        import_warn(reading->import, "skipped-run", reading->line, NULL,
                    "skipped a line that is over the limit of 1 MiB.");
    }
    *end = stop;
    if (stop == '^')
        return end + 2;
    return end + (stop == '\r');
}

void transcript_read(struct import_context *import, char *text,
                     const struct importer *const *importers, uint64_t transfer_bytes)
{
    struct transcript transcript = {
        .reading = {.import = import, .transfer_bytes = transfer_bytes, .line = 1, .first = true},
        .importers = importers,
        .clean = alloc_zeroed(strnlen(text, LONGEST_LINE) + 1, 1),
    };
    struct reading *reading = &transcript.reading;
    for (size_t i = 0; importers[i]; i++)
        LIST_PUSH(transcript.states, alloc_zeroed(1, importers[i]->state_size + 1));

    for (char *at = text; *at && !import->refused;) {
        char *content = at + (paste_skip_margin(paste_skip_stamp(at)) - at);
        at = document_starts(content) ? read_document(&transcript, content)
                                      : read_piece(&transcript, at);
        if (*at == '\n') {
            at++;
            reading->line++;
        }
        if (interrupt_signal())
            import_refuse(import, reading->line, "interrupted.");
    }

    reading->offered = NULL;
    reading_take(reading);
    for (size_t i = 0; i < transcript.states.count; i++) {
        if (importers[i]->finish)
            importers[i]->finish(reading, transcript.states.items[i]);
        free(transcript.states.items[i]);
    }
    free(transcript.states.items);
    free(transcript.clean);
    shell_free(&reading->command);
}
