#include "observe/process_table.h"

#include "base/clock.h"
#include "observe/open_files.h"

#include <string.h>
#include <unistd.h>

// Dirty pages are written within about half a minute; older writes went somewhere else.
#define WRITEBACK_SECONDS 30.0
#define PLACE_MEMORY_SECONDS 30.0
#define NOTABLE_BYTES 32e3

static double cpu_seconds_of(pid_t pid)
{
    // The kernel's encoding of a process's clock; clock_getcpuclockid would add a system call.
    const clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | 2);
    struct timespec time;
    return clock_gettime(clock, &time) < 0 ? NAN : (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int by_pid(const void *a, const void *b)
{
    return ((const struct citizen *)a)->pid - ((const struct citizen *)b)->pid;
}

static struct citizen *find(const struct census *census, pid_t pid)
{
    const struct citizen key = {.pid = pid};
    return census->citizens.count == 0
               ? NULL
               : bsearch(&key, census->citizens.items, census->citizens.count, sizeof key, by_pid);
}

// A parent's totals jump by all that a child ever did when it reaps that child.
static void bequeath(const struct census *census, struct citizen *child, const double *own_seconds)
{
    child->gone = true;
    struct citizen *parent = find(census, child->parent);
    // A whole chain can end between two looks, and then all of it arrives at the first survivor.
    for (size_t steps = 0; parent && !known(own_seconds[parent - census->citizens.items]); steps++)
        parent = steps < census->citizens.count ? find(census, parent->parent) : NULL;
    if (!parent)
        return;
    parent->owed.cpu_seconds += child->totals.cpu_seconds;
    parent->owed.read_bytes += child->totals.read_bytes;
    parent->owed.write_bytes += child->totals.write_bytes;
    FOR_EACH (place, child->places)
        if (!text_list_has(&parent->places, place))
            text_list_add(&parent->places, place);
}

static double growth(double now, double *total, double *owed)
{
    const double grown = fmax(now - *total, 0);
    const double repaid = fmin(grown, *owed);
    *total = known(now) ? now : *total;
    // A parent that ignores its children never gets their totals.
    *owed = (*owed - repaid) / 2;
    return grown - repaid;
}

static void locate(struct census *census, struct citizen *citizen, double now)
{
    struct text_list places = {0};
    citizen->places_complete = open_files_places(census->places, citizen->pid, &places);
    // A job that goes through many files may have none open at the moment.
    if (now - citizen->placed_at < PLACE_MEMORY_SECONDS) {
        FOR_EACH (place, citizen->places)
            if (!text_list_has(&places, place))
                text_list_add(&places, place);
    } else {
        citizen->placed_at = now;
    }
    text_list_free(&citizen->places);
    citizen->places = places;
}

static double rate_now(const struct census *census, double amount, double old_rate, double seconds)
{
    const double recent = census->changed_seconds;
    if (recent <= 0 || recent >= seconds)
        return amount / seconds;
    return fmax(amount - old_rate * (seconds - recent), 0) / recent;
}

static void update(struct census *census, struct citizen *citizen, double own_seconds, double now)
{
    struct task_status status;
    if (!task_status_read(citizen->pid, 0, &status))
        return;
    memcpy(citizen->name, status.name, sizeof citizen->name);
    citizen->parent = status.parent;
    citizen->threads = status.threads;
    citizen->kernel_thread = status.kernel_thread;
    citizen->own_seconds = own_seconds;
    const double seconds = now - fmax(citizen->read_at, census->taken_at);
    const double used = growth(own_seconds + status.children_seconds, &citizen->totals.cpu_seconds,
                               &citizen->owed.cpu_seconds);
    const double most = fmax(used / seconds, status.threads);
    citizen->cpu_share =
        census->taken_at > 0 ? fmin(rate_now(census, used, citizen->cpu_share, seconds), most) : 0;
    if (status.kernel_thread)
        return;

    const struct task_io io = task_io_read(citizen->pid, 0);
    citizen->hidden = !known(io.read_bytes) && status.state != 'Z' && status.state != 'X' &&
                      known(cpu_seconds_of(citizen->pid));
    const double read =
        growth(io.read_bytes, &citizen->totals.read_bytes, &citizen->owed.read_bytes);
    const double written =
        growth(io.write_bytes, &citizen->totals.write_bytes, &citizen->owed.write_bytes);
    if (census->taken_at == 0)
        return;
    citizen->read_bytes_per_second =
        rate_now(census, read, citizen->read_bytes_per_second, seconds);
    citizen->unplaced_write_bytes += written;
    if (read + written >= (citizen->kinship == KIN_VICTIM ? 1 : NOTABLE_BYTES) &&
        (census->whole || citizen->places.count == 0))
        locate(census, citizen, now);
}

static void trace_kinship(const struct census *census)
{
    // Pids wrap round, so a child can come before its parent.
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < census->citizens.count; i++) {
            struct citizen *citizen = &census->citizens.items[i];
            const struct citizen *parent = find(census, citizen->parent);
            if (parent && parent->kinship > citizen->kinship) {
                citizen->kinship = parent->kinship;
                changed = true;
            }
        }
    }
}

static void admit_newcomers(struct census *census, double now)
{
    struct pid_list pids = {0};
    struct pid_list fresh = {0};
    process_list_all(&pids);
    FOR_EACH (pid, pids) {
        struct citizen *citizen = find(census, pid);
        if (!citizen) {
            LIST_PUSH(fresh, pid);
        } else if (citizen->gone) {
            text_list_free(&citizen->places);
            *citizen = (struct citizen){.pid = pid, .own_seconds = -1, .placed_at = now};
        }
    }
    FOR_EACH (pid, fresh) {
        struct citizen citizen = {.pid = pid, .own_seconds = -1, .placed_at = now};
        if (census->taken_at == 0 && pid == census->victim)
            citizen.kinship = KIN_VICTIM;
        if (census->taken_at == 0 && pid == getpid())
            citizen.kinship = KIN_OURS;
        LIST_PUSH(census->citizens, citizen);
    }
    if (fresh.count > 0)
        qsort(census->citizens.items, census->citizens.count, sizeof(struct citizen), by_pid);
    free(pids.items);
    free(fresh.items);
}

static void drop_departed(struct census *census)
{
    size_t kept = 0;
    FOR_EACH (citizen, census->citizens) {
        if (citizen.gone && citizen.unplaced_write_bytes < NOTABLE_BYTES)
            text_list_free(&citizen.places);
        else
            census->citizens.items[kept++] = citizen;
    }
    census->citizens.count = kept;
}

void census_take(struct census *census, double changed_seconds)
{
    census->changed_seconds = changed_seconds;
    census->whole = true;
    const double now = seconds_of(clock_ns());
    admit_newcomers(census, now);
    double *own = alloc_zeroed(census->citizens.count + 1, sizeof *own);
    const double fading = exp((census->taken_at - now) / WRITEBACK_SECONDS);
    for (size_t i = 0; i < census->citizens.count; i++) {
        struct citizen *citizen = &census->citizens.items[i];

        citizen->unplaced_write_bytes *= fading;
        own[i] = citizen->gone ? NAN : cpu_seconds_of(citizen->pid);
        if (!(own[i] > citizen->own_seconds))
            citizen->cpu_share = citizen->read_bytes_per_second = 0;
    }
    for (size_t i = 0; i < census->citizens.count; i++) {
        struct citizen *citizen = &census->citizens.items[i];
        // A clock that went back belongs to another process with the same pid.
        if (!citizen->gone && !(own[i] >= citizen->own_seconds))
            bequeath(census, citizen, own);
    }
    for (size_t i = 0; i < census->citizens.count; i++)
        if (own[i] > census->citizens.items[i].own_seconds)
            update(census, &census->citizens.items[i], own[i], now);
    free(own);
    trace_kinship(census);
    drop_departed(census);
    census->taken_at = now;
}

void census_follow_victim(struct census *census)
{
    const double now = seconds_of(clock_ns());
    census->changed_seconds = 0;
    census->whole = false;
    for (size_t i = 0; i < census->citizens.count; i++) {
        struct citizen *citizen = &census->citizens.items[i];
        if (citizen->kinship != KIN_VICTIM || citizen->gone)
            continue;
        const double own = cpu_seconds_of(citizen->pid);
        if (own > citizen->own_seconds)
            update(census, citizen, own, now);
        else
            citizen->cpu_share = citizen->read_bytes_per_second = 0;
        citizen->read_at = now;
    }
}

void census_start(struct census *census, pid_t victim)
{
    *census = (struct census){.victim = victim, .places = place_cache_new()};
    census_take(census, 0);
}

void census_free(struct census *census)
{
    FOR_EACH (citizen, census->citizens)
        text_list_free(&citizen.places);
    free(census->citizens.items);
    place_cache_free(census->places);
    *census = (struct census){0};
}
