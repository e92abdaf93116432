#include "jobs/explain/interval_log.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "observe/downsample.h"
#include "observe/system.h"

#include <string.h>
#include <unistd.h>

#define MAX_INTERVALS 1200
// A last interval shorter than this share of the others is joined to the one before.
#define SHORTEST_INTERVAL 0.25
// A disk that only holds a log or a library would add other programs' traffic to the rates.
#define NOTABLE_USE 0.02
#define RATE_FLOOR 100e3

static double *figure(const struct activity *activity, size_t i)
{
    return field_in(&activity_schema.fields[i], activity);
}

// As opposed to a rate.
static bool is_level(size_t i)
{
    const size_t offset = activity_schema.fields[i].offset;
    return offset == offsetof(struct activity, at_seconds) ||
           offset == offsetof(struct activity, resident_bytes) ||
           offset == offsetof(struct activity, dirty_bytes) ||
           offset == offsetof(struct activity, available_bytes);
}

static struct activity rates_between(const struct activity *before, const struct activity *now)
{
    struct activity rates = *now;
    const double seconds = now->at_seconds - before->at_seconds;
    for (size_t i = 0; i < activity_schema.field_count; i++) {
        const double growth = *figure(now, i) - *figure(before, i);
        if (!is_level(i))
            *figure(&rates, i) = growth < 0 ? 0 : growth / seconds;
    }
    rates.seconds = seconds;
    return rates;
}

static double end_seconds(const void *series, size_t at)
{
    return ((const struct interval_log *)series)->recording->intervals.items[at]->at_seconds;
}

static double step(const void *series, size_t at)
{
    const struct interval_log *log = series;
    const struct activity *here = log->recording->intervals.items[at];
    const struct activity *next = log->recording->intervals.items[at + 1];
    return share_step(here->running_cpus, next->running_cpus) +
           ratio_step(here->read_bytes_per_second, next->read_bytes_per_second, RATE_FLOOR) +
           ratio_step(here->write_bytes_per_second, next->write_bytes_per_second, RATE_FLOOR) +
           ratio_step(here->sent_bytes_per_second + here->received_bytes_per_second,
                      next->sent_bytes_per_second + next->received_bytes_per_second, RATE_FLOOR);
}

static void join(void *series, size_t at, double next_share)
{
    struct interval_log *log = series;
    struct recording *recording = log->recording;
    wait_log_join(&log->waits, at);
    struct activity **pair = &recording->intervals.items[at];
    const double seconds = pair[0]->seconds + pair[1]->seconds;
    for (size_t i = 0; i < activity_schema.field_count; i++)
        *figure(pair[0], i) = joined_figure(is_level(i) ? JOIN_LATEST : JOIN_MEAN,
                                            *figure(pair[0], i), *figure(pair[1], i), next_share);
    pair[0]->seconds = seconds;
    free(pair[1]);
    memmove((void *)&pair[1], (void *)&pair[2],
            (--recording->intervals.count - at - 1) * sizeof(void *));
}

static void read_machine(struct activity *totals)
{
    const struct memory_levels memory = memory_levels_read();
    const struct scheduler_counters scheduler = scheduler_counters_read();
    const struct pressure pressure = pressure_read();
    const struct cpu_times cpu = cpu_times_read(NULL, 0);
    const double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    totals->dirty_bytes = memory.dirty + memory.writeback;
    totals->available_bytes = memory.available;
    totals->interrupts_per_second = scheduler.interrupts;
    totals->context_switches_per_second = scheduler.context_switches;
    totals->cpu_pressure_share = pressure.cpu;
    totals->io_pressure_share = pressure.io;
    totals->memory_pressure_share = pressure.memory;
    totals->busy_share = cpu_busy_seconds(&cpu) / cpus;
    totals->steal_share = cpu.steal / cpus;
}

static struct device_counters read_device(char *name)
{
    return device_counters_read(&(struct text_list){&name, 1});
}

void interval_log_start(struct interval_log *log, struct recording *recording)
{
    *log = (struct interval_log){.recording = recording, .due_seconds = INTERVAL_SECONDS};
    // Which devices matter shows only later, so all get a first reading.
    struct text_list names = {0};
    sysfile_list(&names, "/sys/block");
    FOR_EACH (name, names) {
        const struct device_counters counters = read_device(name);
        if (known(counters.reads) && sysfile_number("/sys/block/%s/size", name) > 0)
            LIST_PUSH(log->devices,
                      {text_copy(name), counters, counters, journal_writes_read(name)});
    }
    text_list_free(&names);
    read_machine(&log->first);
    log->last = log->first;
}

// Whether it is under a mount that had at least this share of the busiest mount's use.
static bool is_used(const struct recording *recording, const char *device, double share)
{
    double most = 0;
    FOR_EACH (mount, recording->mounts)
        most = fmax(most, fmax(mount->read_weight, mount->write_weight));
    FOR_EACH (mount, recording->mounts)
        if (text_list_has(&mount->devices, device) &&
            fmax(mount->read_weight, mount->write_weight) >= share * most)
            return true;
    return false;
}

static void clear_devices(struct activity *activity, double value)
{
    activity->device_read_bytes_per_second = activity->device_write_bytes_per_second = value;
    activity->device_queue = activity->flushes_per_second = value;
}

static void add_device(struct activity *activity, const struct device_counters *growth)
{
    if (!known(activity->device_queue))
        clear_devices(activity, 0);
    activity->device_read_bytes_per_second += growth->read_bytes / activity->seconds;
    activity->device_write_bytes_per_second += growth->write_bytes / activity->seconds;
    activity->device_queue += growth->queue_seconds / activity->seconds;
    activity->flushes_per_second += growth->flushes / activity->seconds;
}

void interval_log_add(struct interval_log *log, struct activity totals)
{
    struct recording *recording = log->recording;
    read_machine(&totals);
    struct activity interval = rates_between(&log->last, &totals);
    log->last = totals;
    clear_devices(&interval, NAN);
    for (size_t i = 0; i < log->devices.count; i++) {
        struct device_account *device = &log->devices.items[i];
        const struct device_counters now = read_device(device->name);
        if (!known(now.reads))
            continue;
        const struct device_counters growth = device_counters_since(&now, &device->last);
        device->last = now;
        if (is_used(recording, device->name, NOTABLE_USE))
            add_device(&interval, &growth);
    }
    const size_t count = recording->intervals.count;
    LIST_PUSH(recording->intervals, schema_copy(&activity_schema, &interval));
    if (count > 0 && interval.seconds < SHORTEST_INTERVAL * INTERVAL_SECONDS)
        join(log, count - 1,
             interval.seconds /
                 (interval.seconds + recording->intervals.items[count - 1]->seconds));
    downsample((struct samples){log, recording->intervals.count, end_seconds, step, join},
               MAX_INTERVALS);
    log->waits.interval = recording->intervals.count;
    log->due_seconds = (floor(totals.at_seconds / INTERVAL_SECONDS) + 1) * INTERVAL_SECONDS;
}

static void record_device(struct recording *recording, const char *name,
                          const struct device_counters *growth, double first_journal_writes)
{
    const double seconds = recording->seconds;
    const double second_flushes = sysfile_number("/sys/block/%s/queue/fua", name) > 0
                                      ? 0
                                      : journal_writes_read(name) - first_journal_writes;
    struct device_use *use = schema_append(&device_use_schema, &recording->devices);
    *use = (struct device_use){
        .name = text_copy(name),
        .read_bytes_per_second = growth->read_bytes / seconds,
        .write_bytes_per_second = growth->write_bytes / seconds,
        .reads_per_second = growth->reads / seconds,
        .writes_per_second = growth->writes / seconds,
        .flushes_per_second = growth->flushes / seconds,
        .queue = growth->queue_seconds / seconds,
        .busy_share = fmin(growth->busy_seconds / seconds, 1),
        .read_ns = growth->reads > 0 ? growth->read_seconds / growth->reads * 1e9 : NAN,
        .write_ns = growth->writes > 0 ? growth->write_seconds / growth->writes * 1e9 : NAN,
        .flush_ns = growth->flushes > 0 ? growth->flush_seconds / growth->flushes * 1e9 : NAN,
    };
    use->commits_per_second =
        growth->flushes > 0 && second_flushes >= 0
            ? fmax(growth->flushes - second_flushes, growth->flushes / 2) / seconds
            : NAN;
    use->own_read_bytes = use->own_write_bytes = use->own_reads = use->own_writes = NAN;
    use->own_flushes = use->own_seconds = NAN;
    if (is_used(recording, name, NOTABLE_USE))
        add_device(&recording->overall, growth);
}

static bool makes_writes_durable(const struct recording *recording)
{
    FOR_EACH (wait, recording->waits)
        if (wait->site.kind == WAIT_SYNC)
            return true;
    const struct mount_use *mount = recording_main_mount(recording, true);
    return mount && mount->direct;
}

// The kernel keeps no count of dirty pages by process. What the devices did not write must still
// be dirty; and unless it syncs or writes directly, so is what the machine's dirty memory gained.
static double estimate_dirty(const struct recording *recording, double device_bytes)
{
    const double kept = fmax(recording->write_bytes - recording->cancelled_bytes, 0);
    double dirty = kept - device_bytes;
    if (!makes_writes_durable(recording))
        dirty = fmax(dirty, recording->machine_dirty_growth_bytes);
    return fmax(fmin(dirty, fmin(kept, recording->overall.dirty_bytes)), 0);
}

void interval_log_finish(struct interval_log *log)
{
    struct recording *recording = log->recording;
    wait_log_finish(&log->waits, recording->intervals.count, &recording->waits);
    recording->overall = rates_between(&log->first, &log->last);
    recording->overall.resident_bytes = log->peak_resident_bytes;
    recording->machine_dirty_growth_bytes = log->last.dirty_bytes - log->first.dirty_bytes;
    clear_devices(&recording->overall, NAN);

    // Files that were open only between scans may have been anywhere.
    const struct mount_use *written = recording_main_mount(recording, true);
    const bool located = written && written->devices.count > 0 && written->write_weight >= 1;
    double device_bytes = 0;
    FOR_EACH (device, log->devices) {
        const struct device_counters growth = device_counters_since(&device.last, &device.first);
        if (is_used(recording, device.name, 0))
            record_device(recording, device.name, &growth, device.first_journal_writes);
        if (!located || text_list_has(&written->devices, device.name))
            device_bytes += growth.write_bytes;
        free(device.name);
    }
    free(log->devices.items);
    recording->dirty_bytes = estimate_dirty(recording, device_bytes);
}
