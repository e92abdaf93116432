// Quantities as people type and read them. MB is 10^6 and MiB 2^20, everywhere.
#pragma once

#include "base/error.h"

#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define SECTOR_BYTES 512 // the kernel counts in these, whatever a device's own sectors

enum rate_unit {
    RATE_BYTES,      // `value` is bytes a second
    RATE_BITS,       // also bytes a second, but typed in bits, as nominal link speeds are
    RATE_OPERATIONS, // "2000/s", "3k IOPS"
    RATE_SHARE,      // "50%": 0.5 of the ceiling
};

struct rate {
    enum rate_unit unit;
    double value;
};

// Each refuses what is malformed, negative or could mean two things, and says how to write it.
int parse_size(const char *text, uint64_t *bytes, struct error *error);
int parse_count(const char *text, uint64_t *count, struct error *error);
int parse_duration(const char *text, double *seconds, struct error *error);
int parse_rate(const char *text, struct rate *rate, struct error *error);
// "5%" or "5": both are 0.05.
int parse_percent(const char *text, double *share, struct error *error);

// 1 to 5 for k, M, G, T and P in either case, or 0.
int prefix_power(char letter);
// What a unit of time is worth, or 0. No unit means seconds.
double seconds_in(const char *unit);

// Returned by value, for use as `format_size(n).text` within one expression. NAN is "-".
struct label {
    char text[40];
};

struct label format_number(double value); // three digits: 0.0123, 14.9, 1234
struct label format_whole(double value);  // for a number that counts or names something
struct label format_count(double count);  // 310, 3.01k, 1.69M
struct label format_size(double bytes);   // binary: 512 B, 4 KiB, 1.5 GiB
struct label format_bytes(double bytes);  // decimal: 595 MB
struct label format_byte_rate(double bytes_per_second); // 119 MB/s
struct label format_bit_rate(double bytes_per_second);  // 957 Mbit/s
struct label format_iops(double ops_per_second);        // 3.01k IOPS
struct label format_per_second(double ops_per_second);  // 28.6k/s
struct label format_ns(double ns);                      // 9.1 us, 48 ms
struct label format_seconds(double seconds);            // 48 ms, 4 s, 6 min 29 s
struct label format_percent(double share);              // 83%, 1.4%
