// What limited a network run, and whether to believe it, from the evidence in its net_detail.
#pragma once

#include "model/net_detail.h"
#include "model/result.h"

// Sets limit and trust, and may be called again when there is more evidence. `overload`, which may
// be NULL, is the run that lost datagrams and so set this one's rate.
void diagnose_net(struct measurement *measurement, const struct measurement *overload);

// For a figure that the user will see.
void diagnose_net_findings(struct result *result, const struct measurement *measurement);

// Parts of the above.
void diagnose_net_limit(struct measurement *measurement, const struct measurement *overload);
// What was achieved as a share of the set rate, or NAN.
double net_share_of_offered(const struct measurement *measurement);
#define NET_RATE_MET 0.95

// Whether the figure is one of udp that lost too much to count as a ceiling.
static inline bool net_is_lossy(const struct measurement *measurement)
{
    return measurement->net->udp.loss_share > UDP_LOSS_ALLOWED;
}

// What to say of loss where the datagrams were too large for one packet; otherwise NULL.
const char *net_fragment_advice(const struct measurement *measurement);
