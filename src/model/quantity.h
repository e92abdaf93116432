// What a figure counts, which decides how it is shown.
#pragma once

#include "base/units.h"
#include "model/measurement.h"

enum quantity {
    QUANTITY_ABSENT, // a plain number
    QUANTITY_BYTE_RATE,
    QUANTITY_BIT_RATE, // held in bytes a second, shown in bits
    QUANTITY_IOPS,
    QUANTITY_OP_RATE,
    QUANTITY_NS,
    QUANTITY_SECONDS,
    QUANTITY_SHARE,
    QUANTITY_SIZE,
};

extern const char *const quantity_names[];

struct label format_quantity(enum quantity quantity, double value);

// How this test's rate is usually quoted: MB/s for sequential I/O, IOPS for random I/O and so on.
enum quantity quantity_of_rate(const struct measurement *measurement);
// The measurement's rate in bytes or operations, as the quantity asks.
double rate_as(enum quantity quantity, const struct measurement *measurement);

// The rate in its usual quantity, as a number and in words.
double rate_of(const struct measurement *measurement);
struct label format_rate_of(const struct measurement *measurement);
// Another rate, in the same unit.
struct label format_rate_like(const struct measurement *measurement, double rate);
