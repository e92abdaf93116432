#include "model/quantity.h"

#include "base/text.h"

const char *const quantity_names[] = {"",   "byte-rate", "bit-rate", "iops", "op-rate",
                                      "ns", "seconds",   "share",    "size", NULL};

struct label format_quantity(enum quantity quantity, double value)
{
    static struct label (*const formats[])(double) = {
        [QUANTITY_ABSENT] = format_count,       [QUANTITY_BYTE_RATE] = format_byte_rate,
        [QUANTITY_BIT_RATE] = format_bit_rate,  [QUANTITY_IOPS] = format_iops,
        [QUANTITY_OP_RATE] = format_per_second, [QUANTITY_NS] = format_ns,
        [QUANTITY_SECONDS] = format_seconds,    [QUANTITY_SHARE] = format_percent,
        [QUANTITY_SIZE] = format_size,
    };
    return formats[quantity](value);
}

enum quantity quantity_of_rate(const struct measurement *measurement)
{
    const enum test test = test_of(measurement);
    if (known(measurement->ops_per_second)) {
        if (test_is_random(test) || test == TEST_LATENCY)
            return QUANTITY_IOPS;
        if (test == TEST_COMMIT || test == TEST_FILES || test == TEST_RR ||
            !known(measurement->bytes_per_second))
            return QUANTITY_OP_RATE;
    }
    return measurement->resource == RESOURCE_NET ? QUANTITY_BIT_RATE : QUANTITY_BYTE_RATE;
}

double rate_as(enum quantity quantity, const struct measurement *measurement)
{
    const bool in_ops = quantity == QUANTITY_IOPS || quantity == QUANTITY_OP_RATE;
    return in_ops ? measurement->ops_per_second : measurement->bytes_per_second;
}

double rate_of(const struct measurement *measurement)
{
    return rate_as(quantity_of_rate(measurement), measurement);
}

struct label format_rate_like(const struct measurement *measurement, double rate)
{
    return format_quantity(quantity_of_rate(measurement), rate);
}

struct label format_rate_of(const struct measurement *measurement)
{
    return format_rate_like(measurement, rate_of(measurement));
}
