// An application's run as someone wrote it down: a row of a table, or a few labelled lines.
#pragma once

#include "import/context.h"
#include "import/label.h"

// What is known of how the writer marks decimals.
struct notation {
    bool point, comma; // some number proves each
};

// How to read a value such as 1.234 when no other number settles it.
enum lone_point {
    LONE_POINT_DECIMAL,
    LONE_POINT_DOUBTFUL, // as a decimal, with a warning
    LONE_POINT_REFUSED,
};

struct entry_value {
    const char *text, *label; // no text means that it was not given
    uint64_t line;
    struct label_meaning meaning;
    struct notation notation;
};

struct entry {
    const char *tool;
    uint64_t line;
    enum lone_point lone_point;
    struct entry_value values[QUANTITY_COUNT];
};

// Whether the text stands for no value, as "", "-" and "n/a" do.
bool entry_is_blank(const char *text);
// Past a word such as "about" or "~".
const char *entry_without_hedge(const char *text);
bool entry_is_number(const char *text);
// By its first word, as in "FAILED (out of memory)".
bool entry_means_failure(const char *text);
void notation_learn(struct notation *notation, const char *text);

// Warns that a label that was not understood may be the count that the size is to be multiplied by.
void entry_doubt_size(struct import_context *import, uint64_t line, const char *size_label,
                      const char *unknown_label);

// Adds the run, lists it as skipped, or rejects it over a value that cannot be read.
void entry_import(struct import_context *import, const struct entry *entry);
