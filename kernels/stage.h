// The processing that a repository does on each object: digests, compression and encryption.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum stage {
    STAGE_MD5,
    STAGE_SHA1,
    STAGE_SHA256,
    STAGE_SHA512,
    STAGE_GZIP, // level 6, as the gzip program's default
    STAGE_AES,  // AES-256-GCM
    STAGE_COUNT,
};

// In the order of the enum, then NULL.
extern const char *const stage_names[];

// Stages in the order that data meets them, each at most once.
struct stage_list {
    size_t count;
    enum stage items[STAGE_COUNT];
};

bool stage_list_has(const struct stage_list *stages, enum stage stage);

// Whether sha512 is among them, with nothing after it that changes the data.
bool stage_list_ends_in_sha512(const struct stage_list *stages);

// The most that gzip can put out in one call beyond what it was given, for up to 1 MiB.
#define STAGE_SLACK_BYTES ((size_t)128 << 10)

struct stage_chain;

// NULL if libcrypto lacks an algorithm, as it lacks md5 in FIPS mode.
struct stage_chain *stage_chain_new(const struct stage_list *stages, struct error *error);
void stage_chain_free(struct stage_chain *chain);

// Optional before an object: what is encrypted under a number can be restored under the same one.
void stage_chain_start(struct stage_chain *chain, uint64_t number);

// Passes the next piece of an object through every stage and returns the length that comes out.
// Without gzip the work is done in place. With it the outcome is in `packed`, which has room for
// `bytes` + STAGE_SLACK_BYTES. After the `last` piece the chain is ready for another object.
size_t stage_chain_feed(struct stage_chain *chain, char *data, size_t bytes, bool last,
                        char *packed);

// The way back, which undoes gzip and aes. Load a piece of what was stored, which is changed in
// place, and call stage_chain_restore until it returns 0, or -1 for damaged data. It points *piece
// at that many bytes of the object, which are in `unpacked` if there is gzip.
void stage_chain_load(struct stage_chain *chain, char *stored, size_t bytes);
ssize_t stage_chain_restore(struct stage_chain *chain, char *unpacked, size_t room, char **piece);

// The digest or authentication tag of the last whole object.
const unsigned char *stage_chain_digest(const struct stage_chain *chain, enum stage stage);
