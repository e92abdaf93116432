// The disk tests that stand for what an application does, so that two mounts can be compared.
#pragma once

#include "diagnose/explain/run.h"
#include "model/disk_detail.h"

#define SMALLEST_BLOCK (4 * KIB)

enum shape_kind {
    SHAPE_COMMIT,
    SHAPE_WRITE,
    SHAPE_READ,
    SHAPE_FILES,
    SHAPE_KINDS
};

// `test` is TEST_OTHER if the application does nothing of that kind.
struct disk_shape {
    enum test test;
    uint64_t block_bytes, depth;
    enum commit_shape commit;
};

struct disk_shapes {
    const struct mount_use *mount; // where its data is now, or NULL
    struct disk_shape kinds[SHAPE_KINDS];
};

struct disk_shapes shapes_of_recording(const struct recording *recording);
struct disk_shapes shapes_of_figures(const struct measurement *figures);

// The kind of test that stands for a storage load.
enum shape_kind shape_kind_of(const struct run *run, const struct budget_load *load);

// The latest test of that shape in this directory, or else on this mount; or NULL. For `files`,
// the phase that deletes, since only that neither commits nor moves bytes.
const struct measurement *shape_test(const struct result *result, struct disk_shape shape,
                                     const char *directory, const char *mount);
