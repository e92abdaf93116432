// Network tests, from parameters to diagnosed measurements.
#pragma once

#include "jobs/net/request.h"
#include "run/request.h"
#include "run/steps.h"
#include "wire/token.h"

enum net_protocol {
    PROTOCOL_IOCEIL,
    PROTOCOL_IPERF3,
    PROTOCOL_RAW,
};

enum zero_copy {
    ZERO_COPY_AUTO,
    ZERO_COPY_ON,
    ZERO_COPY_OFF,
};

extern const char *const net_protocol_names[], *const zero_copy_names[];

// All zeros is a searched `stream` over loopback. Each item of a list gives one measurement; an
// empty list is searched or chosen.
struct net_job {
    // `cpus` are this end's: the sender's, unless `reverse`. `per_core` adds a row for each core
    // alone, which over loopback then runs both ends. `dry_run` adds plans instead of measuring.
    struct request request;
    const char *peer;          // HOST[:PORT] as the user wrote it; NULL for loopback
    const struct token *token; // for a peer; may be NULL
    const char *bind;          // this end's address or interface; NULL for the route's
    enum net_protocol protocol;
    struct cpu_list far_cpus; // over loopback, the other end's CPUs

    struct whole_list streams, blocks, requests, responses, clients;
    bool reverse, bidir, discard;
    enum zero_copy zero_copy;
    const char *congestion;
    uint64_t batch; // datagrams in one send

    // The rest is for jobs that use this one.
    enum scope scope;       // of the final measurements; absent means total
    const char *stage;      // the same
    bool cores_only;        // the rows for each core, and no total
    bool in_rounds;         // each window is only the first of a one-way figure's rounds
    bool no_gate;           // do not wait for other hosts, even for a total
    double least_seconds;   // if not 0, a window may end from here on once its figure is steady
    double warm_up_seconds; // if not 0, exactly this long
    uint64_t start_at_ns;   // if not 0, connect, then start the warm-up at this clock_ns()
};

// The tests named; or else rr if it has options, and stream if not.
struct choice_list net_job_tests(const struct net_job *job);

// Adds a step for each test and each combination of the lists, without touching the network. They
// add measurements (a search's trials first), with limit and trust, and findings. Over loopback,
// `peer` is "loopback" and `cpu` covers both ends. A step fails if a run could not start. A stall
// or a lost peer ends the list with a finding and an incomplete result. The job must outlast the
// steps.
int net_job_add(struct step_list *steps, const struct net_job *job, struct error *error);

// For a job that is part of other work: its refusals, its longest time, and its steps run at once.
int net_job_check(const struct net_job *job, struct error *error);
double net_job_seconds(const struct net_job *job);
int net_job_run(const struct net_job *job, struct result *result, struct error *error);

// Connects to the peer and proves the token, so that a long job can fail before it starts.
int net_job_reach(const struct net_job *job, struct error *error);
