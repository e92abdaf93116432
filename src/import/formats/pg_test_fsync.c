// pg_test_fsync. One of its operations may be several writes, and each of those may be a commit.
#include "import/forms.h"

#include "base/text.h"
#include "import/text/scan.h"

enum {
    SYNCS_ONCE,
    SYNCS_EACH_WRITE,
    NEVER_SYNCS
}; // figures
enum {
    ONE_WRITE = 1,
    TWO_WRITES
}; // headings

static const struct caveat unsynced = {CAVEAT_CACHED, "pg_test_fsync did not sync those writes",
                                       NULL};

#define METHOD(name, syncs)                                                                        \
    {                                                                                              \
        name, name " {ops_rate} ops/sec", FORM_FIGURE, syncs                                       \
    }

static const struct form forms[] = {
    {"sync methods", "Compare file sync methods using one {block} write", FORM_OPENING, ONE_WRITE},
    {"sync methods", "Compare file sync methods using two {block} writes", FORM_OPENING,
     TWO_WRITES},
    {"write sizes", "Compare open_sync with", FORM_OPENING, ONE_WRITE},
    {"is honored", "Test if fsync on non-write", FORM_OPENING, ONE_WRITE},
    {"Non-", "Non-~ed {block} writes:", FORM_OPENING, ONE_WRITE},
    {"open_sync", "{factor} * {block} open_sync write~ {ops_rate} ops/sec", FORM_FIGURE,
     SYNCS_EACH_WRITE},
    METHOD("open_datasync", SYNCS_EACH_WRITE),
    METHOD("open_sync", SYNCS_EACH_WRITE),
    METHOD("fdatasync", SYNCS_ONCE),
    METHOD("fsync_writethrough", SYNCS_ONCE),
    METHOD("fsync", SYNCS_ONCE),
    METHOD("write, fsync, close", SYNCS_ONCE),
    METHOD("write, close, fsync", SYNCS_ONCE),
    {"usecs/op", "write {ops_rate} ops/sec {} usecs/op", FORM_FIGURE, NEVER_SYNCS, &unsynced},
    {0},
};

static void describe(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run)
{
    (void)import;
    (void)command;
    const double *of = block->seen.of;
    const int syncs = block->figure->tag;
    const double writes = fmax(of[SLOT_FACTOR], block->opening ? block->opening->tag : 1);
    const double commits = syncs == SYNCS_EACH_WRITE ? writes : 1;
    text_set(&run->test, "%s", test_names[syncs == NEVER_SYNCS ? TEST_SEQ_WRITE : TEST_COMMIT]);
    run->name = syncs == NEVER_SYNCS ? NULL : text_copy(block->figure->marker);
    run->direction = DIRECTION_WRITE;
    run->depth = 1;
    run->source->synced = syncs != NEVER_SYNCS;
    run->ops_per_second *= commits;
    run->latency_ns.mean = run->ops_per_second > 0 ? 1e9 / run->ops_per_second : NAN;
    run->block_bytes = setting_of(of[SLOT_BLOCK] * writes / commits);
    if (!run->block_bytes)
        return;
    run->bytes_per_second = run->ops_per_second * (double)run->block_bytes;
    text_set(&run->source->basis, "operations a second times their size");
}

static const struct form_reader reader = {"pg_test_fsync", RESOURCE_DISK, forms,
                                          .opening_lasts = true, .describe = describe};
const struct importer pg_test_fsync_importer = FORM_IMPORTER(reader);
