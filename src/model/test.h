// The tests, and the roles that a figure can have in one. A result saves both by name, as `test`
// and `stage`, and may hold other names, such as an imported tool's: those are OTHER here.
#pragma once

#include <stdbool.h>

enum test {
    TEST_OTHER,
    TEST_SEQ_WRITE,
    TEST_SEQ_READ,
    TEST_RAND_READ,
    TEST_RAND_WRITE,
    TEST_RAND_MIXED,
    TEST_SEQ_MIXED, // only a fio job does this
    TEST_COMMIT,
    TEST_LATENCY,
    TEST_FILES,
    TEST_STREAM,
    TEST_RR,
    TEST_UDP,
    TEST_INGEST,
    TEST_READ_BACK, // of what an ingest stored
    TEST_HTTP_PUT,
    TEST_HTTP_GET,
    TEST_DURATIONS,      // a list of how long each object took
    TEST_GIVEN,          // a ceiling that the user typed
    TEST_GIVEN_PER_NODE, // the same, for each machine
    TEST_STAGE_COST,     // what a digest or cipher costs for each byte
};

enum role {
    ROLE_OTHER,
    ROLE_SEARCH,
    ROLE_ONE_FLOW,
    ROLE_CEILING, // found first, so that a rate can be a share of it
    ROLE_SCALING,
    ROLE_JOB,                // one of several fio jobs that are reported together
    ROLE_BESIDE_APPLICATION, // a ceiling measured while the application went on
    // With --hosts. A figure of scope `host` is one host alone, or one ordered pair.
    ROLE_ALONE,
    ROLE_PAIRS,
    ROLE_HOSTS,
    ROLE_TOGETHER,
    ROLE_GROUPING,
    ROLE_MANY_TO_ONE,
    ROLE_SERVERS,
    // The rungs of an ingest ladder that are not named after a processing stage, such as "gzip".
    RUNG_NETWORK,
    RUNG_DISK,
    RUNG_BOTH,
    RUNG_OCFL,
    RUNG_COMMIT,
    RUNG_REPLICAS,
};

extern const char *const test_names[];
extern const char *const role_names[];

// Both accept NULL.
enum test test_named(const char *name);
enum role role_named(const char *name);

bool test_is_random(enum test test);
bool test_is_given(enum test test);
