// What a column's name, or the label of a line in someone's notes, says that its values are.
#pragma once

#include <stdbool.h>

enum table_quantity {
    QUANTITY_NONE,
    QUANTITY_NAME,
    QUANTITY_NOTE,
    QUANTITY_STATUS,
    QUANTITY_OBJECTS, // the first of the numbers
    QUANTITY_CLIENTS,
    QUANTITY_THREADS,
    QUANTITY_NODES,
    QUANTITY_REPLICAS,
    QUANTITY_SIZE,  // of one object
    QUANTITY_BYTES, // of the whole run
    QUANTITY_DURATION,
    QUANTITY_RATE, // of bytes or of operations, as its unit says
    QUANTITY_OPS_RATE,
    QUANTITY_PEAK_OPS_RATE,
    QUANTITY_LATENCY,
    QUANTITY_P50,
    QUANTITY_P90,
    QUANTITY_P99,
    QUANTITY_P999,
    QUANTITY_MAX_LATENCY,
    QUANTITY_CPU,
    QUANTITY_COUNT,
};

enum dimension {
    DIMENSION_TEXT,
    DIMENSION_COUNT,
    DIMENSION_SIZE,
    DIMENSION_TIME,
    DIMENSION_RATE,
    DIMENSION_OPS_RATE,
    DIMENSION_SHARE,
};

struct label_meaning {
    enum table_quantity quantity;
    char unit[24]; // as a value would carry it, such as "ms" or "MB/s"; "" if none is named
    bool caseless; // from a name such as rate_mb_s, whose small b says nothing about bits
    bool is_mean;  // of several runs, or of a run's requests
    bool vague;    // a word such as "time" or "id", which gives way to a clearer column
};

// The quantity is NONE if the label is not known.
struct label_meaning label_read(const char *label);

enum dimension quantity_dimension(enum table_quantity quantity);

// What one `unit` is worth in base units, or NAN if the dimension has no such unit. A rate in
// operations is not of DIMENSION_RATE. *either is set for a unit that could be bits or bytes, and
// its worth is then that in bytes.
double unit_worth(const char *unit, enum dimension dimension, bool *either);
