#include "jobs/hosts/line.h"

#include "base/text.h"
#include "base/units.h"
#include "model/json.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MARK "@ioceil "
#define READ_BYTES (16 * KIB)
#define LONGEST_LINE (64 * MIB)

void line_open(struct line *line, int input, int output)
{
    *line = (struct line){input, output};
    fcntl(input, F_SETFL, fcntl(input, F_GETFL) | O_NONBLOCK);
    fcntl(output, F_SETFL, fcntl(output, F_GETFL) | O_NONBLOCK);
}

void line_free(struct line *line)
{
    free(line->inbox.bytes);
    free(line->outbox.bytes);
    *line = (struct line){-1, -1};
}

static char *make_room(struct line_buffer *buffer, size_t bytes)
{
    if (buffer->start > 0) {
        buffer->end -= buffer->start;
        memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end);
        buffer->start = 0;
    }
    if (buffer->end + bytes > buffer->capacity) {
        buffer->capacity = MAX(2 * buffer->capacity, buffer->end + bytes);
        buffer->bytes = alloc_resize(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->end;
}

bool line_read(struct line *line)
{
    struct line_buffer *inbox = &line->inbox;
    if (inbox->end - inbox->start > LONGEST_LINE)
        return false;
    const ssize_t length = read(line->input, make_room(inbox, READ_BYTES), READ_BYTES);
    if (length > 0)
        inbox->end += (size_t)length;
    return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

bool line_next(struct line *line, struct message *message)
{
    struct line_buffer *inbox = &line->inbox;
    while (inbox->start + line->searched < inbox->end) {
        char *start = inbox->bytes + inbox->start;
        const size_t held = inbox->end - inbox->start;
        char *newline = memchr(start + line->searched, '\n', held - line->searched);
        line->searched = newline ? 0 : held;
        if (!newline)
            break;
        *newline = '\0';
        inbox->start += (size_t)(newline - start) + 1;
        // Noise may have left its own line unfinished.
        char *mark = memmem(start, (size_t)(newline - start), MARK, strlen(MARK));
        char *space = mark ? strchr(mark + strlen(MARK), ' ') : NULL;
        if (!space)
            continue;
        *space = '\0';
        *message = (struct message){mark + strlen(MARK), space + 1};
        return true;
    }
    return false;
}

bool line_flush(struct line *line)
{
    struct line_buffer *outbox = &line->outbox;
    while (outbox->start < outbox->end) {
        const ssize_t length =
            write(line->output, outbox->bytes + outbox->start, outbox->end - outbox->start);
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        outbox->start = length < 0 ? outbox->end : outbox->start + (size_t)length;
    }
    return true;
}

void line_write(struct line *line, const char *text)
{
    const size_t length = strlen(text);
    memcpy(make_room(&line->outbox, length + 1), text, length + 1);
    line->outbox.end += length;
    line_flush(line);
}

void line_send(struct line *line, const char *type, const char *body)
{
    char *text = text_format(MARK "%s %.*s\n", type, (int)strcspn(body, "\n"), body);
    line_write(line, text);
    free(text);
}

void line_send_object(struct line *line, const char *type, const struct schema *schema,
                      const void *object)
{
    char *body = schema_to_text(schema, object, false);
    line_send(line, type, body);
    free(body);
}

void *message_object(const struct message *message, const struct schema *schema)
{
    struct error unused;
    void *object = schema_new(schema);
    if (schema_from_text(schema, message->body, strlen(message->body), object, &unused) == 0)
        return object;
    schema_free(schema, object);
    return NULL;
}
