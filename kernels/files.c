#include "kernels/files.h"

#include "base/clock.h"
#include "base/file.h"
#include "kernels/payload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct files_worker {
    int directory;
    char name[48];
    struct payload payload;
};

static int fail(struct worker *worker, const char *step)
{
    const int cause = errno;
    return WORKER_FAIL(worker, cause, "%s a small file failed: %s. %s", step, strerror(cause),
                       cause == ENOSPC || cause == EDQUOT ? "Free some space or inodes."
                                                          : "Check `dmesg` and the file system.");
}

static void choose_file(struct worker *worker, uint64_t number)
{
    struct files_worker *files = worker->state;
    snprintf(files->name, sizeof files->name, "%u-%llu", worker->index, (unsigned long long)number);
}

static int create_file(struct worker *worker)
{
    const struct files_worker *files = worker->state;
    const struct files_parameters *parameters = worker->parameters;
    char draft[sizeof files->name + 8];
    snprintf(draft, sizeof draft, "%s.part", files->name);
    const int fd = openat(files->directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(worker, "creating");
    const bool stored =
        file_write_all(fd, worker->buffer, parameters->file_bytes) == 0 && fsync(fd) == 0;
    const int status = stored ? 0 : fail(worker, "writing");
    if (close(fd) < 0 && stored)
        return fail(worker, "closing");
    if (stored && renameat(files->directory, draft, files->directory, files->name) < 0)
        return fail(worker, "renaming");
    // Some file systems have no directory sync, and applications there go without.
    if (stored && fsync(files->directory) < 0 && errno != EINVAL)
        return fail(worker, "syncing the directory of");
    return status;
}

static int read_file(struct worker *worker)
{
    const struct files_worker *files = worker->state;
    const struct files_parameters *parameters = worker->parameters;
    const int fd = openat(files->directory, files->name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(worker, "opening");
    errno = ENODATA;
    const bool whole =
        read(fd, worker->buffer, parameters->file_bytes) == (ssize_t)parameters->file_bytes;
    const int status = whole ? 0 : fail(worker, "reading");
    close(fd);
    return status;
}

static int delete_file(struct worker *worker)
{
    const struct files_worker *files = worker->state;
    return unlinkat(files->directory, files->name, 0) < 0 ? fail(worker, "deleting") : 0;
}

static int prepare(struct worker *worker)
{
    struct files_worker *files = worker->state;
    const struct files_parameters *parameters = worker->parameters;
    payload_seed(&files->payload, random_seed());
    files->directory = open(parameters->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files->directory < 0)
        return fail(worker, "opening the directory for");
    for (uint64_t i = 0; parameters->phase == FILES_READ && i < parameters->counts[worker->index];
         i++) {
        choose_file(worker, i);
        const int fd = openat(files->directory, files->name, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return fail(worker, "opening");
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    return 0;
}

static int run(struct worker *worker)
{
    static int (*const steps[])(struct worker *) = {create_file, read_file, delete_file};
    struct files_worker *files = worker->state;
    const struct files_parameters *parameters = worker->parameters;
    for (uint64_t i = 0;
         i < parameters->counts[worker->index] && worker_phase(worker) != PHASE_DRAIN; i++) {
        choose_file(worker, i);
        if (parameters->phase == FILES_CREATE)
            payload_fill(&files->payload, worker->buffer, parameters->file_bytes);
        const uint64_t began_ns = clock_ns();
        if (steps[parameters->phase](worker) < 0)
            return -1;
        const uint64_t now_ns = clock_ns();
        struct phase_counters *counters = &worker->counters[worker_phase(worker)];
        histogram_add(&counters->latency, now_ns - began_ns, 1);
        counters_add(counters, now_ns, 1, parameters->file_bytes);
    }
    if (parameters->phase != FILES_DELETE)
        return 0;
    const uint64_t began_ns = clock_ns();
    const int status =
        fsync(files->directory) < 0 && errno != EINVAL ? fail(worker, "deleting") : 0;
    worker->settle_ns = clock_ns() - began_ns;
    return status;
}

const struct kernel files_kernel = {
    .state_bytes = sizeof(struct files_worker),
    .prepare = prepare,
    .run = run,
};
