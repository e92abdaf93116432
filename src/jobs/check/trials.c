#include "jobs/check/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "diagnose/check/check.h"
#include "jobs/check/trial.h"
#include "process/helper.h"
#include "run/budget.h"
#include "run/scratch.h"
#include "run/shortage.h"
#include "run/workdir.h"
#include "topo/volume.h"

#include <errno.h>

#define STALL_SECONDS 5.0
#define TIDYING_SECONDS 2.0
#define MIN_FREE_BYTES (4 * MIB)
#define MIN_FREE_INODES 8
#define MIN_CLAIM_BYTES MIB
#define MAX_CLAIM_BYTES (64 * MIB) // a trial writes half of it

// What a helper call gets, and what comes back.
struct trip {
    mount_trial *trial;
    struct trial_site site;
    const char *target;
    struct mount_trials trials;
    int error_number;
    struct room room;
};

static int look_at_directory(void *data, struct error *error)
{
    struct trip *trip = data;
    return trial_space(trip->target, &trip->trials.space, error);
}

static int look_at_room(void *data, struct error *error)
{
    struct trip *trip = data;
    return budget_look(trip->target, &trip->room, error);
}

static int run_trial(void *data, struct error *error)
{
    struct trip *trip = data;
    trip->site.buffer = aligned_alloc(TRIAL_BUFFER_BYTES, TRIAL_BUFFER_BYTES);
    const bool direct = trip->trial == trial_readback || trip->trial == trial_direct;
    trip->site.fd = scratch_open(trip->target, direct, error);
    if (trip->site.fd < 0 && errno == SCRATCH_NEEDS_NAME && trip->site.directory)
        trip->site.fd = scratch_open_named(trip->site.directory, error);
    const int status = trip->site.fd < 0 ? -1 : trip->trial(&trip->site, &trip->trials, error);
    trip->error_number = errno;
    if (status < 0 && is_own_limit(errno))
        error_set_limit(error, errno, "cannot use a scratch file");
    return status;
}

static void give_up(struct checklist *checklist, enum helper_end end, const char *activity,
                    const struct error *error, struct result *result)
{
    const char *target = checklist->target;
    checklist->unfinished = true;
    result->complete = false;
    if (interrupt_signal() || shortage_note(result, target, activity, error))
        return;
    if (end == HELPER_STALLED)
        result_note(result, SEVERITY_FAILURE, "stalled", target,
                    "Look in `dmesg`, and at the disk or the server behind the mount.",
                    "%s stalled while %s: %s.", target, activity, error->message);
    else
        result_note(result, SEVERITY_FAILURE, "io-error", target,
                    "Look in `dmesg`, and keep no data there until the cause is found.",
                    "%s gave an error while %s: %s.", target, activity, error->message);
}

int check_trials_locate(struct checklist *checklist, struct result *result, struct error *error)
{
    struct trip trip = {.target = checklist->target, .trials = checklist->trials};
    const enum helper_end end = helper_call(
        &(struct helper_call){look_at_directory, &trip, sizeof trip, STALL_SECONDS}, error);
    if (end == HELPER_STALLED) {
        give_up(checklist, end, "reporting its free space", error, result);
        return 0;
    }
    if (end != HELPER_DONE || !(checklist->mount = volume_of(checklist->target, error)))
        return -1;
    struct space_trial *space = &checklist->trials.space;
    *space = trip.trials.space;
    space->full = !space->read_only &&
                  (space->free_bytes < MIN_FREE_BYTES || space->free_inodes < MIN_FREE_INODES);
    if (space->closed && soundness_worth_trying(checklist))
        return REFUSE(
            error,
            "cannot check %s: permission denied, as this user may not create files there. "
            "Run as the user that will own the data, or name a directory that is yours.",
            checklist->target);
    return 0;
}

// The read-back writes for that long and then reads; the others are mostly over at once.
double check_trials_seconds(double seconds)
{
    return 3 * seconds;
}

// A store of whole objects, such as rclone without its cache, takes each file in one pass.
static bool refuses_overwrite(const struct mount *mount, int error_number)
{
    return mount_is_fuse(mount) && (error_number == ESPIPE || error_number == EOPNOTSUPP ||
                                    error_number == EPERM || error_number == ENOSYS);
}

static bool try_with_names(struct checklist *checklist, mount_trial *trial, const char *activity,
                           struct trial_site site, struct result *result);

// False if the mount is in no state for more.
static bool try_one(struct checklist *checklist, mount_trial *trial, const char *activity,
                    struct trial_site site, struct result *result)
{
    progress_activity("%s: %s", checklist->target, activity);
    struct trip trip = {trial, site, checklist->target, checklist->trials};
    struct error error;
    const double patience = STALL_SECONDS + check_trials_seconds(site.seconds);
    const enum helper_end end =
        helper_call(&(struct helper_call){run_trial, &trip, sizeof trip, patience}, &error);
    checklist->trials = trip.trials;
    if (end == HELPER_FAILED && trip.error_number == SCRATCH_NEEDS_NAME && !site.directory)
        return try_with_names(checklist, trial, activity, site, result);
    if (end == HELPER_FAILED && (trip.error_number == ENOSPC || trip.error_number == EDQUOT))
        checklist->trials.space.full = true;
    else if (end == HELPER_FAILED && refuses_overwrite(checklist->mount, trip.error_number))
        checklist->trials.operations.overwrite =
            (struct attempt){ATTEMPT_REFUSED, trip.error_number};
    else if (end != HELPER_DONE || interrupt_signal())
        give_up(checklist, end, activity, &error, result);
    return end == HELPER_DONE && !checklist->unfinished;
}

static bool try_with_names(struct checklist *checklist, mount_trial *trial, const char *activity,
                           struct trial_site site, struct result *result)
{
    struct workdir workdir;
    struct error error;
    if (workdir_make(&workdir, checklist->target, &error) < 0) {
        give_up(checklist, HELPER_FAILED, activity, &error, result);
        return false;
    }
    site.directory = workdir.path;
    const bool done = try_one(checklist, trial, activity, site, result);
    workdir_remove(&workdir, TIDYING_SECONDS);
    return done;
}

static void try_all(struct checklist *checklist, struct trial_site site, struct result *result)
{
    static const struct {
        mount_trial *trial;
        const char *activity;
    } trials[] = {
        {trial_readback, "writing and reading back"},
        {trial_direct, "trying direct I/O"},
        {trial_sync, "trying syncs"},
        {trial_compression, "looking for compression"},
    };
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        if (!try_one(checklist, trials[i].trial, trials[i].activity, site, result))
            return;
    try_with_names(checklist, trial_operations, "trying renames and locks", site, result);
}

void check_trials_run(struct checklist *checklist, double seconds, struct result *result)
{
    struct trip trip = {.target = checklist->target};
    struct error error;
    const enum helper_end end =
        helper_call(&(struct helper_call){look_at_room, &trip, sizeof trip, STALL_SECONDS}, &error);
    const double wanted = fmin(trip.room.usual_bytes, MAX_CLAIM_BYTES);
    struct claim *claim =
        end == HELPER_DONE ? budget_claim_space(&trip.room, MIN_CLAIM_BYTES, wanted, &error) : NULL;
    if (claim)
        try_all(checklist,
                (struct trial_site){.mount = checklist->mount,
                                    .room_bytes = budget_claimed(claim) / trip.room.cost,
                                    .seconds = seconds},
                result);
    else
        give_up(checklist, end, "finding room for scratch files", &error, result);
    budget_release(claim);
}
