#include "jobs/explain/thread.h"

#include "base/text.h"

#include <string.h>

// Beyond this many records, further short-lived threads share one, whatever their names.
#define MAX_NAMES 500

struct tracked_thread *thread_new(pid_t pid, pid_t tid, bool has_past, bool counts_bytes)
{
    struct tracked_thread *thread = alloc_zeroed(1, sizeof *thread);
    *thread = (struct tracked_thread){{pid, tid, -1}, .counts_bytes = counts_bytes};
    if (!has_past)
        return thread;
    thread->seen = task_schedule_read(pid, tid, &thread->schedule) &&
                   task_status_read(pid, tid, &thread->status);
    thread->ended = !thread->seen || thread->status.state == 'Z';
    thread->first_schedule = thread->schedule;
    thread->first_status = thread->status;
    thread->ran_seconds = -INFINITY;
    thread_group_name(thread->status.name, thread->group, sizeof thread->group);
    if (counts_bytes)
        thread->first_io = task_io_read(pid, tid);
    return thread;
}

bool thread_refresh(struct tracked_thread *thread, double boot_seconds, double seconds)
{
    const struct thread_handle *handle = &thread->handle;
    struct task_schedule schedule;
    if (!task_schedule_read(handle->pid, handle->tid, &schedule)) {
        thread->ended = true;
        return false;
    }
    if (thread->seen && schedule.wakeups == thread->schedule.wakeups &&
        schedule.running_seconds == thread->schedule.running_seconds)
        return false;
    if (!task_status_read(handle->pid, handle->tid, &thread->status)) {
        thread->ended = true;
        return false;
    }
    if (!thread->seen)
        thread->from_seconds = thread->until_seconds =
            CLAMP(thread->status.started_seconds - boot_seconds, 0, seconds);
    thread->seen = true;
    thread->schedule = schedule;
    thread->ran_seconds = seconds;
    thread->ended = thread->status.state == 'Z' || thread->status.state == 'X';
    thread_group_name(thread->status.name, thread->group, sizeof thread->group);
    return true;
}

void thread_credit(struct tracked_thread *thread, double seconds)
{
    if (!thread->site.kind)
        return;
    const double elapsed = seconds - thread->until_seconds;
    thread->until_seconds = seconds;
    thread->site_seconds += elapsed;
    if (thread->site.kind == WAIT_CPU)
        return;
    struct wait_count *wait = &thread->waits[thread->site.kind];
    wait->seconds += elapsed;
    if (wait->lead == 0)
        memcpy(wait->where, thread->blocking.call, sizeof wait->where);
    wait->lead += text_equal(wait->where, thread->blocking.call) ? 1 : -1;
}

void thread_flush(struct tracked_thread *thread, struct wait_log *log)
{
    if (log && thread->site_seconds > 0)
        wait_log_add(log, &thread->site, thread->site_seconds, 0);
    thread->site_seconds = 0;
}

static double running_seconds(const struct tracked_thread *thread)
{
    return fmax(thread->schedule.running_seconds - thread->first_schedule.running_seconds, 0);
}

void thread_count_bytes(struct tracked_thread *thread)
{
    if (!thread->counts_bytes ||
        (thread->site.kind != WAIT_CPU && thread->counted_wakeups == thread->schedule.wakeups))
        return;
    thread->counted_wakeups = thread->schedule.wakeups;
    const struct task_io io = task_io_read(thread->handle.pid, thread->handle.tid);
    const double bytes = fmax(io.read_call_bytes - thread->first_io.read_call_bytes,
                              io.write_call_bytes - thread->first_io.write_call_bytes);
    if (bytes > 0) {
        thread->bytes = bytes;
        thread->cpu_ns_per_byte = running_seconds(thread) * 1e9 / bytes;
    }
}

static void record_wait(struct thread_record *record, enum wait_kind kind, const char *where,
                        double seconds)
{
    FOR_EACH (wait, record->waits) {
        if (wait->kind == kind) {
            wait->seconds += seconds;
            return;
        }
    }
    struct thread_wait *wait = schema_append(&thread_wait_schema, &record->waits);
    *wait = (struct thread_wait){kind, where && where[0] ? text_copy(where) : NULL, seconds};
}

// The mean of two figures with these weights.
static double blend(double old, double old_weight, double new, double new_weight)
{
    const double weight = old_weight + new_weight;
    return weight > 0 ? (old * old_weight + new *new_weight) / weight : 0;
}

static void merge_records(struct thread_record *group, const struct thread_record *one)
{
    group->count += one->count;
    group->pid = group->pid == one->pid ? group->pid : -1;
    group->tid = -1;
    group->system_share =
        blend(group->system_share, group->running_seconds, one->system_share, one->running_seconds);
    group->cpu_ns_per_byte =
        blend(group->cpu_ns_per_byte, group->bytes, one->cpu_ns_per_byte, one->bytes);
    group->bytes += one->bytes;
    group->seconds += one->seconds;
    group->running_seconds += one->running_seconds;
    group->waiting_seconds += one->waiting_seconds;
    group->blocked_seconds += one->blocked_seconds;
    group->wakeups += one->wakeups;
    FOR_EACH (wait, one->waits)
        record_wait(group, wait->kind, wait->where, wait->seconds);
}

static bool is_brief(const struct thread_record *record, double seconds)
{
    return record->count > 1 || record->seconds < seconds / 2;
}

// Takes the record.
static void file_record(struct recording *recording, struct thread_record *record, double seconds)
{
    if (is_brief(record, seconds)) {
        FOR_EACH (group, recording->threads) {
            const bool overflow =
                recording->threads.count > MAX_NAMES && text_equal(group->name, OTHER_THREADS);
            if (is_brief(group, seconds) && (overflow || text_equal(group->name, record->name))) {
                merge_records(group, record);
                schema_free(&thread_record_schema, record);
                return;
            }
        }
        if (recording->threads.count >= MAX_NAMES)
            text_set(&record->name, OTHER_THREADS);
    }
    LIST_PUSH(recording->threads, record);
}

static void record_thread(const struct tracked_thread *thread, double seconds,
                          struct recording *recording)
{
    const double running = running_seconds(thread);
    const double waiting =
        fmax(thread->schedule.waiting_seconds - thread->first_schedule.waiting_seconds, 0);
    const double life = fmax(thread->until_seconds - thread->from_seconds, running + waiting);
    const double user = thread->status.user_seconds - thread->first_status.user_seconds;
    const double system = thread->status.system_seconds - thread->first_status.system_seconds;
    struct thread_record *record = schema_new(&thread_record_schema);
    *record = (struct thread_record){
        .pid = thread->handle.pid,
        .tid = thread->handle.tid,
        .name = text_copy(thread->status.name),
        .count = 1,
        .seconds = life,
        .running_seconds = running,
        .waiting_seconds = waiting,
        .blocked_seconds = fmax(life - running - waiting, 0),
        .system_share = user + system > 0 ? system / (user + system) : 0,
        .wakeups = thread->schedule.wakeups - thread->first_schedule.wakeups,
        .bytes = thread->bytes,
        .cpu_ns_per_byte = thread->cpu_ns_per_byte,
    };
    double sampled = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        sampled += thread->waits[kind].seconds;
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        if (thread->waits[kind].seconds > 0)
            record_wait(record, kind, thread->waits[kind].where,
                        record->blocked_seconds * thread->waits[kind].seconds / sampled);
    file_record(recording, record, seconds);
}

void thread_retire(struct tracked_thread *thread, double seconds, struct recording *recording)
{
    if (thread->seen)
        record_thread(thread, seconds, recording);
    thread_handle_close(&thread->handle);
    free(thread->site.where);
    free(thread);
}

static int longer_wait_first(const void *a, const void *b)
{
    const double first = (*(struct thread_wait *const *)a)->seconds;
    const double second = (*(struct thread_wait *const *)b)->seconds;
    return (first < second) - (first > second);
}

// Time that shows work being done or waited for, as opposed to idling.
static double working_seconds(const void *item)
{
    const struct thread_record *record = *(struct thread_record *const *)item;
    return record->running_seconds + record->waiting_seconds +
           thread_wait_seconds(record, WAIT_METADATA) + thread_wait_seconds(record, WAIT_FAULT) +
           thread_wait_seconds(record, WAIT_WRITEBACK) + thread_wait_seconds(record, WAIT_DISK) +
           thread_wait_seconds(record, WAIT_SYNC) + thread_wait_seconds(record, WAIT_SEND);
}

static int busier_thread_first(const void *a, const void *b)
{
    return (working_seconds(a) < working_seconds(b)) - (working_seconds(a) > working_seconds(b));
}

void threads_sort(struct recording *recording)
{
    // Those that ended early seemed long-lived at the time.
    const __typeof__(recording->threads) unsorted = recording->threads;
    recording->threads = (__typeof__(unsorted)){0};
    FOR_EACH (record, unsorted)
        file_record(recording, record, recording->seconds);
    free(unsorted.items);
    FOR_EACH (record, recording->threads) {
        if (record->bytes == 0)
            record->bytes = record->cpu_ns_per_byte = NAN;
        if (record->waits.count > 1)
            qsort(record->waits.items, record->waits.count, sizeof(void *), longer_wait_first);
    }
    if (recording->threads.count > 1)
        qsort(recording->threads.items, recording->threads.count, sizeof(void *),
              busier_thread_first);
}
