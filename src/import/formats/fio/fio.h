// The parts of fio's importer.
#pragma once

#include "import/importer.h"
#include "import/text/scan.h"

// group.c and json.c: one reporting group, from fio's text or its JSON. Its jobs ran together, so
// its rate is all their bytes over the longest time. Separate groups are never added up.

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

// line.c: the lines of figures in fio's text, from 1.x to 3.x.

// The lines about one job, or about one group under group_reporting.
struct fio_entry {
    bool open;
    double group_id;
    struct fio_work work[FIO_SIDES];
    double rate_step[FIO_SIDES]; // how finely each rate was printed
    struct latency *latency;     // what the latency lines now being read are about
    double percentile_unit;
    struct latency sync_latency;
};

struct fio_rate_line {
    enum fio_side side;
    struct fio_work work;
    struct figure rate; // the most exact that the line gives, in bytes a second
    double iops;
};

// "job: (g=0): rw=read, bs=(R) 4096B-4096B, (W) ..., ioengine=libaio, iodepth=32"
void fio_read_header_options(const char *line, struct fio_options *options);
// "read: IOPS=311k, BW=1215MiB/s (1274MB/s)(35.6GiB/30001msec)", or before 2.17
// "read : io=6115.0MB, bw=103759KB/s, iops=101, runt= 60349msec"
bool fio_read_job_line(const char *line, struct fio_rate_line *figures);
// "READ: bw=1215MiB/s (1274MB/s), ..., run=30001-30001msec", or "READ: io=..., aggrb=..., maxt=..."
bool fio_read_status_line(const char *line, struct fio_rate_line *figures);

// "issued rwts: total=0,5632,0,0 short=5631,0,0,0", which also shows whether the job synced.
void fio_read_issued(struct fio_entry *entry, struct fio_group *group, const char *line);
// Any line of latencies or percentiles.
bool fio_read_latency(struct fio_entry *entry, const char *line);

// setup.c: the options that a transcript shows before the output, in a command or a job file.

#define MAX_FIO_JOBS 64
#define LONGEST_FIO_JOB_NAME 63

struct fio_shown_job {
    char name[LONGEST_FIO_JOB_NAME + 1];
    struct fio_options options;
};

// All zeros is nothing seen.
struct fio_setup {
    struct fio_options global;
    char section[LONGEST_FIO_JOB_NAME + 1]; // the job that options now go to, or ""
    bool has_command;
    size_t job_count;
    struct fio_shown_job jobs[MAX_FIO_JOBS];
};

void fio_setup_forget(struct fio_setup *setup);
void fio_setup_read_command(struct fio_setup *setup, const struct shell_step *step);
// Any line; those of a job file count.
void fio_setup_read_line(struct fio_setup *setup, const char *line);

// Those of the named job, or of the only one, or else the global ones. The name may be NULL.
const struct fio_options *fio_setup_options(const struct fio_setup *setup, const char *name);

// Whether a job of this name was seen.
bool fio_setup_names(const struct fio_setup *setup, const char *name);
// Whether these options can have made a group that was read before them.
bool fio_setup_fits(const struct fio_setup *setup, const struct fio_group *group);
void fio_setup_apply(const struct fio_setup *setup, struct fio_group *group);
