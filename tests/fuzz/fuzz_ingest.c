// An ingest client that has the token. The input is a request on one line, and then the bytes of a
// data connection, which one receiver stores in a temporary directory.
#include "target.h"

#include "base/text.h"
#include "base/units.h"
#include "jobs/ingest/protocol.h"
#include "model/json.h"

#include <dirent.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES 16384 // what the socket holds without a reader

static const struct ingest_offer offer = {
    .room_bytes = 300 * KIB, .room_objects = 8, .most_seconds = 10};

static void run_receiver(const struct object_receive *plan)
{
    static struct worker worker;
    static const _Atomic int phase = PHASE_WINDOW;
    const struct kernel *kernel = &object_receive_kernel;
    memset(&worker, 0, sizeof worker);
    worker.phase = &phase;
    worker.parameters = plan;
    worker.count = 1;
    worker.buffer_bytes = object_receive_buffer_bytes(plan);
    worker.buffer = alloc_zeroed(1, worker.buffer_bytes);
    worker.state = alloc_zeroed(1, kernel->state_bytes);
    worker.report = alloc_zeroed(1, kernel->report_bytes);
    if (kernel->prepare(&worker) == 0)
        kernel->run(&worker);
    kernel->release(&worker);
    free(worker.buffer);
    free(worker.state);
    free(worker.report);
}

// Whatever the client sent, what was stored must be within the offer.
static void check_and_empty(DIR *directory)
{
    double bytes = 0;
    double objects = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        bytes += (double)status.st_size;
        objects++;
        unlinkat(dirfd(directory), entry->d_name, 0);
    }
    if (bytes > offer.room_bytes || objects > offer.room_objects)
        abort();
}

static void receive(struct object_receive *plan, const uint8_t *data, size_t size)
{
    char *path = text_format("%s/ioceil-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    DIR *directory = mkdtemp(path) ? opendir(path) : NULL;
    int ends[2];
    if (!directory || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        abort();
    // With the client gone for writing only, the receiver reads to the end. Its answers are never
    // read, so there must be room for them all.
    send(ends[1], data, plan->stores ? size : MIN(size, 512), 0);
    shutdown(ends[1], SHUT_WR);
    plan->sockets = plan->queue ? NULL : ends;
    plan->store.directory = dirfd(directory);
    run_receiver(plan);
    plan->sockets = NULL;
    check_and_empty(directory);
    closedir(directory);
    rmdir(path);
    close(ends[0]);
    close(ends[1]);
    free(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = size <= MAX_BYTES ? memchr(data, '\n', size) : NULL;
    if (!newline)
        return 0;
    const size_t line = (size_t)(newline - data) + 1;
    struct error error;
    struct ingest_request *order = schema_new(&ingest_request_schema);
    struct ingest_task *task = alloc_zeroed(1, sizeof *task);
    if (schema_from_text(&ingest_request_schema, (const char *)data, line, order, &error) == 0 &&
        order->workers > 0 && ingest_task_read(task, order, &offer, &error) == 0)
        receive(&task->plan, data + line, size - line);
    free(task);
    schema_free(&ingest_request_schema, order);
    return 0;
}
