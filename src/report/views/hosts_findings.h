#pragma once

#include "model/result.h"
#include "report/page.h"

// The findings of one severity in a run on several hosts: first those about the cluster, and then
// the hosts' own, where one stands for all that say the same about the same subject.
void view_cluster_findings(struct page *page, const struct result *result, enum severity severity,
                           enum tone tone);
