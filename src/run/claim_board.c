#include "run/claim_board.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A lock starts at TAG, 24 bits of the key, and 32 bits of the first free MiB. Its length is the
// claim.
#define TAG UINT64_C(0x69)
#define LARGEST_BOARD (256 * MIB)

static uint64_t heading_of(uint64_t key)
{
    return TAG << 24 | (key & 0xffffff);
}

int claim_board_post(uint64_t key, double bytes, double first_free_bytes)
{
    const uint64_t first = (uint64_t)fmin(ceil(first_free_bytes / MIB), UINT32_MAX);
    const struct flock lock = {.l_type = F_RDLCK,
                               .l_start = (off_t)(heading_of(key) << 32 | first),
                               .l_len = (off_t)fmax(bytes, 1)};
    const int post = memfd_create("ioceil-claim", MFD_CLOEXEC);
    if (post < 0 || fcntl(post, F_OFD_SETLK, &lock) == 0)
        return post;
    close(post);
    return -1;
}

void claim_board_withdraw(int post)
{
    if (post < 0)
        return;
    // Children hold copies of the descriptor, so closing it would not be enough.
    fcntl(post, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(post);
}

// Lines are "1: OFDLCK ADVISORY READ -1 MAJOR:MINOR:INODE START END".
static void read_line(const char *line, uint64_t key, ino_t own, struct posted *posted)
{
    if (!strstr(line, ": OFDLCK "))
        return;
    char *rest;
    const uint64_t inode = strtoull(strrchr(line, ':') + 1, &rest, 10);
    const uint64_t start = strtoull(rest, &rest, 10);
    const uint64_t end = strtoull(rest, NULL, 10);
    if (start >> 32 != heading_of(key) || end < start || inode == own)
        return;
    posted->bytes += (double)(end - start + 1);
    posted->first_free_bytes = fmax(posted->first_free_bytes, (double)(start & UINT32_MAX) * MIB);
}

struct posted claim_board_read(uint64_t key, int own)
{
    struct posted posted = {0};
    const int fd = open("/proc/locks", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return posted;
    size_t length;
    char *text = file_read_descriptor(fd, LARGEST_BOARD, &length);
    close(fd);
    struct stat status = {0};
    if (own >= 0)
        fstat(own, &status);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));)
        read_line(line, key, status.st_ino, &posted);
    free(text);
    return posted;
}
