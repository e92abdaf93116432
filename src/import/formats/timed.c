// The output of `time`, in the forms of bash, BusyBox, BSD, zsh, csh and GNU time. It times a
// transfer that prints no figure of its own, or a dd together with the sync that follows it.
#include "base/text.h"
#include "import/importer.h"
#include "import/text/scan.h"

#include <string.h>

#define NETWORK_TOOLS "nc|ncat|netcat|socat|nc.openbsd|nc.traditional"
#define REMOTE_COPIES "scp|sftp|ssh|rcp"
#define LOCAL_COPIES "cp|mv|rsync|install|cat|tar|pv|head|cpio"
#define NO_TRANSFER "sync|rm|sleep|ls|mkdir|echo|make|touch|du|df|umount|mount|find"
// Without a command line, `time` belongs to output that ended this few lines before.
#define NEAR_LINES 3

static const struct caveat unsynced_copy = {
    CAVEAT_CACHED, "`time` stopped before the data had to reach the disk",
    "Time the copy and a sync together, as in: time sh -c 'cp A B && sync'."};
static const struct caveat buffered_read = {CAVEAT_CACHED, "the file was read through the cache",
                                            "Measure with 'ioceil disk'."};

struct time_state {
    uint64_t command_line; // what the rest was seen under
    int blocks;
    uint64_t block_line; // of the latest
    double bytes;        // as the transfer's own output gave them, or 0
    uint64_t bytes_line;
    char *failure;
    struct shell_line named; // by the first line of `time -v`
    uint64_t named_line;
};

static double number_before(const char *line, const char *word)
{
    const char *end = strstr(line, word);
    const char *start = end;
    while (start && start > line && strchr(DIGITS ".,:", start[-1]))
        start--;
    double seconds;
    return start != end && scan_clock(start, &seconds) == end ? seconds : NAN;
}

// The real time that the line gives, or NAN.
static double real_seconds(const char *line)
{
    static const char *const words[] = {"real", "Real", "réel", "reale", "реальное", "实际"};
    double seconds;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *at = scan_word(line, words[i]);
        const char *end = at && (*at == ' ' || *at == '\t') ? scan_clock(at, &seconds) : NULL;
        if (end && (!*end || scan_word(end, "user")))
            return seconds;
    }
    if (text_starts(line, "Elapsed (wall clock)") && scan_clock(scan_past(line, "): "), &seconds))
        return seconds;
    if (strstr(line, "% cpu ") && strstr(line, "s user "))
        return number_before(line, " total");
    if (!is_digit(*line))
        return NAN;
    if (strstr(line, "user") && strstr(line, "sys"))
        return number_before(line, strstr(line, "elapsed") ? "elapsed" : " real");
    struct figure cpu;
    const char *csh = scan_word(scan_figure(scan_word(scan_figure(line, &cpu), "u"), &cpu), "s");
    return scan_clock(csh, &seconds) && strchr(csh, ':') && strchr(csh, '%') ? seconds : NAN;
}

static bool times_sync_after(const struct shell_line *command, const struct shell_step *from,
                             int timer)
{
    for (size_t i = (size_t)(from - command->steps.items) + 1; i < command->steps.count; i++) {
        const struct shell_step *step = &command->steps.items[i];
        if (step->timer != timer && from->timer == timer)
            return false;
        if (shell_runs(step, "dd"))
            return false;
        if (shell_runs(step, "sync|umount"))
            return step->timer == timer;
    }
    return false;
}

static size_t steps_under(const struct shell_line *command, int timer, const char *programs)
{
    size_t count = 0;
    for (size_t i = 0; i < command->steps.count; i++)
        count += command->steps.items[i].timer == timer &&
                 shell_runs(&command->steps.items[i], programs);
    return count;
}

// A loop's earlier rounds are inside the same time.
static bool covers_earlier_runs(const struct reading *reading, const struct time_state *state)
{
    const size_t count = reading->import->runs.count;
    return count >= 2 && reading->command.loops &&
           reading->import->runs.items[count - 2]->source->line >
               MAX(state->block_line, reading->command_line);
}

static void time_dd(struct reading *reading, const struct time_state *state,
                    struct measurement *run, int timer, double seconds)
{
    const struct shell_line *command = &reading->command;
    const struct shell_step *dd = reading->run_step;
    bool writes = run->direction == DIRECTION_WRITE;
    if (!timer && state->named_line) {
        command = &state->named;
        dd = shell_step(command, "dd", 0);
        timer = 1;
        writes = shell_value(dd, "of=") && !shell_value(dd, "of=/dev/null") && !command->loops;
    }
    const bool synced = dd && timer && writes && times_sync_after(command, dd, timer) &&
                        steps_under(command, timer, "dd") <= 1 &&
                        !covers_earlier_runs(reading, state);
    if (run->incomplete || (!synced && known(run->seconds)))
        return;
    // In `dd ...; time sync`, the two times add up.
    const bool apart = synced && dd->timer != timer;
    if (apart ? !known(run->seconds) : seconds < run->seconds * 0.9)
        return;
    run_recompute(run, run->bytes, seconds + (apart ? run->seconds : 0));
    if (!known(run->bytes_per_second))
        import_skip(reading->import, reading->line, NULL, "dd's size or time is not shown",
                    "Paste its command too, or give the size with --bytes.");
    else if (synced)
        text_set(&run->source->basis, "bytes over the real time of dd and sync");
    else
        text_set(&run->source->basis, "bytes over real time");
    if (synced)
        import_reassure(reading->import, CAVEAT_CACHED);
}

// rsync and rclone time themselves coarsely, and know nothing of a sync that follows.
static void time_copy(struct reading *reading, struct measurement *run, double seconds)
{
    const double bytes = reading->transfer_bytes ? (double)reading->transfer_bytes : run->bytes;
    if (run->incomplete || !(seconds > 0) || !known(bytes))
        return;
    run_recompute(run, bytes, seconds);
    run->ops_per_second = run->ops / seconds;
    text_set(&run->source->basis, "bytes over real time");
    import_reassure(reading->import, CAVEAT_ESTIMATE);
}

static const struct shell_step *timed_step(const struct shell_line *command, int timer,
                                           const char *programs)
{
    for (size_t i = 0; i < command->steps.count; i++)
        if (command->steps.items[i].timer == timer &&
            shell_runs(&command->steps.items[i], programs))
            return &command->steps.items[i];
    return NULL;
}

// The last word that is no option and no redirection, skipping `back` such words.
static const char *operand_from_end(const struct shell_step *step, size_t back)
{
    size_t end = 1;
    while (end < step->words.count && !strchr("<>", step->words.items[end][0]))
        end++;
    while (--end > 0)
        if (step->words.items[end][0] != '-' && back-- == 0)
            return step->words.items[end];
    return NULL;
}

static void describe_netcat(const struct shell_line *command, const struct shell_step *step,
                            struct measurement *run)
{
    bool listens = shell_has_letter(step, 'l');
    FOR_EACH (word, step->words)
        listens |= text_has_any(word, "listen");
    const bool fed = shell_word_after(step, "<") || (step > command->steps.items && step[-1].piped);
    const bool drains = shell_word_after(step, ">") || step->piped;
    if (fed != drains)
        run->direction = fed ? DIRECTION_SEND : DIRECTION_RECEIVE;
    if (!listens && !shell_runs(step, "socat"))
        run->peer = text_copy(operand_from_end(step, 1));
}

// A path such as user@host:/data gives the peer.
static bool describe_remote_copy(const struct shell_step *step, struct measurement *run)
{
    for (size_t back = 0; back < 2 && step; back++) {
        const char *path = operand_from_end(step, back);
        if (!path || path[strcspn(path, ":/")] != ':')
            continue;
        const char *user_end = memchr(path, '@', strcspn(path, ":"));
        run->peer = scan_copy(user_end ? user_end + 1 : path, ":");
        run->direction = back == 0 ? DIRECTION_SEND : DIRECTION_RECEIVE;
        return true;
    }
    return false;
}

// netcat measures the link and cp the disk. Anything else is an application at work.
static void describe(struct reading *reading, const struct shell_line *command, int timer,
                     struct measurement *run)
{
    const struct shell_step *netcat = timed_step(command, timer, NETWORK_TOOLS);
    const struct shell_step *copy = timed_step(command, timer, LOCAL_COPIES);
    const struct shell_step *remote = timed_step(command, timer, REMOTE_COPIES);
    run->source->command = text_copy(command->text);
    if (netcat || describe_remote_copy(remote ? remote : copy, run) || remote) {
        run->resource = RESOURCE_NET;
        run->test = text_copy("stream");
        if (netcat)
            describe_netcat(command, netcat, run);
    } else if (copy && !timed_step(command, timer, "curl|wget|cadaver|gzip")) {
        const char *output = shell_word_after(copy, ">");
        const char *last = operand_from_end(copy, 0);
        const bool reads = text_equal(output ? output : last, "/dev/null") || copy->piped;
        run->resource = RESOURCE_DISK;
        run->source->copied = !reads && !text_equal(last, "/dev/zero");
        run->direction = reads ? DIRECTION_READ : DIRECTION_WRITE;
        run->test = text_format("seq-%s", direction_names[run->direction]);
        if (reads)
            run->target = text_copy(operand_from_end(copy, text_equal(last, "/dev/null")));
        else
            run->target = text_copy(output ? output : last);
        if (reads || !times_sync_after(command, copy, timer))
            import_doubt(reading->import, run, reads ? &buffered_read : &unsynced_copy);
    } else {
        run->test = text_copy("run");
    }
}

static void time_transfer(struct reading *reading, struct time_state *state,
                          const struct shell_line *command, int timer, double seconds)
{
    size_t steps = 0;
    FOR_EACH (step, command->steps)
        steps += step.timer == timer;
    if (steps > 0 && steps_under(command, timer, NO_TRANSFER) == steps)
        return;
    const double bytes = reading->transfer_bytes ? (double)reading->transfer_bytes : state->bytes;
    if (!state->failure && !(bytes > 0 && seconds > 0)) {
        import_skip(reading->import, reading->line, command->text,
                    seconds > 0 ? "`time` does not show how much was moved" : "it took no time",
                    seconds > 0 ? "Give the size, as in: ioceil import FILE --bytes 5000MiB."
                                : "Time a larger transfer.");
        return;
    }
    struct measurement *run = import_add_run(reading->import, "time", RESOURCE_APP, reading->line);
    describe(reading, command, timer, run);
    run_recompute(run, bytes > 0 ? bytes : NAN, seconds);
    text_set(&run->source->basis, "bytes over real time");
    if (state->failure)
        run_fail(run, state->failure);
}

// zsh repeats the command in its line, before two spaces.
static void time_zsh_line(struct reading *reading, struct time_state *state, const char *line,
                          double seconds)
{
    const char *gap = strstr(line, "  ");
    char *text = text_copy_part(line, gap ? MIN((size_t)(gap - line), LONGEST_COMMAND) : 0);
    struct shell_line own = {0};
    shell_parse(&own, text);
    time_transfer(reading, state, &own, 0, seconds);
    shell_free(&own);
    free(text);
}

static void time_finish(struct reading *reading, void *context)
{
    struct time_state *state = context;
    if (state->bytes > 0)
        import_skip(reading->import, state->bytes_line, NULL, "the transfer's time is not shown",
                    "Run it under `time`, and paste both outputs.");
    free(state->failure);
    state->failure = NULL;
    state->bytes = 0;
    shell_free(&state->named);
    state->named_line = 0;
}

// `time -v` shows the command without its quotation marks, so all of it is taken as timed.
static void read_named_command(struct time_state *state, const char *line, uint64_t number)
{
    const char *start = scan_word(line, "Command being timed: \"");
    if (!start || !*start || strlen(start) > LONGEST_COMMAND)
        return;
    char *text = text_format("time (%.*s)", (int)strlen(start) - 1, start);
    shell_parse(&state->named, text);
    state->named_line = number;
    free(text);
}

static bool tells_of_failure(const char *line)
{
    if (text_starts(line, "^C") || text_starts(line, "curl: (") ||
        text_starts(line, "Command exited with non-zero") ||
        text_starts(line, "Command terminated") || text_is_any(line, "Killed|Terminated"))
        return true;
    return strchr(line, ':') &&
           (scan_has_full_disk(line) ||
            text_has_any(line, "bytes failed|Connection refused|No such file|Permission denied|"
                               "No route to host|Connection timed out|Connection reset|"
                               "command not found|Input/output error|Broken pipe|lost connection|"
                               "Could not resolve|service not known|is unreachable|"
                               "Read-only file|File too large|rsync error"));
}

// What the timed program says of its size or its failure: cadaver, rsync, wget, netcat, cp.
static void follow_output(struct time_state *state, const char *line, uint64_t number)
{
    if (state->bytes == 0)
        state->bytes_line = number;
    const double uploaded = scan_number(scan_past(line, "% of "));
    if (known(uploaded) && strstr(line, "bytes succeeded"))
        state->bytes += uploaded;
    if (known(scan_number(scan_past(line, " saved ["))))
        state->bytes += scan_number(scan_past(line, " saved ["));
    if (!state->failure && tells_of_failure(line))
        state->failure = text_copy(line);
    // Clients try each address of a name in turn, or the same one again.
    if (text_has_any(state->failure, "connect") &&
        text_has_any(line, "succeeded!|. connected.|Will retry")) {
        free(state->failure);
        state->failure = NULL;
    }
}

// Which `time` of the command printed block number `index`.
static int timer_of(const struct shell_line *command, int index)
{
    int timers = 0;
    FOR_EACH (step, command->steps)
        timers = MAX(timers, step.timer);
    return timers ? index % timers + 1 : 0;
}

static bool time_line(struct reading *reading, void *context, const char *line)
{
    struct time_state *state = context;
    if (state->command_line != reading->command_line) {
        time_finish(reading, state);
        *state = (struct time_state){.command_line = reading->command_line};
    }
    const double seconds = real_seconds(line);
    if (!known(seconds)) {
        read_named_command(state, line, reading->line);
        if (!reading_at_command(reading) && (reading->command.steps.count > 0 ||
                                             strchr(line, '%') || text_starts(line, "Command ")))
            follow_output(state, line, reading->line);
        return false;
    }
    const int timer = timer_of(&reading->command, state->blocks++);
    const struct importer *before = reading->owner;
    const uint64_t start = state->named_line ? state->named_line : reading->line;
    const bool follows_tool = before && before != &time_importer && before != &notes_importer &&
                              before != &table_importer &&
                              reading->owner_line >= reading->command_line &&
                              (timer || start - reading->owner_line <= NEAR_LINES);
    reading_take(reading);
    struct measurement *run = import_latest(reading->import);
    const bool after_dd = run && text_equal(run->source->tool, "dd") &&
                          run->source->line > reading->command_line &&
                          (follows_tool || (reading->run_step && timer));
    const bool after_copy =
        follows_tool && (before == &rsync_importer || before == &rclone_importer);
    if (after_copy && run && run->source->line > MAX(reading->command_line, state->block_line)) {
        time_copy(reading, run, seconds);
    } else if (after_copy) {
        time_transfer(reading, state, &reading->command, MAX(timer, 1), seconds);
    } else if (after_dd &&
               (follows_tool || !timed_step(&reading->command, timer, NETWORK_TOOLS "|cp"))) {
        time_dd(reading, state, run, timer, seconds);
    } else if (!follows_tool && (timer || !strstr(line, "% cpu "))) {
        time_transfer(reading, state, timer ? &reading->command : &state->named, MAX(timer, 1),
                      seconds);
    } else if (!follows_tool) {
        time_zsh_line(reading, state, line, seconds);
    }
    state->block_line = reading->line;
    state->bytes = 0;
    time_finish(reading, state);
    return true;
}

const struct importer time_importer = {sizeof(struct time_state), time_line, NULL, time_finish};
