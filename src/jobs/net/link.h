// One run against a job's far end, turned into diagnosed measurements in the result.
#pragma once

#include "jobs/net/client.h"

#include <sys/types.h>

struct net_link {
    const struct net_job *job;
    struct result *result;
    struct error *error;
    struct address address;
    struct token token;
    pid_t own_server; // for loopback
    enum engine engine;
    unsigned runs;
    bool open;
    bool ended; // early, and the result says why
};

struct net_run {
    struct net_request request;
    enum scope scope;
    const char *stage;
    bool final;      // a figure that was asked for, as against a step towards one
    bool second_try; // of a final one, so other hosts are not waited for again
    bool optional;   // the job can do without it, if the server will not have it
    int core;        // alone on this CPU, for SCOPE_CORE

    // What the search has learnt; NAN or NULL for what it has not.
    const char *searched;
    double more_load_gain, single_flow_bytes_per_second, offered_share;
    const struct measurement *overload; // the trial whose limit a searched rate stays under
};

struct net_outcome {
    struct measurement *measurements[2]; // the second is the other direction of a two-way stream
    double rate;                         // as in struct net_request; both directions' together
};

// For a link with its job and result. It does nothing more once the link is open.
int net_link_open(struct net_link *link, struct error *error);
void net_link_close(void *state);

int net_job_address(const struct net_job *job, struct address *address, struct error *error);

// -1 ends the job: with link->ended if the result explains it, or else with the link's error.
// An optional run that could not start gives 0, and an outcome with no measurement.
int net_link_run(struct net_link *link, const struct net_run *run, struct net_outcome *outcome);

// Joins both ends' reports for one direction, or mixed for rr. The figures are those of the end
// that counted.
struct measurement *net_measurement_of(const struct net_client *client, enum direction direction);

// Adds the step that loads a link: the ceiling for one set of parameters, then each rate and each
// core. The request has no rate, and no flows if those are to be searched.
int net_step_add(struct step_list *steps, struct net_link *link, const struct net_request *request,
                 struct error *error);
