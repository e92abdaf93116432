// A peer that has the token. The input is a message's body, and is then sent again as bare bytes.
#include "target.h"

#include "base/text.h"
#include "diagnose/net/net.h"
#include "jobs/net/link.h"
#include "wire/session_state.h"

#include <unistd.h>

#define MAX_BYTES 16384 // what the socket holds without a reader

static void diagnose(struct net_client *client)
{
    struct result *result = result_new("net");
    struct measurement *measurement =
        result_add(result, net_measurement_of(client, DIRECTION_SEND));
    measurement->test = text_copy("stream");
    measurement->peer = text_copy("peer");
    diagnose_net(measurement, NULL);
    diagnose_net_findings(result, measurement);
    result_free(result);
}

static void receive_all(struct session *session)
{
    struct error error;
    struct net_client client = {0};
    schema_init(&net_request_schema, &client.request);
    schema_init(&net_report_schema, &client.local);
    schema_init(&net_report_schema, &client.remote);
    if (session_receive(session, "order", &net_request_schema, &client.request, 0, &error) == 0 &&
        net_request_check(&client.request, 10, &error) == 0 &&
        net_request_connections(&client.request) - 1 >= NET_MAX_CLIENTS)
        abort();
    if (session_receive(session, "report", &net_report_schema, &client.remote, 0, &error) == 0)
        diagnose(&client);
    // The complaint, and then the bytes that carry no proof.
    if (session_pulse(session, &error) == 0 ||
        session_receive(session, "order", NULL, NULL, 0, &error) == 0)
        abort();
    schema_clear(&net_request_schema, &client.request);
    schema_clear(&net_report_schema, &client.remote);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const types[] = {"order", "beat", "report", "error"};
    static const struct credentials credentials = {.key = {{1}}};
    int ends[2];
    if (size > MAX_BYTES || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return 0;
    struct session *session = session_new(ends[0], -1, &credentials, (struct address_text){"peer"});
    struct frame_stream stream = session->received;
    char *body = text_copy_part((const char *)data, size);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t length;
        char *frame = frame_encode(&stream, types[i], body, &length);
        send(ends[1], frame, length, 0);
        free(frame);
    }
    send(ends[1], data, size, 0);
    receive_all(session);
    session_close(session);
    close(ends[1]);
    free(body);
    return 0;
}
