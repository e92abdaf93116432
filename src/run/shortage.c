#include "run/shortage.h"

struct finding *shortage_note(struct result *result, const char *subject, const char *activity,
                              const struct error *error)
{
    if (error->kind == ERROR_NO_ROOM)
        return result_note(result, SEVERITY_FAILURE, "no-room", subject, NULL,
                           "Stopped %s to leave room for other programs: %s", activity,
                           error->message);
    if (error->kind == ERROR_OWN_LIMIT)
        return result_note(result, SEVERITY_FAILURE, "own-limit", subject, NULL,
                           "Stopped %s at a limit on ioceil itself: %s", activity, error->message);
    return NULL;
}
