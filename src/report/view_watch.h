// The parts of a recording that `explain` shows too.
#pragma once

#include "model/recording.h"
#include "report/page.h"

// The `most` busiest threads.
void view_threads(struct page *page, const struct recording *recording, size_t most);
