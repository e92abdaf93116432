// Short trials that find the parameters at which a ceiling is then measured afresh.
#pragma once

#include "jobs/net/link.h"

// The longest that a search takes.
double net_search_seconds(const struct net_request *request);

// Fills in the flows of a request that has none, or the rate of a udp one that has none, with what
// was learnt on the way. `knee` is left absent unless clients were searched.
int net_search(struct net_link *link, struct net_run *run, struct knee *knee);

// The same for streams, going on from a run that has been made with the fewest.
int net_search_above(struct net_link *link, struct net_run *run, const struct net_outcome *fewest);
