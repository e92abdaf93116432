// One row of the CSV that iperf 2 prints with -y C.
#pragma once

#include "import/iperf.h"

struct iperf2_row {
    struct iperf_line line; // its printed rate points into `printed`
    char printed[32], local[64], peer[64];
    double local_port, peer_port;
    double started; // in seconds from an arbitrary moment, or NAN
    bool udp;
};

bool iperf2_read_row(const char *text, struct iperf2_row *row);
