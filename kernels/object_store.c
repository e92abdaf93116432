#include "kernels/object_store.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kernels/ocfl.h"
#include "kernels/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// The bytes in flight double while they reach the disk quickly and halve when they queue, so that
// they always drain in well under a second.
#define QUICK_NS (200 * NS_PER_MS)
#define SLOW_NS (500 * NS_PER_MS)
#define MIN_DEPTH 2
// An idle disk does not wait longer than this for a slow link to fill a piece.
#define PATIENCE_NS (10 * NS_PER_MS)

#define FIRST_BATCH_BYTES (UINT64_C(128) << 10)
#define MIN_BATCH_BYTES (UINT64_C(32) << 10)

static _Atomic unsigned syncing_workers; // of the pool, which has a process to itself

struct object_path store_path(const struct store_settings *settings, uint64_t number)
{
    return settings->layout == LAYOUT_OCFL ? ocfl_content(number) : object_path("%" PRIu64, number);
}

static struct object_path draft_path(const struct store *store)
{
    return store->settings->layout == LAYOUT_OCFL ? ocfl_staged_content(store->number)
                                                  : object_path("%" PRIu64 ".part", store->number);
}

static int fail(struct store *store, const char *action, int number)
{
    const bool full = number == ENOSPC || number == EDQUOT;
    return WORKER_FAIL(store->worker, number, "cannot %s object %" PRIu64 ": %s. %s", action,
                       store->number, strerror(number),
                       full ? "Free some space, or use fewer --objects."
                            : "Look for the cause in the receiver's kernel log.");
}

static size_t slot_bytes(const struct store_settings *settings)
{
    return settings->max_piece_bytes + STORE_MIN_PIECE_BYTES + STAGE_SLACK_BYTES;
}

size_t store_buffer_bytes(const struct store_settings *settings)
{
    return STORE_SLOTS * slot_bytes(settings);
}

void store_start(struct store *store, const struct store_settings *settings, struct worker *worker,
                 struct ring *ring)
{
    *store = (struct store){.settings = settings,
                            .worker = worker,
                            .report = worker->report,
                            .ring = ring,
                            .piece_bytes = STORE_MIN_PIECE_BYTES,
                            .depth = MIN_DEPTH,
                            .batch_bytes = MIN(FIRST_BATCH_BYTES, settings->max_batch_bytes),
                            .fd = -1};
    for (size_t i = 0; i < STORE_SLOTS; i++)
        store->slots[i].data = worker->buffer + i * slot_bytes(settings);
}

int store_create(struct store *store, uint64_t number, uint64_t bytes, bool exact)
{
    store_stop(store);
    store->number = number;
    store->offset = store->done_bytes = store->rest_bytes = 0;
    if (store->settings->layout == LAYOUT_OCFL) {
        const uint64_t start_ns = clock_ns();
        if (ocfl_begin(store->settings->directory, number) < 0)
            return fail(store, "make the directories of", errno);
        counter_add(&store->report->layout_ns, clock_ns() - start_ns);
    }
    store->fd = openat(store->settings->directory, draft_path(store).text,
                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (store->fd < 0)
        return fail(store, "create", errno);

    // A small object has nothing to overlap, and one buffered write gets it to the disk in a
    // single request whatever its length.
    store->small = bytes < STORE_MIN_PIECE_BYTES;
    store->direct = store->settings->direct && !store->small;
    if (store->direct && fcntl(store->fd, F_SETFL, O_DIRECT) < 0) {
        store->direct = false;
        store->report->refused_direct = true;
    }
    // Direct writes that extend a file go one at a time.
    if (store->direct && exact && fallocate(store->fd, 0, 0, (off_t)bytes) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return fail(store, "make room for", errno);
    return 0;
}

char *store_room(struct store *store, size_t *room)
{
    struct store_slot *slot = &store->slots[store->current];
    if (!slot->since_ns) {
        slot->since_ns = clock_ns();
        memcpy(slot->data, store->rest, store->rest_bytes);
        slot->filled = store->rest_bytes;
        store->rest_bytes = 0;
    }
    // The piece may have shrunk below what the slot holds; the next append then sends it off.
    *room = slot->filled < store->piece_bytes ? store->piece_bytes - slot->filled : 1;
    return slot->data + slot->filled;
}

static int write_now(struct store *store, const char *data, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t written =
            pwrite(store->fd, data + done, bytes - done, (off_t)(offset + done));
        if (written == 0 || (written < 0 && errno != EINTR))
            return fail(store, "write", written ? errno : ENOSPC);
        done += (size_t)MAX(written, 0);
    }
    counter_add(&store->report->stored_bytes, bytes);
    return 0;
}

static void queue_write(struct store *store, struct store_slot *slot)
{
    struct io_uring_sqe *request = io_uring_get_sqe(&store->ring->uring);
    io_uring_prep_write(request, store->fd, slot->data + slot->written,
                        (unsigned)(slot->filled - slot->written), slot->offset + slot->written);
    io_uring_sqe_set_data(request, slot);
}

// Where writes end up in the page cache, as they silently do on some file systems, this keeps the
// disk at work and the backlog short. After a truly direct write it finds nothing to do.
static int write_behind(struct store *store, const struct store_slot *slot)
{
    if (store->small || slot->filled == 0)
        return 0;
    const off_t offset = (off_t)slot->offset;
    const off_t settled = offset - (off_t)(store->depth * store->piece_bytes);
    if (sync_file_range(store->fd, offset, (off_t)slot->filled, SYNC_FILE_RANGE_WRITE) < 0 ||
        (settled > 0 && sync_file_range(store->fd, 0, settled, SYNC_FILE_RANGE_WAIT_BEFORE) < 0))
        return errno == ENOSYS ? 0 : fail(store, "write", errno);
    return 0;
}

// Size comes before depth, because many disks charge by the request.
static void adapt(struct store *store, const struct store_slot *slot)
{
    const uint64_t took_ns = clock_ns() - slot->since_ns;
    const bool quick = took_ns < QUICK_NS && slot->filled + OBJECT_BLOCK_BYTES > store->piece_bytes;
    const bool slow = took_ns > SLOW_NS && slot->filled <= store->piece_bytes;
    if (quick && store->piece_bytes < store->settings->max_piece_bytes)
        store->piece_bytes *= 2;
    else if (quick && took_ns < QUICK_NS / 2)
        store->depth = STORE_SLOTS;
    else if (slow && store->depth > MIN_DEPTH)
        store->depth = MIN_DEPTH;
    else if (slow && store->piece_bytes > STORE_MIN_PIECE_BYTES)
        store->piece_bytes /= 2;
}

static int retire(struct store *store, struct store_slot *slot)
{
    if (write_behind(store, slot) < 0)
        return -1;
    adapt(store, slot);
    store->done_bytes += slot->source_bytes;
    store->in_flight--;
    *slot = (struct store_slot){.data = slot->data};
    return 0;
}

static int send_off(struct store *store, struct store_slot *slot)
{
    store->rest_bytes = store->direct ? slot->filled % OBJECT_BLOCK_BYTES : 0;
    slot->filled -= store->rest_bytes;
    memcpy(store->rest, slot->data + slot->filled, store->rest_bytes);
    slot->offset = store->offset;
    slot->in_flight = true;
    store->offset += slot->filled;
    store->in_flight++;
    if (store->ring && !store->small && slot->filled > 0) {
        queue_write(store, slot);
        store->current = (store->current + 1) % STORE_SLOTS;
        return 0;
    }
    if (write_now(store, slot->data, slot->filled, slot->offset) < 0)
        return -1;
    return retire(store, slot);
}

int store_append(struct store *store, size_t bytes, uint64_t source_bytes, bool last)
{
    struct store_slot *slot = &store->slots[store->current];
    slot->filled += bytes;
    slot->source_bytes += source_bytes;
    const bool due =
        last || slot->filled >= store->piece_bytes ||
        (!store->small && store->in_flight == 0 && clock_ns() - slot->since_ns > PATIENCE_NS);
    return due ? send_off(store, slot) : 0;
}

int store_written(struct store *store, struct store_slot *slot, int outcome)
{
    if (outcome <= 0 && outcome != -EINTR && outcome != -EAGAIN)
        return fail(store, "write", outcome ? -outcome : ENOSPC);
    slot->written += (size_t)MAX(outcome, 0);
    if (slot->written < slot->filled) {
        queue_write(store, slot);
        return 0;
    }
    counter_add(&store->report->stored_bytes, slot->filled);
    return retire(store, slot);
}

static int sync_directory(struct store *store)
{
    return object_sync_directory(store->settings->directory) < 0
               ? fail(store, "sync the directory of", errno)
               : 0;
}

static int commit_flat(struct store *store)
{
    const int directory = store->settings->directory;
    if (fsync(store->fd) < 0)
        return fail(store, "sync", errno);
    store_stop(store);
    if (renameat(directory, draft_path(store).text, directory,
                 store_path(store->settings, store->number).text) < 0)
        return fail(store, "rename", errno);
    return sync_directory(store);
}

static int write_out(struct store *store, const int *files, size_t count, bool waits)
{
    const unsigned flags = SYNC_FILE_RANGE_WRITE |
                           (waits ? SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER : 0);
    for (size_t i = 0; i < count; i++)
        if (sync_file_range(files[i], 0, 0, flags) < 0 && errno != ENOSYS)
            return fail(store, "write", errno);
    return 0;
}

// A batch grows while it is synced quickly. One that is slow however small is waiting for other
// programs' writes, so batches are then given up.
static int sync_batch(struct store *store)
{
    const uint64_t start_ns = clock_ns();
    syncing_workers++;
    const int status = syncfs(store->settings->directory);
    syncing_workers--;
    if (status < 0)
        return fail(store, "sync", errno);
    const uint64_t took_ns = clock_ns() - start_ns;
    store->unsynced_bytes = 0;
    if (took_ns < QUICK_NS)
        store->batch_bytes = MIN(2 * store->batch_bytes, store->settings->max_batch_bytes);
    else if (took_ns > SLOW_NS)
        store->batch_bytes = store->batch_bytes > MIN_BATCH_BYTES ? store->batch_bytes / 2 : 0;
    return 0;
}

// Even without a commit the data must reach the device, or the page cache would be measured. Small
// files go in batches, as write-back sends those of a repository that never syncs. The object's
// contents are the first of the files.
static int write_unsynced(struct store *store, const int *files, size_t count)
{
    const size_t now = !store->batch_bytes ? count : !store->small;
    if ((now > 1 && write_out(store, files, now, false) < 0) ||
        write_out(store, files, now, true) < 0)
        return -1;
    if (now == count)
        return 0;
    store->unsynced_bytes +=
        object_footprint(store->small ? store->offset : 0, store->settings->layout);
    // Workers that all synced at once would leave the CPU idle, so one goes early if none is at it.
    const uint64_t due_bytes = store->batch_bytes / (syncing_workers ? 1 : 2);
    return store->unsynced_bytes >= due_bytes ? sync_batch(store) : 0;
}

// With all their writes under way first, one commit of the journal can serve every file.
static int sync_files(struct store *store, const int *files, size_t count)
{
    if (write_out(store, files, count, false) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (fsync(files[i]) < 0)
            return fail(store, "sync", errno);
    return 0;
}

static int finish_ocfl(struct store *store, const unsigned char *sha512)
{
    const struct store_settings *settings = store->settings;
    int files[1 + OCFL_OWN_FILES] = {store->fd};
    if (ocfl_describe(settings->directory, store->number, sha512, files + 1) < 0)
        return fail(store, "write the inventory of", errno);
    int status = (settings->commit ? sync_files : write_unsynced)(store, files, COUNT_OF(files));
    // Some network file systems cannot rename a directory while a file in it is open.
    store_stop(store);
    for (size_t i = 1; i < COUNT_OF(files); i++)
        close(files[i]);
    if (status == 0 && ocfl_publish(settings->directory, store->number, settings->commit) < 0)
        status = fail(store, "rename", errno);
    return status;
}

int store_finish(struct store *store, const unsigned char *sha512)
{
    const struct store_settings *settings = store->settings;
    if (store->rest_bytes) {
        if (fcntl(store->fd, F_SETFL, 0) < 0)
            return fail(store, "write the end of", errno);
        if (write_now(store, store->rest, store->rest_bytes, store->offset) < 0)
            return -1;
    }
    if (settings->layout == LAYOUT_FLAT && !settings->commit)
        return write_unsynced(store, &store->fd, 1);
    const uint64_t start_ns = clock_ns();
    if ((settings->layout == LAYOUT_OCFL ? finish_ocfl(store, sha512) : commit_flat(store)) < 0)
        return -1;
    counter_add(&store->report->commits, settings->commit);
    counter_add(settings->commit ? &store->report->commit_ns : &store->report->layout_ns,
                clock_ns() - start_ns);
    return 0;
}

int store_settle(struct store *store)
{
    if (store->unsynced_bytes)
        return sync_batch(store);
    if (store->fd >= 0 && fsync(store->fd) < 0)
        return fail(store, "sync", errno);
    const bool wrote = store->report && store->report->stored_bytes > 0;
    return store->fd >= 0 || (wrote && !store->settings->commit) ? sync_directory(store) : 0;
}

void store_stop(struct store *store)
{
    if (store->fd >= 0)
        close(store->fd);
    store->fd = -1;
}
