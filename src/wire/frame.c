#include "wire/frame.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

static struct proof prove(const struct frame_stream *stream, const char *bytes, size_t length)
{
    char purpose[48];
    snprintf(purpose, sizeof purpose, "%s %ju", stream->purpose, (uintmax_t)stream->count);
    return proof_make(&stream->key, sizeof stream->key, purpose, bytes, length);
}

char *frame_encode(struct frame_stream *stream, const char *type, const char *body, size_t *length)
{
    const size_t body_bytes = strlen(body);
    const size_t covered = sizeof(struct frame_header) + body_bytes;
    struct frame_header header = {0};
    memcpy(header.length, &(uint32_t){htobe32((uint32_t)body_bytes)}, sizeof header.length);
    snprintf(header.type, sizeof header.type, "%s", type);

    *length = covered + PROOF_BYTES;
    char *bytes = alloc_zeroed(*length, 1);
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, body, body_bytes + 1);
    const struct proof proof = prove(stream, bytes, covered);
    memcpy(bytes + covered, &proof, sizeof proof);
    stream->count++;
    return bytes;
}

int frame_decode(struct frame_stream *stream, const char *bytes, size_t length, struct frame *frame)
{
    if (length < sizeof(struct frame_header))
        return 0;
    const struct frame_header *header = (const struct frame_header *)bytes;
    uint32_t body_bytes;
    memcpy(&body_bytes, header->length, sizeof body_bytes);
    body_bytes = be32toh(body_bytes);
    if (body_bytes > MESSAGE_MAX_BYTES || header->type[MESSAGE_TYPE_BYTES - 1] != '\0')
        return -1;
    const size_t covered = sizeof *header + body_bytes;
    if (length < covered + PROOF_BYTES)
        return 0;
    const struct proof expected = prove(stream, bytes, covered);
    if (!proof_equal(&expected, (const struct proof *)(bytes + covered)))
        return -1;
    stream->count++;
    *frame =
        (struct frame){header->type, bytes + sizeof *header, body_bytes, covered + PROOF_BYTES};
    return 1;
}
