#include "base/alloc.h"
#include "base/numeral.h"
#include "base/units.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define TRIALS 20000

static struct error error;

static void assert_near(const char *text, double found, double wanted, double share)
{
    if (!(fabs(found - wanted) <= fabs(wanted) * share))
        fail_msg("'%s' is %.17g, not %.17g", text, found, wanted);
}

static void sizes_are_binary_unless_they_end_in_b(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"512", 512},
        {"4k", 4096},
        {"4K", 4096},
        {"4kB", 4000},
        {"4KIB", 4096},
        {" 1.5 M ", 3 * MIB / 2},
        {"100mb", 100000000},
        {"4.7G", 5046586573},
        {".5k", 512},
        {"7 bytes", 7},
        {"9007199254740993", 9007199254740993},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 0;
        assert_int_equal(parse_size(cases[i].text, &bytes, &error), 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void malformed_sizes_and_counts_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"",        "k",      ".",     "-1",   "1..2",
                                        "4kk",     "0.3k5",  "1e3",   "0x10", "1,5",
                                        "0.0001k", "99999P", "4Mbit", "nan",  "0.00001"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t whole;
        if (parse_size(texts[i], &whole, &error) == 0 || parse_count(texts[i], &whole, &error) == 0)
            fail_msg("'%s' was accepted", texts[i]);
        assert_non_null(strstr(error.message, texts[i]));
    }
}

static void rates_keep_their_kind(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        struct rate rate;
    } cases[] = {
        {"100MB/s", {RATE_BYTES, 1e8}},      {"2 MiB/s", {RATE_BYTES, 0x1p21}},
        {"2mib/s", {RATE_BYTES, 0x1p21}},    {"8Mbit/s", {RATE_BITS, 1e6}},
        {"8 Mbits/sec", {RATE_BITS, 1e6}},   {"8Gbps", {RATE_BITS, 1e9}},
        {"2000/s", {RATE_OPERATIONS, 2000}}, {"3k IOPS", {RATE_OPERATIONS, 3000}},
        {"3 iops", {RATE_OPERATIONS, 3}},    {"9 pps", {RATE_OPERATIONS, 9}},
        {"50%", {RATE_SHARE, 0.5}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rate rate;
        if (parse_rate(cases[i].text, &rate, &error) < 0)
            fail_msg("%s", error.message);
        assert_int_equal(rate.unit, cases[i].rate.unit);
        assert_near(cases[i].text, rate.value, cases[i].rate.value, 0);
    }
}

static void bits_or_bytes_are_refused_with_both_readings(void **state)
{
    (void)state;
    static const char *const texts[] = {"80mb/s", "80Mb/s", "80MBPS", "80MBps", "80M", "80 MB"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct rate rate;
        assert_int_equal(parse_rate(texts[i], &rate, &error), -1);
        assert_non_null(strstr(error.message, "80MB/s (80.0 MB/s) or 80Mbit/s (10.0 MB/s)"));
    }
}

static void times_and_percentages(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"500ms", 0.5}, {"10", 10},    {"5m", 300},        {"2 h", 7200},
                 {"3µs", 3e-6},  {"1m30s", 90}, {"6 min 29 s", 389}};
    double value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse_duration(cases[i].text, &value, &error), 0);
        assert_near(cases[i].text, value, cases[i].seconds, 1e-12);
    }
    assert_int_equal(parse_duration("5 parsecs", &value, &error), -1);
    assert_int_equal(parse_duration("1m30", &value, &error), -1);
    assert_int_equal(parse_duration("30s1m", &value, &error), -1);
    assert_int_equal(parse_duration("99999999999s", &value, &error), -1);
    assert_int_equal(parse_percent("5", &value, &error), 0);
    assert_near("5", value, 0.05, 0);
}

static void labels_round_into_the_next_unit(void **state)
{
    (void)state;
    assert_string_equal(format_byte_rate(999.4e6).text, "999 MB/s");
    assert_string_equal(format_byte_rate(999.6e6).text, "1.00 GB/s");
    assert_string_equal(format_byte_rate(99.96e6).text, "100 MB/s");
    assert_string_equal(format_bit_rate(119.6e6).text, "957 Mbit/s");
    assert_string_equal(format_size(1536).text, "1.5 KiB");
    assert_string_equal(format_iops(3010).text, "3.01k IOPS");
    assert_string_equal(format_seconds(389).text, "6 min 29 s");
    assert_string_equal(format_seconds(3599.7).text, "1 h");
    assert_string_equal(format_percent(0.0141).text, "1.4%");
    assert_string_equal(format_percent(-1e-9).text, "0%");
    assert_string_equal(format_ns(NAN).text, "-");
    assert_string_equal(format_bytes(INFINITY).text, "-");
}

// Three digits are within 0.5% of what they stand for.
static void whatever_is_printed_can_be_typed_back(void **state)
{
    (void)state;
    uint64_t seed = random_seed();
    for (int i = 0; i < TRIALS; i++) {
        const double value = round(random_magnitude(&seed, 1, 1e14));
        const struct label rates[] = {format_byte_rate(value), format_bit_rate(value),
                                      format_iops(value), format_per_second(value)};
        for (size_t j = 0; j < COUNT_OF(rates); j++) {
            struct rate rate;
            if (parse_rate(rates[j].text, &rate, &error) < 0)
                fail_msg("%s", error.message);
            assert_near(rates[j].text, rate.value, value, 0.0051);
        }
        uint64_t bytes;
        const struct label size =
            i % 2 ? format_bytes(value) : format_size(value < MIB ? value * MIB : value);
        if (parse_size(size.text, &bytes, &error) < 0)
            fail_msg("%s", error.message);
        assert_near(size.text, (double)bytes, i % 2 || value >= MIB ? value : value * MIB, 0.0051);
        double seconds;
        const struct label time = format_seconds(value / 1e8);
        if (parse_duration(time.text, &seconds, &error) < 0)
            fail_msg("%s", error.message);
        assert_near(time.text, seconds, value / 1e8, 0.0085);
    }
}

static void whole_sizes_are_read_exactly(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t worth;
    } units[] = {{"", 1},         {"k", KIB},  {"kB", 1000},      {"MiB", MIB},
                 {"mb", 1000000}, {" G", GIB}, {"GB", 1000000000}};
    uint64_t seed = random_seed();
    for (int i = 0; i < TRIALS; i++) {
        const size_t unit = random_below(&seed, COUNT_OF(units));
        const uint64_t count =
            random_below(&seed, GIB * GIB / units[unit].worth) >> random_below(&seed, 28);
        char text[48];
        uint64_t bytes;
        snprintf(text, sizeof text, "%llu%s", (unsigned long long)count, units[unit].name);
        assert_int_equal(parse_size(text, &bytes, &error), 0);
        assert_int_equal(bytes, count * units[unit].worth);
    }
}

static void spell(char *text, uint64_t whole, uint64_t hundredths, char thousands, char mark)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%llu", (unsigned long long)whole);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0 && thousands)
            *text++ = thousands;
        *text++ = digits[i];
    }
    snprintf(text, 4, "%c%02u", mark, (unsigned)(hundredths % 100));
}

static void a_number_with_decimals_shows_its_own_notation(void **state)
{
    (void)state;
    static const char notations[][2] = {{0, '.'},   {0, ','},   {',', '.'},
                                        {'.', ','}, {' ', ','}, {'\'', '.'}};
    uint64_t seed = random_seed();
    for (int i = 0; i < TRIALS; i++) {
        const char *notation = notations[random_below(&seed, COUNT_OF(notations))];
        const uint64_t whole = (uint64_t)random_magnitude(&seed, 0.1, 1e12);
        const uint64_t hundredths = random_below(&seed, 100);
        char text[48];
        struct numeral numeral;
        spell(text, whole, hundredths, notation[0], notation[1]);
        assert_true(numeral_read(text, NUMERAL_WRITTEN, &numeral));
        assert_int_equal(numeral_mark(&numeral), notation[1]);
        assert_near(text, (double)fmaxl(numeral.with_point, numeral.with_comma),
                    (double)whole + (double)hundredths / 100, 1e-15);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_binary_unless_they_end_in_b),
        cmocka_unit_test(malformed_sizes_and_counts_are_refused),
        cmocka_unit_test(rates_keep_their_kind),
        cmocka_unit_test(bits_or_bytes_are_refused_with_both_readings),
        cmocka_unit_test(times_and_percentages),
        cmocka_unit_test(labels_round_into_the_next_unit),
        cmocka_unit_test(whatever_is_printed_can_be_typed_back),
        cmocka_unit_test(whole_sizes_are_read_exactly),
        cmocka_unit_test(a_number_with_decimals_shows_its_own_notation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
