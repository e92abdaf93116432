// A measuring command on several machines at once.
#pragma once

#include "jobs/hosts/agents.h"
#include "jobs/ingest/job.h"

// What --skip can leave out. The round in which all hosts run together always stays.
enum hosts_part {
    PART_ALONE,
    PART_SCALING,
    PART_GROUPING,
    PART_PAIRS,
    PART_MANY_TO_ONE,
    PART_SERVERS,
};

extern const char *const hosts_part_names[];

// One of the command's own options, as it was typed. A switch has no value.
struct typed_option {
    const char *name, *value;
};

struct hosts_job {
    const char *command;
    LIST(struct typed_option) options;
    struct text_list operands;

    struct host_list hosts;
    struct agents_settings settings;
    struct choice_list skipped;
    uint64_t pair_rounds; // 0 for all that there are
    struct token token;   // the user's, for a --peer outside the hosts

    // From the command's options as it has read them. With none of these, and but for ingest, each
    // host runs the whole command.
    double seconds;               // of a window; 0 to choose
    bool disks;                   // the command loads disks, which the hosts may share
    struct choice_list net_tests; // to run between the hosts
    bool net_is_part;             // of a survey, so the options are not those of `net`
    char *other_tests;            // then its --test for each host, which the job owns
    char *job_file;               // fio's jobs, in place of the operands; the job owns it too

    // For ingest, whose workload is divided among the hosts.
    struct workload_options workload;
    struct whole_list object_sizes;
    uint64_t replicas;
};

// The first such option, or NULL.
const struct typed_option *hosts_job_option(const struct hosts_job *job, const char *name);

// A host that fails is named in a finding, and the rest go on. It refuses only if all hosts do.
int hosts_job_run(const struct hosts_job *job, struct result *result, struct error *error);
