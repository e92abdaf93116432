// The client's side of one rung of the ladder, against every peer at once.
#pragma once

#include "jobs/ingest/protocol.h"
#include "jobs/ingest/workload.h"
#include "kernels/object_send.h"
#include "kernels/stage.h"
#include "run/request.h"
#include "wire/session.h"

struct ingest_peer {
    const char *name; // as the user wrote it; for a local ingest, the directory
    struct session *session;
    struct ingest_offer offer;
};

// What all the rungs of one ladder share.
struct climb {
    struct ingest_peer *peers;
    unsigned peer_count, workers, senders;
    const struct workload *workload;
    const struct cpu_list *cpus;
    enum engine engine;
    uint64_t seed;                   // of the contents of the objects that are kept
    double warm_up_seconds, seconds; // of a sampled rung
    struct result *result;
};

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
