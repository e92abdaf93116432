// A grid of cells shaded in one hue, from nothing at zero to full at the highest value.
#pragma once

#include "model/quantity.h"
#include "model/text_map.h"
#include "report/html/sheet.h"

struct heat_cell {
    size_t row, column;
    enum quantity quantity;
    double value;
};

struct heat_names {
    struct text_map positions;
    struct text_list names;
};

struct heat {
    bool by_column;   // each column is shaded against its own highest value
    const char *link; // between a row's name and a column's, on hover
    struct heat_names rows, columns;
    LIST(struct heat_cell) cells;
};

// The position of a row or column, which is added if it is new.
size_t heat_place(struct heat_names *names, const char *name);
void heat_add(struct heat *heat, const char *row, const char *column, enum quantity quantity,
              double value);

// Draws it as a figure, unless it has no cells, and frees it.
void heat_draw(struct sheet *sheet, struct heat *heat, const char *title, const char *caption);
