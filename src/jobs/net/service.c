// The server's part in one network run.
#include "base/text.h"
#include "jobs/net/endpoint.h"
#include "jobs/serve/server.h"
#include "run/engine.h"
#include "wire/echo.h"

struct net_service {
    struct session *session;
    struct net_request request;
    struct net_affinity affinity;
    struct net_report report;
    enum engine engine;
    int *fds, probe_fd;
    size_t fd_count;
};

static int choose_affinity(struct net_service *service, const struct server_settings *settings,
                           struct error *error)
{
    struct cpu_list wanted = settings->cpus;
    const struct number_list *named = &service->request.server_cpus;
    for (size_t i = 0; i < named->count; i++) {
        wanted.ids[i] = (int)named->items[i];
        wanted.count = i + 1;
        if (settings->cpus.count && !cpu_list_has(&settings->cpus, wanted.ids[i]))
            return REFUSE(error, "cannot use CPU %d: it is not in the server's --cpus.",
                          wanted.ids[i]);
    }
    const struct net_affinity_options affinity_options = {
        .wanted = &wanted,
        .taken = named->count ? &(struct number_list){0} : &service->request.taken_cpus,
        .fd = session_socket(service->session),
    };
    return net_affinity_choose(&service->request, &affinity_options, &service->affinity, error);
}

static int choose_engine(struct net_service *service, struct error *error)
{
    struct result *findings = result_new("serve"); // the client words its own
    service->engine = service->request.engine;
    const int status = engine_choose(&service->engine, findings, error);
    result_free(findings);
    return status;
}

static int agree(struct net_service *service, const struct server_settings *settings,
                 struct error *error)
{
    struct session *session = service->session;
    struct net_request *request = &service->request;
    struct net_welcome welcome = {net_machine_id()};
    const int status = session_send(session, "welcome", &net_welcome_schema, &welcome, error);
    free(welcome.machine);
    if (status < 0 ||
        session_receive(session, "order", &net_request_schema, request, SILENCE_SECONDS, error) <
            0 ||
        net_request_check(request, settings->most_seconds, error) < 0 ||
        choose_affinity(service, settings, error) < 0 || choose_engine(service, error) < 0 ||
        socket_allow(net_request_connections(request), error) < 0 ||
        (request->congestion &&
         socket_set_congestion(session_socket(session), request->congestion, error) < 0))
        return -1;
    return session_send(session, "agreed", NULL, NULL, error);
}

static int connect_flows(struct net_service *service, struct error *error)
{
    const struct net_request *request = &service->request;
    if (session_accept(service->session, &service->probe_fd, 1, error) < 0)
        return -1;
    if (echo_answer(service->probe_fd, SILENCE_SECONDS) < 0)
        return FAIL(error, "lost the client while it timed round trips.");
    service->fd_count = net_request_connections(request);
    service->fds = alloc_zeroed(service->fd_count, sizeof *service->fds);
    if (session_accept(service->session, service->fds, service->fd_count, error) < 0)
        return -1;
    for (size_t i = 0; i < service->fd_count && request->congestion && request->test != NET_UDP;
         i++)
        if (socket_set_congestion(service->fds[i], request->congestion, error) < 0)
            return -1;
    return 0;
}

static void log_run(const struct net_service *service)
{
    const struct net_end *end = &service->report.end;
    server_run_ended("%s on %ju connection%s: received %s, sent %s%s.",
                     net_test_names[service->request.test], (uintmax_t)service->fd_count,
                     plural((double)service->fd_count),
                     format_bytes(fmax(end->received_bytes, 0)).text,
                     format_bytes(fmax(end->sent_bytes, 0)).text,
                     service->report.ending == ENDING_DONE ? "" : ", cut short");
}

static int run(struct net_service *service, struct error *error)
{
    struct net_control control;
    net_control_start(&control, service->session, false, error);
    const struct net_endpoint endpoint = {
        .request = &service->request,
        .affinity = &service->affinity,
        .partner = &control.partner,
        .fds = service->fds,
        .probe_fd = service->probe_fd,
        .engine = service->engine,
        .same_machine = service->request.taken_cpus.count > 0,
    };
    if (net_endpoint_run(&endpoint, &service->report, error) < 0 || control.state == PARTNER_LOST)
        return -1;
    log_run(service);
    return session_send(service->session, "report", &net_report_schema, &service->report, error);
}

int net_session(struct session *session, const struct server_settings *settings,
                struct error *error)
{
    struct net_service service = {.session = session, .probe_fd = -1};
    schema_init(&net_request_schema, &service.request);
    schema_init(&net_report_schema, &service.report);
    int status = agree(&service, settings, error);
    if (status == 0)
        status = connect_flows(&service, error);
    if (status == 0)
        status = run(&service, error);
    socket_abort_all(service.fds, service.fd_count);
    socket_abort(service.probe_fd);
    free(service.fds);
    schema_clear(&net_request_schema, &service.request);
    schema_clear(&net_report_schema, &service.report);
    return status;
}
