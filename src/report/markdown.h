// Results as Markdown, in the dialect with tables that GitHub, GitLab and most wikis read.
#pragma once

#include "model/result.h"

#include <stdio.h>

void markdown_write(FILE *stream, const struct result *const *results, size_t count);
