// The lines of figures in fio's text, from 1.x to 3.x.
#pragma once

#include "import/formats/fio/group.h"
#include "import/text/scan.h"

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
