// Draws a page as plain text.
#pragma once

#include "report/page.h"

#include <stdio.h>

#define TERMINAL_WIDEST 100

struct terminal {
    FILE *stream;
    size_t width;
    bool colour;
};

// The width and colour that suit this stream: colour only on a terminal, and without NO_COLOR.
struct terminal terminal_of(FILE *stream);

void terminal_draw(const struct terminal *terminal, const struct page *page);
