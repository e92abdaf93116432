#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    // Built aside, because the arguments may include the old message.
    struct error fresh = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_set_limit(struct error *error, int cause, const char *action)
{
    const char *remedy = "Give ioceil more memory, or raise `ulimit -v`.";
    if (cause == EMFILE || cause == ENFILE)
        remedy = "Raise `ulimit -n`.";
    else if (cause == EAGAIN)
        remedy = "Raise `ulimit -u`, or the cgroup's pids.max.";
    error_set(error, ERROR_OWN_LIMIT, "%s: %s. %s", action, strerror(cause), remedy);
}

bool is_own_limit(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM;
}

void error_prefix(struct error *error, const char *format, ...)
{
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, error->kind, "%s: %s", context, error->message);
}
