#include "import/formats/dd/dd.h"

#include "base/text.h"

#include <string.h>

#define PROGRAMS "dd|gdd"
#define RANDOM "/dev/urandom|/dev/random"
#define NETWORK_PIPES "nc|ncat|netcat|socat|ssh"
#define IDLE_PIPES PROGRAMS "|pv|cat|head|mbuffer"
#define DEFAULT_BLOCK 512

static const struct caveat unsynced_write = {
    CAVEAT_CACHED, "dd's clock stopped before the data had to reach the disk",
    "Add conv=fdatasync or oflag=direct, or measure with 'ioceil disk'."};
static const struct caveat buffered_read = {CAVEAT_CACHED, "dd read through the cache",
                                            "Add iflag=direct, or measure with 'ioceil disk'."};
static const struct caveat no_device = {CAVEAT_HOLLOW, "dd copied from memory to /dev/null", NULL};
static const struct caveat only_holes = {CAVEAT_HOLLOW, "conv=sparse made dd skip the zeros",
                                         "Leave it out, or measure with 'ioceil disk'."};
static const struct caveat one_of_many = {CAVEAT_PACED,
                                          "several dd ran at once, so each got only a share",
                                          "Add up their rates, or measure with 'ioceil disk'."};
static const struct caveat in_pipe = {CAVEAT_PACED,
                                      "dd had to wait for another program in its pipe",
                                      "Run dd alone, or measure with 'ioceil disk'."};
static const struct caveat random_source = {
    CAVEAT_PACED, "dd's time includes making random data",
    "Measure with 'ioceil disk', which makes its data far faster."};

static bool prints_figures(const struct shell_step *step, const char *programs)
{
    return shell_runs(step, programs) && !shell_hides_errors(step) &&
           !text_equal(shell_value(step, "status="), "none");
}

const struct shell_step *dd_step(const struct shell_line *command, size_t index)
{
    return shell_step_that(command, PROGRAMS, prints_figures, index);
}

static bool has_flag(const struct shell_step *step, const char *operand, const char *flags)
{
    bool found = false;
    for (size_t i = 1; i < step->words.count && !found; i++) {
        if (!text_starts(step->words.items[i], operand))
            continue;
        struct text_list given = {0};
        text_split(step->words.items[i] + strlen(operand), ",", &given);
        FOR_EACH (flag, given)
            found |= text_is_any(flag, flags);
        text_list_free(&given);
    }
    return found;
}

static double block_of(const struct shell_step *step)
{
    const char *size = shell_value(step, "bs=");
    if (!size)
        size = shell_value(step, "obs=");
    return size ? dd_operand_number(size) : DEFAULT_BLOCK;
}

double dd_max_bytes(const struct shell_step *step)
{
    return shell_value(step, "ibs=")
               ? NAN
               : dd_operand_number(shell_value(step, "count=")) * block_of(step);
}

static const char *end_of(const struct shell_step *step, const char *operand, const char *redirect)
{
    const char *path = shell_value(step, operand);
    return path && !text_is_any(path, "/dev/stdin|/dev/stdout") ? path
                                                                : shell_word_after(step, redirect);
}

void dd_set_path(struct measurement *run, enum direction direction, const char *path)
{
    run->direction = direction;
    text_set(&run->test, "seq-%s", direction_names[direction]);
    free(run->target);
    run->target = text_copy(path);
}

static bool only_passes_data(const struct shell_step *step)
{
    FOR_EACH (word, step->words)
        if (text_has_any(word, RANDOM) || text_starts(word, "-L") || text_starts(word, "--rate-l"))
            return false;
    return shell_runs(step, IDLE_PIPES);
}

// The nearest program in the pipe that does more than pass the data on, or NULL.
static const struct shell_step *consumer_of(const struct shell_line *command,
                                            const struct shell_step *step)
{
    const struct shell_step *end = command->steps.items + command->steps.count;
    while (step->piped && ++step < end)
        if (!only_passes_data(step))
            return step;
    return NULL;
}

static const struct shell_step *producer_of(const struct shell_line *command,
                                            const struct shell_step *step)
{
    while (step > command->steps.items && (--step)->piped)
        if (!only_passes_data(step))
            return step;
    return NULL;
}

static bool run_side_by_side(const struct shell_line *command)
{
    bool behind = false;
    FOR_EACH (step, command->steps) {
        if (!shell_runs(&step, PROGRAMS))
            continue;
        if (behind || (step.background && step.repeats))
            return true;
        behind = step.background;
    }
    return false;
}

// Returns the doubt about whether the data reached a disk, or NULL.
static const struct caveat *describe_copy(const struct shell_step *step, const char *input,
                                          const char *output, bool cold, struct measurement *run)
{
    run->depth = 1;
    if (output && !text_is_any(output, "/dev/null|/dev/zero")) {
        dd_set_path(run, DIRECTION_WRITE, output);
        if (text_equal(input, "/dev/zero") && has_flag(step, "conv=", "sparse"))
            return &only_holes;
        run->source->copied = input && !text_is_any(input, "/dev/zero|" RANDOM);
        run->source->direct = has_flag(step, "oflag=", "direct");
        run->source->synced = has_flag(step, "oflag=", "dsync|sync|fsync");
        const bool waits = run->source->synced || run->source->direct ||
                           has_flag(step, "conv=", "fsync|fdatasync") ||
                           text_starts(output, "/dev/rdisk");
        return waits ? NULL : &unsynced_write;
    }
    if (!input || text_is_any(input, "/dev/zero|" RANDOM)) {
        run->resource = RESOURCE_SYSTEM;
        return input && output ? &no_device : NULL;
    }
    dd_set_path(run, DIRECTION_READ, input);
    run->source->direct = has_flag(step, "iflag=", "direct");
    return cold || run->source->direct || text_starts(input, "/dev/rdisk") ? NULL : &buffered_read;
}

void dd_describe(struct import_context *import, const struct shell_line *command,
                 const struct shell_step *step, bool cold, struct measurement *run)
{
    const char *input = end_of(step, "if=", "<");
    const char *output = end_of(step, "of=", ">");
    const struct shell_step *producer = input ? NULL : producer_of(command, step);
    const struct shell_step *consumer = output ? NULL : consumer_of(command, step);
    const bool sends = shell_runs(consumer, NETWORK_PIPES);
    run->source->command = text_copy(command->text);
    run->block_bytes = setting_of(block_of(step));
    if (sends || (shell_runs(producer, NETWORK_PIPES) && text_equal(output, "/dev/null"))) {
        run->resource = RESOURCE_NET;
        run->direction = sends ? DIRECTION_SEND : DIRECTION_RECEIVE;
        text_set(&run->test, "stream");
    } else {
        const struct caveat *caveat = describe_copy(step, input, output, cold, run);
        if (caveat)
            import_doubt(import, run, caveat);
    }
    if (run_side_by_side(command))
        import_doubt(import, run, &one_of_many);
    else if (run->resource == RESOURCE_DISK && (producer || consumer))
        import_doubt(import, run, &in_pipe);
    else if (run->resource != RESOURCE_SYSTEM && text_is_any(input, RANDOM))
        import_doubt(import, run, &random_source);
}
