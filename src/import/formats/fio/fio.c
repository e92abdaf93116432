// Follows fio's runs and groups through its text, and decides which JSON documents count.
#include "import/formats/fio/fio.h"

#include "base/text.h"
#include "import/text/document.h"

#include <stddef.h>
#include <string.h>

// How long after its last request fio may print its report.
#define REPORT_DELAY_MS 150

struct fio_state {
    struct fio_output run;
    struct fio_entry entry;
    bool has_figures, in_status;
    bool after_total; // of all clients
    bool headless;    // the entry's figures were pasted without its header
    double status_id, first_pid;
    unsigned status_sides; // a bit for each that the current status block has given
    char *complaint;
    json_t *document;       // the one that `run` came from
    struct fio_setup setup; // from here on, members outlast a run
    struct fio_output bare; // output without options, which the command below it may have made
    char *setup_command;
    bool command_spent; // on such output
};

static void close_entry(struct reading *reading, struct fio_state *state)
{
    struct fio_entry *entry = &state->entry;
    if (!entry->open)
        return;
    struct fio_group *group = fio_group_for(reading, &state->run, entry->group_id, NULL);
    for (enum fio_side side = FIO_READ; side < FIO_SIDES; side++)
        fio_add_work(group, side, &entry->work[side]);
    group->sync_latency = group->reports++ ? fio_no_work().latency : entry->sync_latency;
    *entry = (struct fio_entry){0};
}

static void end_run(struct reading *reading, struct fio_state *state)
{
    close_entry(reading, state);
    if (state->complaint && !state->has_figures) {
        struct fio_group *group =
            fio_group_for(reading, &state->run,
                          state->run.groups.count ? state->run.groups.items[0].id : 0, NULL);
        text_set(&group->failure, "%s", state->complaint);
    }
    fio_import(reading->import, &state->run);
    free(state->complaint);
    json_decref(state->document);
    memset(state, 0, offsetof(struct fio_state, setup));
}

// People also give the command below its output. It is that run's, unless it made the next one.
static void settle_bare_run(struct reading *reading, struct fio_state *state, bool more_follows,
                            const char *next_name)
{
    struct fio_output *run = &state->bare;
    bool own = run->groups.count > 0 &&
               (!more_follows || (next_name && !fio_setup_names(&state->setup, next_name)));
    FOR_EACH (group, run->groups)
        own &= fio_setup_fits(&state->setup, &group);
    for (size_t i = 0; own && i < run->groups.count; i++)
        fio_setup_apply(&state->setup, &run->groups.items[i]);
    if (own) {
        run->command = text_copy(state->setup_command);
        state->command_spent = true;
        fio_setup_forget(&state->setup);
    }
    fio_import(reading->import, run);
}

static void fio_finish(struct reading *reading, void *context)
{
    struct fio_state *state = context;
    settle_bare_run(reading, state, false, NULL);
    end_run(reading, state);
    free(state->setup_command);
    state->setup_command = NULL;
}

static void take(struct reading *reading, struct fio_state *state, bool starts_run)
{
    reading_take(reading);
    if (starts_run || state->document)
        end_run(reading, state);
    state->run.has_clients |=
        shell_value(shell_step(&reading->command, "fio", 0), "--client") != NULL;
    if (!state->run.command && !state->command_spent &&
        shell_step(&reading->command, "fio|fio.exe", 0))
        state->run.command = text_copy(reading->command.text);
}

static struct fio_group *group_for(struct reading *reading, struct fio_state *state, double id)
{
    const size_t count = state->run.groups.count;
    struct fio_group *group = fio_group_for(reading, &state->run, id, NULL);
    if (state->run.groups.count > count)
        group->options = *fio_setup_options(&state->setup, NULL);
    return group;
}

static void open_entry(struct reading *reading, struct fio_state *state, double id)
{
    close_entry(reading, state);
    group_for(reading, state, id);
    state->entry = (struct fio_entry){.open = true, .group_id = id};
    state->entry.sync_latency = fio_no_work().latency;
    state->has_figures = true;
}

// What stands before the marker, or NULL.
static char *job_name(const char *line, const char *marker)
{
    // The first job's header may follow progress text on the same line.
    const char *end = strstr(line, marker);
    const char *bracket = memrchr(line, ']', (size_t)(end - line));
    const char *start = bracket && text_starts(line, "Jobs:") ? scan_spaces(bracket + 1) : line;
    return start < end ? text_copy_part(start, (size_t)(end - start)) : NULL;
}

static void read_job_header(struct reading *reading, struct fio_state *state, const char *line,
                            double id)
{
    // Each client repeats the headers, after its name in angle brackets.
    const char *after_client = *line == '<' ? scan_past(line, "> ") : NULL;
    const size_t count = state->run.groups.count;
    char *name =
        job_name(after_client && strstr(after_client, ": (g=") ? after_client : line, ": (g=");
    settle_bare_run(reading, state, true, name);
    take(reading, state,
         state->has_figures ||
             (!after_client &&
              (state->run.version || (count && id < state->run.groups.items[count - 1].id))));
    state->run.has_clients |= after_client != NULL;
    struct fio_group *group = group_for(reading, state, id);
    struct fio_options job = *fio_setup_options(&state->setup, name);
    fio_read_header_options(line, &job);
    if (group->name) {
        fio_join(group, name, &job);
        free(name);
    } else {
        group->name = name;
        group->options = job;
    }
}

// "job: (groupid=0, jobs=4): err= 0: pid=5711: Wed Feb 28 13:24:32 2018"
static void read_entry_header(struct reading *reading, struct fio_state *state, const char *line,
                              double id)
{
    const double pid = scan_number(scan_past(line, "pid="));
    // --status-interval prints the same jobs again and again, with all that they have done so far.
    const bool repeated = state->has_figures && pid == state->first_pid && state->in_status &&
                          !state->run.has_clients;
    // The total of all clients replaces their own figures, unless it adds up groups that took
    // turns.
    const bool total = text_starts(line, "All clients:");
    const bool again = repeated || total;
    char *name = job_name(line, ": (groupid=");
    settle_bare_run(reading, state, true, name);
    take(reading, state,
         state->after_total || (state->in_status && !again && !state->run.has_clients));
    close_entry(reading, state);
    state->run.has_clients |= total;
    state->after_total = total;
    if (total && state->run.groups.count > 1) {
        free(name);
        return;
    }
    for (size_t i = 0; again && i < state->run.groups.count; i++) {
        struct fio_group *group = &state->run.groups.items[i];
        memset(group->entries, 0, sizeof group->entries);
        group->jobs = group->reports = 0;
    }
    if (again)
        state->status_id = -1;
    if (!state->has_figures)
        state->first_pid = pid;
    state->in_status = state->headless = false;
    open_entry(reading, state, id);
    struct fio_group *group = group_for(reading, state, id);
    if (!group->name && (group->name = text_copy(name)))
        group->options = *fio_setup_options(&state->setup, group->name);
    free(name);
    group->jobs += fmax(scan_number(scan_past(line, "jobs=")), 1);
    if (scan_number(scan_past(line, "err=")) > 0 && !group->failure) {
        const char *words = strstr(line, "err=");
        const char *end = strstr(words, ": pid=");
        group->failure = text_copy_part(words, end ? (size_t)(end - words) : strlen(words));
        group->line = reading->line;
    }
}

static bool read_side(struct reading *reading, struct fio_state *state, const char *line)
{
    struct fio_rate_line figures;
    if (!fio_read_job_line(line, &figures))
        return false;
    if (state->after_total && !state->entry.open)
        return true;
    settle_bare_run(reading, state, true, NULL);
    const enum fio_side side = figures.side;
    // Lines pasted without their header are runs of their own.
    const bool loose = !state->entry.open || state->entry.work[side].line;
    take(reading, state, loose && state->has_figures);
    state->headless |= loose;
    if (loose)
        open_entry(reading, state, state->run.groups.count ? state->run.groups.items[0].id : 0);
    const double block =
        fio_options_of(group_for(reading, state, state->entry.group_id), side)->block_bytes[side];
    const double rate = figures.rate.value;
    figures.work.line = reading->line;
    if (block > 0 && fabs(rate / block - figures.iops) <= 1 + 0.05 * figures.iops)
        figures.work.ops = figures.work.bytes / block;
    state->entry.work[side] = figures.work;
    state->entry.rate_step[side] = figures.rate.step;
    state->entry.latency = &state->entry.work[side].latency;
    return true;
}

static bool comes_to(const struct fio_work *work, struct figure rate)
{
    return fabs(work->bytes / work->seconds - rate.value) <= rate.step + 0.02 * rate.value;
}

static bool read_status(struct reading *reading, struct fio_state *state, const char *line)
{
    struct fio_rate_line figures;
    if (!fio_read_status_line(line, &figures))
        return false;
    // Such a line is about one client alone.
    if (state->run.has_clients && state->has_figures)
        return true;
    settle_bare_run(reading, state, true, NULL);
    const enum fio_side side = figures.side;
    const struct figure rate = figures.rate;
    struct fio_work work = figures.work;
    const struct fio_work *pasted = &state->entry.work[side];
    take(reading, state,
         state->status_sides & 1U << side ||
             (state->headless && pasted->line && !comes_to(pasted, rate)));
    close_entry(reading, state);
    state->status_sides |= 1U << side;
    state->has_figures = state->in_status = true;
    struct fio_group *group = group_for(reading, state, state->status_id);
    struct fio_work *total = &group->work[side];
    // If the jobs do not add up to this, some were cut from the paste.
    if (!group->entries[side] || !comes_to(total, rate)) {
        work.line = reading->line;
        const double block = group->entries[side] ? total->bytes / total->ops
                                                  : fio_options_of(group, side)->block_bytes[side];
        work.ops = block > 0 ? work.bytes / block : NAN;
        *total = work;
        group->entries[side] = 1;
    }
    memcpy(total->printed, work.printed, sizeof work.printed);
    total->printed_rate = work.printed_rate;
    return true;
}

// A job file that was shown holds for the next command; a command holds only until the next.
static void follow_command(struct reading *reading, struct fio_state *state)
{
    const struct shell_step *step = shell_step(&reading->command, "fio|fio.exe", 0);
    // A command that goes on over several lines is offered anew with each.
    const bool goes_on = state->setup_command &&
                         text_starts(reading->command.text, state->setup_command) &&
                         !state->has_figures;
    if (!goes_on)
        settle_bare_run(reading, state, false, NULL);
    state->command_spent = false;
    if (step && state->has_figures && !state->run.command && !state->document &&
        state->setup.job_count == 0) {
        close_entry(reading, state);
        state->bare = state->run;
        state->run = (struct fio_output){0};
    }
    if ((state->setup.has_command || state->has_figures) && *reading->command.text)
        fio_setup_forget(&state->setup);
    if (state->has_figures)
        end_run(reading, state);
    if (step) {
        fio_setup_read_command(&state->setup, step);
        free(state->setup_command);
        state->setup_command = scan_copy(reading->command.text, "\\");
    }
}

static bool read_within_run(struct reading *reading, struct fio_state *state, const char *line)
{
    struct figure reads;
    const double writes =
        scan_number(scan_word(scan_figure(scan_past(line, ": ios="), &reads), "/"));
    if (state->entry.open && text_starts(line, "issued")) {
        fio_read_issued(&state->entry, group_for(reading, state, state->entry.group_id), line);
    } else if (state->entry.open && text_starts(line, "trim")) {
        group_for(reading, state, state->entry.group_id)->trimmed = true;
        state->entry.latency = NULL;
    } else if (text_starts(line, "fio: terminating on signal")) {
        state->run.interrupted = true;
    } else if (known(writes)) {
        struct figure merged = {NAN, 0};
        const char *at = scan_word(scan_figure(scan_past(line, " merge="), &merged), "/");
        fio_count_device(&state->run, FIO_READ, reads.value, merged.value);
        fio_count_device(&state->run, FIO_WRITE, writes, scan_number(at));
    } else {
        return (state->entry.open && fio_read_latency(&state->entry, line)) ||
               (text_starts(line, "Jobs: ") && !state->has_figures);
    }
    return true;
}

static bool is_complaint(const struct reading *reading, const struct fio_state *state,
                         const char *line)
{
    if (!text_starts(line, "fio: ") && !text_starts(line, "verify: ") &&
        !strstr(line, ": verify failed"))
        return false;
    return (state->run.groups.count > 0 || shell_step(&reading->command, "fio", 0)) &&
           !state->document &&
           text_has_any(line, "verify|err|fail|bad |not loadable|does not support");
}

static bool fio_line(struct reading *reading, void *context, const char *line)
{
    struct fio_state *state = context;
    if (reading_at_command(reading))
        follow_command(reading, state);
    fio_setup_read_line(&state->setup, line);
    const double job_id = strstr(line, "): rw=") ? scan_number(scan_past(line, ": (g=")) : NAN;
    const double entry_id = scan_number(scan_past(line, ": (groupid="));
    const double status_id = scan_number(scan_word(line, "Run status group"));
    if (known(job_id)) {
        read_job_header(reading, state, line, job_id);
    } else if (known(entry_id)) {
        read_entry_header(reading, state, line, entry_id);
    } else if (known(status_id)) {
        take(reading, state,
             state->in_status && status_id <= state->status_id && !state->run.has_clients);
        state->status_id = status_id;
        state->status_sides = 0;
    } else if (text_starts(line, "fio-") && is_digit(line[4]) && !strchr(line, ' ')) {
        take(reading, state, state->has_figures);
        text_set(&state->run.version, "%s", line + strlen("fio-"));
    } else if (text_starts(line, "hostname=") && strstr(line, "fio=")) {
        take(reading, state, state->has_figures);
        state->run.has_clients = true;
    } else if (is_complaint(reading, state, line)) {
        take(reading, state, state->in_status);
        if (!state->complaint)
            state->complaint = text_copy(line);
    } else {
        return read_side(reading, state, line) || read_status(reading, state, line) ||
               (reading->owner == &fio_importer && read_within_run(reading, state, line));
    }
    return true;
}

static double job_milliseconds(const json_t *job)
{
    return fmax(document_number(json_object_get(job, "read"), "runtime"),
                document_number(json_object_get(job, "write"), "runtime"));
}

// In its last second a job has no time left to show, but it has run on as long as the clock has.
static bool ran_on(const json_t *job, const json_t *old_job, double passed_ms)
{
    const double grown_ms = job_milliseconds(job) - job_milliseconds(old_job);
    if (grown_ms == 0 && passed_ms >= 0 && passed_ms < job_milliseconds(job))
        return json_equal(json_object_get(job, "read"), json_object_get(old_job, "read")) &&
               json_equal(json_object_get(job, "write"), json_object_get(old_job, "write"));
    return grown_ms > 0 && passed_ms - grown_ms <= fmax(grown_ms, REPORT_DELAY_MS) &&
           passed_ms >= grown_ms / 2 && passed_ms < job_milliseconds(job);
}

// The same document pasted again, or a later report of the same run from --status-interval.
static bool supersedes(const json_t *later, const json_t *earlier)
{
    const json_t *job = json_array_get(json_object_get(later, "jobs"), 0);
    const json_t *old_job = json_array_get(json_object_get(earlier, "jobs"), 0);
    const double passed =
        document_number(later, "timestamp") - document_number(earlier, "timestamp");
    const double grown = document_number(job, "elapsed") - document_number(old_job, "elapsed");
    if (passed == 0 && json_equal(later, earlier))
        return true;
    const double passed_ms =
        document_number(later, "timestamp_ms") - document_number(earlier, "timestamp_ms");
    return (document_number(old_job, "eta") > 0 || ran_on(job, old_job, passed_ms)) && grown >= 0 &&
           fabs(passed - grown) <= 1.5 &&
           text_equal(document_text(job, "jobname"), document_text(old_job, "jobname"));
}

static bool fio_document(struct reading *reading, void *context, json_t *json)
{
    struct fio_state *state = context;
    if (!json_object_get(json, "fio version"))
        return false;
    reading_take(reading);
    settle_bare_run(reading, state, true, NULL);
    if (state->document && json_equal(json, state->document) && supersedes(json, state->document))
        return true;
    // Under --output-format=normal,json, the text so far was only the start of this run.
    if (!state->has_figures && (!state->document || supersedes(json, state->document))) {
        fio_forget(&state->run);
        free(state->complaint);
        state->complaint = NULL;
    }
    take(reading, state, true);
    fio_read_document(reading, json, &state->run);
    state->document = json_incref(json);
    return true;
}

const struct importer fio_importer = {sizeof(struct fio_state), fio_line, fio_document, fio_finish};
