// What the parts of a run on several hosts share: requests, rounds, and the filing of their
// results.
#pragma once

#include "jobs/hosts/job.h"
#include "model/text_map.h"
#include "model/traits.h"
#include "run/steps.h"

// The window of a round when the user gave no --time.
#define ROUND_SECONDS 2.0
// What a round takes beside its window, for estimates.
#define ROUND_EXTRA_SECONDS 1.0

struct coordinator {
    const struct hosts_job *job;
    struct agents agents;
    struct result *result;
    struct token token; // of the hosts' own servers
    double seconds;     // the window of a round
    struct step_list steps;
    struct text_map noted; // findings that need not be repeated
};

// Hosts that run at once.
struct round {
    struct remote **items;
    size_t count;
    double skew_seconds;
};

static inline bool coordinator_has(const struct coordinator *coordinator, const char *option)
{
    return hosts_job_option(coordinator->job, option) != NULL;
}

bool coordinator_skips(const struct coordinator *coordinator, enum hosts_part part);
// The hosts that are still there, in order. Free `items`.
struct round coordinator_hosts(const struct coordinator *coordinator);
// Starts a server on every host. `directory` is for ingest, or NULL.
void coordinator_serve(struct coordinator *coordinator, const char *directory);

// A new request for the remote, with those of the user's options that are not in "a|b".
struct agent_request *remote_request(const struct coordinator *coordinator, struct remote *remote,
                                     const char *command, const char *except);
// The same with only those that are.
struct agent_request *remote_request_with(const struct coordinator *coordinator,
                                          struct remote *remote, const char *command,
                                          const char *only);

// Carries out each remote's request, with common starts, and leaves its `result`, or NULL.
void round_run(struct coordinator *coordinator, struct round *round);

enum keeping {
    KEEP_FAILURES,     // the other findings repeat earlier ones, or are the round's own doing
    KEEP_NEW_FINDINGS, // the first of each kind on each host
    KEEP_ALL_FINDINGS,
};

struct filing {
    enum scope scope; // what the host's totals become
    enum role role;   // the stage of those that have none; ROLE_OTHER leaves them so
    enum keeping keeping;
};

// Moves the remote's result into ours, under its name and on our clock, and appends what were its
// totals to `figures`.
void remote_file(struct coordinator *coordinator, struct remote *remote,
                 const struct filing *filing, struct selection *figures);
// Drops the histograms and series of figures in our result, once they have been totalled.
void coordinator_slim(const struct coordinator *coordinator, const struct selection *figures);

// Adds a total of the round to the result: the headline for ROLE_TOGETHER, or else a step.
struct cluster_round *round_record(struct coordinator *coordinator, const struct round *round,
                                   enum role pattern, struct measurement *total);

// One or more rounds, as a step.
struct round_step {
    struct step step;
    void (*measure)(const struct round_step *step);
    void *state;
    size_t servers;
    const char *test;
    char action[100];
};

// With a NULL `test`, a dry run does not show it.
struct round_step *coordinator_add(struct coordinator *coordinator,
                                   void (*measure)(const struct round_step *step), void *state,
                                   const char *test, double seconds, const char *action, ...)
    PRINTF_LIKE(6);

// Both first have every host plan its own part, which brings out refusals before any load.
void add_disk_rounds(struct coordinator *coordinator);
void add_network_rounds(struct coordinator *coordinator);

// The hosts plan or run their own shares.
int measure_ingest(struct coordinator *coordinator, struct error *error);
