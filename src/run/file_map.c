#include "run/file_map.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXTENTS_AT_ONCE 512
#define SAMPLES 256
#define SAMPLE_BYTES (64 * KIB) // a whole number of pages on every architecture

static bool ask_extent_map(int fd, uint64_t size, struct extents *written, bool *compressed)
{
    struct fiemap *map = alloc_zeroed(1, sizeof *map + EXTENTS_AT_ONCE * sizeof *map->fm_extents);
    bool answered = true;
    for (uint64_t at = 0; at < size;) {
        // Syncing first: data still in the cache lies over extents that look unwritten.
        *map = (struct fiemap){.fm_start = at,
                               .fm_length = size - at,
                               .fm_flags = FIEMAP_FLAG_SYNC,
                               .fm_extent_count = EXTENTS_AT_ONCE};
        answered = ioctl(fd, FS_IOC_FIEMAP, map) == 0;
        if (!answered || map->fm_mapped_extents == 0)
            break;
        for (unsigned i = 0; i < map->fm_mapped_extents; i++) {
            const struct fiemap_extent *extent = &map->fm_extents[i];
            at = extent->fe_logical + extent->fe_length;
            if (!(extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN))
                extents_add(written, extent->fe_logical, MIN(at, size));
            *compressed |= (extent->fe_flags & FIEMAP_EXTENT_ENCODED) &&
                           !(extent->fe_flags & FIEMAP_EXTENT_DATA_ENCRYPTED);
        }
    }
    free(map);
    return answered;
}

static void seek_data(int fd, uint64_t size, struct extents *written)
{
    for (uint64_t at = 0; at < size;) {
        const off_t data = lseek(fd, (off_t)at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return;
        const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        const uint64_t end = hole > data ? MIN((uint64_t)hole, size) : size;
        extents_add(written, data < 0 ? at : (uint64_t)data, end);
        at = end;
    }
}

bool file_map_written(int fd, uint64_t size, struct extents *written)
{
    bool compressed = false;
    if (!ask_extent_map(fd, size, written, &compressed))
        seek_data(fd, size, written);
    return compressed;
}

// Adds the pages of one sample to the counts.
static bool count_cached(int fd, uint64_t offset, double *cached, double *pages)
{
    unsigned char resident[SAMPLE_BYTES / 4096];
    void *mapping = mmap(NULL, SAMPLE_BYTES, PROT_NONE, MAP_SHARED, fd, (off_t)offset);
    if (mapping == MAP_FAILED)
        return false;
    const bool told = mincore(mapping, SAMPLE_BYTES, resident) == 0;
    munmap(mapping, SAMPLE_BYTES);
    for (size_t i = 0; told && i < SAMPLE_BYTES / (size_t)getpagesize(); i++) {
        *cached += resident[i] & 1;
        *pages += 1;
    }
    return told;
}

double file_map_cached_share(int fd, const struct extents *extents)
{
    struct layout layout = layout_of(extents, SAMPLE_BYTES);
    const uint64_t samples = MIN(layout.blocks, SAMPLES);
    double cached = 0;
    double pages = 0;
    // For a file that the user cannot write, the kernel calls every page resident, even past its
    // end.
    bool told =
        count_cached(fd, roundup((uint64_t)lseek(fd, 0, SEEK_END), GIB) + GIB, &cached, &pages) &&
        cached == 0;
    pages = 0;
    for (uint64_t i = 0; told && i < samples; i++)
        told =
            count_cached(fd, layout_offset(&layout, i * layout.blocks / samples), &cached, &pages);
    free(layout.pieces.items);
    return told && pages > 0 ? cached / pages : NAN;
}
