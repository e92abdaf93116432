#include "wire/iperf3.h"

#include "base/clock.h"
#include "wire/token.h"

#include <endian.h>
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_RESULT_BYTES (1U << 20)
#define ERROR_TOO_LONG 37
#define ERROR_NOT_AUTHORISED 142

// Each is one signed byte on the control connection.
enum state {
    TEST_START = 1,
    TEST_RUNNING = 2,
    TEST_END = 4,
    PARAM_EXCHANGE = 9,
    CREATE_STREAMS = 10,
    SERVER_TERMINATE = 11,
    EXCHANGE_RESULTS = 13,
    DISPLAY_RESULTS = 14,
    IPERF_DONE = 16,
    ACCESS_DENIED = -1,
    SERVER_ERROR = -2,
};

static uint64_t deadline(void)
{
    return clock_ns() + ns_of(CONNECT_SECONDS);
}

static int lose(const struct iperf3 *client, struct error *error)
{
    return FAIL(error, "lost iperf3 at %s: %s.", client->peer.text, socket_loss(errno));
}

static int explain_state(struct iperf3 *client, int state, struct error *error)
{
    const char *peer = client->peer.text;
    uint32_t codes[2] = {0};
    client->turned_away = state == ACCESS_DENIED;
    if (state == ACCESS_DENIED)
        return FAIL(
            error, "cannot use iperf3 at %s: it is busy with another test. Try again later.", peer);
    if (state == SERVER_TERMINATE)
        return FAIL(error, "lost iperf3 at %s: it was stopped.", peer);
    if (state != SERVER_ERROR)
        return FAIL(error, "cannot use %s: it does not answer as iperf3 does. Check the port.",
                    peer);
    socket_read(client->control, codes, sizeof codes, deadline());
    if (be32toh(codes[0]) == ERROR_TOO_LONG)
        return FAIL(error,
                    "iperf3 at %s refuses a test this long: it has --server-max-duration. Use a "
                    "shorter --time, and allow for the warm-up.",
                    peer);
    return FAIL(error, "iperf3 at %s gave up with its error %u%s. See its output.", peer,
                be32toh(codes[0]),
                be32toh(codes[0]) == ERROR_NOT_AUTHORISED ? ": it wants a password" : "");
}

static int expect(struct iperf3 *client, enum state wanted, struct error *error)
{
    signed char state;
    if (socket_read(client->control, &state, 1, deadline()) < 0)
        return lose(client, error);
    return state == wanted ? 0 : explain_state(client, state, error);
}

static int say(struct iperf3 *client, enum state state, struct error *error)
{
    const signed char byte = (signed char)state;
    return socket_write(client->control, &byte, 1, deadline()) < 0 ? lose(client, error) : 0;
}

// Takes the object.
static int send_json(struct iperf3 *client, json_t *json, struct error *error)
{
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        abort();
    const uint32_t length = htobe32((uint32_t)strlen(text));
    int status = socket_write(client->control, &length, sizeof length, deadline());
    if (status == 0)
        status = socket_write(client->control, text, strlen(text), deadline());
    free(text);
    return status < 0 ? lose(client, error) : 0;
}

int iperf3_open(struct iperf3 *client, const struct address *address, struct error *error)
{
    struct token random;
    token_make(&random);
    *client = (struct iperf3){.peer = address_format(address), .turned_away = true};
    snprintf(client->cookie, sizeof client->cookie, "ceil%.32s", random.text);
    client->control = socket_connect(address, "iperf3 -s", error);
    if (client->control < 0)
        return -1;
    socket_watch(client->control);
    // A write that fails shows in the read that follows it.
    socket_write(client->control, client->cookie, sizeof client->cookie, deadline());
    signed char state;
    if (socket_read(client->control, &state, 1, deadline()) < 0)
        return FAIL(error, "cannot use %s: it does not answer as iperf3 does. Check the port.",
                    client->peer.text);
    return state == PARAM_EXCHANGE ? 0 : explain_state(client, state, error);
}

static json_t *parameters_of(const struct iperf3_test *test)
{
    json_t *json = json_pack("{s:b, s:i, s:I, s:I, s:I}", "tcp", true, "omit", 0, "time",
                             (json_int_t)ceil(test->most_seconds), "parallel",
                             (json_int_t)test->streams, "len", (json_int_t)test->block_bytes);
    // The server looks only at whether these are present.
    if (test->reverse)
        json_object_set_new(json, "reverse", json_true());
    if (test->congestion)
        json_object_set_new(json, "congestion", json_string(test->congestion));
    return json;
}

int iperf3_start(struct iperf3 *client, const struct iperf3_test *test, int *fds,
                 struct error *error)
{
    if (send_json(client, parameters_of(test), error) < 0 ||
        expect(client, CREATE_STREAMS, error) < 0)
        return -1;
    for (size_t i = 0; i < test->streams; i++) {
        fds[i] = socket_start_beside(client->control, SOCK_STREAM, test->congestion);
        if (fds[i] < 0 ||
            socket_write(fds[i], client->cookie, sizeof client->cookie, deadline()) < 0)
            return lose(client, error);
    }
    return expect(client, TEST_START, error) < 0 ? -1 : expect(client, TEST_RUNNING, error);
}

int iperf3_check(struct iperf3 *client, struct error *error)
{
    if (socket_wait(client->control, POLLIN, 0) < 0)
        return 0;
    return expect(client, TEST_RUNNING, error);
}

int iperf3_end(struct iperf3 *client, struct error *error)
{
    return say(client, TEST_END, error) < 0 ? -1 : expect(client, EXCHANGE_RESULTS, error);
}

static json_t *own_results(const struct iperf3_test *test, double bytes, double seconds)
{
    json_t *streams = json_array();
    for (size_t i = 0; i < test->streams; i++) {
        // iperf3 numbers its streams 1, 3, 4, 5 and so on.
        json_array_append_new(streams,
                              json_pack("{s:I, s:I, s:i, s:i, s:i, s:i, s:i, s:f}", "id",
                                        (json_int_t)(i ? i + 2 : 1), "bytes",
                                        (json_int_t)(bytes / (double)test->streams), "retransmits",
                                        -1, "jitter", 0, "errors", 0, "packets", 0, "start_time", 0,
                                        "end_time", seconds));
    }
    return json_pack("{s:i, s:i, s:i, s:i, s:o}", "cpu_util_total", 0, "cpu_util_user", 0,
                     "cpu_util_system", 0, "sender_has_retransmits", test->reverse ? -1 : 0,
                     "streams", streams);
}

static double figure(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) && json_number_value(value) >= 0 ? json_number_value(value) : NAN;
}

int iperf3_parse_results(const char *text, size_t length, struct iperf3_results *results)
{
    json_t *json = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *streams = json_object_get(json, "streams");
    const size_t count = json_array_size(streams);
    const char *congestion = json_string_value(json_object_get(json, "congestion_used"));
    *results = (struct iperf3_results){.cpu_share = figure(json, "cpu_util_total") / 100};
    snprintf(results->congestion, sizeof results->congestion, "%s", congestion ? congestion : "");
    for (size_t i = 0; i < count; i++) {
        results->bytes += figure(json_array_get(streams, i), "bytes");
        results->retransmits += figure(json_array_get(streams, i), "retransmits");
    }
    if (figure(json, "sender_has_retransmits") != 1)
        results->retransmits = NAN;
    json_decref(json);
    return count > 0 ? 0 : -1;
}

static int read_results(struct iperf3 *client, struct iperf3_results *results, struct error *error)
{
    uint32_t length;
    if (socket_read(client->control, &length, sizeof length, deadline()) < 0)
        return lose(client, error);
    length = MIN(be32toh(length), MAX_RESULT_BYTES);
    char *text = alloc_zeroed(length + 1, 1);
    int status = 0;
    if (socket_read(client->control, text, length, deadline()) < 0)
        status = lose(client, error);
    else if (iperf3_parse_results(text, length, results) < 0)
        status = FAIL(error, "cannot read the results of iperf3 at %s.", client->peer.text);
    free(text);
    return status;
}

int iperf3_exchange(struct iperf3 *client, const struct iperf3_test *test, double bytes,
                    double seconds, struct iperf3_results *results, struct error *error)
{
    if (send_json(client, own_results(test, bytes, seconds), error) < 0 ||
        read_results(client, results, error) < 0 || expect(client, DISPLAY_RESULTS, error) < 0)
        return -1;
    return say(client, IPERF_DONE, error);
}

void iperf3_close(struct iperf3 *client)
{
    if (client->control >= 0)
        close(client->control);
    client->control = -1;
}
