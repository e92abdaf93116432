#include "model/trial.h"

#define SHAPE_OF struct space_trial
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
static DEFINE_SHAPE(space_trial);
#undef SHAPE_OF

#define SHAPE_OF struct direct_trial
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
static DEFINE_SHAPE(direct_trial);
#undef SHAPE_OF

#define SHAPE_OF struct sync_trial
static const struct field sync_trial_fields[] = {
    FIELD(syncs, FIGURE, "Appends, each followed by fdatasync."),
    FIELD(flushed_syncs, FIGURE, "Those during which a disk counted a flush."),
    FIELD(written_syncs, FIGURE, "Those during which a disk counted a write."),
};
static DEFINE_SHAPE(sync_trial);
#undef SHAPE_OF

#define SHAPE_OF struct compression_trial
static const struct field compression_trial_fields[] = {
    FIELD(bytes, FIGURE, "Written once as random data and once as repeated text."),
    FIELD(random_device_bytes, FIGURE, "What the disks took for the random data."),
    FIELD(plain_device_bytes, FIGURE, "What they took for the text."),
    FIELD(random_stored_bytes, FIGURE, "The space that the random data took."),
    FIELD(plain_stored_bytes, FIGURE, "The space that the text took."),
};
static DEFINE_SHAPE(compression_trial);
#undef SHAPE_OF

static const char *const attempt_end_names[] = {"", "worked", "refused", "ineffective", NULL};

#define SHAPE_OF struct attempt
static const struct field attempt_fields[] = {
    FIELD(end, CHOICE, "Ineffective means that it reported success and did nothing.",
          .choices = attempt_end_names),
    FIELD(error_number, INDEX, "The errno of a refusal."),
};
static DEFINE_SHAPE(attempt);
#undef SHAPE_OF

#define SHAPE_OF struct operations_trial
static const struct field operations_trial_fields[] = {
    FIELD(rename, PART, "Renaming one file over another.", .shape = &attempt_shape),
    FIELD(directory_sync, PART, "fsync on the directory.", .shape = &attempt_shape),
    FIELD(locking, PART, "fcntl and flock locks.", .shape = &attempt_shape),
    FIELD(preallocation, PART, "fallocate.", .shape = &attempt_shape),
};
static DEFINE_SHAPE(operations_trial);
#undef SHAPE_OF

#define SHAPE_OF struct damage
static const struct field damage_fields[] = {
    FIELD(blocks, FIGURE, "The 4 KiB blocks with this damage."),
    FIELD(first_offset, FIGURE, "Where the first starts in the scratch file."),
    FIELD(bits, FIGURE, "How many bits of the first were flipped."),
    FIELD(source_offset, FIGURE, "Where the first misplaced block belongs."),
};
static DEFINE_SHAPE(damage);
#undef SHAPE_OF

#define SHAPE_OF struct readback_trial
static const struct field readback_trial_fields[] = {
    FIELD(bytes, FIGURE, "Written, synced and read back."),
    FIELD(seconds, FIGURE, "How long that took."),
    FIELD(device_read_bytes, FIGURE, "Read from the device meanwhile."),
    FIELD(cached_bytes, FIGURE, "Still in the page cache when reading began."),
    FIELD(flipped, PART, "The right block with a few wrong bits.", .shape = &damage_shape),
    FIELD(stale, PART, "An earlier version of the block, or zeros.", .shape = &damage_shape),
    FIELD(misplaced, PART, "An intact block that belongs elsewhere.", .shape = &damage_shape),
    FIELD(torn, PART, "Some sectors right and some wrong.", .shape = &damage_shape),
    FIELD(foreign, PART, "Data that ioceil did not write.", .shape = &damage_shape),
};
static DEFINE_SHAPE(readback_trial);
#undef SHAPE_OF

#define SHAPE_OF struct mount_trials
static const struct field mount_trials_fields[] = {
    FIELD(space, PART, "The directory and its room.", .shape = &space_trial_shape),
    FIELD(readback, PART, "Whether it keeps what is written.", .shape = &readback_trial_shape),
    FIELD(direct, PART, "Whether direct I/O is direct.", .shape = &direct_trial_shape),
    FIELD(sync, PART, "Whether a sync reaches the disk.", .shape = &sync_trial_shape),
    FIELD(compression, PART, "Whether it compresses.", .shape = &compression_trial_shape),
    FIELD(operations, PART, "What databases rely on.", .shape = &operations_trial_shape),
};
DEFINE_SHAPE(mount_trials);
