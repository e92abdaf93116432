#include "model/trial.h"

#define SCHEMA_OF struct space_trial
static const struct field space_trial_fields[] = {
    FIELD(total_bytes, FIGURE, "The size of the file system."),
    FIELD(free_bytes, FIGURE, "What an ordinary user may still store."),
    FIELD(total_inodes, FIGURE, "The files that it can hold, where that is fixed."),
    FIELD(free_inodes, FIGURE, "How many more it can hold."),
    FIELD(mount_point, FLAG, "The directory is the root of a mount."),
    FIELD(read_only, FLAG, "It refuses writes."),
    FIELD(closed, FLAG, "This user may not create files in it."),
    FIELD(full, FLAG, "It had no room for the trials."),
};
static DEFINE_SCHEMA(space_trial);
#undef SCHEMA_OF

#define SCHEMA_OF struct direct_trial
static const struct field direct_trial_fields[] = {
    FIELD(refused, FLAG, "The file system rejects O_DIRECT."),
    FIELD(misaligned_accepted, FLAG, "A misaligned direct write succeeded, so it used the cache."),
    FIELD(writes_use_cache, FLAG, "An aligned direct write went through the cache."),
    FIELD(alignment_bytes, SETTING, "The smallest read that bypassed the cache."),
    FIELD(stated_alignment_bytes, FIGURE, "What statx reports; 0 means no direct I/O."),
    FIELD(bytes, FIGURE, "Read with O_DIRECT."),
    FIELD(device_read_bytes, FIGURE, "Read from the device meanwhile."),
    FIELD(cached_bytes, FIGURE, "In the page cache afterwards."),
};
static DEFINE_SCHEMA(direct_trial);
#undef SCHEMA_OF

#define SCHEMA_OF struct sync_trial
static const struct field sync_trial_fields[] = {
    FIELD(syncs, FIGURE, "Appends, each followed by fdatasync."),
    FIELD(flushed_syncs, FIGURE, "Those during which a disk counted a flush."),
    FIELD(written_syncs, FIGURE, "Those during which a disk counted a write, or NFS sent one."),
    FIELD(unsent_syncs, FIGURE, "On FUSE, those that the kernel did not pass on to its program."),
};
static DEFINE_SCHEMA(sync_trial);
#undef SCHEMA_OF

#define SCHEMA_OF struct compression_trial
static const struct field compression_trial_fields[] = {
    FIELD(bytes, FIGURE, "Written once as random data and once as repeated text."),
    FIELD(random_device_bytes, FIGURE, "What the disks took for the random data."),
    FIELD(plain_device_bytes, FIGURE, "What they took for the text."),
    FIELD(random_stored_bytes, FIGURE, "The space that the random data took."),
    FIELD(plain_stored_bytes, FIGURE, "The space that the text took."),
};
static DEFINE_SCHEMA(compression_trial);
#undef SCHEMA_OF

static const char *const attempt_end_names[] = {"", "worked", "refused", "ineffective", NULL};

#define SCHEMA_OF struct attempt
static const struct field attempt_fields[] = {
    FIELD(end, CHOICE, "Ineffective means that it reported success and did nothing.",
          .choices = attempt_end_names),
    FIELD(error_number, INDEX, "The errno of a refusal."),
};
static DEFINE_SCHEMA(attempt);
#undef SCHEMA_OF

#define SCHEMA_OF struct operations_trial
static const struct field operations_trial_fields[] = {
    FIELD(overwrite, PART, "Changing a file in place; only a refusal is recorded.",
          .schema = &attempt_schema),
    FIELD(rename, PART, "Renaming one file over another.", .schema = &attempt_schema),
    FIELD(directory_sync, PART, "fsync on the directory.", .schema = &attempt_schema),
    FIELD(locking, PART, "fcntl and flock locks.", .schema = &attempt_schema),
    FIELD(preallocation, PART, "fallocate.", .schema = &attempt_schema),
};
static DEFINE_SCHEMA(operations_trial);
#undef SCHEMA_OF

#define SCHEMA_OF struct damage
static const struct field damage_fields[] = {
    FIELD(blocks, FIGURE, "The 4 KiB blocks with this damage."),
    FIELD(first_offset, FIGURE, "Where the first starts in the scratch file."),
    FIELD(bits, FIGURE, "How many bits of the first were flipped."),
    FIELD(source_offset, FIGURE, "Where the first misplaced block belongs."),
};
static DEFINE_SCHEMA(damage);
#undef SCHEMA_OF

#define SCHEMA_OF struct readback_trial
static const struct field readback_trial_fields[] = {
    FIELD(bytes, FIGURE, "Written, synced and read back."),
    FIELD(seconds, FIGURE, "How long that took."),
    FIELD(device_read_bytes, FIGURE, "Read from the device meanwhile."),
    FIELD(cached_bytes, FIGURE, "Still in the page cache when reading began."),
    FIELD(flipped, PART, "The right block with a few wrong bits.", .schema = &damage_schema),
    FIELD(stale, PART, "An earlier version of the block, or zeros.", .schema = &damage_schema),
    FIELD(misplaced, PART, "An intact block that belongs elsewhere.", .schema = &damage_schema),
    FIELD(torn, PART, "Some sectors right and some wrong.", .schema = &damage_schema),
    FIELD(foreign, PART, "Data that ioceil did not write.", .schema = &damage_schema),
};
static DEFINE_SCHEMA(readback_trial);
#undef SCHEMA_OF

#define SCHEMA_OF struct mount_trials
static const struct field mount_trials_fields[] = {
    FIELD(space, PART, "The directory and its room.", .schema = &space_trial_schema),
    FIELD(readback, PART, "Whether it keeps what is written.", .schema = &readback_trial_schema),
    FIELD(direct, PART, "Whether direct I/O is direct.", .schema = &direct_trial_schema),
    FIELD(sync, PART, "Whether a sync reaches the disk.", .schema = &sync_trial_schema),
    FIELD(compression, PART, "Whether it compresses.", .schema = &compression_trial_schema),
    FIELD(operations, PART, "What databases rely on.", .schema = &operations_trial_schema),
};
DEFINE_SCHEMA(mount_trials);
