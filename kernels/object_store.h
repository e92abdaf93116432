// Writes one worker's objects to files, through a few slots: one is filled while the others are on
// their way to the disk. With a ring, the caller waits and hands completions to store_written.
#pragma once

#include "kernels/object.h"
#include "kernels/ring.h"

#define STORE_SLOTS 4
#define STORE_MIN_PIECE_BYTES ((size_t)128 << 10)
#define STORE_MAX_PIECE_BYTES ((size_t)1 << 20)

struct store_settings {
    int directory;
    size_t max_piece_bytes; // a power of two between the two above
    bool direct;            // try O_DIRECT
    bool commit;            // fsync, rename and sync the directory for each object
    // Without commits, small files are left to the page cache and synced in batches of up to this
    // size, or 0. That writes out everything on the file system, so it needs one with no backlog.
    uint64_t max_batch_bytes;
    enum object_layout layout;
};

struct store_slot {
    char *data;
    size_t filled, written;
    uint64_t offset, since_ns;
    uint64_t source_bytes; // how much of the object, before any stage, it stands for
    bool in_flight;
};

// For the parent.
struct store_report {
    _Atomic uint64_t stored_bytes, commits;
    _Atomic uint64_t busy_ns, stage_ns, commit_ns, layout_ns, read_ns; // the first, and parts of it
    _Atomic bool refused_direct;
};

struct store {
    const struct store_settings *settings;
    struct worker *worker;
    struct store_report *report;
    struct ring *ring; // NULL writes at once, by system calls
    struct store_slot slots[STORE_SLOTS];
    unsigned current, in_flight, depth;
    size_t piece_bytes;

    uint64_t unsynced_bytes, batch_bytes; // of small files; 0 waits for each

    int fd;
    uint64_t number, offset;
    bool small, direct;
    char rest[OBJECT_BLOCK_BYTES]; // what a direct write left over, for the next slot or the end
    size_t rest_bytes;

    uint64_t done_bytes; // of this object, before any stage
};

// Where an object is once it has been committed.
struct object_path store_path(const struct store_settings *settings, uint64_t number);

size_t store_buffer_bytes(const struct store_settings *settings);
void store_start(struct store *store, const struct store_settings *settings, struct worker *worker,
                 struct ring *ring);

// `exact` promises that the file will be as long as the object.
int store_create(struct store *store, uint64_t number, uint64_t bytes, bool exact);

static inline bool store_has_room(const struct store *store)
{
    return store->in_flight < store->depth && !store->slots[store->current].in_flight;
}

// Where the next bytes go. A stage may run past *room by STAGE_SLACK_BYTES and one least piece.
char *store_room(struct store *store, size_t *room);
int store_append(struct store *store, size_t bytes, uint64_t source_bytes, bool last);

// The completion of the write whose user data is `slot`.
int store_written(struct store *store, struct store_slot *slot, int outcome);

// Both need every write to have completed. store_settle makes durable what no commit covered.
int store_finish(struct store *store, const unsigned char *sha512); // the digest is for OCFL
int store_settle(struct store *store);

void store_stop(struct store *store);
