// Options are declared once, in tables, from which parsing, help and the manual page all work.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <stdint.h>

struct option_spec;

// Reads `text` into `member`. The message need not name the option.
typedef int option_reader(const struct option_spec *option, const char *text, void *member,
                          struct error *error);

struct option_spec {
    const char *name;       // without the dashes; NULL ends a table
    const char *value_name; // NULL for a switch, whose member is a bool
    option_reader *read;
    size_t offset;
    const char *help;
    char letter;
    const char *const *choices; // for read_choice and read_choices; ends with NULL
    uint64_t least, most;       // for whole numbers and sizes; 0 means 1, and no bound
    bool repeats;               // may be given more than once
};

// Rows of a table. The file defines OPTIONS_OF as the struct that they fill.
#define SWITCH(flag, member, ...)                                                                  \
    {                                                                                              \
        .name = flag, .offset = offsetof(OPTIONS_OF, member), .help = __VA_ARGS__                  \
    }
#define OPTION(flag, value, reader, member, ...)                                                   \
    {                                                                                              \
        .name = flag, .value_name = value, .read = reader, .offset = offsetof(OPTIONS_OF, member), \
        .help = __VA_ARGS__                                                                        \
    }

// Words that point into argv, and own nothing.
struct words {
    const char *const *items;
    size_t count;
};

#define MAX_REPEATS 64
struct repeated {
    size_t count;
    const char *items[MAX_REPEATS];
};

// Each with the type of its member. Quantities must be above zero, so that zero means "not given".
option_reader read_text;      // const char *
option_reader read_repeated;  // struct repeated; set .repeats
option_reader read_count;     // uint64_t
option_reader read_counts;    // struct whole_list
option_reader read_size;      // uint64_t
option_reader read_sizes;     // struct whole_list
option_reader read_duration;  // double, seconds
option_reader read_percent;   // double, a share
option_reader read_byte_rate; // struct rate, in bytes or bits
option_reader read_rates;     // struct rate_list, in any unit
option_reader read_cpus;      // struct cpu_list
option_reader read_choice;    // an enum or int: the position in .choices
option_reader read_choices;   // struct choice_list
