// The closing words of a view: how far its figures can be believed.
#pragma once

#include "base/units.h"
#include "model/result.h"
#include "report/page.h"

// Counts the headline and per-core figures by trust, and gives the widest error.
void view_trust_summary(struct page *page, const struct result *result);

// "±1.8%", or "-".
struct label format_margin(double margin);

// A cell for one of a measurement's figures, marked with ? if it is suspect. NULL gives "-".
void table_figure(struct table *table, const struct measurement *measurement, struct label figure);
