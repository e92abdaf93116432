// Turns the kernel's record of a wait into a site: its kind, its call, and its file or peer.
#pragma once

#include "observe/trace/programs.h"
#include "observe/tracer.h"

// Holds the names that sites point to. All zeros but `programs` is empty.
struct site_names {
    const struct programs *programs;
    struct target_name *slots;
    size_t count, capacity;
};

// Says how the programs are to read each system call.
void sites_describe_calls(struct trace_settings *settings);

enum wait_kind site_kind(const struct wait_key *wait);

// The site keeps `thread_name`, and names that last until site_names_clear.
struct traced_wait site_of_wait(struct site_names *names, const struct wait_key *wait,
                                const char *thread_name);
struct traced_wait site_of_span(struct site_names *names, const struct span_record *span);

void site_names_clear(struct site_names *names);
