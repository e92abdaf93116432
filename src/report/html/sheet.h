// Where HTML is written. A section appears only once something is drawn in it.
#pragma once

#include "report/page.h"

#include <stdio.h>

struct sheet {
    FILE *stream;
    const char *heading; // of the current section
    size_t figures;      // asked for in it so far
    bool open;
};

// Writes markup. Every %s is escaped, so no text can become markup. It takes no other strings:
// the conversions are %s, %d, %zu, %.Nf and %%.
void put(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

void section_begin(struct sheet *sheet, const char *heading);
// Writes the heading if this is the section's first content.
void section_open(struct sheet *sheet);
void section_end(struct sheet *sheet);

// False when the section has figures enough; then draw nothing. The caption may be NULL.
bool figure_begin(struct sheet *sheet, bool wide, const char *title, const char *caption);
void figure_end(struct sheet *sheet);

// The class that gives a tone its colour.
const char *tone_class(enum tone tone);

// Draws the blocks from `first` to just before `end`.
void put_blocks(struct sheet *sheet, const struct page *page, size_t first, size_t end);
