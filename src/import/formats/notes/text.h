// The words of one hand-written line, such as "Size: 100 * 50 MB (cold cache)".
#pragma once

#include "import/label.h"

#define LONGEST_NOTE 200

struct note_text {
    char label[LONGEST_NOTE + 1], value[LONGEST_NOTE + 1];
    char remark[LONGEST_NOTE + 1]; // in brackets, or after an equals sign or a semicolon
};

// False if the line, of at most LONGEST_NOTE bytes, is not a label, a colon and a value.
bool note_split(const char *line, struct note_text *text);

// Copies the text without the bullets, emphasis and heading marks around it.
void note_copy_bare(char bare[static LONGEST_NOTE + 1], const char *start, const char *end);

bool note_is_value_of(enum table_quantity quantity, const char *value);

// Both factors of "100 * 52428800 bytes", whichever comes first.
bool note_split_product(const char *value, char count[static LONGEST_NOTE + 1],
                        char size[static LONGEST_NOTE + 1]);

// Cuts the words after a size, as in "50 MB each", and returns the quantity that they make of it,
// or QUANTITY_NONE.
enum table_quantity note_cut_scope(struct note_text *text);

enum remark_count {
    REMARK_COUNTS_NOTHING,
    REMARK_COUNTS,     // "100 files", or "3 times", which may be repeats
    REMARK_MULTIPLIES, // "x100"
};

enum remark_count note_count_in_remark(const char *remark, char count[static LONGEST_NOTE + 1]);
bool note_tells_of_failure(const char *remark);
