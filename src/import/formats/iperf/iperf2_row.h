// One row of the CSV that iperf 2 prints with -y C.
#pragma once

#include "import/formats/iperf/iperf.h"

// From version 2.2, -e prints one before the first row of each direction.
struct iperf2_header {
    enum direction direction;
    bool udp;
};

struct iperf2_row {
    struct iperf_line line; // its printed rate points into `printed`
    char printed[32], local[64], peer[64];
    double local_port, peer_port;
    double started; // in seconds from an arbitrary moment, or NAN
    bool udp;
    bool headed; // its first address is then the sender's, at either end
};

bool iperf2_read_header(const char *text, struct iperf2_header *header);

// `header` is the latest one, or zeros.
bool iperf2_read_row(const char *text, struct iperf2_header header, struct iperf2_row *row);
