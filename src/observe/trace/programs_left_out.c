// Takes the place of programs.c under `make TRACER=0`. As nothing loads, the rest is never called.
#include "observe/trace/programs.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

struct programs *programs_load(const struct trace_settings *settings, bool threads,
                               struct error *error)
{
    error_set(error, ERROR_REFUSED, "this ioceil was built with TRACER=0");
    return NULL;
}

int programs_attach(struct programs *programs, struct error *error)
{
    return -1;
}

void programs_find_blocked(const struct programs *programs)
{
}

void programs_free(struct programs *programs)
{
}

bool programs_get(const struct programs *programs, enum trace_map map, const void *key, void *value)
{
    return false;
}

void programs_set(const struct programs *programs, enum trace_map map, const void *key,
                  const void *value)
{
}

void programs_pause(struct programs *programs)
{
}

void programs_clear_cpus(const struct programs *programs)
{
}

void programs_visit(const struct programs *programs, enum trace_map map, bool drain,
                    entry_visitor *visit, void *context)
{
}

void programs_consume(struct programs *programs, record_visitor *visit, void *context)
{
}

// NOLINTEND(misc-unused-parameters)
