// The sections of a report. Each draws nothing unless the result has the data for it.
#pragma once

#include "model/result.h"
#include "report/html/sheet.h"

void section_ceilings(struct sheet *sheet, const struct result *result);
// The same, for measurements from several results: only where there is something to compare.
void section_side_by_side(struct sheet *sheet, const struct result *result);
void section_cores(struct sheet *sheet, const struct result *result);
void section_hosts(struct sheet *sheet, const struct result *result);
void section_load(struct sheet *sheet, const struct result *result);
void section_latency(struct sheet *sheet, const struct result *result);
void section_series(struct sheet *sheet, const struct result *result);
void section_recordings(struct sheet *sheet, const struct result *result);
void section_timelines(struct sheet *sheet, const struct result *result);
void section_ladder(struct sheet *sheet, const struct result *result);
void section_gaps(struct sheet *sheet, const struct result *result);
void section_pairings(struct sheet *sheet, const struct result *result);
void section_changes(struct sheet *sheet, const struct result *result);
void section_topology(struct sheet *sheet, const struct result *result);
void section_evidence(struct sheet *sheet, const struct result *result);

// The answer in words, for figures that their own view gives only as a table.
// `answered` says that the view has an answer of its own.
void add_plain_answer(struct page *page, const struct result *result, bool answered);
