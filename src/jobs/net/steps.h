// The step that loads a link: the ceiling for one set of parameters, then each rate and each core.
#pragma once

#include "jobs/net/link.h"

// The request has no rate, and no flows if those are to be searched.
int net_step_add(struct step_list *steps, struct net_link *link, const struct net_request *request,
                 struct error *error);
