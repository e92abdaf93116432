#include "kernels/content.h"

#include "base/alloc.h"
#include "kernels/stage.h"

#include <math.h>
#include <string.h>

#define PATTERN_BYTES ((size_t)1 << 20)
#define STAMP_EVERY 4096
#define REACH_BYTES 16384 // well inside gzip's window

// Of each phrase, gzip keeps the literal bytes and about this much for the reference.
#define REFERENCE_BYTES 3.4
#define PHRASE_KEPT_BYTES 12.0

// From half to one and a half times the mean.
static size_t about(double mean, uint64_t *random)
{
    return (size_t)(mean * (0.5 + (double)random_below(random, 1024) / 1024) + 0.5);
}

// Phrases of fresh bytes and a short repeat of earlier ones. Runs of zeros would give the same
// ratio, but gzip gets through those much faster than through real files.
struct content content_compressible(double share)
{
    if (share <= 0)
        return (struct content){0};
    struct content content = {alloc_zeroed(PATTERN_BYTES, 1), PATTERN_BYTES};
    uint64_t random = 1;
    struct payload payload;
    payload_seed(&payload, random);
    payload_fill(&payload, content.pattern, content.bytes);

    const double repeat = PHRASE_KEPT_BYTES / (1 - share);
    const double literal = (PHRASE_KEPT_BYTES - REFERENCE_BYTES) / share;
    for (size_t at = 1; at < content.bytes; at += about(literal, &random)) {
        const size_t back = 1 + random_below(&random, MIN(at, REACH_BYTES));
        const size_t length = about(repeat, &random);
        for (const size_t end = MIN(at + length, content.bytes); at < end; at++)
            content.pattern[at] = content.pattern[at - back];
    }
    return content;
}

double content_compressibility(const struct content *content)
{
    if (!content->pattern)
        return 0;
    struct error unused;
    struct stage_chain *chain = stage_chain_new(&(struct stage_list){1, {STAGE_GZIP}}, &unused);
    if (!chain)
        return NAN;
    const size_t piece = CONTENT_MIN_BYTES;
    const size_t pieces = content->bytes / piece;
    char *buffer = alloc_zeroed(2 * piece + STAGE_SLACK_BYTES, 1);
    struct content_stream stream;
    content_stream_start(&stream, content);
    size_t packed = 0;
    for (size_t i = 1; i <= pieces; i++) {
        content_stream_fill(&stream, buffer, piece);
        packed += stage_chain_feed(chain, buffer, piece, i == pieces, buffer + piece);
    }
    free(buffer);
    stage_chain_free(chain);
    return fmax(0, 1 - (double)packed / (double)(pieces * piece));
}

void content_stream_start(struct content_stream *stream, const struct content *content)
{
    *stream = (struct content_stream){.content = content, .stamp = random_seed()};
    payload_seed(&stream->payload, random_seed());
}

void content_stream_fill(struct content_stream *stream, char *buffer, size_t bytes)
{
    const struct content *content = stream->content;
    if (!content->pattern) {
        payload_fill(&stream->payload, buffer, bytes);
        return;
    }
    for (size_t done = 0; done < bytes;) {
        const size_t length = MIN(bytes - done, content->bytes - stream->at);
        memcpy(buffer + done, content->pattern + stream->at, length);
        stream->at = (stream->at + length) % content->bytes;
        done += length;
    }
    for (size_t at = 0; at + sizeof stream->stamp <= bytes; at += STAMP_EVERY) {
        stream->stamp++;
        memcpy(buffer + at, &stream->stamp, sizeof stream->stamp);
    }
}
