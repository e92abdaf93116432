// The rules that read a ladder, on made-up rungs.
#include "base/text.h"
#include "diagnose/ingest/ladder.h"
#include "model/ingest_detail.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct fixture {
    struct result *result;
    struct ladder ladder;
};

// A rung of a workload of 100 objects and 1000 MB, with idle CPUs and honest counters.
static struct ingest_receiver *add_rung(struct fixture *fixture, const char *name,
                                        double megabytes_per_second)
{
    const bool sends = !text_equal(name, role_names[RUNG_DISK]);
    struct measurement *rung = result_add(fixture->result, schema_new(&measurement_schema));
    fixture->ladder.rungs[fixture->ladder.count++] = rung;
    rung->stage = text_copy(name);
    rung->peer = text_copy("far");
    rung->direction = text_equal(name, role_names[RUNG_NETWORK]) ? DIRECTION_SEND : DIRECTION_WRITE;
    rung->objects = 100;
    rung->workers = 4;
    rung->seconds = 1;
    rung->bytes_per_second = megabytes_per_second * 1e6;
    rung->cpu.busiest_share = sends ? 0.1 : NAN;
    rung->ingest = schema_new(&ingest_detail_schema);
    rung->ingest->workload_bytes = 1e9;
    rung->ingest->round_trip_ns = sends ? 1e5 : NAN;
    struct ingest_receiver *receiver =
        schema_append(&ingest_receiver_schema, &rung->ingest->receivers);
    receiver->peer = text_copy("far");
    receiver->seconds = 1;
    receiver->received_bytes = receiver->stored_bytes = receiver->device_bytes =
        rung->bytes_per_second;
    receiver->cpu.busiest_share = 0.1;
    receiver->stage_share = receiver->commit_share = 0;
    return receiver;
}

static struct measurement *top_of(struct fixture *fixture)
{
    return fixture->ladder.rungs[fixture->ladder.count - 1];
}

static struct ingest_receiver *add_rungs(struct fixture *fixture, double network, double disk,
                                         double both, double commit)
{
    add_rung(fixture, role_names[RUNG_NETWORK], network);
    add_rung(fixture, role_names[RUNG_DISK], disk);
    add_rung(fixture, role_names[RUNG_BOTH], both);
    return add_rung(fixture, role_names[RUNG_COMMIT], commit);
}

static void expect(struct fixture *fixture, const char *costliest, enum cause limit)
{
    top_of(fixture)->scope = SCOPE_TOTAL;
    diagnose_ladder(&fixture->ladder, fixture->result);
    assert_string_equal(top_of(fixture)->ingest->costliest, costliest);
    assert_string_equal(cause_names[top_of(fixture)->limit], cause_names[limit]);
}

static void the_slower_of_link_and_disk_is_named(void **state)
{
    add_rungs(*state, 100, 8, 8, 7.9);
    expect(*state, role_names[RUNG_DISK], CAUSE_DISK);
    assert_float_equal(top_of(*state)->ingest->cost_seconds, 1000 / 7.9 - 125, 1e-3);
}

static void commits_are_blamed_when_the_time_went_there(void **state)
{
    add_rungs(*state, 100, 200, 100, 20)->commit_share = 0.7;
    expect(*state, role_names[RUNG_COMMIT], CAUSE_SYNC);
}

static void a_fall_without_evidence_is_unknown(void **state)
{
    add_rungs(*state, 100, 200, 100, 20)->commit_share = 0.05;
    expect(*state, role_names[RUNG_COMMIT], CAUSE_UNKNOWN);
}

static void gzip_that_spares_the_disk_can_still_be_held_by_it(void **state)
{
    add_rungs(*state, 100, 10, 10, 10);
    struct ingest_receiver *receiver = add_rung(*state, "gzip", 19.5);
    receiver->stored_bytes /= 2;
    text_list_add(&top_of(*state)->ingest->stages, "gzip");
    expect(*state, role_names[RUNG_DISK], CAUSE_DISK);
    assert_true(top_of(*state)->ingest->cost_seconds < 0);
}

static void gzip_faster_than_the_disk_alone_can_be_the_limit(void **state)
{
    add_rungs(*state, 100, 10, 10, 10);
    struct ingest_receiver *receiver = add_rung(*state, "gzip", 20);
    receiver->stored_bytes /= 10;
    receiver->stage_share = 0.9;
    text_list_add(&top_of(*state)->ingest->stages, "gzip");
    expect(*state, role_names[RUNG_DISK], CAUSE_CPU);
}

static void long_round_trips_are_not_blamed_on_the_link(void **state)
{
    struct fixture *fixture = *state;
    add_rungs(fixture, 100, 200, 100, 100);
    fixture->ladder.rungs[LADDER_NETWORK]->ingest->round_trip_ns = 3e8;
    expect(fixture, role_names[RUNG_NETWORK], CAUSE_CONCURRENCY);
}

static void bytes_that_missed_the_device_are_suspect(void **state)
{
    add_rungs(*state, 100, 200, 100, 100)->device_bytes = 5e7;
    expect(*state, role_names[RUNG_NETWORK], CAUSE_NETWORK);
    assert_int_equal(top_of(*state)->trust, TRUST_SUSPECT);
}

static void a_workload_that_is_over_at_once_is_told(void **state)
{
    struct fixture *fixture = *state;
    add_rungs(fixture, 1e5, 2e5, 1e5, 1e5);
    top_of(fixture)->scope = SCOPE_TOTAL;
    diagnose_ladder(&fixture->ladder, fixture->result);
    assert_non_null(result_find(fixture->result, "short-workload", NULL));
    assert_null(result_find(fixture->result, "buffered-writes", NULL));
}

static void a_store_without_direct_io_is_told(void **state)
{
    struct fixture *fixture = *state;
    add_rungs(fixture, 100, 200, 100, 100)->buffered = true;
    expect(fixture, role_names[RUNG_NETWORK], CAUSE_NETWORK);
    assert_non_null(result_find(fixture->result, "buffered-writes", "far"));
    assert_null(result_find(fixture->result, "short-workload", NULL));
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = alloc_zeroed(1, sizeof *fixture);
    fixture->result = result_new("ingest");
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    result_free(fixture->result);
    free(fixture);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_slower_of_link_and_disk_is_named, set_up, tear_down),
        cmocka_unit_test_setup_teardown(commits_are_blamed_when_the_time_went_there, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_fall_without_evidence_is_unknown, set_up, tear_down),
        cmocka_unit_test_setup_teardown(gzip_that_spares_the_disk_can_still_be_held_by_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(gzip_faster_than_the_disk_alone_can_be_the_limit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(long_round_trips_are_not_blamed_on_the_link, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(bytes_that_missed_the_device_are_suspect, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_workload_that_is_over_at_once_is_told, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_store_without_direct_io_is_told, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
