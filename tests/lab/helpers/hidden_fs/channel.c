#include "channel.h"

#include "link.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/*
 * The bucket holds this much time. A backlogged channel makes up for late wake-ups out of it, which
 * keeps the rate exact on a busy machine; an idle one can run ahead by no more than this.
 */
#define DEFAULT_SLACK_SECONDS 0.02
#define LONGEST_STALL_SECONDS 120.0
#define MAX_NEIGHBOURS 256

/* A limit of zero is no limit. */
static struct {
    double bytes_per_second, iops, slack_seconds;
    double burst_bytes_per_second, burst_iops, credit_bytes, credit_requests;
    double read_cache_bytes, caches_writes, hits_age, write_cache_bytes;
    double latency_seconds, sync_seconds, call_seconds, stall_seconds;
    double neighbours, neighbour_bytes;
    double late_share, late_seconds, discard_seconds, extra_writes;
    double failing, damage, damage_every;
    double read_bytes, written_bytes, reads, writes, syncs, damaged_blocks;
} state = {.slack_seconds = DEFAULT_SLACK_SECONDS, .neighbour_bytes = 4096, .damage_every = 1};

static const struct {
    const char *name;
    double *value;
} controls[] = {
    {"bytes_per_second", &state.bytes_per_second},
    {"iops", &state.iops},
    {"slack_seconds", &state.slack_seconds},
    {"burst_bytes_per_second", &state.burst_bytes_per_second},
    {"burst_iops", &state.burst_iops},
    {"credit_bytes", &state.credit_bytes},
    {"credit_requests", &state.credit_requests},
    {"read_cache_bytes", &state.read_cache_bytes},
    {"caches_writes", &state.caches_writes},
    {"hits_age", &state.hits_age},
    {"write_cache_bytes", &state.write_cache_bytes},
    {"latency_seconds", &state.latency_seconds},
    {"sync_seconds", &state.sync_seconds},
    {"call_seconds", &state.call_seconds},
    {"stall_seconds", &state.stall_seconds},
    {"neighbours", &state.neighbours},
    {"neighbour_bytes", &state.neighbour_bytes},
    {"late_share", &state.late_share},
    {"late_seconds", &state.late_seconds},
    {"discard_seconds", &state.discard_seconds},
    {"extra_writes", &state.extra_writes},
    {"failing", &state.failing},
    {"damage", &state.damage},
    {"damage_every", &state.damage_every},
    {"read_bytes", &state.read_bytes},
    {"written_bytes", &state.written_bytes},
    {"reads", &state.reads},
    {"writes", &state.writes},
    {"syncs", &state.syncs},
    {"damaged_blocks", &state.damaged_blocks},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double booked_until;
static double stalled_until;
static unsigned running_neighbours;
static unsigned blocks_since_damage;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

/* Called with the lock held, which it gives up meanwhile. */
static void sleep_until(double moment)
{
    const time_t seconds = (time_t)moment;
    const struct timespec time = {seconds, (long)((moment - (double)seconds) * 1e9)};

    if (moment <= now())
        return;
    pthread_mutex_unlock(&lock);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
    pthread_mutex_lock(&lock);
}

/* Takes the next place in the queue and returns the moment at which that transfer is done. */
static double book(double bytes)
{
    const bool bursting = state.credit_bytes > 0;
    const double rate = bursting ? state.burst_bytes_per_second : state.bytes_per_second;
    const double iops = bursting || state.credit_requests > 0 ? state.burst_iops : state.iops;
    const double cost = larger(rate > 0 ? bytes / rate : 0, iops > 0 ? 1 / iops : 0);

    state.credit_bytes = larger(state.credit_bytes - bytes, 0);
    state.credit_requests =
        larger(state.credit_requests - (cost * rate > bytes * 2 || rate == 0), 0);
    booked_until = larger(booked_until, now() - state.slack_seconds) + cost;
    return booked_until;
}

static void count(enum operation operation, double bytes)
{
    if (operation == OPERATION_READ) {
        state.reads++;
        state.read_bytes += bytes;
    } else if (operation == OPERATION_WRITE) {
        state.writes++;
        state.written_bytes += bytes;
    } else {
        state.syncs++;
    }
}

/* Waits as long as the medium, or the cache in front of it, takes. Counts what reaches the medium.
 */
static void transfer(enum operation operation, struct range range)
{
    const bool writes = operation == OPERATION_WRITE;
    const bool hit = !writes && read_cache_holds(range, state.read_cache_bytes);

    if (state.read_cache_bytes > 0 && (!writes || state.caches_writes > 0))
        read_cache_touch(range, state.read_cache_bytes, state.hits_age > 0);
    if (hit)
        return;
    for (int extra = 0; writes && extra < (int)state.extra_writes; extra++)
        book((double)range.bytes);
    const double late = drand48() < state.late_share ? state.late_seconds : 0;
    const double done = book((double)range.bytes);
    if (writes && state.write_cache_bytes > 0)
        sleep_until(write_cache_admit(range.bytes, done, state.write_cache_bytes));
    else
        sleep_until(larger(done, now()) + state.latency_seconds + late);
    count(operation, (double)range.bytes);
}

int channel_pass(enum operation operation, struct range range)
{
    const size_t bytes = range.bytes;

    pthread_mutex_lock(&lock);
    while (now() < stalled_until)
        sleep_until(now() + 0.005); /* short naps, since a stall can be called off */

    const bool fails = ((unsigned)state.failing & operation) != 0;
    if (!fails && operation == OPERATION_SYNC) {
        sleep_until(now() + state.sync_seconds);
        count(operation, 0);
    } else if (!fails) {
        transfer(operation, range);
    }
    pthread_mutex_unlock(&lock);
    if (fails)
        return -EIO;
    return link_carry(operation == OPERATION_WRITE ? bytes : 0,
                      operation == OPERATION_READ ? bytes : 0)
               ? 0
               : -EIO;
}

void channel_call(void)
{
    pthread_mutex_lock(&lock);
    if (state.call_seconds > 0)
        sleep_until(now() + state.call_seconds);
    pthread_mutex_unlock(&lock);
}

void channel_discard(void)
{
    pthread_mutex_lock(&lock);
    if (state.discard_seconds > 0) {
        booked_until = larger(booked_until, now()) + state.discard_seconds;
        sleep_until(booked_until);
    }
    pthread_mutex_unlock(&lock);
}

enum damage channel_next_damage(void)
{
    enum damage damage = DAMAGE_NONE;

    pthread_mutex_lock(&lock);
    if (state.damage > 0 && ++blocks_since_damage >= state.damage_every) {
        blocks_since_damage = 0;
        state.damaged_blocks++;
        damage = (enum damage)state.damage;
    }
    pthread_mutex_unlock(&lock);
    return damage;
}

/* One request of another tenant, always in the queue. */
static void *run_neighbour(void *unused)
{
    pthread_mutex_lock(&lock);
    while (running_neighbours <= state.neighbours) {
        const bool limited = state.iops > 0 || state.bytes_per_second > 0;

        sleep_until(limited ? book(state.neighbour_bytes) : now() + 0.01);
    }
    running_neighbours--;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void start_neighbours(void)
{
    pthread_t thread;

    while (running_neighbours < state.neighbours && running_neighbours < MAX_NEIGHBOURS &&
           pthread_create(&thread, NULL, run_neighbour, NULL) == 0) {
        pthread_detach(thread);
        running_neighbours++;
    }
}

static double *find_control(const char *name)
{
    for (size_t i = 0; i < sizeof controls / sizeof controls[0]; i++)
        if (strcmp(controls[i].name, name) == 0)
            return controls[i].value;
    return NULL;
}

bool channel_get(const char *name, double *value)
{
    const double *control = find_control(name);

    if (!control)
        return false;
    pthread_mutex_lock(&lock);
    *value = *control;
    pthread_mutex_unlock(&lock);
    return true;
}

bool channel_set(const char *name, double value)
{
    double *control = find_control(name);

    if (!control || value < 0 || (control == &state.stall_seconds && value > LONGEST_STALL_SECONDS))
        return false;
    pthread_mutex_lock(&lock);
    *control = value;
    if (control == &state.stall_seconds)
        stalled_until = now() + value;
    if (control == &state.write_cache_bytes) { /* what it held is forgiven */
        write_cache_empty();
        booked_until = 0;
    }
    start_neighbours();
    pthread_mutex_unlock(&lock);
    return true;
}
