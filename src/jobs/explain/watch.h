// Records a command, a running process with all its descendants, or a cgroup.
#pragma once

#include "model/recording.h"
#include "model/result.h"
#include "observe/tracer.h"

struct watch_job {
    const char *const *command; // with `pid` or `cgroup`, it only drives them
    size_t command_words;
    uint64_t pid;
    const char *cgroup;
    double seconds;      // at most; 0 is until it ends. A command that outlasts this gets SIGTERM.
    bool divert_output;  // the command's standard output goes to standard error
    double most_seconds; // if longer, it goes on until then while the samples are too few
    enum trace_mode trace;
    // In place of a command that drives `pid`: runs in a child, whose exit status it returns.
    int (*drive)(void *context);
    void *context;
};

// Refuses a job with more than one subject, or with one that cannot be read.
int watch_job_check(const struct watch_job *job, struct error *error);

// Adds the machine, a recording, the measurement that sums it up, and findings. A signal ends the
// recording early. Returns NULL if the command could not be started.
struct recording *watch_job_run(const struct watch_job *job, struct result *result,
                                struct error *error);
