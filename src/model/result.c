#include "model/result.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/checklist.h"
#include "model/cluster.h"
#include "model/comparison.h"
#include "model/json.h"
#include "model/machine.h"
#include "model/pairing.h"
#include "model/plan.h"
#include "model/recording.h"
#include "model/timeline.h"

#include <string.h>
#include <time.h>

// Repeats come from the same test, so they are near the end; this keeps a huge import linear.
#define RECENT_FINDINGS 256

const char *const severity_names[] = {"", "info", "warning", "failure", NULL};

#define SCHEMA_OF struct finding
static const struct field finding_fields[] = {
    FIELD(id, TEXT, "A stable name, such as faster-mount."),
    FIELD(severity, CHOICE, "A failure also sets the exit status.", .choices = severity_names),
    FIELD(subject, TEXT, "The path, host or run that it is about.", .privacy = PRIVATE_NAME),
    FIELD(host, TEXT, "Where it was found, in a run on several hosts.", .privacy = PRIVATE_HOST),
    FIELD(message, TEXT, "What was found.", .privacy = PRIVATE_PROSE),
    FIELD(advice, TEXT, "What to do about it.", .privacy = PRIVATE_PROSE),
    FIELD(measurements, TEXTS, "The ids of the measurements behind it."),
};
DEFINE_SCHEMA(finding);
#undef SCHEMA_OF

#define SCHEMA_OF struct result
static const struct field result_fields[] = {
    FIELD(format, SETTING, "The version of this document's format."),
    FIELD(complete, BOOL, "False after a signal, an error, a stall or a lost peer."),
    FIELD(version, TEXT, "The version of ioceil that wrote it."),
    FIELD(command, TEXT, "The command that made it, such as survey."),
    FIELD(command_line, TEXTS, "The words as typed.", .privacy = PRIVATE_COMMAND),
    FIELD(started, TEXT, "When the command started, in UTC and ISO 8601."),
    FIELD(seconds, FIGURE, "How long the command took."),
    FIELD(measurements, LIST, "Every figure.", .schema = &measurement_schema, .always = true),
    FIELD(verdicts, LIST, "Causes, from explain and contention.", .schema = &verdict_schema,
          .always = true),
    FIELD(findings, LIST, "What the user should know.", .schema = &finding_schema, .always = true),
    FIELD(machines, LIST, "The machines that were measured.", .schema = &machine_schema),
    FIELD(plans, LIST, "What --dry-run would have done.", .schema = &plan_schema),
    FIELD(recordings, LIST, "Applications that were watched.", .schema = &recording_schema),
    FIELD(timelines, LIST, "What contention recorded.", .schema = &timeline_schema),
    FIELD(pairings, LIST, "Resources loaded alone and together.", .schema = &pairing_schema),
    FIELD(checklists, LIST, "Mounts that were checked.", .schema = &checklist_schema),
    FIELD(comparison, SECTION, "What compare found.", .schema = &comparison_schema),
    FIELD(cluster, SECTION, "The hosts of a run with --hosts.", .schema = &cluster_schema),
};
DEFINE_SCHEMA(result);

struct result *result_new(const char *command)
{
    const time_t now = time(NULL);
    struct tm utc;
    char started[32];
    strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));

    struct result *result = schema_new(&result_schema);
    result->format = RESULT_FORMAT;
    result->complete = true;
    result->version = text_copy(IOCEIL_VERSION);
    result->command = text_copy(command);
    result->started = text_copy(started);
    return result;
}

void result_free(struct result *result)
{
    schema_free(&result_schema, result);
}

struct measurement *result_add(struct result *result, struct measurement *measurement)
{
    LIST_PUSH(result->measurements, measurement);
    text_set(&measurement->id, "m%zu", result->measurements.count);
    return measurement;
}

// The position of a measurement, or the count if there is none with that id.
static size_t position_of(const struct result *result, const char *id)
{
    const size_t count = result->measurements.count;
    const size_t usual = id && id[0] ? strtoul(id + 1, NULL, 10) - 1 : count;
    if (usual < count && text_equal(result->measurements.items[usual]->id, id))
        return usual;
    size_t i = 0;
    while (i < count && !text_equal(result->measurements.items[i]->id, id))
        i++;
    return i;
}

struct measurement *result_measurement(const struct result *result, const char *id)
{
    const size_t i = position_of(result, id);
    return i < result->measurements.count ? result->measurements.items[i] : NULL;
}

struct finding *result_find(const struct result *result, const char *id, const char *subject)
{
    FOR_EACH (finding, result->findings)
        if (text_equal(finding->id, id) && (!subject || text_equal(finding->subject, subject)))
            return finding;
    return NULL;
}

static struct finding *add_finding(struct result *result, enum severity severity, const char *id,
                                   const char *subject, const char *advice, char *text)
{
    const size_t count = result->findings.count;
    for (size_t i = count - MIN(count, RECENT_FINDINGS); i < count; i++) {
        struct finding *earlier = result->findings.items[i];
        if (text_equal(earlier->id, id) && text_equal(earlier->subject, subject) &&
            text_equal(earlier->message, text)) {
            free(text);
            return earlier;
        }
    }
    struct finding *finding = schema_append(&finding_schema, &result->findings);
    finding->id = text_copy(id);
    finding->severity = severity;
    finding->subject = text_copy(subject);
    finding->message = text;
    finding->advice = text_copy(advice);
    return finding;
}

struct finding *result_note_on(struct result *result, const struct measurement *measurement,
                               enum severity severity, const char *id, const char *subject,
                               const char *advice, const char *message, ...)
{
    va_list arguments;
    va_start(arguments, message);
    struct finding *finding =
        add_finding(result, severity, id, subject, advice, text_vformat(message, arguments));
    va_end(arguments);
    if (measurement)
        finding_cite(finding, measurement);
    return finding;
}

void finding_cite(struct finding *finding, const struct measurement *measurement)
{
    if (measurement->id)
        text_list_add(&finding->measurements, measurement->id);
}

struct renumbering {
    const struct result *from;
    size_t offset;
};

static void renumber_citation(char **text, const struct field *field, void *context)
{
    const struct renumbering *renumbering = context;
    if (!text_equal(field->name, "measurements") && !text_equal(field->name, "measurement"))
        return;
    const size_t i = position_of(renumbering->from, *text);
    if (i < renumbering->from->measurements.count)
        text_set(text, "m%zu", renumbering->offset + i + 1);
}

void result_absorb(struct result *into, struct result *from)
{
    struct renumbering renumbering = {from, into->measurements.count};
    schema_visit_texts(&result_schema, from, renumber_citation, &renumbering);
    FOR_EACH (measurement, from->measurements)
        result_add(into, measurement);
    from->measurements.count = 0;

    for (size_t i = 0; i < result_schema.field_count; i++) {
        const struct field *field = &result_fields[i];
        void *own = field_in(field, into);
        void *other = field_in(field, from);
        if (field->kind == FIELD_LIST) {
            FOR_EACH (item, *(struct object_list *)other)
                LIST_PUSH(*(struct object_list *)own, item);
            ((struct object_list *)other)->count = 0;
        } else if (field->kind == FIELD_SECTION && !*(void **)own) {
            *(void **)own = *(void **)other;
            *(void **)other = NULL;
        }
    }
    into->complete = into->complete && from->complete;
    result_free(from);
}

struct result *result_parse(const char *text, size_t length, struct error *error)
{
    struct result *result = schema_new(&result_schema);
    // The format is the first field read, so a newer one is known even if the rest then fails.
    const int status = schema_from_text(&result_schema, text, length, result, error);
    if (result->format > RESULT_FORMAT)
        error_set(error, ERROR_REFUSED,
                  "it is a result in format %llu, and ioceil %s reads formats up to %d. "
                  "Open it with a newer ioceil.",
                  (unsigned long long)result->format, IOCEIL_VERSION, RESULT_FORMAT);
    else if (status < 0)
        error_prefix(error, "it is not a sound ioceil result");
    else if (result->format == 0)
        error_set(error, ERROR_REFUSED, "it is not an ioceil result: it has no \"format\".");
    else
        return result;
    result_free(result);
    return NULL;
}

// Names and sentences may quote a command, so its secrets are learnt first.
static void mask_command(char **text, const struct field *field, void *context)
{
    (void)context;
    if (field->privacy != PRIVATE_COMMAND || text_equal(field->name, "command_line"))
        return;
    struct text_list words = {0};
    text_split(*text, " '\"", &words);
    secrets_learn((const char *const *)words.items, words.count);
    text_list_free(&words);
    secrets_mask_command(text);
}

static void mask_text(char **text, const struct field *field, void *context)
{
    (void)context;
    if (field->privacy != PRIVATE_NOT && field->privacy != PRIVATE_COMMAND)
        secrets_mask_text(text);
}

void result_mask_secrets(struct result *result)
{
    secrets_learn((const char *const *)result->command_line.items, result->command_line.count);
    secrets_mask_words(&result->command_line);
    schema_visit_texts(&result_schema, result, mask_command, NULL);
    schema_visit_texts(&result_schema, result, mask_text, NULL);
}

int result_save(const struct result *result, const char *path, struct error *error)
{
    char *text = schema_to_text(&result_schema, result, true);
    const int status = file_save(path, text, strlen(text), error);
    free(text);
    return status;
}
