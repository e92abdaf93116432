// The tables of a run on several hosts.
#pragma once

#include "model/host_loads.h"
#include "report/page.h"

// A row for each host and a column for each load, target by target.
void view_host_figures(struct page *page, const struct result *result,
                       const struct host_loads *loads);

// For each load between pairs: the matrix, or for many hosts a row for each.
void view_pair_figures(struct page *page, const struct result *result,
                       const struct host_loads *loads);

// The scaling table, and the other rounds in which hosts ran at once.
void view_rounds(struct page *page, const struct result *result);

// The slowest and the fastest core of each host, for each test that --per-core ran.
void view_host_cores(struct page *page, const struct result *result);
