// The directories that `survey --all` measures.
#include "jobs/survey/job.h"

#include "base/text.h"
#include "process/helper.h"
#include "run/budget.h"
#include "run/scratch.h"
#include "topo/volume.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LOOKING_SECONDS 3
#define MAX_ENTRIES 200

struct hunt {
    const struct mount *mount;
    char found[PATH_MAX];
};

// Bind mounts and subvolumes share a device.
static const char *identity(const struct mount *mount)
{
    return mount->device ? mount->device : mount->path;
}

static bool try_directory(struct hunt *hunt, const char *directory, struct error *error)
{
    struct room room;
    struct mount *mount = directory ? volume_of(directory, error) : NULL;
    const bool there = mount && text_equal(identity(mount), identity(hunt->mount));
    schema_free(&mount_schema, mount);
    const int fd = there ? scratch_open(directory, false, error) : -1;
    if (fd >= 0)
        close(fd);
    else if (!there || errno != SCRATCH_NEEDS_NAME)
        return false;
    return budget_look(directory, &room, error) == 0 && realpath(directory, hunt->found);
}

static bool try_subdirectories(struct hunt *hunt)
{
    DIR *top = opendir(hunt->mount->path);
    bool found = false;
    const struct dirent *entry;
    for (int seen = 0; top && !found && seen < MAX_ENTRIES && (entry = readdir(top)); seen++) {
        if (entry->d_name[0] == '.' || (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN))
            continue;
        char *path = text_format("%s/%s", hunt->mount->path, entry->d_name);
        found = try_directory(hunt, path, &(struct error){0});
        free(path);
    }
    if (top)
        closedir(top);
    return found;
}

static int hunt_call(void *data, struct error *error)
{
    struct hunt *hunt = data;
    const char *const usual[] = {".", getenv("HOME"), "/var/tmp", "/tmp"};
    error_set(error, ERROR_REFUSED, "another mount hides it.");
    if (try_directory(hunt, hunt->mount->path, error))
        return 0;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (try_directory(hunt, usual[i], &(struct error){0}))
            return 0;
    return try_subdirectories(hunt) ? 0 : -1;
}

// FUSE over another mount has that mount's device, but not its speed.
static bool is_relayed(const struct mount *mount)
{
    return mount_is_fuse(mount) && !text_starts(mount->type, "fuseblk");
}

static void consider(const struct mount *mount, struct text_list *directories,
                     struct result *result)
{
    struct hunt hunt = {.mount = mount};
    struct error error;
    if (mount->read_only)
        error_set(&error, ERROR_REFUSED, "it is mounted read-only.");
    else if (mount->network || is_relayed(mount) ||
             (!mount->device && !text_equal(mount->type, "overlay") &&
              !text_equal(mount->type, "zfs")))
        error_set(&error, ERROR_REFUSED, "it is %s, not a partition. Name it to measure it.",
                  mount->type);
    else if (helper_call(&(struct helper_call){hunt_call, &hunt, sizeof hunt, LOOKING_SECONDS},
                         &error) == HELPER_DONE)
        text_list_add(directories, hunt.found);
    if (!hunt.found[0])
        result_note(result, SEVERITY_INFO, "skipped", mount->path, NULL, "Skipped %s: %s",
                    mount->path, error.message);
}

void survey_find_mounts(struct text_list *directories, struct result *result)
{
    struct text_list covered = {0};
    FOR_EACH (directory, *directories) {
        struct mount *mount = volume_of(directory, &(struct error){0});
        if (mount && identity(mount))
            text_list_add(&covered, identity(mount));
        schema_free(&mount_schema, mount);
    }
    struct mount_list mounts = {0};
    struct text_list in_memory = {0};
    volume_list(&mounts);
    FOR_EACH (mount, mounts) {
        if (text_list_has(&covered, identity(mount)))
            continue;
        const size_t before = directories->count;
        if (mount->memory_backed)
            text_list_add(&in_memory, mount->path);
        else
            consider(mount, directories, result);
        if (directories->count > before)
            text_list_add(&covered, identity(mount));
    }
    char *names = text_join(&in_memory, ", ");
    if (in_memory.count)
        result_note(result, SEVERITY_INFO, "skipped", NULL, NULL,
                    "Skipped as they are in memory: %s.", names);
    free(names);
    text_list_free(&in_memory);
    text_list_free(&covered);
    schema_free_list(&mount_schema, &mounts);
}
