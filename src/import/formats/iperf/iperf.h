// What iperf 2 and iperf3 have in common: the line of figures, and the run that it becomes.
#pragma once

#include "import/importer.h"

// "[  5][TX-C]   0.00-10.00  sec   371 MBytes   311 Mbits/sec   0   sender"
struct iperf_line {
    bool is_sum;
    bool starred; // iperf 2's mark on a stream that runs the other way
    double id;
    enum direction role; // of a two-way test
    double start, end, bytes, rate;
    double loss_share; // NAN unless it counts lost datagrams
    const char *rate_start, *rate_end;
    bool is_iperf3; // by its layout
};

bool iperf_read_line(const char *text, struct iperf_line *line);

// The figures of one stream, or of several that ran together. All zeros is none.
struct iperf_total {
    uint64_t line;
    size_t parts;
    double bytes, seconds;
    double moved; // the printed rates times their times, which has more digits than `bytes`
    double lost;  // the part of that which was lost
    bool counts_loss;
    char printed[32];
};

void iperf_total_add(struct iperf_total *total, const struct iperf_line *line, uint64_t number);
void iperf_total_merge(struct iperf_total *total, const struct iperf_total *more);

struct iperf_test {
    const char *tool;
    char *peer, *command, *failure;
    uint64_t line;
    bool udp;
    double target_rate; // for all streams together; 0 if none was set
    // By the command, for output that was cut down to its figures.
    char *asked_peer;
    enum direction asked_direction;
};

// Notes the test's first line and, if the latest command ran this tool, that command.
void iperf_test_start(struct iperf_test *test, const struct reading *reading, const char *tool);
void iperf_test_free(struct iperf_test *test);
// In bytes a second, from the two ways to set each stream's bits a second; 0 if neither was used.
double iperf_target_rate(double bitrate, double fq_rate, double streams);

// A run with no rate yet.
struct measurement *iperf_add_run(struct import_context *import, const struct iperf_test *test,
                                  enum direction direction, size_t streams);
// For a test that printed none: adds its failure as a run, or else skips a client's with `reason`.
void iperf_note_no_figures(struct import_context *import, const struct iperf_test *test,
                           bool is_client, const char *reason);
void iperf_set_total(struct measurement *run, const struct iperf_total *total);
// Raises the doubts that the run's rate and loss call for.
void iperf_judge(struct import_context *import, const struct iperf_test *test,
                 struct measurement *run);

// In a message of iperf3, these mean that it was stopped and did not fail.
#define IPERF_STOPPED "interrupt|has terminated"

extern const struct caveat iperf_no_summary, iperf_interrupted;

static inline enum direction opposite(enum direction direction)
{
    if (direction == DIRECTION_ABSENT)
        return direction;
    return direction == DIRECTION_SEND ? DIRECTION_RECEIVE : DIRECTION_SEND;
}

// iperf2_row.c: one row of the CSV that iperf 2 prints with -y C.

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

// iperf3_json.c: the JSON of iperf3 -J.

bool iperf3_is_document(const json_t *json);
void iperf3_read_document(struct reading *reading, const json_t *json, uint64_t line);
