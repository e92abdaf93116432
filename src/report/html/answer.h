// The answer in words, for a result whose own view is only tables.
#pragma once

#include "model/result.h"
#include "report/page.h"

void add_plain_answer(struct page *page, const struct result *result);
