#include "model/test.h"

#include "base/alloc.h"
#include "base/text.h"

const char *const test_names[] = {
    [TEST_OTHER] = "",
    [TEST_SEQ_WRITE] = "seq-write",
    [TEST_SEQ_READ] = "seq-read",
    [TEST_RAND_READ] = "rand-read",
    [TEST_RAND_WRITE] = "rand-write",
    [TEST_RAND_MIXED] = "rand-mixed",
    [TEST_SEQ_MIXED] = "seq-mixed",
    [TEST_COMMIT] = "commit",
    [TEST_LATENCY] = "latency",
    [TEST_FILES] = "files",
    [TEST_STREAM] = "stream",
    [TEST_RR] = "rr",
    [TEST_UDP] = "udp",
    [TEST_INGEST] = "ingest",
    [TEST_READ_BACK] = "read-back",
    [TEST_HTTP_PUT] = "http-put",
    [TEST_HTTP_GET] = "http-get",
    [TEST_DURATIONS] = "durations",
    [TEST_GIVEN] = "given",
    [TEST_GIVEN_PER_NODE] = "given-per-node",
    [TEST_STAGE_COST] = "stage-cost",
    NULL,
};

const char *const role_names[] = {
    [ROLE_OTHER] = "",
    [ROLE_SEARCH] = "search",
    [ROLE_ONE_FLOW] = "one-flow",
    [ROLE_CEILING] = "ceiling",
    [ROLE_SCALING] = "scaling",
    [ROLE_JOB] = "job",
    [ROLE_BESIDE_APPLICATION] = "beside-application",
    [ROLE_ALONE] = "alone",
    [ROLE_PAIRS] = "pairs",
    [ROLE_HOSTS] = "hosts",
    [ROLE_TOGETHER] = "together",
    [ROLE_GROUPING] = "grouping",
    [ROLE_MANY_TO_ONE] = "many-to-one",
    [ROLE_SERVERS] = "servers",
    [RUNG_NETWORK] = "network",
    [RUNG_DISK] = "disk",
    [RUNG_BOTH] = "both",
    [RUNG_OCFL] = "ocfl",
    [RUNG_COMMIT] = "commit",
    [RUNG_REPLICAS] = "replicas",
    NULL,
};

enum test test_named(const char *name)
{
    return (enum test)MAX(choice_named(test_names, name), TEST_OTHER);
}

enum role role_named(const char *name)
{
    return (enum role)MAX(choice_named(role_names, name), ROLE_OTHER);
}

bool test_is_random(enum test test)
{
    return test == TEST_RAND_READ || test == TEST_RAND_WRITE || test == TEST_RAND_MIXED;
}

bool test_is_given(enum test test)
{
    return test == TEST_GIVEN || test == TEST_GIVEN_PER_NODE;
}
