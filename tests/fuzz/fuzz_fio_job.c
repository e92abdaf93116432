#include "base/text.h"
#include "jobs/fio/jobs.h"
#include "target.h"

#include <string.h>

// What is sent to other hosts must read as the same jobs.
static void read_again(const struct fio_jobs *jobs)
{
    struct error error;
    struct fio_jobs again = {0};
    char *text = fio_jobs_as_text(jobs, &error);
    if (text && fio_jobs_read_text(&again, "sent", text, &error) == 0) {
        for (size_t i = 0; i < jobs->count; i++)
            if (again.count != jobs->count ||
                fio_test(&again.items[i]) != fio_test(&jobs->items[i]) ||
                again.items[i].depth != jobs->items[i].depth ||
                again.items[i].size.bytes != jobs->items[i].size.bytes)
                abort();
    }
    fio_jobs_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_copy_part((const char *)data, size);
    struct fio_jobs jobs = {0};
    struct error error;
    // An include would open whatever file the input names.
    if (!strstr(text, "include") && fio_jobs_read_text(&jobs, "fuzzed", text, &error) == 0)
        read_again(&jobs);
    fio_jobs_free(&jobs);
    free(text);
    return 0;
}
