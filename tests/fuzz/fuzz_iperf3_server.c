// The input is everything that an iperf3 server says once the test has run.
#include "target.h"

#include "wire/iperf3.h"

#include <unistd.h>

#define MAX_BYTES 16384 // what the socket holds without a reader

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (size > MAX_BYTES || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return 0;
    send(ends[1], data, size, 0);
    shutdown(ends[1], SHUT_WR);
    struct iperf3 client = {.control = ends[0]};
    struct iperf3_results results;
    struct error error;
    if (iperf3_end(&client, &error) == 0)
        iperf3_exchange(&client, &(struct iperf3_test){.streams = 2}, 1e6, 1, &results, &error);
    if (iperf3_parse_results((const char *)data, size, &results) == 0 && results.bytes < 0)
        abort();
    iperf3_close(&client);
    close(ends[1]);
    return 0;
}
