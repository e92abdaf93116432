#include "run/budget.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "kernels/payload.h"
#include "process/child.h"
#include "run/claim_board.h"
#include "topo/volume.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>

// Of what was free before the first run.
struct shares {
    double usual;    // for one run, unasked
    double most;     // for one run
    double all_runs; // together
    double alarm;    // that stays free
    const char *most_in_words;
};

// An application can still take 70% at a stroke. Metadata and the alarm's delay have to fit in
// before only a quarter is left.
static const struct shares space_shares = {0.25, 0.5, 0.55, 0.38, "half"};
// Buffers that are in flight cannot be given back at once, even by a process that is killed.
static const struct shares memory_shares = {0.125, 0.25, 0.3, 0.55, "a quarter"};

#define MIN_FILES_SHARE 0.1 // of the inodes, however few the bytes

#define ALARM_CLAIMS 4               // with more free than this many claims, giving back is no help
#define NEGLIGIBLE_BYTES (4 * MIB)   // not worth stopping a run for
#define NEGLIGIBLE_MEMORY_SHARE 0.03 // not worth a look at the other runs
#define FASTEST_FILLING 4e9          // bytes a second, which sets how often the watcher looks
#define MIN_WATCH_SECONDS 0.005
#define MAX_WATCH_SECONDS 1.0

#define DEFAULT_ON_DISK (4 * GIB)
#define DEFAULT_IN_MEMORY (64 * MIB)
#define DEFAULT_ON_HIDDEN_POOL (256 * MIB)
#define MIN_FREE (2 * MIB)
#define COPY_ON_WRITE_COST 2 // an extent stays whole until the last of it is overwritten
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

#define MAX_CLAIM_ROUNDS 50
#define BACK_OFF_NS (20 * NS_PER_MS)

// What the watcher shares with the run.
struct budget_watch {
    _Atomic double bytes, free_bytes[MAX_CAPACITIES];
    _Atomic size_t alarm; // one more than the number of the capacity that ran short
};

struct claim {
    struct capacities capacities;
    double first_free_bytes[MAX_CAPACITIES];
    int posts[MAX_CAPACITIES];
    double bytes, most_bytes;
    bool creeps; // overwrites go on taking new blocks of a thin store, however small the file
    struct budget_watch *watch;
    pid_t watcher;
    struct claim *next;
};

static struct claim *claims;
static unsigned sharing_hosts = 1;

void budget_share_among(unsigned hosts)
{
    sharing_hosts = MAX(hosts, 1);
}

static const struct shares *shares_of(const struct capacity *capacity)
{
    return capacity_is_memory(capacity) ? &memory_shares : &space_shares;
}

static double most_of(const struct capacity *capacity)
{
    return capacity->free_bytes * shares_of(capacity)->most;
}

static const struct capacity *scarcest(const struct capacities *all)
{
    static const struct capacity boundless = {.free_bytes = 0x1p60};
    const struct capacity *least = &boundless;
    for (size_t i = 0; i < all->count; i++)
        if (most_of(&all->items[i]) < most_of(least))
            least = &all->items[i];
    return least;
}

static int refuse_full(const struct capacity *capacity, const char *directory, struct error *error)
{
    char *left = capacity_describe(capacity, capacity->free_bytes);
    error_set(error, capacity->kind == CAPACITY_FILE_SYSTEM ? ERROR_UNFINISHED : ERROR_NO_ROOM,
              "cannot make a scratch file in %s: it is full, but for %s. Free some space, or name "
              "a file on it to measure reads alone.",
              directory, left);
    free(left);
    return -1;
}

int budget_look(const char *directory, struct room *room, struct error *error)
{
    struct statfs status;
    if (statfs(directory, &status) < 0)
        return FAIL(error, "cannot read the free space of %s: %s.", directory, strerror(errno));
    struct mount *mount = volume_of(directory, error);
    if (!mount)
        return -1;
    const unsigned long type = (unsigned long)status.f_type;
    const bool copies = type == BTRFS_SUPER_MAGIC || type == ZFS_MAGIC || type == BCACHEFS_MAGIC;
    // FUSE and CephFS have their own ways of saying that inodes are not counted.
    const bool counts_files = status.f_ffree <= status.f_files && status.f_files > 0 &&
                              (status.f_ffree > 0 || !mount_is_fuse(mount));
    *room = (struct room){.free_files = counts_files ? (double)status.f_ffree : UINT32_MAX,
                          .cost = copies ? COPY_ON_WRITE_COST : 1,
                          .shared = mount->network || mount_is_fuse(mount)};
    capacities_add_mount(&room->capacities, mount, directory);
    schema_free(&mount_schema, mount);

    const struct capacity *least = scarcest(&room->capacities);
    room->free_bytes = least->free_bytes;
    room->most_bytes = floor(most_of(least) / (room->shared ? sharing_hosts : 1));
    double usual = room->capacities.hidden_pool ? DEFAULT_ON_HIDDEN_POOL : DEFAULT_ON_DISK;
    if (type == TMPFS_MAGIC || type == RAMFS_MAGIC)
        usual = DEFAULT_IN_MEMORY;
    struct rlimit largest_file;
    if (getrlimit(RLIMIT_FSIZE, &largest_file) == 0)
        usual = fmin(usual, (double)largest_file.rlim_cur);
    room->usual_bytes = floor(fmin(fmin(usual * room->cost, room->most_bytes),
                                   least->free_bytes * shares_of(least)->usual));
    room->thin = least->kind == CAPACITY_BACKING || least->kind == CAPACITY_THIN_POOL;
    return room->free_bytes < MIN_FREE ? refuse_full(least, directory, error) : 0;
}

static void withdraw(struct claim *claim)
{
    for (size_t i = 0; i < claim->capacities.count; i++) {
        claim_board_withdraw(claim->posts[i]);
        claim->posts[i] = -1;
    }
}

static void post(struct claim *claim, double bytes)
{
    for (size_t i = 0; i < claim->capacities.count; i++) {
        const int old = claim->posts[i];
        claim->posts[i] =
            claim_board_post(claim->capacities.items[i].key, bytes, claim->first_free_bytes[i]);
        claim_board_withdraw(old);
    }
}

// What the other runs leave of what all may take together, and *tightest has least of it.
static double unclaimed(struct claim *claim, const struct capacity **tightest)
{
    double least = INFINITY;
    for (size_t i = 0; i < claim->capacities.count; i++) {
        const struct capacity *capacity = &claim->capacities.items[i];
        const struct posted others = claim_board_read(capacity->key, claim->posts[i]);
        // What others saw may be long out of date, but it cannot be more than they could give back.
        const double first = fmin(others.first_free_bytes, capacity->free_bytes + others.bytes);
        claim->first_free_bytes[i] = fmax(first, capacity->free_bytes);
        const double left =
            claim->first_free_bytes[i] * shares_of(capacity)->all_runs - others.bytes;
        if (left < least)
            *tightest = capacity;
        least = fmin(least, left);
    }
    return least;
}

// Of two runs that post at once, at least the later sees the other, and tries again. Returns the
// capacity that stood in the way, or NULL.
static const struct capacity *negotiate(struct claim *claim, double least, double wanted)
{
    const struct capacity *tightest = scarcest(&claim->capacities);
    uint64_t random = random_seed();
    for (int round = 0; round < MAX_CLAIM_ROUNDS; round++) {
        const double left = unclaimed(claim, &tightest);
        if (left < least)
            break;
        // Half is left for the next run, unless this one has the capacity to itself.
        const bool alone = left >= tightest->free_bytes * shares_of(tightest)->all_runs;
        const double bytes = fmax(fmin(wanted, floor(alone ? left : left / 2)), least);
        post(claim, bytes);
        if (unclaimed(claim, &tightest) >= left) {
            claim->bytes = bytes;
            return NULL;
        }
        if (claim->bytes > 0)
            post(claim, claim->bytes);
        else
            withdraw(claim);
        clock_sleep_until(clock_ns() + random_below(&random, BACK_OFF_NS));
    }
    return tightest;
}

static double alarm_level(const struct claim *claim, size_t i, double bytes)
{
    const double share = shares_of(&claim->capacities.items[i])->alarm;
    return fmin(claim->first_free_bytes[i] * share, ALARM_CLAIMS * bytes);
}

// What all runs together leave free.
static double floor_of(const struct claim *claim, size_t i)
{
    return claim->first_free_bytes[i] * (1 - shares_of(&claim->capacities.items[i])->all_runs);
}

// In a process of its own, since statfs can hang with the disk.
static void keep_watch(void *context, int channel)
{
    const struct claim *claim = context;
    struct budget_watch *watch = claim->watch;
    child_close_all_but(channel);
    for (;;) {
        double margin = INFINITY;
        for (size_t i = 0; i < claim->capacities.count; i++) {
            watch->free_bytes[i] = capacity_read(&claim->capacities.items[i]);
            margin = fmin(margin, watch->free_bytes[i] - alarm_level(claim, i, watch->bytes));
            if (margin < 0) {
                watch->alarm = i + 1;
                return;
            }
        }
        const double pause = CLAMP(margin / FASTEST_FILLING, MIN_WATCH_SECONDS, MAX_WATCH_SECONDS);
        clock_sleep_until(clock_ns() + ns_of(pause));
    }
}

static int start_watch(struct claim *claim, struct error *error)
{
    if (!claim->watch && (claim->bytes > NEGLIGIBLE_BYTES || claim->creeps)) {
        claim->watch = child_shared_memory(sizeof *claim->watch, error);
        if (!claim->watch)
            return -1;
        claim->watch->bytes = claim->bytes;
        for (size_t i = 0; i < claim->capacities.count; i++)
            claim->watch->free_bytes[i] = claim->capacities.items[i].free_bytes;
        claim->watcher = child_start(keep_watch, claim, NULL, error);
    }
    return claim->watcher < 0 ? -1 : 0;
}

static struct claim *claim_new(const struct capacities *capacities, double most_bytes)
{
    struct claim *claim = alloc_zeroed(1, sizeof *claim);
    *claim = (struct claim){.capacities = *capacities, .most_bytes = most_bytes, .next = claims};
    memset(claim->posts, -1, sizeof claim->posts);
    return claims = claim;
}

static struct claim *settle(struct claim *claim, double least, double wanted, struct error *error)
{
    const struct capacity *tightest = negotiate(claim, least, wanted);
    if (tightest) {
        char *left = capacity_describe(tightest, tightest->free_bytes);
        error_set(
            error, ERROR_NO_ROOM,
            "cannot take %s of %s: other runs of ioceil have claimed what can be spared. Wait "
            "for them to end.",
            format_size(least).text, left);
        free(left);
    } else if (start_watch(claim, error) == 0) {
        return claim;
    }
    budget_release(claim);
    return NULL;
}

struct claim *budget_claim_space(const struct room *room, double least, double wanted,
                                 struct error *error)
{
    struct claim *claim = claim_new(&room->capacities, room->most_bytes);
    claim->creeps = room->thin && room->cost > 1;
    return settle(claim, least, wanted, error);
}

double budget_files(const struct room *room, double bytes)
{
    return floor(room->free_files * fmax(bytes / room->free_bytes, MIN_FILES_SHARE));
}

int budget_check_space(const struct room *room, double bytes, struct error *error)
{
    if (bytes <= room->most_bytes)
        return 0;
    const struct capacity *capacity = scarcest(&room->capacities);
    char *left = capacity_describe(capacity, capacity->free_bytes);
    error_set(error, ERROR_REFUSED, "%s is more than %s of %s%s, and could starve its other users",
              format_size(bytes).text, shares_of(capacity)->most_in_words, left,
              room->shared && sharing_hosts > 1 ? " when every host takes as much" : "");
    free(left);
    return -1;
}

static void raise_claim(struct claim *claim, double wanted)
{
    wanted = fmin(wanted, claim->most_bytes);
    for (size_t i = 0; claim->watch && i < claim->capacities.count; i++) {
        wanted = fmin(wanted, claim->bytes + claim->watch->free_bytes[i] - floor_of(claim, i));
    }
    const double before = claim->bytes;
    if (wanted > before && !negotiate(claim, before, wanted) &&
        start_watch(claim, &(struct error){0}) < 0)
        claim->bytes = before;
}

void budget_resize(struct claim *claim, double wanted)
{
    if (wanted > claim->bytes)
        raise_claim(claim, wanted);
    else
        claim->bytes = wanted;
    post(claim, claim->bytes);
    if (claim->watch)
        claim->watch->bytes = claim->bytes;
}

double budget_claimed(const struct claim *claim)
{
    return claim->bytes;
}

double budget_floor(const struct claim *claim)
{
    const bool sized = claim->capacities.items[0].kind == CAPACITY_FILE_SYSTEM;
    return sized ? floor_of(claim, 0) : 0;
}

double budget_default_memory(void)
{
    struct capacities memory = {0};
    capacities_add_memory(&memory);
    return scarcest(&memory)->free_bytes * memory_shares.usual;
}

static int check_memory(const struct capacities *memory, double bytes, const char *what,
                        struct error *error)
{
    const struct capacity *capacity = scarcest(memory);
    if (bytes <= most_of(capacity))
        return 0;
    char *left = capacity_describe(capacity, capacity->free_bytes);
    error_set(
        error, ERROR_REFUSED,
        "%s need %s, more than a quarter of %s, and could get another process killed. Use smaller "
        "blocks or fewer in flight, or run where there is more memory.",
        what, format_size(bytes).text, left);
    free(left);
    return -1;
}

int budget_check_memory(double bytes, const char *what, struct error *error)
{
    struct capacities memory = {0};
    capacities_add_memory(&memory);
    return check_memory(&memory, bytes, what, error);
}

struct claim *budget_claim_memory(double bytes, struct error *error)
{
    struct capacities memory = {0};
    capacities_add_memory(&memory);
    if (check_memory(&memory, bytes, "the workers", error) < 0) {
        error->kind = ERROR_NO_ROOM;
        return NULL;
    }
    struct claim *claim = claim_new(&memory, bytes);
    const bool negligible = bytes < scarcest(&memory)->free_bytes * NEGLIGIBLE_MEMORY_SHARE;
    return negligible ? claim : settle(claim, bytes, bytes, error);
}

void budget_release(struct claim *claim)
{
    if (!claim)
        return;
    struct claim **link = &claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    if (claim->watcher > 0)
        child_end(claim->watcher);
    if (claim->watch)
        munmap(claim->watch, sizeof *claim->watch);
    withdraw(claim);
    free(claim);
}

bool budget_alarm(struct error *error)
{
    for (const struct claim *claim = claims; claim; claim = claim->next) {
        if (!claim->watch || !claim->watch->alarm)
            continue;
        const size_t i = claim->watch->alarm - 1;
        const struct capacity *capacity = &claim->capacities.items[i];
        char *was = capacity_describe(capacity, claim->first_free_bytes[i]);
        error_set(
            error, ERROR_NO_ROOM,
            "%s fell to %s, so ioceil gave back what it held. Run it again when there is more "
            "room.",
            was, format_size(claim->watch->free_bytes[i]).text);
        free(was);
        return true;
    }
    return false;
}
