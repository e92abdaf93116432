#include "diagnose/explain/run.h"

#include "base/text.h"

// With fewer, a share of three quarters could be a half by chance.
#define CLEAR_SAMPLES 20

// Declares `text` from the enclosing function's format and arguments.
#define FORMATTED(text, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *(text) = text_vformat(format, arguments);                                                \
    va_end(arguments)

void run_conclude(struct run *run, enum cause cause, enum confidence confidence,
                  const char *summary, ...)
{
    FORMATTED(text, summary);
    run->verdict->cause = cause;
    run->verdict->confidence = confidence;
    run->verdict->summary = text;
}

void run_evidence(struct run *run, const char *format, ...)
{
    FORMATTED(text, format);
    LIST_PUSH(run->verdict->evidence, text);
}

void run_advise(struct run *run, const char *format, ...)
{
    FORMATTED(text, format);
    LIST_PUSH(run->verdict->advice, text);
}

void run_suggest_command(struct run *run, const char *format, ...)
{
    FORMATTED(text, format);
    LIST_PUSH(run->gap->commands, text);
}

void run_cite(struct run *run, const char *measurement_id)
{
    text_list_add_new(&run->verdict->measurements, measurement_id);
}

struct bound *run_add_bound(struct run *run, enum cause cause, double ceiling, double used)
{
    struct bound *bound = schema_append(&bound_schema, &run->gap->bounds);
    bound->cause = cause;
    bound->bytes_per_second = ceiling;
    bound->used_bytes_per_second = used;
    bound->share = used / ceiling;
    bound->floor_seconds = bound->share * run->gap->seconds;
    return bound;
}

const struct measurement *bound_measurement(const struct result *result, const struct bound *bound)
{
    return bound->measurement ? result_measurement(result, bound->measurement) : NULL;
}

void bound_doubt(struct bound *bound, const char *reason, ...)
{
    FORMATTED(text, reason);
    bound->rough = true;
    text_append(&bound->basis, "; %s", text);
    free(text);
}

bool bound_applies(const struct bound *bound)
{
    return !bound->exceeded && !bound->alternative && known(bound->share);
}

const struct bound *run_fullest(const struct run *run, enum cause cause)
{
    const struct bound *fullest = NULL;
    FOR_EACH (bound, run->gap->bounds)
        if (bound_applies(bound) && (!cause || bound->cause == cause) &&
            (!fullest || bound->share > fullest->share))
            fullest = bound;
    return fullest;
}

enum confidence confidence_of(double share)
{
    return reaches(share, CLEAR_SHARE) ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY;
}

struct label bound_format_rate(const struct bound *bound)
{
    return known(bound->ops_per_second) ? format_iops(bound->ops_per_second)
                                        : format_byte_rate(bound->bytes_per_second);
}

enum confidence run_lead_confidence(const struct run *run)
{
    const struct recording *recording = run->recording;
    const bool few =
        !recording->tracing && fmin(recording->samples, recording->sightings) < CLEAR_SAMPLES;
    return reaches(run->lead_share, LIKELY_SHARE) && !few ? CONFIDENCE_CLEAR : CONFIDENCE_LIKELY;
}
