#include "kernels/content.h"

#include "base/alloc.h"
#include "kernels/stage.h"

#include <math.h>
#include <string.h>

#define PATTERN_BYTES ((size_t)1 << 20)
#define STAMP_EVERY 4096
#define SEGMENT_BYTES ((size_t)16 << 10) // each is made without those before it
#define REACH_BYTES 16384                // well inside gzip's window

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
    size_t packed = 0;
    for (size_t i = 1; i <= pieces; i++) {
        content_fill((struct object_content){content}, (i - 1) * piece, buffer, piece);
        packed += stage_chain_feed(chain, buffer, piece, i == pieces, buffer + piece);
    }
    free(buffer);
    stage_chain_free(chain);
    return fmax(0, 1 - (double)packed / (double)(pieces * piece));
}

// `offset` is the start of a segment.
static void fill_segment(struct object_content object, uint64_t offset, char *buffer, size_t bytes)
{
    const struct content *content = object.content;
    if (!content->pattern) {
        struct payload payload;
        payload_seed(&payload, object.key + offset);
        payload_fill(&payload, buffer, bytes);
        return;
    }
    const size_t start = (object.key % content->bytes + offset) % content->bytes;
    const size_t length = MIN(bytes, content->bytes - start);
    memcpy(buffer, content->pattern + start, length);
    memcpy(buffer + length, content->pattern, bytes - length);
    for (size_t at = 0; at < bytes; at += STAMP_EVERY) {
        const uint64_t stamp = object.key + offset + at;
        memcpy(buffer + at, &stamp, MIN(sizeof stamp, bytes - at));
    }
}

void content_fill(struct object_content object, uint64_t offset, char *buffer, size_t bytes)
{
    for (size_t done = 0, length; done < bytes; done += length) {
        const size_t skipped = (offset + done) % SEGMENT_BYTES;
        length = MIN(bytes - done, SEGMENT_BYTES - skipped);
        char segment[SEGMENT_BYTES];
        fill_segment(object, offset + done - skipped, skipped ? segment : buffer + done,
                     skipped + length);
        if (skipped)
            memcpy(buffer + done, segment + skipped, length);
    }
}

bool content_matches(struct object_content object, uint64_t offset, const char *data, size_t bytes)
{
    for (size_t done = 0, length; done < bytes; done += length) {
        const size_t skipped = (offset + done) % SEGMENT_BYTES;
        length = MIN(bytes - done, SEGMENT_BYTES - skipped);
        char segment[SEGMENT_BYTES];
        fill_segment(object, offset + done - skipped, segment, skipped + length);
        if (memcmp(data + done, segment + skipped, length) != 0)
            return false;
    }
    return true;
}
