// Addresses, frames, and the arithmetic of the socket kernels.
#include "kernels/arrivals.h"
#include "kernels/turns.h"
#include "wire/frame.h"
#include "wire/iperf3.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void addresses_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const char *const good[][2] = {
        {"vm-4", "vm-4:7801"},         {"10.0.0.4:80", "10.0.0.4:80"},
        {"fd00::4", "[fd00::4]:7801"}, {"[fd00::4]:80", "[fd00::4]:80"},
        {"[::]", "[::]:7801"},         {"fe80::4%eth0", "[fe80::4%eth0]:7801"},
    };
    static const char *const bad[] = {"",      ":80",  "vm:",     "vm:65536",
                                      "vm:-1", "[::1", "[::1]80", "a b"};
    struct address address;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(address_parse(good[i][0], DEFAULT_PORT, &address, &error), 0);
        const struct address_text written = address_format(&address);
        assert_string_equal(written.text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(address_parse(bad[i], DEFAULT_PORT, &address, &error), -1);
}

static void a_frame_is_taken_whole_unaltered_once_and_one_way(void **state)
{
    (void)state;
    const struct frame_stream fresh = {{{7}}, "from client"};
    struct frame_stream sender = fresh;
    struct frame_stream receiver = fresh;
    struct frame_stream reflected = {fresh.key, "from server"};
    struct frame frame;
    size_t length;
    char *bytes = frame_encode(&sender, "order", "{}", &length);
    for (size_t i = 0; i < length; i++) {
        assert_int_equal(frame_decode(&receiver, bytes, i, &frame), 0);
        bytes[i] ^= 1;
        assert_int_not_equal(frame_decode(&receiver, bytes, length, &frame), 1);
        bytes[i] ^= 1;
    }
    assert_int_equal(frame_decode(&reflected, bytes, length, &frame), -1);
    assert_int_equal(frame_decode(&receiver, bytes, length, &frame), 1);
    assert_string_equal(frame.type, "order");
    assert_int_equal(frame.body_bytes, 2);
    assert_int_equal(frame_decode(&receiver, bytes, length, &frame), -1);
    free(bytes);
}

static void iperf3_results_are_summed_over_streams(void **state)
{
    (void)state;
    static const char text[] = "{\"cpu_util_total\":50,\"sender_has_retransmits\":-1,\"streams\":"
                               "[{\"bytes\":3,\"retransmits\":-1},{\"bytes\":4}]}";
    struct iperf3_results results;
    assert_int_equal(iperf3_parse_results(text, sizeof text - 1, &results), 0);
    assert_true(results.bytes == 7 && results.cpu_share == 0.5 && !known(results.retransmits));
    assert_int_equal(iperf3_parse_results("{}", 2, &results), -1);
}

static void datagrams_show_loss_reordering_and_jitter(void **state)
{
    (void)state;
    // Number 3 is lost and 1 is late. The sender's clock is far ahead of the receiver's.
    static const uint64_t numbers[] = {0, 2, 1, 4};
    static const uint64_t transit_ns[] = {100, 100, 1300, 100};
    struct arrivals arrivals = {0};
    struct udp_report report = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char datagram[UDP_MIN_BYTES];
        stamp_write(datagram, numbers[i], NS_PER_SECOND + numbers[i] * 1000);
        arrivals_note(&arrivals, datagram, numbers[i] * 1000 + transit_ns[i], &report);
    }
    assert_int_equal(report.expected, 5);
    assert_int_equal(report.reordered, 1);
    assert_int_equal(report.transit_changes, 3);
    assert_int_equal(report.transit_change_ns, 2400);
}

static void a_late_turn_keeps_the_time_at_which_it_was_due(void **state)
{
    (void)state;
    struct turns turns;
    unsigned flow = 0;
    uint64_t due_ns = 0;
    turns_open(&turns, 1, 1e6, UINT64_MAX);
    assert_true(turns_take(&turns, 5000, &flow, &due_ns));
    assert_false(turns_take(&turns, 9000, &flow, &due_ns)); // the only flow is busy
    turns_rejoin(&turns, flow);
    assert_false(turns_take(&turns, 5400, &flow, &due_ns));
    assert_in_range(turns_pause_ns(&turns, 5400), 600, 601);
    assert_true(turns_take(&turns, 9000, &flow, &due_ns));
    assert_int_equal(due_ns, 6000);
    turns_close(&turns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_as_people_write_them),
        cmocka_unit_test(a_frame_is_taken_whole_unaltered_once_and_one_way),
        cmocka_unit_test(iperf3_results_are_summed_over_streams),
        cmocka_unit_test(datagrams_show_loss_reordering_and_jitter),
        cmocka_unit_test(a_late_turn_keeps_the_time_at_which_it_was_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
