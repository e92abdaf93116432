// The rules of `check`, on evidence that the lab cannot produce.
#include "base/text.h"
#include "diagnose/check/check.h"
#include "jobs/check/profile.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "from_json.h"

static void expect_findings(const char *devices, const char *evidence, const char *expected)
{
    char *text =
        text_format("{'machines': [{'devices': [%s]}], 'checklists': [{'target': '/d', %s}]}",
                    devices, evidence);
    struct result *result = from_json(&result_schema, text);
    soundness_judge_identity(result->checklists.items[0], result->machines.items[0], result);
    soundness_judge_behaviour(result->checklists.items[0], result->machines.items[0], result);
    text_set(&text, "%s", "");
    FOR_EACH (finding, result->findings)
        text_append(&text, "%s%s", *text ? " " : "", finding->id);
    assert_string_equal(text, expected);
    free(text);
    result_free(result);
}

static void nfs_options_are_matched_whole(void **state)
{
    (void)state;
    expect_findings("", "'mount': {'type': 'nfs', 'network': true, 'options': 'hard,softreval'}",
                    "network-mount");
    expect_findings("", "'mount': {'type': 'nfs', 'network': true, 'options': 'rw,soft'}",
                    "network-mount risky-mount-option");
}

static void faults_deep_in_the_stack_are_found(void **state)
{
    (void)state;
    expect_findings("{'name': 'md0', 'degraded': true, 'below': ['sda1']},"
                    "{'name': 'sda1', 'kind': 'partition', 'start_bytes': 32256, 'below': ['sda']}",
                    "'mount': {'devices': ['md0']}", "misaligned degraded-array");
}

static void a_neighbours_flushes_do_not_excuse_nobarrier(void **state)
{
    (void)state;
    static const char evidence[] =
        "'mount': {'disks': ['sda'], 'options': 'nobarrier'}, 'trials': "
        "{'sync': {'syncs': 50, 'flushed_syncs': 50, 'written_syncs': 50}}";
    expect_findings("{'name': 'sda', 'write_cache': 'write back'}", evidence, "no-flush");
    expect_findings("{'name': 'sda', 'write_cache': 'write through'}", evidence, "");
}

static void space_that_lags_is_not_compression(void **state)
{
    (void)state;
    expect_findings("",
                    "'mount': {}, 'trials': {'compression': {'bytes': 4e6, "
                    "'random_stored_bytes': 512, 'plain_stored_bytes': 512}}",
                    "");
    expect_findings("",
                    "'mount': {}, 'trials': {'compression': {'bytes': 4e6, "
                    "'random_stored_bytes': 4e6, 'plain_stored_bytes': 512}}",
                    "compressing");
}

static void locks_that_exclude_nobody_are_found(void **state)
{
    (void)state;
    expect_findings("",
                    "'mount': {}, 'trials': {'operations': {'locking': {'end': 'ineffective'}}}",
                    "missing-operation");
}

static enum check_outcome weigh_within(double tolerance, const char *text, const char *figures)
{
    struct requirement_list list = {0};
    struct error error;
    assert_int_equal(requirement_parse(text, &list, &error), 0);
    struct measurement *measurement = from_json(&measurement_schema, figures);
    list.items[0]->tolerance = tolerance;
    enough_weigh(list.items[0], measurement);
    const enum check_outcome outcome = list.items[0]->outcome;
    schema_free(&measurement_schema, measurement);
    schema_free_list(&requirement_schema, &list);
    return outcome;
}

static enum check_outcome weigh(const char *text, const char *figures)
{
    return weigh_within(0, text, figures);
}

static void a_tolerance_moves_the_threshold(void **state)
{
    (void)state;
    static const char rated[] = "{'ops_per_second': 2999, 'margin': 0.001}";
    assert_int_equal(weigh_within(0, "rand-read >= 3000/s", rated), CHECK_CANNOT_TELL);
    assert_int_equal(weigh_within(0.01, "rand-read >= 3000/s", rated), CHECK_PASS);
    assert_int_equal(weigh_within(0.01, "rand-read >= 3040/s", rated), CHECK_FAIL);
    static const char worst[] = "{'latency_ns': {'max': 2.01e6}}";
    assert_int_equal(weigh_within(0.01, "commit.max <= 2ms", worst), CHECK_PASS);
    assert_int_equal(weigh_within(0.001, "commit.max <= 2ms", worst), CHECK_FAIL);
}

static void figures_near_the_threshold_have_more_digits(void **state)
{
    (void)state;
    const struct requirement iops = {
        .test = (char[]){"rand-read"}, .figure = REQUIRED_OP_RATE, .threshold = 3000};
    assert_string_equal(requirement_format(&iops, 2998.2).text, "2998/s");
    assert_string_equal(requirement_format(&iops, 2000).text, "2.00k/s");
}

static void the_whole_interval_decides(void **state)
{
    (void)state;
    static const char figures[] = "{'bytes_per_second': 100e6, 'margin': 0.05}";
    assert_int_equal(weigh("seq-write >= 94MB/s", figures), CHECK_PASS);
    assert_int_equal(weigh("seq-write >= 96MB/s", figures), CHECK_CANNOT_TELL);
    assert_int_equal(weigh("seq-write >= 104MB/s", figures), CHECK_CANNOT_TELL);
    assert_int_equal(weigh("seq-write >= 106MB/s", figures), CHECK_FAIL);
    assert_int_equal(weigh("seq-write >= 1MB/s", "{'bytes_per_second': 100e6}"), CHECK_CANNOT_TELL);
}

static void a_suspect_figure_never_passes(void **state)
{
    (void)state;
    assert_int_equal(
        weigh("seq-read >= 1MB/s", "{'bytes_per_second': 1e9, 'margin': 0.01, 'trust': 'suspect'}"),
        CHECK_CANNOT_TELL);
}

static void the_rate_after_a_step_down_counts(void **state)
{
    (void)state;
    assert_int_equal(weigh("seq-write >= 150MB/s",
                           "{'bytes_per_second': 200e6, 'margin': 0.1, "
                           "'step_down': {'after_bytes_per_second': 120e6}}"),
                     CHECK_FAIL);
}

static void a_percentile_needs_enough_samples(void **state)
{
    (void)state;
    static const char few[] = "{'latency_ns': {'p99': 1e6, 'max': 1e6, 'mean': 1e6}, "
                              "'histogram': {'value_ns': [1e6], 'count': [50]}}";
    static const char many[] = "{'latency_ns': {'p99': 1e6, 'max': 1e6, 'mean': 1e6}, "
                               "'histogram': {'value_ns': [1e6], 'count': [5000]}}";
    assert_int_equal(weigh("commit.p99 <= 10ms", few), CHECK_CANNOT_TELL);
    assert_int_equal(weigh("commit.p99 <= 500us", few), CHECK_FAIL);
    assert_int_equal(weigh("commit.p99 <= 10ms", many), CHECK_PASS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nfs_options_are_matched_whole),
        cmocka_unit_test(faults_deep_in_the_stack_are_found),
        cmocka_unit_test(a_neighbours_flushes_do_not_excuse_nobarrier),
        cmocka_unit_test(space_that_lags_is_not_compression),
        cmocka_unit_test(locks_that_exclude_nobody_are_found),
        cmocka_unit_test(a_tolerance_moves_the_threshold),
        cmocka_unit_test(figures_near_the_threshold_have_more_digits),
        cmocka_unit_test(the_whole_interval_decides),
        cmocka_unit_test(a_suspect_figure_never_passes),
        cmocka_unit_test(the_rate_after_a_step_down_counts),
        cmocka_unit_test(a_percentile_needs_enough_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
