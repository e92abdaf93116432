#pragma once

#include "model/result.h"
#include "report/page.h"

// The first line of a view: host, cores, nodes, guest, kernel and the measurements' engines.
// Adds nothing for a result that describes no machine.
void view_machine_line(struct page *page, const struct result *result);
