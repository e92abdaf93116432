#include "diagnose/explain/shapes.h"

#include "base/text.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"

#define LARGEST_BLOCK MIB
#define DEEPEST 64
// Less than this of each is too little to cost time on any mount.
#define NOTABLE_BYTES 2e5
#define NOTABLE_CALLS 5
#define NOTABLE_OPENS 50
// A commit that grows its file also flushes the journal.
#define APPEND_FLUSHES 1.5

static uint64_t power_of_two(double value, uint64_t least, uint64_t most)
{
    return value > 1 && isfinite(value)
               ? CLAMP(UINT64_C(1) << MIN(lround(log2(value)), 40), least, most)
               : least;
}

static bool commits_little(const struct run *run, const struct budget_load *load)
{
    const struct price price = price_of(run, load);
    return price.count >= NOTABLE_CALLS && !(price.bytes >= LARGEST_BLOCK);
}

enum shape_kind shape_kind_of(const struct run *run, const struct budget_load *load)
{
    if (load->part == PART_SYNC)
        return commits_little(run, load) ? SHAPE_COMMIT : SHAPE_WRITE;
    const struct device_use *device = device_of(run, load);
    // With a device of its own, a call on a name waits only when it has to read an inode.
    if (!device &&
        (load->part == PART_METADATA || budget_share(run->budget, PART_METADATA) > load->share))
        return SHAPE_FILES;
    return load_writes(run, load) ? SHAPE_WRITE : SHAPE_READ;
}

static struct disk_shape commit_shape(const struct run *run, const struct mount_use *mount)
{
    const struct budget_load commits = {PART_SYNC, .mount = mount, .occupied = 1};
    const struct tracing *tracing = run->recording->tracing;
    if (!(budget_load(run->budget, PART_SYNC) || (tracing && tracing->commits > 0)) ||
        !commits_little(run, &commits))
        return (struct disk_shape){0};
    const struct price price = price_of(run, &commits);
    const struct device_use *device = device_of(run, &commits);
    const bool overwrites =
        device && device->flushes_per_second > 0 &&
        device->flushes_per_second * run->recording->seconds < APPEND_FLUSHES * price.count;
    return (struct disk_shape){TEST_COMMIT,
                               power_of_two(price.bytes, SMALLEST_BLOCK, LARGEST_BLOCK), 1,
                               overwrites ? COMMIT_OVERWRITE : COMMIT_APPEND};
}

static struct disk_shape transfer_shape(const struct run *run, const struct mount_use *mount,
                                        bool writing)
{
    const struct recording *recording = run->recording;
    const struct budget_load transfers = {PART_DISK, writing ? DIRECTION_WRITE : DIRECTION_READ,
                                          mount, .occupied = 1};
    const struct price price = price_of(run, &transfers);
    bool waited = false;
    FOR_EACH (load, run->budget->loads)
        waited |= part_is_storage(load->part) && load->mount == mount &&
                  shape_kind_of(run, load) == (writing ? SHAPE_WRITE : SHAPE_READ);
    if (!waited && !((writing ? recorded_stored_bytes(recording)
                              : recorded_read_bytes(recording)) >= NOTABLE_BYTES))
        return (struct disk_shape){0};
    const double bytes = known(price.bytes) ? price.bytes : LARGEST_BLOCK;
    const bool random =
        bytes < LARGE_REQUEST_BYTES && !(mount->streamed_bytes >= price.count * bytes / 3);
    return (struct disk_shape){writing ? (random ? TEST_RAND_WRITE : TEST_SEQ_WRITE)
                                       : (random ? TEST_RAND_READ : TEST_SEQ_READ),
                               power_of_two(bytes, SMALLEST_BLOCK, LARGEST_BLOCK),
                               power_of_two(price.in_flight, 1, DEEPEST)};
}

struct disk_shapes shapes_of_recording(const struct recording *recording)
{
    struct budget *budget = budget_new(recording);
    const struct run run = {.recording = recording, .budget = budget};
    struct disk_shapes shapes = {0};
    FOR_EACH (load, budget->loads)
        if (!shapes.mount && part_is_storage(load->part))
            shapes.mount = load->mount;
    const struct mount_use *written = recording_main_mount(recording, true);
    // A short wait for a library says less than what it wrote without waiting.
    if (!shapes.mount ||
        (written && recording->write_bytes >= NOTABLE_BYTES &&
         written->write_weight > shapes.mount->read_weight + shapes.mount->write_weight))
        shapes.mount = written ? written : recording_main_mount(recording, false);
    if (shapes.mount) {
        shapes.kinds[SHAPE_COMMIT] = commit_shape(&run, shapes.mount);
        if (!shapes.kinds[SHAPE_COMMIT].test)
            shapes.kinds[SHAPE_WRITE] = transfer_shape(&run, shapes.mount, true);
        shapes.kinds[SHAPE_READ] = transfer_shape(&run, shapes.mount, false);
        if (budget_load(budget, PART_METADATA) ||
            (recording->tracing && recording->tracing->opens >= NOTABLE_OPENS))
            shapes.kinds[SHAPE_FILES] = (struct disk_shape){TEST_FILES, SMALLEST_BLOCK, 1};
    }
    budget_free(budget);
    return shapes;
}

struct disk_shapes shapes_of_figures(const struct measurement *figures)
{
    struct disk_shapes shapes = {0};
    const bool reads = figures->direction == DIRECTION_READ;
    shapes.kinds[reads ? SHAPE_READ : SHAPE_WRITE] =
        (struct disk_shape){reads ? TEST_SEQ_READ : TEST_SEQ_WRITE, LARGEST_BLOCK, 4};
    return shapes;
}

const struct measurement *shape_test(const struct result *result, struct disk_shape shape,
                                     const char *directory, const char *mount)
{
    const struct measurement *found = NULL;
    FOR_EACH (test, result->measurements)
        if (shape.test && test_of(test) == shape.test && test->scope == SCOPE_STEP &&
            role_of(test) != ROLE_SEARCH && test->disk && !test->incomplete &&
            test->ops_per_second > 0 && test->block_bytes == shape.block_bytes &&
            (shape.test != TEST_FILES || test->direction == DIRECTION_MIXED) &&
            (directory ? text_equal(test->target, directory)
                       : mount && text_equal(test->disk->mount, mount)))
            found = test;
    return found;
}
