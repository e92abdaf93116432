/*
 * hidden_fs BACKING MOUNT [ADDRESS PORT]: serve a directory through a hidden channel.
 *
 * Each line of standard input is "NAME" or "NAME VALUE", and is answered with the control's value
 * or "error". The daemon ends with its standard input, so it never outlives its owner.
 */
#define FUSE_USE_VERSION 312

#include "channel.h"
#include "link.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096,
    MAX_QUEUED_REQUESTS = 1024,
    MAX_SERVED_REQUESTS = 64,
};

/* The backing directory is the working directory. */
static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int outcome(ssize_t result)
{
    return result < 0 ? -errno : (int)result;
}

static int outcome_of_call(int result)
{
    const int kept = outcome(result);

    channel_call();
    return kept;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    return outcome_of_call(file ? fstat((int)file->fh, status) : lstat(relative(path), status));
}

static int on_readdir(const char *path, void *listing, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *directory = opendir(relative(path));

    (void)offset, (void)file, (void)flags;
    if (!directory)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(directory));)
        add(listing, entry->d_name, NULL, 0, 0);
    return outcome_of_call(closedir(directory));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    const int fd = open(relative(path), file->flags & ~O_DIRECT, mode);

    if (fd < 0)
        return -errno;
    file->fh = (uint64_t)fd;
    file->direct_io = 1;
    return outcome_of_call(0);
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return outcome(close((int)file->fh));
}

static struct range range_of(const struct fuse_file_info *file, off_t offset, size_t size)
{
    struct stat status = {0};

    fstat((int)file->fh, &status);
    return (struct range){status.st_ino, (uint64_t)offset, size};
}

static int on_read(const char *path, char *data, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    const int failure = channel_pass(OPERATION_READ, range_of(file, offset, size));

    (void)path;
    return failure ? failure : outcome(pread((int)file->fh, data, size, offset));
}

/* Spoils a block that is about to be stored at `offset`. */
static void spoil(enum damage damage, char *block, int fd, off_t offset, const char *other_block)
{
    if (damage == DAMAGE_FLIP) {
        block[BLOCK_BYTES / 2] ^= 0x10;
    } else if (damage == DAMAGE_STALE) {
        if (pread(fd, block, BLOCK_BYTES, offset) != BLOCK_BYTES)
            memset(block, 0, BLOCK_BYTES);
    } else {
        memcpy(block, other_block, BLOCK_BYTES);
    }
}

/* A misplaced block gets what belongs half-way round the same write, or else the last write's. */
static int write_damaged(int fd, const char *data, size_t size, off_t offset)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char earlier_block[BLOCK_BYTES];
    const size_t blocks = size / BLOCK_BYTES;
    char *copy = malloc(size);

    if (!copy)
        return -ENOMEM;
    memcpy(copy, data, size);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < blocks; i++) {
        const enum damage damage = channel_next_damage();
        const size_t start = i * BLOCK_BYTES;
        const char *across = data + (i + blocks / 2) % blocks * BLOCK_BYTES;

        if (damage != DAMAGE_NONE)
            spoil(damage, copy + start, fd, offset + (off_t)start,
                  blocks > 1 ? across : earlier_block);
    }
    memcpy(earlier_block, data, BLOCK_BYTES);
    pthread_mutex_unlock(&lock);

    const int result = outcome(pwrite(fd, copy, size, offset));
    free(copy);
    return result;
}

static int on_write(const char *path, const char *data, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const int failure = channel_pass(OPERATION_WRITE, range_of(file, offset, size));
    double damage = 0;

    (void)path;
    if (failure)
        return failure;
    if (size >= BLOCK_BYTES && channel_get("damage", &damage) && damage > 0)
        return write_damaged((int)file->fh, data, size, offset);
    return outcome(pwrite((int)file->fh, data, size, offset));
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only, (void)file;
    return channel_pass(OPERATION_SYNC, (struct range){0});
}

static int on_fallocate(const char *path, int mode, off_t offset, off_t size,
                        struct fuse_file_info *file)
{
    (void)path;
    if (mode & FALLOC_FL_PUNCH_HOLE)
        channel_discard();
    return outcome(fallocate((int)file->fh, mode, offset, size));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    return outcome_of_call(file ? ftruncate((int)file->fh, size) : truncate(relative(path), size));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    return outcome_of_call(renameat2(AT_FDCWD, relative(from), AT_FDCWD, relative(to), flags));
}

static int on_mkdir(const char *path, mode_t mode)
{
    return outcome_of_call(mkdir(relative(path), mode));
}

static int on_unlink(const char *path)
{
    return outcome_of_call(unlink(relative(path)));
}

static int on_rmdir(const char *path)
{
    return outcome_of_call(rmdir(relative(path)));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    return outcome_of_call(file ? fchmod((int)file->fh, mode) : chmod(relative(path), mode));
}

static int on_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
    return outcome_of_call(file ? fchown((int)file->fh, user, group)
                                : lchown(relative(path), user, group));
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    return outcome_of_call(file ? futimens((int)file->fh, times)
                                : utimensat(AT_FDCWD, relative(path), times, AT_SYMLINK_NOFOLLOW));
}

static int on_statfs(const char *path, struct statvfs *status)
{
    return outcome(statvfs(relative(path), status));
}

static void *answer_controls(void *unused)
{
    char line[128];

    (void)unused;
    while (fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        const char *name = strtok_r(line, " \n", &rest);
        const char *setting = strtok_r(NULL, " \n", &rest);
        double value = 0;

        if (name && (!setting || channel_set(name, strtod(setting, NULL))) &&
            channel_get(name, &value))
            dprintf(STDOUT_FILENO, "%.17g\n", value);
        else
            dprintf(STDOUT_FILENO, "error\n");
    }
    _exit(EXIT_SUCCESS);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    pthread_t thread;

    (void)config;
    connection->max_background = MAX_QUEUED_REQUESTS;
    connection->congestion_threshold = MAX_QUEUED_REQUESTS;
    if (pthread_create(&thread, NULL, answer_controls, NULL) != 0)
        _exit(EXIT_FAILURE);
    return NULL;
}

static const struct fuse_operations operations = {
    .init = on_init,
    .getattr = on_getattr,
    .readdir = on_readdir,
    .create = on_create,
    .open = on_open,
    .release = on_release,
    .read = on_read,
    .write = on_write,
    .fsync = on_fsync,
    .fallocate = on_fallocate,
    .truncate = on_truncate,
    .rename = on_rename,
    .mkdir = on_mkdir,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .chmod = on_chmod,
    .chown = on_chown,
    .utimens = on_utimens,
    .statfs = on_statfs,
};

int main(int argc, char **argv)
{
    char options[] = "-oallow_other,fsname=hidden_fs";
    char *words[] = {argv[0], options, NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(2, words);

    if (argc != 3 && argc != 5) {
        fputs("usage: hidden_fs BACKING MOUNT [ADDRESS PORT]\n", stderr);
        return EXIT_FAILURE;
    }
    if (chdir(argv[1]) != 0) {
        perror(argv[1]);
        return EXIT_FAILURE;
    }
    if (argc == 5 && !link_connect(argv[3], argv[4])) {
        perror("hidden_fs: cannot reach the storage server");
        return EXIT_FAILURE;
    }
    umask(0);
    prctl(PR_SET_TIMERSLACK, 1);

    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof operations, NULL);
    struct fuse_loop_config *loop = fuse_loop_cfg_create();
    if (!fuse || !loop || fuse_mount(fuse, argv[2]) != 0)
        return EXIT_FAILURE;
    fuse_loop_cfg_set_max_threads(loop, MAX_SERVED_REQUESTS);
    return fuse_loop_mt(fuse, loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
