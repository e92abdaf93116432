#include "diagnose/rule.h"

#include "base/text.h"

bool name_limit(struct measurement *measurement, enum cause cause, const char *evidence, ...)
{
    va_list arguments;
    va_start(arguments, evidence);
    char *text = text_vformat(evidence, arguments);
    va_end(arguments);
    free(measurement->limit_evidence);
    measurement->limit_evidence = text;
    measurement->limit = cause;
    return true;
}
