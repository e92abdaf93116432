// Where a watched run's time goes, and what changes would gain.
#pragma once

#include "model/recording.h"
#include "model/verdict.h"
#include "report/page.h"

// With its devices, its phases and how it was watched.
void view_budget(struct page *page, const struct verdict *verdict,
                 const struct recording *recording);

void view_predictions(struct page *page, const struct verdict *verdict);
