// The parts of an ingest's view.
#pragma once

#include "model/ingest_detail.h"
#include "report/page.h"

// `rungs` are lowest first.
void view_ladder(struct page *page, struct measurement *const *rungs, size_t count);
