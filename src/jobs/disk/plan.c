// What --dry-run says about a disk test.
#include "jobs/disk/steps.h"

#include "base/text.h"

#include <string.h>

// Stand-ins for parameters that a real run would search.
#define DEFAULT_SEQUENTIAL_DEPTH 8
#define DEFAULT_RANDOM_DEPTH 32

static const char *const fio_patterns[DISK_TEST_COUNT] = {
    [DISK_SEQ_WRITE] = "write",      [DISK_SEQ_READ] = "read", [DISK_RAND_READ] = "randread",
    [DISK_RAND_WRITE] = "randwrite", [DISK_COMMIT] = "write",  [DISK_RAND_MIXED] = "randrw",
    [DISK_LATENCY] = "randread",
};

// fio splits a path at colons.
static void append_fio_path(char **command, const char *option, const char *path)
{
    char *word = text_format("%s=", option);
    for (; *path; path++)
        text_append(&word, "%s%c", *path == ':' ? "\\" : "", *path);
    char *quoted = text_as_shell_word(word);
    text_append(command, " %s", quoted);
    free(quoted);
    free(word);
}

static void append_fio_target(char **command, const struct target *target,
                              const struct disk_load *load, uint64_t span)
{
    const unsigned long long share = span / load->workers / load->block_bytes * load->block_bytes;
    if (target->kind == TARGET_DIRECTORY) {
        // A name that no file of the user's has, since fio would overwrite it.
        append_fio_path(command, "--directory", target->path);
        text_append(command, " '--filename_format=.fio-scratch.$jobname.$jobnum' --unlink=1");
    } else {
        append_fio_path(command, "--filename", target->path);
        text_append(command, "%s --offset_increment=%llu", target->writable ? "" : " --readonly",
                    share);
    }
    text_append(command, " --size=%llu", share);
}

// fio limits each job, and its reads and its writes apart.
static void append_fio_rate(char **command, const struct disk_load *load)
{
    const double each = load->ops_per_second / (double)load->workers;
    const double writes = each * disk_write_percent(load) / 100;
    if (load->test == DISK_RAND_MIXED)
        text_append(command, " --rate_iops=%.0f,%.0f", ceil(each - writes), ceil(writes));
    else
        text_append(command, " --rate_iops=%.0f", ceil(each));
}

static char *fio_command(const struct disk_session *session, struct disk_load load, uint64_t span,
                         double seconds)
{
    const struct disk_mode *mode = &session->mode;
    const struct disk_traits *traits = &disk_traits[load.test];
    const bool uring = mode->engine == ENGINE_IO_URING && load.test != DISK_COMMIT;
    if (!fio_patterns[load.test] || mode->no_op)
        return NULL;
    if (!load.block_bytes)
        load.block_bytes = span >= 16 * MIB ? MIB : RANDOM_BLOCK;
    if (!load.depth)
        load.depth = traits->sequential ? DEFAULT_SEQUENTIAL_DEPTH : DEFAULT_RANDOM_DEPTH;
    load.workers = disk_load_threads(
        session, &(struct disk_load){.workers = MAX(load.workers, 1), .depth = load.depth});

    char *command = text_format("fio --name=%s", disk_test_names[load.test]);
    append_fio_target(&command, &session->target, &load, span);
    text_append(&command,
                " --rw=%s --bs=%llu --ioengine=%s --iodepth=%llu --numjobs=%llu --direct=%d",
                fio_patterns[load.test], (unsigned long long)load.block_bytes,
                uring ? "io_uring" : "psync", (unsigned long long)(uring ? load.depth : 1),
                (unsigned long long)load.workers, !mode->buffered);
    if (load.test == DISK_RAND_MIXED)
        text_append(&command, " --rwmixwrite=%u", disk_write_percent(&load));
    if (load.log)
        text_append(&command, " --fdatasync=1");
    else if (load.test == DISK_COMMIT)
        text_append(&command, load.commit == COMMIT_APPEND ? " --fsync=1 --fallocate=none"
                                                           : " --fdatasync=1 --overwrite=1");
    else if (traits->write_percent)
        text_append(&command, " --end_fsync=1%s", traits->sequential ? "" : " --overwrite=1");
    if (load.ops_per_second > 0)
        append_fio_rate(&command, &load);
    text_append(&command, "%s%s%s%s --time_based --runtime=%.0fms --group_reporting",
                traits->write_percent ? " --refill_buffers" : "",
                mode->buffered ? " --invalidate=0" : "", uring && mode->polled ? " --hipri" : "",
                uring && mode->sqpoll ? " --sqthread_poll=1" : "", seconds * 1000);
    return command;
}

static char *describe_pace(const struct disk_load *load, const struct disk_options *options)
{
    if (options->offered_share > 0)
        return text_format("at %s of the ceiling, ", format_percent(options->offered_share).text);
    if (!(load->ops_per_second > 0))
        return NULL;
    const struct label rate =
        disk_traits[load->test].sequential
            ? format_byte_rate(load->ops_per_second * (double)load->block_bytes)
            : format_iops(load->ops_per_second);
    return text_format("at %s, ", rate.text);
}

static void append_action(char **text, const struct disk_session *session,
                          const struct disk_load *load, uint64_t span)
{
    const struct target *target = &session->target;
    const struct label size = format_size((double)span);
    const bool writes = disk_traits[load->test].write_percent > 0;
    const bool sized = session->mode.target.size != 0;
    if (session->mode.no_op)
        text_append(text, "touch no data");
    else if (!target->writable)
        text_append(text, "read %s, opened read-only", size.text);
    else if (target->kind == TARGET_DEVICE)
        text_append(text, "OVERWRITE up to the first %s of the device", size.text);
    else if (load->test == DISK_FILES)
        text_append(text, "write up to %s of small files in a new directory, then remove it",
                    size.text);
    else
        text_append(text, "%s a nameless scratch file of %s%s%s",
                    writes ? "write to" : "fill and read", sized ? "" : "up to ", size.text,
                    sized && load->test != DISK_SEQ_WRITE ? "; filling it takes extra time" : "");
}

void disk_plan_fill(const struct disk_session *session, const struct disk_load *load,
                    const struct disk_options *options, struct plan *plan)
{
    const struct target *target = &session->target;
    const uint64_t span = load->commit == COMMIT_APPEND ? target->side_bytes : target->size;
    plan->test = text_copy(disk_test_names[load->test]);
    plan->target = text_copy(target->path);
    plan->action = describe_pace(load, options);
    append_action(&plan->action, session, load, span);
    plan->space_bytes = target->writable ? (double)span : 0;
    // fio cannot pace itself by a ceiling that is yet to be measured.
    if (options->offered_share > 0)
        return;
    plan->equivalent = fio_command(session, *load, span, disk_options_plan(options).seconds);
    if (plan->equivalent && (!load->depth || !load->block_bytes))
        result_note(
            session->result, SEVERITY_INFO, "searched-parameters", NULL, NULL,
            "A real run searches for the block, depth and workers that you left out; the fio "
            "commands have usual values in their place.");
}
