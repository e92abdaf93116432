// Something that the user should know, with what to do about it.
#pragma once

#include "model/schema.h"

enum severity {
    SEVERITY_ABSENT,
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_FAILURE,
};

extern const char *const severity_names[];

struct finding {
    char *id;
    enum severity severity;
    char *subject, *host, *message, *advice;
    struct text_list measurements;
};

extern const struct schema finding_schema;
