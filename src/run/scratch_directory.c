#include "run/scratch_directory.h"

#include "base/file.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"
#include "run/claim_board.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// The mark's lines are TITLE and the directory's name; "boot ID" if the owner has posted the name
// on that kernel's claim board; and "locked" if it holds a lock on the mark that all hosts see.
#define TITLE "Scratch files of ioceil. Once its run has ended it is safe to delete "
#define LOCKED "\nlocked\n"
#define LARGEST_MARK 1024
#define MAX_DEPTH 32

static const char *name_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

static uint64_t key_of(const char *path)
{
    return XXH64(name_of(path), strlen(name_of(path)), 0);
}

static bool locks_reach_all_hosts(const struct mount *mount)
{
    static const char *const local[] = {"nolock",     "local_lock=all", "local_lock=posix", "nobrl",
                                        "localflock", "localflocks",    "noflock"};
    if (!mount || mount_is_fuse(mount) || text_is_any(mount->type, "9p|virtiofs|vboxsf"))
        return false;
    for (size_t i = 0; i < COUNT_OF(local); i++)
        if (mount_has_option(mount, local[i]))
            return false;
    return true;
}

// The mark's line for this kernel, or NULL if its claim board does not work.
static char *boot_line(void)
{
    const uint64_t key = (uint64_t)getpid();
    const int post = claim_board_post(key, 1, 0);
    const bool works = claim_board_read(key, -1).bytes > 0;
    claim_board_withdraw(post);
    char *boot = works ? sysfile_text("/proc/sys/kernel/random/boot_id") : NULL;
    if (boot)
        text_set(&boot, "\nboot %s\n", boot);
    return boot;
}

static int open_mark(const char *path, int flags)
{
    char *name = text_format("%s/" SCRATCH_MARK, path);
    const int fd = open(name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    free(name);
    return fd;
}

int scratch_directory_mark(const char *path, const struct mount *mount)
{
    // Both signs of life come before the words that point to them.
    char *boot = claim_board_post(key_of(path), 1, 0) >= 0 ? boot_line() : NULL;
    const int fd = open_mark(path, O_WRONLY | O_CREAT | O_EXCL);
    const bool locked = fd >= 0 && locks_reach_all_hosts(mount) &&
                        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    char *text =
        text_format(TITLE "%s\n%s%s", name_of(path), boot ? boot : "", locked ? LOCKED : "");
    // Closing a copy sends the words to a server, and keeps the lock.
    if (fd >= 0 && file_write_all(fd, text, strlen(text)) == 0 && fsync(fd) == 0)
        close(dup(fd));
    free(text);
    free(boot);
    if (locked)
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

// Of a directory that is not on this kernel's board.
static enum ownership read_mark(int fd, const char *text, const char *path,
                                const struct mount *mount)
{
    char *title = text_format(TITLE "%s\n", name_of(path));
    const bool ours = text_starts(text, title);
    free(title);
    if (!ours)
        return OWNER_UNKNOWN;
    struct flock lock = {.l_type = F_RDLCK};
    if (strstr(text, LOCKED) && locks_reach_all_hosts(mount) && fcntl(fd, F_OFD_GETLK, &lock) == 0)
        return lock.l_type == F_UNLCK ? OWNER_DEAD : OWNER_ALIVE;
    char *boot = boot_line();
    const bool here = boot && strstr(text, boot);
    free(boot);
    return here ? OWNER_DEAD : OWNER_UNKNOWN;
}

enum ownership scratch_directory_owner(const char *path, const struct mount *mount)
{
    // A reading of the board can miss a line while other locks come and go.
    for (int reading = 0; reading < 2; reading++)
        if (claim_board_read(key_of(path), -1).bytes > 0)
            return OWNER_ALIVE;
    const int fd = open_mark(path, O_RDONLY);
    if (fd < 0)
        return OWNER_UNKNOWN;
    size_t length;
    char *text = file_read_descriptor(fd, LARGEST_MARK, &length);
    const enum ownership owner = text ? read_mark(fd, text, path, mount) : OWNER_UNKNOWN;
    free(text);
    close(fd);
    return owner;
}

struct removal {
    uid_t owner;
    double bytes;
};

// Empties a directory, by descriptors so that it cannot be led elsewhere. False if anything stays.
// NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH
static bool empty_out(int parent, const char *name, int depth, struct removal *removal)
{
    const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statx status;
    const bool seen = fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_UID, &status) == 0;
    if (seen && depth == 0)
        removal->owner = status.stx_uid;
    const bool ours = seen && status.stx_uid == removal->owner && depth < MAX_DEPTH &&
                      !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    DIR *listing = ours ? fdopendir(fd) : NULL;
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool emptied = true;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *child = entry->d_name;
        struct stat about;
        if (text_is_any(child, ".|..") || (depth == 0 && text_equal(child, SCRATCH_MARK)) ||
            fstatat(fd, child, &about, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const bool directory = S_ISDIR(about.st_mode);
        const bool gone = (!directory || empty_out(fd, child, depth + 1, removal)) &&
                          unlinkat(fd, child, directory ? AT_REMOVEDIR : 0) == 0;
        removal->bytes += gone ? (double)about.st_blocks * SECTOR_BYTES : 0;
        emptied &= gone;
    }
    if (emptied && depth == 0)
        unlinkat(fd, SCRATCH_MARK, 0);
    closedir(listing);
    return emptied;
}

bool scratch_directory_remove(const char *path, double *bytes)
{
    struct removal removal = {0};
    empty_out(AT_FDCWD, path, 0, &removal);
    *bytes += removal.bytes;
    return rmdir(path) == 0 || errno == ENOENT;
}
