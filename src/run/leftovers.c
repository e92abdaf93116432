#include "run/leftovers.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "process/helper.h"
#include "run/scratch_directory.h"
#include "topo/volume.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTING_SECONDS 0.5 // a directory of millions is not read to its end
#define LOOKING_SECONDS 1.0
#define JUDGING_SECONDS 5.0
#define REMOVING_SECONDS 60.0
#define MARKING_SECONDS 60 // a live run marks its directory, or unlinks its file, well within this
#define MAX_NAMED 5

struct listing {
    const char *directory;
    struct blob names; // each with a slash after it
};

static int list_call(void *data, struct error *error)
{
    (void)error;
    struct listing *listing = data;
    const uint64_t start_ns = clock_ns();
    DIR *entries = opendir(listing->directory);
    char *names = NULL;
    for (const struct dirent *entry;
         entries && seconds_since(start_ns) < LISTING_SECONDS && (entry = readdir(entries));)
        if (text_starts(entry->d_name, SCRATCH_PREFIX) &&
            strlen(entry->d_name) == strlen(SCRATCH_PREFIX "XXXXXX"))
            text_append(&names, "%s/", entry->d_name);
    if (entries)
        closedir(entries);
    listing->names = (struct blob){names, names ? strlen(names) : 0};
    return 0;
}

struct leftover {
    const char *path;
    enum ownership owner;
    bool removed;
    double bytes;
};

static bool holds_nothing(const char *path, const struct stat *status)
{
    DIR *entries = opendir(path);
    if (!entries)
        return S_ISREG(status->st_mode) && status->st_size == 0;
    const struct dirent *entry;
    while ((entry = readdir(entries)) && text_is_any(entry->d_name, ".|..|" SCRATCH_MARK))
        continue;
    closedir(entries);
    return !entry;
}

static int judge_call(void *data, struct error *error)
{
    struct leftover *leftover = data;
    struct stat status;
    if (lstat(leftover->path, &status) < 0) {
        leftover->owner = OWNER_ALIVE; // and has just removed it
        return 0;
    }
    if (S_ISDIR(status.st_mode))
        leftover->owner = scratch_directory_owner(leftover->path, volume_of(leftover->path, error));
    if (leftover->owner == OWNER_UNKNOWN && time(NULL) - status.st_mtime < MARKING_SECONDS &&
        holds_nothing(leftover->path, &status))
        leftover->owner = OWNER_ALIVE;
    return 0;
}

static int remove_call(void *data, struct error *error)
{
    (void)error;
    struct leftover *leftover = data;
    leftover->removed = scratch_directory_remove(leftover->path, &leftover->bytes);
    return 0;
}

static bool call(helper_function *run, struct leftover *leftover, double seconds)
{
    const struct helper_call helper = {run, leftover, sizeof *leftover, seconds};
    return helper_call(&helper, &(struct error){0}) == HELPER_DONE;
}

// Frees the list.
static char *name_some(struct text_list *paths)
{
    char *text = text_join(&(struct text_list){paths->items, MIN(paths->count, MAX_NAMED)}, ", ");
    if (paths->count > MAX_NAMED)
        text_append(&text, " and %zu more", paths->count - MAX_NAMED);
    text_list_free(paths);
    return text;
}

static void deal_with(const struct text_list *paths, const char *directory, bool dry_run,
                      struct result *result)
{
    struct text_list dead = {0};
    struct text_list kept = {0};
    double bytes = 0;
    bool answering = true;
    FOR_EACH (path, *paths) {
        struct leftover leftover = {.path = path};
        answering = answering && call(judge_call, &leftover, JUDGING_SECONDS);
        if (leftover.owner == OWNER_DEAD && !dry_run) {
            progress_activity("removing %s, which a killed run left", path);
            answering = call(remove_call, &leftover, REMOVING_SECONDS);
        }
        bytes += leftover.bytes;
        if (leftover.owner != OWNER_ALIVE)
            text_list_add(leftover.removed || (dry_run && leftover.owner == OWNER_DEAD) ? &dead
                                                                                        : &kept,
                          path);
    }
    char *names = dead.count ? name_some(&dead) : NULL;
    if (names && dry_run)
        result_note(result, SEVERITY_INFO, "leftovers", directory, NULL,
                    "A real run would remove what a killed run left: %s.", names);
    else if (names)
        result_note(result, SEVERITY_INFO, "leftovers", directory, NULL,
                    "Removed %s that a killed run left: %s.", format_size(bytes).text, names);
    free(names);
    names = kept.count ? name_some(&kept) : NULL;
    if (names)
        result_note(result, SEVERITY_WARNING, "leftovers", directory,
                    "If no ioceil is running there, on any host, look inside and delete them.",
                    "These look like the scratch of a killed run, but could not be proved so or "
                    "could not be removed: %s.",
                    names);
    free(names);
}

void leftovers_sweep(const char *directory, bool dry_run, struct result *result)
{
    static struct text_list swept;
    if (!directory || text_list_has(&swept, directory))
        return;
    text_list_add(&swept, directory);
    struct listing listing = {directory};
    const struct helper_call look = {list_call, &listing, 0, LOOKING_SECONDS,
                                     .blob = &listing.names};
    if (helper_call(&look, &(struct error){0}) != HELPER_DONE || !listing.names.bytes)
        return;
    struct text_list names = {0};
    struct text_list paths = {0};
    text_split(listing.names.bytes, "/", &names);
    FOR_EACH (name, names)
        LIST_PUSH(paths, text_format("%s/%s", directory, name));
    deal_with(&paths, directory, dry_run, result);
    text_list_free(&paths);
    text_list_free(&names);
    free(listing.names.bytes);
}
