#pragma once

#include "cli/options.h"
#include "observe/tracer.h"

#define OPTION_TRACE(member)                                                                       \
    OPTION("trace", "MODE", read_choice, member,                                                   \
           "Use the BPF tracer: auto (if permitted; the default), on (or refuse) or off.",         \
           .choices = trace_mode_names)
