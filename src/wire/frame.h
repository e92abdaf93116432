// Control messages as bytes: a length, a type, a JSON body, and a proof that covers them all.
#pragma once

#include "wire/session.h"

struct frame_header {
    uint8_t length[4]; // of the body, big-endian
    char type[MESSAGE_TYPE_BYTES];
};

// One direction of a session. Frames are numbered, so none can be replayed, dropped or reflected.
struct frame_stream {
    struct proof key;
    const char *purpose;
    uint64_t count;
};

struct frame {
    const char *type, *body;
    size_t body_bytes, whole_bytes;
};

// For the caller to free.
char *frame_encode(struct frame_stream *stream, const char *type, const char *body, size_t *length);

// Reads the frame at the start of `bytes`, which it then points into: 1, or 0 if only a part has
// come so far, or -1 if it is oversized, malformed or forged.
int frame_decode(struct frame_stream *stream, const char *bytes, size_t length,
                 struct frame *frame);
