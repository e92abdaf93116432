// What `ioceil contention` does: record a timeline, or load resources in pairs.
#pragma once

#include "diagnose/contention/contention.h"
#include "model/result.h"
#include "observe/tracer.h"
#include "run/request.h"
#include "wire/token.h"

#include <sys/types.h>

// Slow probes, or many devices, make a recording's samples longer than this.
#define MIN_SAMPLE_SECONDS 0.5

// The order of matrix_test_names.
enum matrix_test {
    MATRIX_SEQ_READ,
    MATRIX_RAND_READ,
    MATRIX_SEQ_WRITE,
};

extern const char *const matrix_test_names[];

struct contention_job {
    struct request request; // a recording of 0 seconds lasts until a signal
    const char *const *directories;
    size_t directory_count;
    const char *peer; // may be NULL
    const struct token *token;

    // The rest is for recordings. All of it is optional.
    pid_t victim;
    const char *victim_cgroup;
    bool commits, passive;
    enum trace_mode trace;
    struct baseline baseline;
    // Ends the recording by returning false.
    bool (*on_sample)(void *context, struct timeline *timeline);
    bool shows_samples; // so that no line of progress is wanted
    // Called now and then with the result so far, in a child process, so that it may block.
    void (*on_checkpoint)(void *context, struct result *result);
    void *context;
};

// Both return -1 if they could not start. A signal, a stall or a lost peer gives 0, with what was
// measured and result->complete false.
int contention_record(const struct contention_job *job, struct result *result, struct error *error);
int contention_matrix(const struct contention_job *job, struct result *result, struct error *error);
