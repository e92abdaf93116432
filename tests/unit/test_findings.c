// The findings that follow from one disk or network figure: a case for each, and a near miss.
#include "diagnose/disk/disk.h"
#include "diagnose/net/net.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "from_json.h"

#define READS "'test':'rand-read','target':'/d','trust':'verified'"
#define READ_10_MB "'issued_read_bytes':1e7,'process_read_bytes':1e7"
#define STREAM "'test':'stream','direction':'send','peer':'far','bytes_per_second':1e7"

static bool finds(const char *id, const char *fields)
{
    struct result *result = result_new("test");
    char *text = text_format("{%s}", fields);
    const struct measurement *measurement =
        result_add(result, from_json(&measurement_schema, text));
    if (measurement->disk)
        disk_note_findings(result, measurement);
    else
        diagnose_net_findings(result, measurement);
    const struct finding *finding = result_find(result, id, NULL);
    const bool cited =
        finding && finding->advice && text_list_has(&finding->measurements, measurement->id);
    free(text);
    result_free(result);
    return cited;
}

static void a_pause_is_told_unless_every_operation_is_that_slow(void **state)
{
    (void)state;
    assert_true(finds("paused", READS
                      ",'latency_ns':{'p50':1e6,'max':2e9},'disk':{'longest_pause_seconds':2}"));
    assert_false(finds("paused", READS
                       ",'latency_ns':{'p50':15e8,'max':2e9},'disk':{'longest_pause_seconds':2}"));
}

static void a_small_file_matters_only_where_a_cache_could_help(void **state)
{
    (void)state;
    assert_true(finds("small-file", READS
                      ",'limit':'disk','disk':{'span_bytes':1e7,'counters':{" READ_10_MB "}}"));
    assert_false(finds("small-file", READS
                       ",'limit':'disk','disk':{'span_bytes':4e9,'counters':{" READ_10_MB "}}"));
    assert_false(finds("small-file",
                       READS ",'limit':'throttle','disk':{'span_bytes':1e7,'counters':{" READ_10_MB
                             "}}"));
}

static void anothers_traffic_on_the_disk_is_told(void **state)
{
    (void)state;
    assert_true(finds("busy-machine", READS
                      ",'disk':{'counters':{" READ_10_MB
                      ",'issued_write_bytes':0,'neighbour_bytes':0,'device_read_bytes':2e7}}"));
    assert_false(finds("busy-machine", READS
                       ",'disk':{'counters':{" READ_10_MB
                       ",'issued_write_bytes':0,'neighbour_bytes':0,'device_read_bytes':11e6}}"));
}

static void a_set_rate_that_was_not_reached_is_told(void **state)
{
    (void)state;
    assert_true(finds("rate-missed", STREAM ",'net':{'offered_bytes_per_second':2e7}"));
    assert_false(finds("rate-missed", STREAM ",'net':{'offered_bytes_per_second':1005e4}"));
}

static void many_retransmits_are_told_but_not_over_loopback(void **state)
{
    (void)state;
    assert_true(
        finds("retransmits", STREAM ",'net':{'local':{'tcp':{'segments':1000,'retransmits':30}}}"));
    assert_false(
        finds("retransmits", STREAM ",'net':{'local':{'tcp':{'segments':1000,'retransmits':3}}}"));
    assert_false(
        finds("retransmits", STREAM
              ",'net':{'loopback':true,'local':{'tcp':{'segments':1000,'retransmits':30}}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_is_told_unless_every_operation_is_that_slow),
        cmocka_unit_test(a_small_file_matters_only_where_a_cache_could_help),
        cmocka_unit_test(anothers_traffic_on_the_disk_is_told),
        cmocka_unit_test(a_set_rate_that_was_not_reached_is_told),
        cmocka_unit_test(many_retransmits_are_told_but_not_over_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
