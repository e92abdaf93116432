// The limit and trust of network runs, from evidence such as real links give.
#include "base/text.h"
#include "diagnose/net/net.h"
#include "model/json.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <string.h>

#define STREAM "'test':'stream','direction':'send','bytes_per_second':117e6,'seconds':5"
#define RR "'test':'rr','direction':'mixed'"
#define IDLE "'idle_rtt_ns':{'p50':1e5}"
#define QUEUED IDLE ",'loaded_rtt_ns':{'p50':2e7}"
#define CORE(share) "'cpu':{'busiest_cpu':3,'busiest_share':" #share "}"
#define ENDS(near, far) "'local':{" CORE(near) "},'remote':{" CORE(far) "}"
#define CROWDED(tcp)                                                                               \
    "'local':{'cpu':{'busiest_cpu':3,'busiest_share':1,'wait_share':0.8},'tcp':{" tcp "}}"
#define SENDER(tcp) "'local':{" CORE(0.1) ",'tcp':{" tcp "}}"

static struct measurement *diagnosed(const char *figures, const char *detail)
{
    char *text = text_format("{%s,'net':{%s}}", figures, detail);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct measurement *measurement = schema_new(&measurement_schema);
    struct error error;
    assert_int_equal(schema_from_text(&measurement_schema, text, strlen(text), measurement, &error),
                     0);
    free(text);
    diagnose_net(measurement, NULL);
    return measurement;
}

struct example {
    const char *figures, *detail;
    enum cause limit;
    const char *evidence;
};

static void expect_limits(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct measurement *measurement = diagnosed(example->figures, example->detail);
        if (measurement->limit != example->limit ||
            !strstr(measurement->limit_evidence, example->evidence))
            fail_msg("%s: %s", example->detail, measurement->limit_evidence);
        schema_free(&measurement_schema, measurement);
    }
}

static void each_limit_is_told_from_the_others(void **state)
{
    (void)state;
    static const struct example cases[] = {
        {STREAM, "'local':{'nominal_bits_per_second':1e9}", CAUSE_NETWORK, "94%"},
        {STREAM, ENDS(0.3, 0.97), CAUSE_CPU, "receiver's core 3"},
        {STREAM, SENDER("'busy_share':1"), CAUSE_NETWORK, "waiting for the path"},
        {STREAM, SENDER("'busy_share':0.2"), CAUSE_UNKNOWN, "Try"},
        {STREAM, IDLE "," SENDER("'receive_window_share':0.9"), CAUSE_CONCURRENCY, "tcp_rmem"},
        {STREAM, IDLE "," SENDER("'send_buffer_share':0.9"), CAUSE_CONCURRENCY, "tcp_wmem"},
        {STREAM, QUEUED "," SENDER("'busy_share':1,'receive_window_share':0.9"), CAUSE_NETWORK,
         "path"},
        {STREAM, "'more_load_gain':2," ENDS(0.1, 0.1), CAUSE_CONCURRENCY, "More flows"},
        {STREAM, "'loopback':true," ENDS(0.5, 0.4), CAUSE_CONCURRENCY, "in flight"},
        {STREAM, "'offered_bytes_per_second':118e6", CAUSE_NONE, "rate"},
        {STREAM, "'remote':{'cpu':{'throttled_share':0.5}}", CAUSE_THROTTLE, "receiver"},
        {STREAM, CROWDED("'busy_share':1,'send_buffer_share':0"), CAUSE_NETWORK, "path"},
        {STREAM, CROWDED("'busy_share':0.6,'send_buffer_share':0"), CAUSE_CPU, "other threads"},
        {"'test':'udp'", ENDS(1, 0.1) ",'udp':{'lost':9,'loss_share':0.9}", CAUSE_NETWORK, "90%"},
        {STREAM ",'incomplete':true", ENDS(1, 1), CAUSE_UNKNOWN, "cut short"},
        {RR ",'clients':30,'ops_per_second':5800", IDLE "," ENDS(0.1, 0.1), CAUSE_NETWORK, "idle"},
        {RR ",'clients':1,'ops_per_second':9000", IDLE "," ENDS(0.1, 0.1), CAUSE_CONCURRENCY,
         "1 req"},
        {RR ",'clients':1,'ops_per_second':500", IDLE "," ENDS(0.5, 0.5), CAUSE_CONCURRENCY,
         "wait"},
        {"'test':'udp'", "'udp':{'lost':50,'loss_share':0.1,'receiver_drops':0}", CAUSE_NETWORK,
         "10%"},
        {"'test':'udp'", "'udp':{'lost':50,'loss_share':0.1,'receiver_drops':50}", CAUSE_CPU,
         "socket"},
    };
    expect_limits(cases, COUNT_OF(cases));
}

#define PAGES(clients) RR ",'clients':" #clients ",'ops_per_second':5800,'latency_ns':{'p50':1.7e5}"
#define PAGE_SIZES "'request_bytes':64,'response_bytes':20480,'idle_rtt_ns':{'p50':2e4},"
#define TINY_SIZES "'request_bytes':64,'response_bytes':64,'idle_rtt_ns':{'p50':2e4},"
#define PLATEAU "'more_load_gain':0.01,"
#define FLAT "'more_load_gain':0.0002,"
#define END(name, busy, waiting, unacknowledged)                                                   \
    "'" name "':{'cpu':{'busiest_cpu':3,'busiest_share':" #busy ",'wait_share':" #waiting          \
    "},'tcp':{'busy_share':" #unacknowledged "}}"
#define BOTH(busy, waiting, unacknowledged)                                                        \
    END("local", busy, waiting, unacknowledged) "," END("remote", busy, waiting, unacknowledged)

static void a_full_path_is_told_from_a_crowded_core(void **state)
{
    (void)state;
    static const struct example cases[] = {
        {PAGES(1), PAGE_SIZES PLATEAU BOTH(0.2, 0, 0.8), CAUSE_NETWORK, "More clients"},
        {PAGES(16), PAGE_SIZES BOTH(0.2, 0, 0.95), CAUSE_NETWORK, "idle round trip"},
        {PAGES(64), PAGE_SIZES PLATEAU BOTH(0.95, 0.8, 0.8), CAUSE_NETWORK, "on the path"},
        {PAGES(4), PAGE_SIZES BOTH(0.8, 0.6, 0.7), CAUSE_NETWORK, "on the path"},
        {PAGES(16), PAGE_SIZES BOTH(0.69, 0.57, 0.05), CAUSE_CPU, "other threads"},
        {PAGES(16), PAGE_SIZES PLATEAU BOTH(0.72, 0.58, 0.2), CAUSE_NETWORK, "More clients"},
        {PAGES(64), PAGE_SIZES PLATEAU BOTH(0.95, 0, 0.8), CAUSE_CPU, "95%"},
        {PAGES(4) ",'margin':0.001", PAGE_SIZES FLAT BOTH(0.99, 0, 0.2), CAUSE_NETWORK, "paced"},
        {PAGES(4) ",'margin':0.02", PAGE_SIZES FLAT BOTH(0.99, 0, 0.2), CAUSE_CPU, "99%"},
        {PAGES(4) ",'margin':0.001", PAGE_SIZES PLATEAU BOTH(0.99, 0, 0.2), CAUSE_CPU, "99%"},
        // The next request acknowledges a small response, so a slow client keeps TCP busy too.
        {PAGES(64), TINY_SIZES PLATEAU BOTH(0.95, 0.8, 1), CAUSE_CPU, "95%"},
        {PAGES(64), "'loopback':true," TINY_SIZES PLATEAU BOTH(1, 0, 1), CAUSE_CPU, "100%"},
        {PAGES(1), "'loopback':true," TINY_SIZES BOTH(0.4, 0, 1), CAUSE_CONCURRENCY, "1 request"},
        {PAGES(64), "'loopback':true," PAGE_SIZES BOTH(0.95, 0.8, 1), CAUSE_CPU, "95%"},
        {STREAM, IDLE "," PLATEAU BOTH(0.4, 0, 1), CAUSE_NETWORK, "no more"},
        {STREAM, QUEUED "," BOTH(0.8, 0, 1), CAUSE_NETWORK, "waiting for the path"},
        {STREAM, QUEUED "," BOTH(0.74, 0.62, 0.5), CAUSE_CPU, "other threads"},
    };
    expect_limits(cases, COUNT_OF(cases));
}

static void a_virtual_interfaces_speed_is_not_believed(void **state)
{
    (void)state;
    struct measurement *measurement =
        diagnosed(STREAM, "'local':{'nominal_bits_per_second':1e9,'virtual_interface':true}");
    assert_false(known(measurement->net->nominal_share));
    schema_free(&measurement_schema, measurement);
}

static void trust_follows_the_interfaces_counter(void **state)
{
    (void)state;
    static const struct {
        const char *counted;
        enum trust trust;
    } cases[] = {{"105", TRUST_VERIFIED},
                 {"80", TRUST_UNVERIFIED},
                 {"null", TRUST_UNVERIFIED},
                 {"3", TRUST_SUSPECT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *detail = text_format("'remote':{'interface':'eth0','received_bytes':100,"
                                   "'interface_received_bytes':%s}",
                                   cases[i].counted);
        struct measurement *measurement = diagnosed(STREAM, detail);
        assert_int_equal(measurement->trust, cases[i].trust);
        schema_free(&measurement_schema, measurement);
        free(detail);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_is_told_from_the_others),
        cmocka_unit_test(a_full_path_is_told_from_a_crowded_core),
        cmocka_unit_test(a_virtual_interfaces_speed_is_not_believed),
        cmocka_unit_test(trust_follows_the_interfaces_counter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
