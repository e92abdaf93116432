// What a network job asks for, as a list of orders, and what can be said of it before it runs.
#pragma once

#include "jobs/net/job.h"

// Calls `visit` with each combination of the job's tests and lists, until one returns -1. The
// request has no rate, and no flows if those are to be searched.
typedef int net_visitor(const struct net_request *order, void *context);
int net_plan_visit(const struct net_job *job, net_visitor *visit, void *context);

// The request at one of the job's rates. `ceiling` is in the request's own unit, for a share.
struct net_request net_plan_at_rate(const struct net_job *job, struct net_request order,
                                    struct rate rate, double ceiling);

// The CPUs that get a row of their own.
int net_plan_cores(const struct net_job *job, struct cpu_list *cores, struct error *error);

void net_plan_describe(const struct net_job *job, struct result *result);
