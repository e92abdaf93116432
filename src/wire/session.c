#include "wire/session_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/json.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BEAT_NS (500 * NS_PER_MS)
#define READ_BYTES 16384

struct complaint {
    char *message;
    bool refused;
};

#define SCHEMA_OF struct complaint
static const struct field complaint_fields[] = {
    FIELD(message, TEXT, "What went wrong."),
    FIELD(refused, FLAG, "Nothing was run."),
};
static DEFINE_SCHEMA(complaint);

struct session *session_new(int fd, int arrivals, const struct credentials *credentials,
                            struct address_text peer)
{
    const bool server = arrivals >= 0;
    struct session *session = alloc_zeroed(1, sizeof *session);
    *session = (struct session){
        .fd = fd,
        .arrivals = arrivals,
        .peer = peer,
        .credentials = *credentials,
        .sent = {credentials->key, server ? "from server" : "from client"},
        .received = {credentials->key, server ? "from client" : "from server"},
        .beat_ns = clock_ns(),
    };
    socket_watch(fd);
    return session;
}

struct session *session_open(const struct address *address, const struct token *token,
                             const char *service, struct error *error)
{
    const int fd = socket_connect(address, "ioceil serve --listen ADDRESS", error);
    if (fd < 0)
        return NULL;
    struct credentials credentials;
    if (handshake_as_client(fd, token, service, &credentials, error) == 0)
        return session_new(fd, -1, &credentials, address_format(address));
    error_prefix(error, "cannot use the server at %s", address_format(address).text);
    socket_abort(fd);
    return NULL;
}

void session_close(struct session *session)
{
    if (!session)
        return;
    // Closing with unread heartbeats would send a reset, which can overtake the last message.
    char unread[READ_BYTES];
    recv(session->fd, unread, sizeof unread, MSG_DONTWAIT);
    // A worker process may hold a copy of the descriptor.
    shutdown(session->fd, SHUT_WR);
    close(session->fd);
    if (session->arrivals >= 0)
        close(session->arrivals);
    free(session->input);
    free(session->waiting_body);
    free(session);
}

int session_lose(struct session *session, const char *cause, struct error *error)
{
    session->lost = true;
    return FAIL(error, "lost %s: %s.", session->peer.text, cause);
}

static int lose_by_errno(struct session *session, struct error *error)
{
    if (errno == EINTR)
        return FAIL(error, "interrupted while waiting for %s.", session->peer.text);
    return session_lose(session, socket_loss(errno), error);
}

static int write_frame(struct session *session, const char *type, const char *body)
{
    size_t length;
    char *bytes = frame_encode(&session->sent, type, body, &length);
    session->beat_ns = clock_ns();
    const int status =
        socket_write(session->fd, bytes, length, session->beat_ns + ns_of(SILENCE_SECONDS));
    free(bytes);
    return status;
}

int session_send(struct session *session, const char *type, const struct schema *schema,
                 const void *object, struct error *error)
{
    char *body = schema ? schema_to_text(schema, object, false) : text_copy("");
    int status = 0;
    if (strlen(body) > MESSAGE_MAX_BYTES) {
        status = FAIL(error, "cannot send '%s' to %s: it is over 1 MiB.", type, session->peer.text);
    } else if (write_frame(session, type, body) < 0) {
        status = lose_by_errno(session, error);
        // The other end may have said why it left.
        session_read(session, error);
    }
    free(body);
    return status;
}

void session_send_error(struct session *session, const struct error *error)
{
    const struct complaint complaint = {(char *)error->message, error->kind == ERROR_REFUSED};
    struct error ignored;
    if (!session->lost)
        session_send(session, "error", &complaint_schema, &complaint, &ignored);
}

static int take_complaint(struct session *session, const struct frame *frame, struct error *error)
{
    struct complaint complaint = {0};
    schema_from_text(&complaint_schema, frame->body, frame->body_bytes, &complaint, error);
    session->lost = false;
    error_set(error, complaint.refused ? ERROR_REFUSED : ERROR_UNFINISHED, "%s says: %s",
              session->peer.text, complaint.message ? complaint.message : "it failed.");
    schema_clear(&complaint_schema, &complaint);
    return -1;
}

// Decodes up to the first message that is for the caller.
static int decode(struct session *session, struct error *error)
{
    while (!session->waiting_body) {
        struct frame frame;
        const int found =
            frame_decode(&session->received, session->input, session->input_bytes, &frame);
        if (found <= 0)
            return found ? session_lose(session, "it sent a damaged message", error) : 0;
        const int status =
            text_equal(frame.type, "error") ? take_complaint(session, &frame, error) : 0;
        if (status == 0 && !text_equal(frame.type, "beat")) {
            memcpy(session->waiting_type, frame.type, MESSAGE_TYPE_BYTES);
            session->waiting_body = text_copy_part(frame.body, frame.body_bytes);
        }
        session->input_bytes -= frame.whole_bytes;
        memmove(session->input, session->input + frame.whole_bytes, session->input_bytes);
        if (status < 0)
            return -1;
    }
    return 0;
}

int session_read(struct session *session, struct error *error)
{
    // The bound on a batch keeps an end that never stops sending from holding this one here.
    for (size_t batch = 0; batch < MESSAGE_MAX_BYTES; batch += READ_BYTES) {
        if (decode(session, error) < 0)
            return -1;
        if (session->input_bytes > 2 * (size_t)MESSAGE_MAX_BYTES)
            return session_lose(session, "it sent messages out of turn", error);
        session->input = alloc_resize(session->input, session->input_bytes + READ_BYTES, 1);
        const ssize_t count =
            recv(session->fd, session->input + session->input_bytes, READ_BYTES, MSG_DONTWAIT);
        if (count == 0)
            errno = ECONNRESET;
        if (count <= 0)
            return errno == EAGAIN || session->waiting_body ? 0 : lose_by_errno(session, error);
        session->input_bytes += (size_t)count;
        session->heard_ns = clock_ns();
    }
    return decode(session, error);
}

// A failure to send shows in the next read, after whatever the other end said last.
static void beat(struct session *session)
{
    if (clock_ns() - session->beat_ns >= BEAT_NS && write_frame(session, "beat", "") < 0 &&
        errno == ETIMEDOUT)
        session->heard_ns = 0;
}

int session_pulse(struct session *session, struct error *error)
{
    // Silence counts only while this end has been listening for heartbeats.
    if (clock_ns() - session->pulse_ns > ns_of(SILENCE_SECONDS) / 2)
        session->heard_ns = clock_ns();
    session->pulse_ns = clock_ns();
    if (session_read(session, error) < 0)
        return -1;
    beat(session);
    if (seconds_since(session->heard_ns) > SILENCE_SECONDS)
        return session_lose(session, "it stopped answering", error);
    return 0;
}

const char *session_waiting(const struct session *session)
{
    return session->waiting_body ? session->waiting_type : NULL;
}

static int await_message(struct session *session, double seconds, struct error *error)
{
    const uint64_t deadline_ns = clock_ns() + ns_of(seconds);
    while (session_read(session, error) == 0) {
        if (session->waiting_body)
            return 0;
        if (clock_ns() >= deadline_ns)
            return session_lose(session, "it did not answer in time", error);
        beat(session);
        if (socket_wait(session->fd, POLLIN, MIN(deadline_ns, clock_ns() + BEAT_NS)) < 0 &&
            errno != ETIMEDOUT)
            return lose_by_errno(session, error);
    }
    return -1;
}

int session_receive(struct session *session, const char *type, const struct schema *schema,
                    void *object, double seconds, struct error *error)
{
    if (await_message(session, seconds, error) < 0)
        return -1;
    char *body = session->waiting_body;
    session->waiting_body = NULL;
    int status = 0;
    if (!text_equal(session->waiting_type, type))
        status = FAIL(error, "it sent '%s' instead", session->waiting_type);
    else if (schema)
        status = schema_from_text(schema, body, strlen(body), object, error);
    free(body);
    if (status < 0)
        return FAIL(error,
                    "cannot read the message '%s' from %s: %s. Run the same version of ioceil at "
                    "both ends.",
                    type, session->peer.text, error->message);
    return 0;
}

bool session_lost(const struct session *session)
{
    return session->lost;
}

int session_socket(const struct session *session)
{
    return session->fd;
}

const char *session_peer(const struct session *session)
{
    return session->peer.text;
}
