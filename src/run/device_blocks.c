#include "run/device_blocks.h"

#include "base/clock.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"
#include "kernels/payload.h"
#include "process/helper.h"
#include "stats/summary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define BLOCK_BYTES 4096
#define SILENT_SECONDS 4

#define MAPPING_SECONDS 0.4
#define MAX_ZONES 1024
#define MIN_ZONE_BYTES MIB
#define SAMPLES_IN_ZONE 3
#define STRAY_BLANK_SHARE 0.02 // real data has a few blocks of zeros

#define REFERENCE_SECONDS 0.8
#define MAX_REFERENCES 200
#define MIN_COLD_BLOCKS 5
// Old data on flash is up to three times slower than new, and a drive may keep its last page.
#define COLDER_FACTOR 5
#define MIN_COLD_NS 300e3
#define MIN_COLD_SHARE 0.05 // the target's own blocks are among the device's

struct sample {
    bool read, blank;
    double ns;
};

static struct sample read_block(int fd, uint64_t offset)
{
    static _Alignas(BLOCK_BYTES) char block[BLOCK_BYTES];
    static const char zeros[BLOCK_BYTES];
    const uint64_t began_ns = clock_ns();
    const bool read = pread(fd, block, sizeof block, (off_t)offset) == (ssize_t)sizeof block;
    const double ns = (double)(clock_ns() - began_ns);
    return (struct sample){read, read && memcmp(block, zeros, sizeof block) == 0, ns};
}

struct mapping {
    int fd;
    uint64_t zones, zone_blocks;
    unsigned tried, blank;
    bool written[MAX_ZONES];
};

// In a scattered order, so that a slow device is sampled evenly in the time there is.
static int map_call(void *data, struct error *error)
{
    (void)error;
    struct mapping *map = data;
    const uint64_t began_ns = clock_ns();
    uint64_t random = random_seed();
    for (uint64_t i = 0; i < MAX_ZONES && seconds_since(began_ns) < MAPPING_SECONDS; i++) {
        const uint64_t zone = i * 633 % MAX_ZONES;
        if (zone >= map->zones)
            continue;
        bool blank = false;
        for (int sample = 0; sample < SAMPLES_IN_ZONE && !blank; sample++) {
            const uint64_t block =
                zone * map->zone_blocks + random_below(&random, map->zone_blocks);
            blank = read_block(map->fd, block * BLOCK_BYTES).blank;
        }
        map->written[zone] = !blank;
        map->tried++;
        map->blank += blank;
    }
    return 0;
}

double device_find_written(struct target *target)
{
    const uint64_t zone_bytes =
        roundup(MAX(howmany(target->size, MAX_ZONES), MIN_ZONE_BYTES), MIN_ZONE_BYTES);
    struct mapping map = {target->fd, target->size / zone_bytes, zone_bytes / BLOCK_BYTES};
    const struct helper_call call = {map_call, &map, sizeof map, SILENT_SECONDS};
    // What fails or stalls here will do so again in the test, which reports it.
    if (helper_call(&call, &(struct error){0}) != HELPER_DONE ||
        map.blank <= STRAY_BLANK_SHARE * map.tried)
        return 0;
    target->written.count = 0;
    for (uint64_t zone = 0; zone < map.zones; zone++)
        if (map.written[zone])
            extents_add(&target->written, zone * zone_bytes, (zone + 1) * zone_bytes);
    return (double)map.blank / map.tried;
}

struct reference {
    const char *device;
    int own_fd;
    struct layout own;
    size_t count;
    double first_ns[MAX_REFERENCES], second_ns[MAX_REFERENCES], own_ns[MAX_REFERENCES];
};

// A container's /dev may have another device under the same name.
static int open_device(const char *name)
{
    char *path = text_format("/dev/%s", name);
    struct stat status;
    const bool right = stat(path, &status) == 0 && S_ISBLK(status.st_mode) &&
                       sysfile_exists("/sys/dev/block/%u:%u/../%s", major(status.st_rdev),
                                      minor(status.st_rdev), name);
    const int fd = right ? open(path, O_RDONLY | O_DIRECT | O_CLOEXEC) : -1;
    free(path);
    return fd;
}

static int reference_call(void *data, struct error *error)
{
    (void)error;
    struct reference *reference = data;
    const int fd = open_device(reference->device);
    const off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    const uint64_t began_ns = clock_ns();
    uint64_t random = random_seed();
    while (size >= BLOCK_BYTES && reference->count < MAX_REFERENCES &&
           seconds_since(began_ns) < REFERENCE_SECONDS) {
        const uint64_t offset = random_below(&random, (uint64_t)size / BLOCK_BYTES) * BLOCK_BYTES;
        const struct sample first = read_block(fd, offset);
        if (!first.read || first.blank)
            continue;
        const uint64_t own =
            layout_offset(&reference->own, random_below(&random, reference->own.blocks));
        reference->first_ns[reference->count] = first.ns;
        reference->second_ns[reference->count] = read_block(fd, offset).ns;
        reference->own_ns[reference->count++] = read_block(reference->own_fd, own).ns;
    }
    return 0;
}

// Chance delays strike the target's own reads as often, so those are counted too.
static struct cold_reference weigh(const struct reference *reference)
{
    const double own_ns = summary_quantile(reference->own_ns, reference->count, 0.5);
    const double slow_ns = fmax(COLDER_FACTOR * own_ns, MIN_COLD_NS);
    double cold_ns[MAX_REFERENCES];
    size_t cold = 0;
    size_t delayed = 0;
    for (size_t i = 0; i < reference->count; i++) {
        const double usual_ns = fmax(slow_ns, COLDER_FACTOR * reference->second_ns[i]);
        if (reference->first_ns[i] > usual_ns)
            cold_ns[cold++] = reference->first_ns[i];
        delayed += reference->own_ns[i] > usual_ns;
    }
    return (struct cold_reference){
        .taken = reference->count >= MIN_COLD_BLOCKS,
        .is_colder = cold >= MIN_COLD_BLOCKS + 3 * delayed &&
                     (double)cold >= MIN_COLD_SHARE * (double)reference->count,
        .own_ns = own_ns,
        .cold_ns = summary_quantile(cold_ns, cold, 0.5),
    };
}

struct cold_reference device_cold_reference(struct target *target, const struct extents *own)
{
    struct reference reference = {target->mount->device, target->fd, layout_of(own, BLOCK_BYTES)};
    const struct helper_call call = {reference_call, &reference, sizeof reference, SILENT_SECONDS};
    const bool taken = reference.device && reference.own.blocks > 0 &&
                       helper_call(&call, &(struct error){0}) == HELPER_DONE;
    free(reference.own.pieces.items);
    return taken ? weigh(&reference) : (struct cold_reference){0};
}
