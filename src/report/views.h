// One view for each command's result. A view must cope with any field being absent, because a
// result can come from a file.
#pragma once

#include "model/result.h"
#include "report/page.h"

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
