// One view for each command's result. A view must cope with any field being absent, because a
// result can come from a file.
#pragma once

#include "base/units.h"
#include "model/result.h"
#include "report/page.h"

// How the page of a dry run begins, and so how a saved one is known.
#define DRY_RUN_WORDS "Dry run: nothing was measured"

// How a report introduces a result, for the caller to free: "Survey of vm-3", and
// "2025-03-01 14:02 UTC · took 58 s · ioceil 1.0.0".
char *title_of(const struct result *result);
char *byline_of(const struct result *result);

// The command's own view, or the plan of a dry run, followed by the findings.
void view_result(struct page *page, const struct result *result);

void view_survey(struct page *page, const struct result *result);
void view_topo(struct page *page, const struct result *result);
void view_disk(struct page *page, const struct result *result);
void view_fio(struct page *page, const struct result *result);
void view_net(struct page *page, const struct result *result);
void view_ingest(struct page *page, const struct result *result);
void view_watch(struct page *page, const struct result *result);
void view_explain(struct page *page, const struct result *result);
void view_check(struct page *page, const struct result *result);
void view_contention(struct page *page, const struct result *result);
void view_import(struct page *page, const struct result *result);
void view_compare(struct page *page, const struct result *result);
void view_cluster(struct page *page, const struct result *result);

// The first line of a view: host, cores, nodes, guest, kernel and the measurements' engines.
// Adds nothing for a result that describes no machine.
void view_machine_line(struct page *page, const struct result *result);
// Its parts are set apart by runs of spaces, which only a terminal keeps; this puts " · " there.
char *with_dots(const char *line);

// The closing words of a view: its headline and per-core figures by trust, and the widest error.
void view_trust_summary(struct page *page, const struct result *result);

// "±1.8%", or "-".
struct label format_margin(double margin);
struct label format_whole_percent(double share);
// A FIELD_SETTING and a FIELD_INDEX, or "-" when absent.
struct label format_setting(uint64_t setting);
struct label format_index(int index);

// NULL if it has none.
const char *limit_name(const struct measurement *measurement);

// A cell for one of a measurement's figures, marked with ? if it is suspect. NULL gives "-".
void table_figure(struct table *table, const struct measurement *measurement, struct label figure);
