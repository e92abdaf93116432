#include "jobs/fio/job.h"

#include "base/text.h"
#include "jobs/fio/options.h"
#include "process/helper.h"
#include "run/budget.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LOOKING_SECONDS 4
#define MAX_FILES 1024
#define FILE_UNIT 4096

struct planning {
    struct fio_layout *layout;
    struct fio_jobs *jobs;
    const struct fio_consent *consent;
    struct step_list *steps;
    struct error *error;
};

// What a name stands for, with the consent that is for it.
struct name_look {
    const char *name;
    const struct fio_consent *consent;
    struct stat status;
    const char *destroy;
    char linked[PATH_MAX]; // where it leads, if it is a symbolic link
    bool mounted;
};

// But not on a mount below /dev, such as /dev/shm.
static bool is_among_devices(const char *name)
{
    char path[PATH_MAX];
    char directory[PATH_MAX];
    struct stat own;
    struct stat devices;
    snprintf(path, sizeof path, "%s", name);
    return realpath(dirname(path), directory) &&
           (text_equal(directory, "/dev") || text_starts(directory, "/dev/")) &&
           stat(directory, &own) == 0 && stat("/dev", &devices) == 0 &&
           own.st_dev == devices.st_dev;
}

static int look_at_name(void *data, struct error *error)
{
    struct name_look *look = data;
    if (stat(look->name, &look->status) < 0 && errno != ENOENT)
        return REFUSE(error, "cannot reach %s: %s.", look->name, strerror(errno));
    const mode_t mode = look->status.st_mode;
    if (mode ? !S_ISREG(mode) && !S_ISBLK(mode) : is_among_devices(look->name))
        return REFUSE(error, "%s is not a file or a block device.%s", look->name,
                      S_ISDIR(mode) ? " Give it as directory, and not as filename." : "");
    struct statx about = {0};
    statx(AT_FDCWD, look->name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &about);
    if (S_ISLNK(about.stx_mode)) {
        if (!realpath(look->name, look->linked))
            return REFUSE(error, "%s is a link that leads nowhere. Name the file itself.",
                          look->name);
        statx(AT_FDCWD, look->linked, 0, STATX_TYPE, &about);
    }
    look->mounted = about.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    for (size_t i = 0; i < look->consent->count && S_ISBLK(look->status.st_mode); i++) {
        struct stat other;
        if (stat(look->consent->devices[i], &other) == 0 && S_ISBLK(other.st_mode) &&
            other.st_rdev == look->status.st_rdev)
            look->destroy = look->consent->devices[i];
    }
    return 0;
}

static char *unescaped(char *path)
{
    text_replace(&path, "\\:", ":");
    return path;
}

static const char *directory_of(struct fio_jobs *jobs, const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? fio_jobs_keep(jobs, text_copy_part(name, MAX((size_t)(slash - name), 1))) : ".";
}

static struct fio_file *add_file(struct planning *planning, const char *name, const char *path)
{
    struct fio_file *file = alloc_zeroed(1, sizeof *file);
    *file = (struct fio_file){name, path, .first_job = planning->layout->loads.count};
    LIST_PUSH(planning->layout->files, file);
    return file;
}

static bool any_job_writes(const struct planning *planning, const char *name)
{
    bool writes = false;
    FOR_EACH (job, *planning->jobs) {
        char *own = job.writes && job.filename && !job.create_only ? fio_file_name(&job) : NULL;
        writes |= text_equal(own, name);
        free(own);
    }
    return writes;
}

static int add_target(struct planning *planning, struct fio_file *file,
                      struct target_options options)
{
    file->target =
        disk_target_add(planning->steps, file->path,
                        &(struct disk_mode){options, .reads_holes = true}, planning->error);
    return file->target ? 0 : -1;
}

// The file that the job names, which it shares with every job that names it.
static struct fio_file *named_file(struct planning *planning, const struct fio_job *job)
{
    const char *name = fio_jobs_keep(planning->jobs, fio_file_name(job));
    FOR_EACH (file, planning->layout->files)
        if (text_equal(file->name, name))
            return file;
    struct name_look look = {name, planning->consent};
    if (helper_call(&(struct helper_call){look_at_name, &look, sizeof look, LOOKING_SECONDS},
                    planning->error) != HELPER_DONE)
        return NULL;
    struct fio_file *file = add_file(planning, name, name);
    file->found_bytes = (uint64_t)look.status.st_size;
    file->directory = directory_of(planning->jobs, look.linked[0] ? look.linked : name);
    file->mounted = look.mounted;
    file->device = S_ISBLK(look.status.st_mode);
    if (!file->device)
        return file;
    const bool writes = any_job_writes(planning, name);
    if (add_target(planning, file,
                   (struct target_options){0, writes, writes ? look.destroy : NULL}) < 0)
        return NULL;
    file->found_bytes = file->target->session.target.size;
    return file;
}

static uint64_t bytes_of(struct fio_amount amount, uint64_t whole, uint64_t block_bytes)
{
    if (amount.share > 0)
        return (uint64_t)(amount.share * (double)whole) / block_bytes * block_bytes;
    return amount.bytes;
}

// As in fio, `filesize` sets the region where it is given, and `size` then only how much is moved.
static int place_clone(const struct fio_job *job, uint64_t number, struct fio_clone *clone,
                       struct error *error)
{
    struct fio_file *file = clone->file;
    const uint64_t block_bytes = fio_block_bytes(job);
    const uint64_t whole = job->file_bytes ? job->file_bytes : file->found_bytes;
    const uint64_t size = bytes_of(job->size, whole, block_bytes);
    const double offset =
        (double)bytes_of(job->offset, whole, block_bytes) +
        (double)number * (double)bytes_of(job->offset_increment, whole, block_bytes);
    if (!whole && (!size || job->offset.share + job->offset_increment.share > 0))
        return REFUSE(error, "its file does not exist, so it needs a size in bytes. Add one, as "
                             "with --size=1g.");
    double region = size && !job->file_bytes ? (double)size : (double)whole - offset;
    // fio keeps to the end of a device, as it must.
    if (file->device)
        region = fmin(region, (double)file->found_bytes - offset);
    if (region < (double)block_bytes || offset + region > 0x1p62)
        return REFUSE(error, "its size and offset leave it no room for a block of %s.",
                      format_size((double)block_bytes).text);
    clone->offset = (uint64_t)offset;
    clone->blocks = (uint64_t)region / block_bytes;
    file->bytes =
        MAX(file->bytes, roundup(clone->offset + (uint64_t)region, file->device ? 1 : 512));

    const uint64_t io_size = bytes_of(job->io_size, (uint64_t)region, block_bytes);
    uint64_t ops = io_size ? MAX(io_size / block_bytes, 1)
                   : size  ? CLAMP(size / block_bytes, 1, clone->blocks)
                           : clone->blocks;
    if (job->max_ops)
        ops = MIN(ops, job->max_ops);
    clone->ops = job->time_based ? 0 : (uint64_t)fmin((double)ops * (double)job->loops, 0x1p62);
    return 0;
}

static int place_job(struct planning *planning, const struct fio_job *job, size_t group)
{
    struct fio_layout *layout = planning->layout;
    struct fio_file *shared = job->filename ? named_file(planning, job) : NULL;
    if (job->filename && !shared)
        return -1;
    if (job->create_only) {
        if (shared)
            shared->laid_out |= job->reads || job->overwrite;
        fio_override(planning->jobs, "create_only", job->where,
                     "lays out its own scratch files when a job needs them, and keeps none");
        return 0;
    }
    if (layout->files.count + (shared ? 0 : job->clones) > MAX_FILES)
        return REFUSE(planning->error, "the jobs may have at most %d files. Lower numjobs.",
                      MAX_FILES);
    const char *directory =
        job->directory ? fio_jobs_keep(planning->jobs, unescaped(text_copy(job->directory))) : ".";
    struct fio_load load = {job, group};
    int status = 0;
    for (uint64_t i = 0; i < job->clones && status == 0; i++) {
        struct fio_clone clone = {shared ? shared : add_file(planning, NULL, directory)};
        clone.file->last_job = layout->loads.count;
        clone.file->scratch |= job->writes && !clone.file->device;
        status = place_clone(job, i, &clone, planning->error);
        LIST_PUSH(load.clones, clone);
    }
    LIST_PUSH(layout->loads, load);
    return status;
}

// fio would also create, or extend, a file that is only read.
static int choose_scratch(struct planning *planning, struct fio_file *file)
{
    if (file->device || !file->bytes)
        return 0;
    file->scratch |= file->bytes > roundup(file->found_bytes, 512);
    if (!file->scratch)
        return 0;
    file->bytes = roundup(file->bytes, FILE_UNIT);
    if (!file->name)
        return 0;
    if (file->mounted)
        return REFUSE(planning->error,
                      "fio would write to %s, which is mounted by itself, so a scratch file beside "
                      "it could be on another disk. Name a directory on its disk.",
                      file->name);
    file->path = file->directory;
    file->laid_out |= roundup(file->found_bytes, FILE_UNIT) >= file->bytes;
    if (file->found_bytes)
        result_note(
            planning->steps->result, SEVERITY_INFO, "file-spared", file->name, NULL,
            "%s exists, and fio would write to it. A scratch file beside it takes its place.",
            file->name);
    return 0;
}

struct room_look {
    const char *directory;
    struct room room;
};

static int look_at_room(void *data, struct error *error)
{
    struct room_look *look = data;
    struct stat status;
    if (stat(look->directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return REFUSE(error,
                      "%s is not a directory that you can reach. Make it, or change the job.",
                      look->directory);
    return budget_look(look->directory, &look->room, error);
}

static bool is_live_in(const struct fio_layout *layout, const struct fio_file *file, size_t group)
{
    return file->scratch && layout->loads.items[file->first_job].group <= group &&
           group <= layout->loads.items[file->last_job].group;
}

// The scratch files that exist together while this load runs, and draw on the same space.
static int check_space(const struct planning *planning, const struct fio_load *load,
                       struct room_look *look)
{
    const struct fio_layout *layout = planning->layout;
    struct room_look *other = look + 1;
    look->directory = fio_first_file(load)->path;
    other->directory = NULL;
    struct helper_call call = {look_at_room, look, sizeof *look, LOOKING_SECONDS};
    if (helper_call(&call, planning->error) != HELPER_DONE)
        return planning->error->kind == ERROR_REFUSED ? -1 : 0;
    double needed = 0;
    call.data = other;
    FOR_EACH (file, layout->files) {
        if (!is_live_in(layout, file, load->group))
            continue;
        const bool same = text_equal(file->path, look->directory);
        if (!same && !text_equal(file->path, other->directory)) {
            *other = (struct room_look){file->path};
            helper_call(&call, &(struct error){0});
        }
        if (same || other->room.capacities.items[0].key == look->room.capacities.items[0].key)
            needed += (double)file->bytes;
    }
    const double most = look->room.most_bytes;
    if (needed <= most)
        return 0;
    const struct fio_job *job = load->job;
    const double own =
        (double)(job->file_bytes ? job->file_bytes
                                 : load->clones.items[0].blocks * fio_block_bytes(job));
    const double fitting = own * most / needed / 1.02;
    const bool mebibytes = fitting >= 10 * MIB;
    return REFUSE(planning->error,
                  "the files that it and the jobs beside it use come to %s, and in %s ioceil takes "
                  "at most %s of the %s free. %s=%.0f%c would fit, with the other sizes in "
                  "proportion.",
                  format_size(needed).text, look->directory, format_size(most).text,
                  format_size(look->room.free_bytes).text, job->file_bytes ? "filesize" : "size",
                  floor(fitting / (double)(mebibytes ? MIB : KIB)), mebibytes ? 'm' : 'k');
}

static int check_alignment(const struct fio_load *load, struct error *error)
{
    const struct target *target = &fio_session(load)->target;
    if (!load->job->direct || fio_session(load)->stopped)
        return 0;
    FOR_EACH (clone, load->clones)
        if (fio_block_bytes(load->job) % target->alignment || clone.offset % target->alignment)
            return REFUSE(error, "with direct=1 on %s, bs and offsets must be multiples of %ju.",
                          target->path, (uintmax_t)target->alignment);
    return 0;
}

// They share one descriptor, which is either direct or not.
static int check_sharing(const struct fio_layout *layout, const struct fio_load *load,
                         struct error *error)
{
    FOR_EACH (other, layout->loads)
        if (other.group == load->group && fio_first_file(&other) == fio_first_file(load) &&
            other.job->direct != load->job->direct)
            return REFUSE(error,
                          "it runs on one file at once with %.100s, so both need the same "
                          "value for direct.",
                          other.job->name);
    return 0;
}

static int open_files(struct planning *planning, const struct fio_load *load)
{
    FOR_EACH (clone, load->clones)
        if (!clone.file->target &&
            add_target(planning, clone.file,
                       (struct target_options){clone.file->scratch ? clone.file->bytes : 0,
                                               .no_side_files = true}) < 0)
            return -1;
    if (check_alignment(load, planning->error) < 0)
        return -1;
    return check_sharing(planning->layout, load, planning->error);
}

int fio_layout_make(struct fio_layout *layout, struct fio_jobs *jobs,
                    const struct fio_consent *consent, struct step_list *steps, struct error *error)
{
    struct planning planning = {layout, jobs, consent, steps, error};
    size_t group = 0;
    for (const struct fio_job *job = jobs->items; job < jobs->items + jobs->count; job++) {
        group += job->stonewall;
        if (place_job(&planning, job, group) < 0)
            return fio_blame(job, job->where, error);
    }
    FOR_EACH (file, layout->files)
        if (choose_scratch(&planning, file) < 0)
            return -1;
    struct room_look *looks = steps_share(steps, 2 * sizeof *looks, NULL);
    FOR_EACH (load, layout->loads)
        if (fio_first_file(&load)->scratch && check_space(&planning, &load, looks) < 0)
            return fio_blame(load.job, load.job->size_where, error);
    FOR_EACH (load, layout->loads)
        if (open_files(&planning, &load) < 0)
            return fio_blame(load.job, load.job->where, error);
    return 0;
}

void fio_layout_free(struct fio_layout *layout)
{
    FOR_EACH (load, layout->loads)
        free(load.clones.items);
    FOR_EACH (file, layout->files)
        free(file);
    free(layout->loads.items);
    free((void *)layout->files.items);
}
