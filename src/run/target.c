#include "run/target.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/units.h"
#include "observe/counters.h"
#include "process/helper.h"
#include "run/file_map.h"
#include "run/scratch.h"
#include "run/workdir.h"
#include "topo/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/stat.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPENING_SECONDS 4
#define RESERVING_SECONDS 15
#define LOOKING_SECONDS 1
#define CLOSING_SECONDS 2
#define SIDE_SHARE 8 // an eighth of the usual claim is kept for appends and small files
#define SPAN_UNIT 4096
#define MIN_CLAIM_BYTES (512 * KIB)

// Everything that touches the target runs as a helper call, on a copy of this.
struct visit {
    struct target target;
    struct target_options options;
    bool forget, needs_name;
    double cached_share;
    int fd;
    struct blob extents;
    struct room room;
};

bool descriptor_set_direct(int fd, bool direct)
{
    const int flags = fcntl(fd, F_GETFL);
    return fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) == 0;
}

static void ask_about_direct_io(struct target *target)
{
    target->direct = descriptor_set_direct(target->fd, true);
    int sector;
    if (ioctl(target->fd, BLKSSZGET, &sector) == 0) {
        target->alignment = (uint64_t)sector;
        return;
    }
#ifdef STATX_DIOALIGN
    struct statx status;
    if (statx(target->fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
        (status.stx_mask & STATX_DIOALIGN)) {
        target->alignment = status.stx_dio_offset_align;
        target->direct &= target->alignment > 0;
    }
#endif
}

static int open_scratch(const struct target *target, struct error *error)
{
    return target->workdir ? scratch_open_named(target->workdir->path, error)
                           : scratch_open(target->path, !target->buffered, error);
}

static int open_directory(struct visit *visit, struct error *error)
{
    struct target *target = &visit->target;
    target->writable = true;
    target->fd = open_scratch(target, error);
    visit->needs_name = target->fd < 0 && errno == SCRATCH_NEEDS_NAME;
    return target->fd < 0 ? -1 : budget_look(target->path, &visit->room, error);
}

static uint64_t span_within(const struct target *target, double claimed)
{
    return (uint64_t)((claimed - (double)target->side_bytes) / target->cost) / SPAN_UNIT *
           SPAN_UNIT;
}

// A dry run takes what it is offered, and claims nothing.
static int claim_space(struct target *target, const struct room *room,
                       const struct target_options *options, struct error *error)
{
    const double size = (double)options->size;
    if (budget_check_space(room, size, error) < 0) {
        error_set(error, ERROR_REFUSED, "--size %s. Use %s or less.", error->message,
                  format_size(room->most_bytes / 1.01).text);
        return -1;
    }
    const double span = options->size ? size : (double)options->max_size;
    double side = options->no_side_files ? 0 : room->usual_bytes / SIDE_SHARE;
    if (span > 0)
        side = fmin(side, options->size ? span : span / (SIDE_SHARE - 1));
    double bytes = span > 0 ? span * room->cost + side : INFINITY;
    bytes = fmin(bytes, options->size ? room->most_bytes + side : room->usual_bytes);
    if (!options->dry_run) {
        const double least = options->size ? size + side : fmin(bytes, MIN_CLAIM_BYTES);
        target->claim = budget_claim_space(room, least, bytes, error);
        if (!target->claim)
            return -1;
        bytes = budget_claimed(target->claim);
    }
    target->cost = room->cost;
    target->thin = room->thin;
    target->side_bytes = (uint64_t)(options->size ? side : fmin(side, bytes / SIDE_SHARE));
    target->side_files = (uint64_t)budget_files(room, bytes);
    target->size = options->size ? options->size : span_within(target, bytes);
    return 0;
}

static bool same_device(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISBLK(a.st_mode) && S_ISBLK(b.st_mode) &&
           a.st_rdev == b.st_rdev;
}

// Refuses unless `consent` (from --destroy-data; may be NULL) names this same device, and nothing
// uses the device or any part of it. The device must still be opened with O_EXCL.
static int device_guard_writing(const char *device, const char *consent, struct error *error)
{
    if (consent && !same_device(device, consent))
        return REFUSE(error,
                      "will not write to %s: --destroy-data names %s, which is not that device. "
                      "Name the same device in both places.",
                      device, consent);
    char *use = volume_in_use(device);
    char *signature = consent ? NULL : volume_signature(device);
    int status = 0;
    if (use)
        status = REFUSE(error,
                        "will not write to %s, with or without --destroy-data: %s.%s%s%s "
                        "To measure a mounted file system safely, name a directory on it.",
                        device, use, signature ? " It holds " : "", signature ? signature : "",
                        signature ? "." : "");
    else if (!consent)
        status = REFUSE(
            error,
            "will not write to %s: it holds %s. Choose read tests, or add "
            "--destroy-data %s if everything on it may be lost.",
            device, signature ? signature : "no signature that libblkid knows, but may hold data",
            device);
    free(use);
    free(signature);
    return status;
}

static int open_existing(struct target *target, const struct target_options *options,
                         struct error *error)
{
    target->writable = options->wants_writes || options->destroy;
    if (target->writable && target->kind == TARGET_FILE)
        return REFUSE(error,
                      "will not write to %s: it is an existing file, and gets read tests "
                      "only. Name its directory, and a scratch file is used.",
                      target->path);
    if (target->writable && device_guard_writing(target->path, options->destroy, error) < 0)
        return -1;
    // The kernel refuses an exclusive open of a device in use, in whatever namespace.
    const int flags = (target->writable && !options->dry_run ? O_RDWR : O_RDONLY) |
                      (target->writable ? O_EXCL : 0) |
                      (target->buffered ? 0 : early_direct_flag(target->path)) | O_CLOEXEC;
    target->fd = open(target->path, flags | O_NOATIME);
    if (target->fd < 0 && errno == EPERM)
        target->fd = open(target->path, flags);
    if (target->fd < 0 && is_own_limit(errno)) {
        error_set_limit(error, errno, "cannot open the target");
        return -1;
    }
    if (target->fd < 0)
        return REFUSE(error, "cannot open %s: %s. %s", target->path, strerror(errno),
                      errno == EBUSY
                          ? "It is in use, perhaps in another namespace; release it first."
                          : "Run as a user who may, or name a directory.");
    const uint64_t size = (uint64_t)MAX(lseek(target->fd, 0, SEEK_END), 0);
    if (size == 0)
        return REFUSE(
            error, "cannot measure %s: it is empty. Name a directory, and a scratch file is used.",
            target->path);
    if (options->size > size)
        return REFUSE(
            error,
            "--size %s is more than the %s of %s, which is never extended. Leave --size out.",
            format_size((double)options->size).text, format_size((double)size).text, target->path);
    target->size = options->size ? options->size : size;
    return 0;
}

static int open_call(void *data, struct error *error)
{
    struct visit *visit = data;
    struct target *target = &visit->target;
    struct stat status;
    if (stat(target->path, &status) < 0)
        return REFUSE(error,
                      "cannot measure %s: %s. Name a directory that exists and that you can reach.",
                      target->path, strerror(errno));
    if (S_ISREG(status.st_mode))
        target->kind = TARGET_FILE;
    else if (S_ISBLK(status.st_mode))
        target->kind = TARGET_DEVICE;
    else if (!S_ISDIR(status.st_mode))
        return REFUSE(error,
                      "cannot measure %s: it is not a directory, a file or a block device. "
                      "Name one of those.",
                      target->path);
    if (visit->options.destroy && target->kind != TARGET_DEVICE)
        return REFUSE(error,
                      "--destroy-data is for a block device, and %s is not one. Leave it out.",
                      target->path);
    if ((target->kind == TARGET_DIRECTORY ? open_directory(visit, error)
                                          : open_existing(target, &visit->options, error)) < 0)
        return -1;
    ask_about_direct_io(target);
    visit->fd = target->fd;
    return 0;
}

static int visit_target(struct target *target, struct visit *visit, helper_function *run,
                        double seconds, struct error *error)
{
    visit->target = *target;
    const struct helper_call call = {run,     visit,      sizeof *visit,
                                     seconds, &visit->fd, &visit->extents};
    const enum helper_end end = helper_call(&call, error);
    target->stalled |= end == HELPER_STALLED;
    return end == HELPER_DONE ? 0 : -1;
}

static int map_call(void *data, struct error *error)
{
    (void)error;
    struct visit *visit = data;
    struct extents written = {0};
    visit->target.compressed = file_map_written(visit->target.fd, visit->target.size, &written);
    visit->extents = (struct blob){written.items, written.count * sizeof *written.items};
    return 0;
}

// Mapping waits for the file's dirty pages, which on a slow disk can take long and be no stall.
static int map_file(struct target *target, struct error *error)
{
    const struct text_list *devices = &target->mount->devices;
    const double seconds = devices->count ? OPENING_SECONDS : RESERVING_SECONDS;
    struct visit visit = {0};
    progress_activity("waiting for the data of %s to reach its disk", target->path);
    for (;;) {
        const struct device_counters before = device_counters_read(devices);
        if (visit_target(target, &visit, map_call, seconds, error) == 0)
            break;
        if (!target->stalled || interrupt_signal() ||
            !(device_counters_read(devices).writes > before.writes))
            return -1;
        target->stalled = false;
    }
    target->compressed = visit.target.compressed;
    const struct extent *extents = visit.extents.bytes;
    for (size_t i = 0; i < visit.extents.length / sizeof *extents; i++)
        extents_add(&target->written, extents[i].start, extents[i].end);
    free(visit.extents.bytes);
    return 0;
}

static void remove_workdir(struct target *target)
{
    if (target->workdir)
        workdir_remove(target->workdir, target->stalled ? 0 : CLOSING_SECONDS);
    free(target->workdir);
    target->workdir = NULL;
}

static int open_with_names(struct target *target, struct visit *visit, struct error *error)
{
    target->workdir = alloc_zeroed(1, sizeof *target->workdir);
    if (workdir_make(target->workdir, target->path, error) < 0)
        return -1;
    return visit_target(target, visit, open_call, OPENING_SECONDS, error);
}

int target_open(struct target *target, const char *path, const struct target_options *options,
                struct error *error)
{
    *target = (struct target){.path = path, .fd = -1, .buffered = options->buffered};
    struct visit visit = {.options = *options};
    if (visit_target(target, &visit, open_call, OPENING_SECONDS, error) < 0 &&
        (!visit.needs_name || open_with_names(target, &visit, error) < 0))
        return -1;
    *target = visit.target;
    target->fd = visit.fd;
    if (options->dry_run)
        remove_workdir(target);
    target->mount = volume_of(path, error);
    if (!target->mount ||
        (target->kind == TARGET_DIRECTORY && claim_space(target, &visit.room, options, error) < 0))
        return -1;
    target->direct &= !target->mount->ignores_direct;
    if (target->kind == TARGET_FILE)
        return map_file(target, error);
    if (!target->writable)
        extents_add(&target->written, 0, target->size);
    return 0;
}

void target_close(struct target *target)
{
    if (target->fd >= 0)
        helper_close(target->fd, target->stalled ? 0 : CLOSING_SECONDS);
    remove_workdir(target);
    budget_release(target->claim);
    schema_free(&mount_schema, target->mount);
    free(target->written.items);
    *target = (struct target){.fd = -1};
}

static int reserve_call(void *data, struct error *error)
{
    const struct visit *visit = data;
    const struct target *target = &visit->target;
    return scratch_reserve(target->fd, visit->forget, target->size, budget_floor(target->claim),
                           error);
}

static int cache_call(void *data, struct error *error)
{
    (void)error;
    struct visit *visit = data;
    if (visit->forget)
        posix_fadvise(visit->target.fd, 0, 0, POSIX_FADV_DONTNEED);
    visit->cached_share = file_map_cached_share(visit->target.fd, &visit->target.written);
    return 0;
}

static int side_file_call(void *data, struct error *error)
{
    struct visit *visit = data;
    visit->fd = open_scratch(&visit->target, error);
    return visit->fd < 0 ? -1 : 0;
}

int target_renew(struct target *target, struct error *error)
{
    // Giving back gigabytes can take seconds; a first reservation cannot.
    const double seconds = target->written.count ? RESERVING_SECONDS : OPENING_SECONDS;
    target->written.count = 0;
    target->reserved = true;
    if (target->kind != TARGET_DIRECTORY)
        return 0;
    // An emptied file would be given other blocks, and a thin pool would keep both.
    return visit_target(target, &(struct visit){.forget = !target->thin}, reserve_call, seconds,
                        error);
}

void target_resize(struct target *target, uint64_t size)
{
    size = size / SPAN_UNIT * SPAN_UNIT;
    if (!target->claim) {
        target->size = MIN(target->size, size);
        return;
    }
    budget_resize(target->claim, (double)size * target->cost + (double)target->side_bytes);
    target->size = span_within(target, budget_claimed(target->claim));
    if (target->reserved)
        visit_target(target, &(struct visit){0}, reserve_call, RESERVING_SECONDS,
                     &(struct error){0});
}

int target_open_side_file(struct target *target, struct error *error)
{
    struct visit visit = {0};
    return visit_target(target, &visit, side_file_call, OPENING_SECONDS, error) < 0 ? -1 : visit.fd;
}

double target_cached_share(struct target *target, bool forget)
{
    struct visit visit = {.target = *target, .forget = forget, .cached_share = NAN};
    struct error ignored;
    const struct helper_call call = {cache_call, &visit, sizeof visit, LOOKING_SECONDS};
    return helper_call(&call, &ignored) == HELPER_DONE ? visit.cached_share : NAN;
}
