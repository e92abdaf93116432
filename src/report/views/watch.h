// The parts of a recording that `explain` shows too.
#pragma once

#include "model/recording.h"
#include "report/page.h"

// A command line cut down to fit a heading, for the caller to free.
char *view_short_command(const char *command);

// How it was watched, at what cost and with how much evidence, for the caller to free.
char *view_method(const struct recording *recording);

// The `most` busiest threads.
void view_threads(struct page *page, const struct recording *recording, size_t most);
