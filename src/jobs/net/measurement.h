// Joins both ends' reports of a run into one measurement.
#pragma once

#include "jobs/net/client.h"

// For one direction of the run; mixed for rr. The figures are those of the end that counted.
struct measurement *net_measurement_of(const struct net_client *client, enum direction direction);
