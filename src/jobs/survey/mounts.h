// The directories that `survey --all` measures.
#pragma once

#include "model/result.h"

// Adds a writable directory on each mounted partition that `directories` does not cover yet, and a
// `skipped` finding for each mount that it leaves out.
void survey_find_mounts(struct text_list *directories, struct result *result);
