// The tracer's programs in the kernel, and their maps. Only programs.c uses libbpf.
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "kernels/bpf/records.h"

#include <stdint.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

#define KERNEL_MINOR_BITS 20

enum trace_map {
    TRACE_PROCESSES,
    TRACE_DEVICES,
    TRACE_THREADS,
    TRACE_CPUS,
    TRACE_WAITS,
    TRACE_NAMES,
    TRACE_IO,
    TRACE_WINDOW,
    TRACE_MAPS,
};

struct programs;

// Loads them, but attaches none; without `threads`, only those that count requests. NULL if that is
// not possible here, and `error` says why.
struct programs *programs_load(const struct trace_settings *settings, bool threads,
                               struct error *error);
// Attaches those that are not attached.
int programs_attach(struct programs *programs, struct error *error);
// Detaches those that run at every call and switch. Requests and new processes are still seen.
void programs_pause(struct programs *programs);
// Adds the followed threads that are blocked, of which no event would tell.
void programs_find_blocked(const struct programs *programs);
void programs_free(struct programs *programs);

// False if the key is absent.
bool programs_get(const struct programs *programs, enum trace_map map, const void *key,
                  void *value);
void programs_set(const struct programs *programs, enum trace_map map, const void *key,
                  const void *value);

void programs_clear_cpus(const struct programs *programs);

// Visits every entry, or for TRACE_CPUS every CPU's value. With `drain`, also removes them.
typedef void entry_visitor(void *context, const void *key, const void *value);
void programs_visit(const struct programs *programs, enum trace_map map, bool drain,
                    entry_visitor *visit, void *context);

// Empties the ring.
typedef void record_visitor(void *context, const void *record, size_t size);
void programs_consume(struct programs *programs, record_visitor *visit, void *context);

static inline dev_t device_from_kernel(uint32_t device)
{
    return makedev(device >> KERNEL_MINOR_BITS, device & ((1U << KERNEL_MINOR_BITS) - 1));
}
