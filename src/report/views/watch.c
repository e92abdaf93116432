#include "report/views/watch.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/recorded.h"
#include "report/views.h"

#include <string.h>

#define LONGEST_COMMAND 56
#define THREADS_SHOWN 12
#define INTERVALS_SHOWN 30
#define WAITS_SHOWN 2
#define NOTABLE_SHARE 0.02

char *view_short_command(const char *command)
{
    struct text_list words = {0};
    text_split(command, " \t\n", &words);
    char *text = text_join(&words, " ");
    text_list_free(&words);
    if (strlen(text) <= LONGEST_COMMAND)
        return text;
    size_t end = LONGEST_COMMAND - strlen("...");
    while (end > 0 && ((unsigned char)text[end] & 0xc0) == 0x80) // inside a character
        end--;
    memcpy(text + end, "...", sizeof "...");
    return text;
}

static void waits_cell(struct table *table, const struct recording *recording,
                       const struct thread_record *thread)
{
    char *text = NULL;
    for (size_t i = 0; i < MIN(thread->waits.count, WAITS_SHOWN); i++) {
        const struct thread_wait *wait = thread->waits.items[i];
        const double share = thread_share(recording, thread, wait->seconds);
        if (!(share >= NOTABLE_SHARE))
            continue;
        text_append(&text, "%s%s %s", text ? ", " : "", format_percent(share).text,
                    wait_kind_phrase(wait->kind));
        if (wait->where)
            text_append(&text, " (%s)", wait->where);
    }
    table_text(table, text);
    free(text);
}

void view_threads(struct page *page, const struct recording *recording, size_t most)
{
    struct table *table = page_table(page);
    size_t shown = 0;
    FOR_EACH (thread, recording->threads) {
        if (shown == most || thread_share(recording, thread, thread->seconds) < NOTABLE_SHARE)
            continue;
        shown++;
        in_column(table, "THREAD", COLUMN_LEFT);
        if (thread->count > 1 && thread->name)
            table_cell(table, "%s x%llu", thread->name, (unsigned long long)thread->count);
        else
            table_text(table, thread->name);
        table_put(table, "TID", COLUMN_RIGHT | COLUMN_MINOR | COLUMN_OPTIONAL,
                  format_index(thread->tid).text);
        table_put(
            table, "RUNNING", COLUMN_RIGHT,
            format_whole_percent(thread_share(recording, thread, thread->running_seconds)).text);
        table_put(
            table, "RUN QUEUE", COLUMN_RIGHT,
            format_whole_percent(thread_share(recording, thread, thread->waiting_seconds)).text);
        table_put(
            table, "BLOCKED", COLUMN_RIGHT,
            format_whole_percent(thread_share(recording, thread, thread->blocked_seconds)).text);
        waits_cell(in_column(table, "WHERE", COLUMN_WRAP | COLUMN_OPTIONAL), recording, thread);
    }
    if (shown == most && recording->threads.count > most)
        page_add(page, BLOCK_TEXT, "%zu less busy threads are left out; --json has them all.",
                 recording->threads.count - most);
}

#define ACTIVITY(member) offsetof(struct activity, member)
static const struct {
    const char *title;
    size_t offset;
    struct label (*format)(double value);
    unsigned flags;
} interval_columns[] = {
    {"CPU", ACTIVITY(running_cpus), format_whole_percent, 0},
    {"READ", ACTIVITY(read_bytes_per_second), format_byte_rate, 0},
    {"WRITTEN", ACTIVITY(write_bytes_per_second), format_byte_rate, 0},
    {"SENT", ACTIVITY(sent_bytes_per_second), format_byte_rate, 0},
    {"RECEIVED", ACTIVITY(received_bytes_per_second), format_byte_rate, 0},
    {"DEVICE WRITE", ACTIVITY(device_write_bytes_per_second), format_byte_rate, COLUMN_MINOR},
    {"ALL DIRTY", ACTIVITY(dirty_bytes), format_bytes, COLUMN_MINOR},
    {"FLUSHES", ACTIVITY(flushes_per_second), format_per_second, COLUMN_MINOR},
    {"RESIDENT", ACTIVITY(resident_bytes), format_bytes, COLUMN_MINOR},
};

// The mean of a figure over some intervals.
static double mean_over(struct activity *const *intervals, size_t count, size_t offset)
{
    double sum = 0;
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        sum += *(const double *)((const char *)intervals[i] + offset) * intervals[i]->seconds;
        seconds += intervals[i]->seconds;
    }
    return sum / seconds;
}

static void view_intervals(struct page *page, const struct recording *recording)
{
    const size_t count = recording->intervals.count;
    if (count < 2)
        return;
    struct table *table = page_table(page);
    const size_t step = (count + INTERVALS_SHOWN - 1) / INTERVALS_SHOWN;
    for (size_t i = 0; i < count; i += step) {
        struct activity *const *row = recording->intervals.items + i;
        const size_t joined = MIN(step, count - i);
        table_put(table, "UNTIL", COLUMN_RIGHT,
                  format_seconds(round(row[joined - 1]->at_seconds * 10) / 10).text);
        for (size_t c = 0; c < COUNT_OF(interval_columns); c++) {
            const double value = mean_over(row, joined, interval_columns[c].offset);
            table_put(table, interval_columns[c].title,
                      COLUMN_RIGHT | COLUMN_OPTIONAL | interval_columns[c].flags,
                      value > 0 ? interval_columns[c].format(value).text : NULL);
        }
    }
}

static void view_devices(struct page *page, const struct recording *recording)
{
    struct table *table = page_table(page);
    FOR_EACH (device, recording->devices) {
        char *paths = NULL;
        FOR_EACH (mount, recording->mounts)
            if (mount->path && device->name && text_list_has(&mount->devices, device->name))
                text_append(&paths, "%s%s", paths ? " " : "", mount->path);
        table_put(table, "DEVICE", COLUMN_LEFT, device->name);
        table_put(table, "MOUNT", COLUMN_WRAP, paths);
        table_put(table, "READ", COLUMN_RIGHT,
                  format_byte_rate(device->read_bytes_per_second).text);
        table_put(table, "WRITE", COLUMN_RIGHT,
                  format_byte_rate(device->write_bytes_per_second).text);
        table_put(table, "REQUESTS", COLUMN_RIGHT,
                  format_per_second(device->reads_per_second + device->writes_per_second).text);
        table_put(table, "FLUSHES", COLUMN_RIGHT,
                  format_per_second(device->flushes_per_second).text);
        table_put(table, "QUEUE", COLUMN_RIGHT,
                  format_number(round(device->queue * 100) / 100).text);
        table_put(table, "BUSY", COLUMN_RIGHT, format_percent(device->busy_share).text);
        free(paths);
    }
}

static void view_limits(struct table *table, const struct recording *recording)
{
    FOR_EACH (limit, recording->limits) {
        char *amount = limit_describe(limit);
        table_text(table, "Limit");
        table_cell(table, "%s%s%s, by %s in %s", amount, limit->device ? " on " : "",
                   limit->device ? limit->device : "", limit->rule ? limit->rule : "a rule",
                   limit->cgroup ? limit->cgroup : "its cgroup");
        free(amount);
    }
}

char *view_method(const struct recording *recording)
{
    const struct tracing *tracing = recording->tracing;
    const struct label seconds = format_seconds(recording->seconds);
    if (tracing) {
        char *text = text_format("Traced for %s at a cost of %s", seconds.text,
                                 format_percent(tracing->cost_share).text);
        if (tracing->dropped > 0)
            text_append(&text, "; %s of %s events were dropped",
                        format_count(tracing->dropped).text, format_count(tracing->events).text);
        return text;
    }
    char *text =
        text_format("Sampled %s times in %s at %s of a core", format_count(recording->samples).text,
                    seconds.text, format_percent(recording->overhead_share).text);
    if (known(recording->looks))
        text_append(&text, "; %s of %s looks at a thread found it at work",
                    format_count(recording->sightings).text, format_count(recording->looks).text);
    return text;
}

static void view_waits(struct page *page, const struct recording *recording)
{
    struct table *table = page_table(page);
    FOR_EACH (wait, recording->waits) {
        const struct wait_site *site = &wait->site;
        const double share = wait->wall_seconds / recording->seconds;
        if (!(share >= NOTABLE_SHARE))
            continue;
        table_put(table, "THREADS", COLUMN_LEFT, site->group);
        table_put(table, "IN", COLUMN_LEFT, wait_kind_names[site->kind]);
        table_put(table, "CALL", COLUMN_LEFT | COLUMN_OPTIONAL, site->call);
        table_put(table, "ON", COLUMN_WRAP | COLUMN_OPTIONAL, site->where);
        table_put(table, "CALLS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
                  format_count(wait->calls).text);
        table_put(table, "WALL TIME", COLUMN_RIGHT, format_whole_percent(share).text);
    }
}

static void view_totals(struct page *page, const struct recording *recording)
{
    const struct activity *overall = &recording->overall;
    const struct network_use *network = &recording->network;
    struct table *table = page_facts(page, 1);
    table_text(table, "Storage");
    table_cell(table, "%s read, %s written, %s of it still dirty",
               format_bytes(recording->read_bytes).text,
               format_bytes(recorded_written_bytes(recording)).text,
               format_bytes(recording->dirty_bytes).text);
    if (network->connections > 0) {
        table_text(table, "Network");
        table_cell(
            table, "%s sent, %s received, %s over loopback; %llu connection%s, %s retransmits",
            format_bytes(network->sent_bytes).text, format_bytes(network->received_bytes).text,
            format_bytes(network->loopback_bytes).text, (unsigned long long)network->connections,
            plural((double)network->connections), format_count(network->retransmits).text);
    }
    table_text(table, "CPU");
    table_cell(table, "%s, or %s of a core", format_seconds(recording->cpu_seconds).text,
               format_percent(overall->running_cpus).text);
    table_text(table, "Memory");
    table_cell(table, "%s resident at most; the machine has %s available",
               format_bytes(overall->resident_bytes).text,
               format_bytes(overall->available_bytes).text);
    table_text(table, "Machine");
    table_cell(table, "%s busy, %s steal, %s interrupts, %s context switches",
               format_percent(overall->busy_share).text, format_percent(overall->steal_share).text,
               format_per_second(overall->interrupts_per_second).text,
               format_per_second(overall->context_switches_per_second).text);
    if (known(overall->cpu_pressure_share)) {
        table_text(table, "Pressure");
        table_cell(table, "CPU %s, I/O %s, memory %s",
                   format_whole_percent(overall->cpu_pressure_share).text,
                   format_whole_percent(overall->io_pressure_share).text,
                   format_whole_percent(overall->memory_pressure_share).text);
    }
    view_limits(table, recording);
    table_text(table, "Watching");
    char *method = view_method(recording);
    table_text(table, method);
    free(method);
}

static void view_headline(struct page *page, const struct result *result,
                          const struct recording *recording)
{
    char *text = text_format("Watched for %s", format_seconds(recording->seconds).text);
    const struct measurement *run = result_measurement(result, recording->measurement);
    if (run && run->bytes > 0 && run->stage)
        text_append(&text, ": %s %s, or %s", format_bytes(run->bytes).text, run->stage,
                    format_byte_rate(run->bytes_per_second).text);
    if (recording->stopped)
        text_append(&text, ". The command was then told to stop");
    else if (recording->signal > 0)
        text_append(&text, ". Signal %d ended the command", recording->signal);
    else if (recording->exit_status >= 0)
        text_append(&text, ". The command's exit status was %d", recording->exit_status);
    page_add(page, BLOCK_ANSWER, "%s.", text);
    free(text);
}

void view_watch(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    FOR_EACH (recording, result->recordings) {
        char *title = view_short_command(recording->name ? recording->name : "A recording");
        page_add(page, BLOCK_HEADING, "%s", title);
        free(title);
        view_headline(page, result, recording);
        view_waits(page, recording);
        view_threads(page, recording, THREADS_SHOWN);
        view_intervals(page, recording);
        view_devices(page, recording);
        view_totals(page, recording);
    }
}
