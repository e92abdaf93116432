// The one document that every command produces and every view is drawn from.
#pragma once

#include "base/error.h"
#include "model/measurement.h"
#include "model/verdict.h"

#define RESULT_FORMAT 1

enum severity {
    SEVERITY_ABSENT,
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_FAILURE,
};

extern const char *const severity_names[];

// Something that the user should know, with what to do about it.
struct finding {
    char *id;
    enum severity severity;
    char *subject, *host, *message, *advice;
    struct text_list measurements;
};

struct result {
    uint64_t format;
    bool complete;
    char *version, *command;
    struct text_list command_line;
    char *started;
    double seconds;
    LIST(struct measurement *) measurements;
    LIST(struct verdict *) verdicts;
    LIST(struct finding *) findings;
    LIST(struct machine *) machines;
    LIST(struct plan *) plans;
    LIST(struct recording *) recordings;
    LIST(struct timeline *) timelines;
    LIST(struct pairing *) pairings;
    LIST(struct checklist *) checklists;
    struct comparison *comparison;
    struct cluster *cluster;
};

extern const struct schema result_schema, finding_schema;

// Complete until something says otherwise.
struct result *result_new(const char *command);
void result_free(struct result *result);

// Takes a measurement made with schema_new, gives it the next id, and returns it.
struct measurement *result_add(struct result *result, struct measurement *measurement);
struct measurement *result_measurement(const struct result *result, const char *id);

// The first finding with this id, about this subject or (for NULL) any.
struct finding *result_find(const struct result *result, const char *id, const char *subject);
// Adds a finding that cites the measurement; an exact repeat returns the first. The measurement,
// subject and advice may be NULL.
struct finding *result_note_on(struct result *result, const struct measurement *measurement,
                               enum severity severity, const char *id, const char *subject,
                               const char *advice, const char *message, ...) PRINTF_LIKE(7);
#define result_note(result, ...) result_note_on(result, NULL, __VA_ARGS__)
void finding_cite(struct finding *finding, const struct measurement *measurement);

// Masks passwords and tokens in its commands and URLs. It comes before any showing or saving.
void result_mask_secrets(struct result *result);

// Moves everything from `from`, which is freed. Measurements are renumbered, and so are citations:
// any text field named "measurement" or "measurements".
void result_absorb(struct result *into, struct result *from);

// Reads a saved result, or returns NULL. A newer format is refused.
struct result *result_parse(const char *text, size_t length, struct error *error);
int result_save(const struct result *result, const char *path, struct error *error);
