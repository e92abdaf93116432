#include "model/finding.h"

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
