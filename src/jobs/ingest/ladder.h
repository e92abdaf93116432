// The client's side of a ladder: its peers, and one rung against all of them at once.
#pragma once

#include "diagnose/ingest/ladder.h"
#include "jobs/ingest/job.h"
#include "jobs/ingest/protocol.h"
#include "kernels/object_send.h"
#include "run/workdir.h"
#include "wire/session.h"

struct ingest_peer {
    const char *name; // as the user wrote it; for a local ingest, the directory
    struct session *session;
    struct ingest_offer offer;
};

// What all the rungs of one ladder share.
struct climb {
    const struct ingest_job *job;
    struct result *result;
    struct workload workload; // borrowed, but its count may be lowered
    struct cpu_list cpus;
    enum engine engine;
    uint64_t asked_workers;
    unsigned workers, senders, replicas;
    uint64_t seed;                   // of the contents of the objects that are kept
    double warm_up_seconds, seconds; // of a sampled rung
    double min_sample_bytes;

    struct ingest_peer peers[OBJECT_MAX_PEERS];
    unsigned peer_count;
    char *peer_names;
    struct workdir workdir; // for a local ingest, like the server
    pid_t server;

    struct ladder ladder; // the rungs measured and not yet diagnosed
    struct step *top;
    double floor_seconds; // the least that the whole workload can take, by the rungs so far
};

// Refuses a list of peers that cannot be used, without contacting any.
int peers_check(const struct ingest_job *job, struct error *error);

// Fits the workload and the workers to the peers' offers. Before they are connected, only the room
// of a local directory is known.
int peers_fit(struct climb *climb, struct error *error);

// How many of the first `most` objects the peers have room for, within `most_bytes` for one copy.
// *full is the peer that ran out, if one did.
uint64_t peers_objects_that_fit(const struct climb *climb, unsigned replicas, uint64_t most,
                                double most_bytes, const struct ingest_peer **full);

// Gets each peer's offer, from a server of our own for a local directory, and fits to them.
int peers_connect(struct climb *climb, struct error *error);
// After the last rung, so that the servers do not take the end for a failure.
void peers_take_leave(const struct climb *climb);
// May be called again.
void peers_close(struct climb *climb);

struct rung {
    const char *name;
    bool sends, stores, commits;
    bool keeps, reads; // leaves its objects for the next rung; fetches those of the last
    enum object_layout layout;
    struct stage_list stages;
    unsigned replicas;
    bool whole;        // the top rung, which moves the workload exactly once
    uint64_t objects;  // the most to send
    double most_bytes; // the most that a peer stores
};

// Fills the measurement's figures and its receivers. After -1 the sessions are fit only to be
// closed. A failure during the run is then a finding; one before it is in `error`.
int ingest_rung_run(const struct climb *climb, const struct rung *rung,
                    struct measurement *measurement, struct error *error);
