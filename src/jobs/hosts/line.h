// Messages over a pair of pipes, one to a line: "@ioceil TYPE JSON". Anything else, such as a login
// banner, is passed over. Nothing here blocks.
#pragma once

#include "model/schema.h"

struct line_buffer {
    char *bytes;
    size_t start, end, capacity;
};

struct line {
    int input, output;
    struct line_buffer inbox, outbox;
    size_t searched; // bytes from the inbox's start that are known to hold no newline
};

// Points into the inbox, until the next line_read.
struct message {
    const char *type, *body;
};

void line_open(struct line *line, int input, int output);
// Leaves the descriptors open.
void line_free(struct line *line);

// Reads what has arrived. False at the end of the stream.
bool line_read(struct line *line);
bool line_next(struct line *line, struct message *message);

// Each queues, and sends what it can.
void line_write(struct line *line, const char *text);
void line_send(struct line *line, const char *type, const char *body);
void line_send_object(struct line *line, const char *type, const struct schema *schema,
                      const void *object);

// Sends more of the queue. True once nothing is left, or nobody is listening.
bool line_flush(struct line *line);

// The body as a new object, or NULL if it is malformed.
void *message_object(const struct message *message, const struct schema *schema);
