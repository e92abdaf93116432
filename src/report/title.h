// How a report introduces a result. Each text is the caller's to free.
#pragma once

#include "model/result.h"
#include "report/page.h"

// "Survey of vm-3"
char *title_of(const struct result *result);

// "2025-03-01 14:02 UTC · took 58 s · ioceil 1.0.0"
char *byline_of(const struct result *result);

// Whether the page's first block is the line about the machine. Its parts are set apart by runs of
// spaces, which only a terminal keeps; with_dots puts " · " there.
bool starts_with_machine(const struct page *page, const struct result *result);
char *with_dots(const char *line);
