// One reporting group of fio, from its text or its JSON. Its jobs ran together, so its rate is all
// their bytes over the longest time. Separate groups are never added up.
#pragma once

#include "import/importer.h"

enum fio_side {
    FIO_READ,
    FIO_WRITE,
    FIO_MIXED, // with unified_rw_reporting
    FIO_SIDES,
};

enum fio_switch {
    FIO_UNSEEN,
    FIO_OFF,
    FIO_ON,
};

// The options that bear on what a figure means. All zeros is none seen.
struct fio_options {
    char rw[24], engine[24], target[256];
    double block_bytes[FIO_SIDES]; // 0 if it varies
    double depth, jobs;
    enum fio_switch direct;
    bool syncs, commits; // at all; after every write
    bool synchronous;    // the file was opened so that each write waits
    bool in_directory;   // `target` is one
    bool paced;
    bool mixes_patterns; // `rw` is that of only some of the jobs
};

// What one entry of the output did in one direction.
struct fio_work {
    uint64_t line;
    double bytes, ops, seconds;
    struct latency latency;
    char printed[24];
    double printed_rate;
};

struct fio_group {
    double id;
    uint64_t line;
    char *name, *host, *failure;
    struct fio_options options; // of its first job
    // A later job may go the other way, as a reader beside a writer does.
    enum fio_side other_side;
    struct fio_options *other; // or NULL
    char *other_name;
    double jobs, reports; // one report may stand for several jobs
    size_t entries[FIO_SIDES];
    struct fio_work work[FIO_SIDES];
    struct latency sync_latency;
    bool trimmed;
};

// What holds for every group of one run of fio.
struct fio_output {
    LIST(struct fio_group) groups;
    char *version, *command;
    bool from_json, interrupted;
    bool has_clients; // it ran on several hosts, with --client
    // From the disk statistics, for reads and for writes.
    double device_ios[2];   // of the busiest device
    double all_requests[2]; // of all devices, with those that were merged
};

// The group with this id and host, which is added if it is new. Valid until the next call.
struct fio_group *fio_group_for(struct reading *reading, struct fio_output *run, double id,
                                const char *host);
void fio_set_option(struct fio_options *options, const char *name, const char *value);
// Whether a job with these options reads, or writes. True if they do not say.
bool fio_goes(const struct fio_options *options, enum fio_side side);
// Takes in a job after the first. What it does not share with the others in its direction is
// forgotten.
void fio_join(struct fio_group *group, const char *name, const struct fio_options *job);
struct fio_options *fio_options_of(struct fio_group *group, enum fio_side side);
struct fio_work fio_no_work(void);
void fio_add_work(struct fio_group *group, enum fio_side side, const struct fio_work *work);

// Takes in one device's line of the disk statistics. Either count may be NAN.
void fio_count_device(struct fio_output *run, enum fio_side side, double ios, double merges);

// Hands the groups over as runs, and empties `run`.
void fio_import(struct import_context *import, struct fio_output *run);
void fio_forget(struct fio_output *run);

// Fills an empty `run` from fio's JSON.
void fio_read_document(struct reading *reading, const json_t *json, struct fio_output *run);
