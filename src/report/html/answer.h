// The answer in words, for figures that their own view gives only as a table.
#pragma once

#include "model/result.h"
#include "report/page.h"

// `answered` says that the view has an answer of its own.
void add_plain_answer(struct page *page, const struct result *result, bool answered);
