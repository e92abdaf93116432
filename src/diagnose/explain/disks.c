// Which disk figure applies to a run: the right place, the right direction and the nearest shape.
#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/thresholds.h"
#include "model/disk_detail.h"
#include "model/mount_path.h"
#include "model/source.h"

#include <string.h>

struct need {
    bool writing;
    double bytes_per_second;
    struct access_shape shape;
    const char *place; // where the data lives, if that is known
    bool remote;       // it only sends or receives the data, so the disk is the far end's
};

// The mount of a path on that host, if the result describes the host.
static const char *mount_of(const struct result *result, const char *host, const char *path)
{
    const char *found = NULL;
    FOR_EACH (machine, result->machines) {
        const struct mount *mount =
            host && text_equal(machine->host, host) ? mount_holding(machine, path) : NULL;
        if (mount && (!found || strlen(mount->path) > strlen(found)))
            found = mount->path;
    }
    return found;
}

// Its mount, or else its directory: other tools name the file that they used.
static char *place_of(const struct result *result, const struct measurement *disk)
{
    const char *target = disk->target;
    const char *mount =
        disk->disk && disk->disk->mount ? disk->disk->mount : mount_of(result, disk->host, target);
    if (!target || (mount && !text_starts(target, "/dev/")))
        return text_copy(mount);
    const char *slash = strrchr(target, '/');
    if (!disk->source || disk->source->in_directory || text_starts(target, "/dev/"))
        return text_copy(target);
    // A bare name, or one in a variable's directory, shows no place.
    if (!slash || *target == '$' || text_starts(target, "./"))
        return NULL;
    return text_copy_part(target, slash == target ? 1 : (size_t)(slash - target));
}

static bool serves(const struct measurement *disk, const struct need *need)
{
    const enum direction other = need->writing ? DIRECTION_READ : DIRECTION_WRITE;
    if (disk->direction == other || (disk->direction == DIRECTION_MIXED && !disk->ingest))
        return false;
    return !test_is_random(test_of(disk)) ||
           (need->shape.random && shape_is_like(need->shape, disk));
}

static bool may_be_cached(const struct measurement *disk)
{
    return disk->source && disk->source->cached;
}

static bool suits_better(const struct measurement *disk, const struct measurement *rival,
                         const struct need *need)
{
    if (may_be_cached(disk) != may_be_cached(rival))
        return may_be_cached(rival);
    if (shape_is_like(need->shape, disk) != shape_is_like(need->shape, rival))
        return shape_is_like(need->shape, disk);
    return disk->bytes_per_second > rival->bytes_per_second;
}

// The best figure for one place on one host.
struct candidate {
    const struct measurement *disk;
    char *place;
};

struct candidate_list {
    struct candidate *items;
    size_t count;
};

static struct candidate_list list_candidates(const struct result *result,
                                             const struct measurement_set *disks,
                                             const struct need *need)
{
    bool typed = false;
    FOR_EACH (disk, *disks)
        typed |= test_of(disk) == TEST_GIVEN;
    struct candidate_list list = {0};
    FOR_EACH (disk, *disks) {
        if (!serves(disk, need) || (typed && test_of(disk) != TEST_GIVEN))
            continue;
        char *place = place_of(result, disk);
        size_t i = 0;
        while (i < list.count && !(text_equal(list.items[i].place, place) &&
                                   text_equal(list.items[i].disk->host, disk->host)))
            i++;
        if (i == list.count) {
            LIST_PUSH(list, {disk, place});
            continue;
        }
        free(place);
        if (suits_better(disk, list.items[i].disk, need))
            list.items[i].disk = disk;
    }
    return list;
}

static void free_candidates(struct candidate_list *list)
{
    FOR_EACH (candidate, *list)
        free(candidate.place);
    free(list->items);
}

static int closeness(const struct run *run, const struct candidate *candidate,
                     const struct need *need)
{
    const char *host = candidate->disk->host;
    const char *place = candidate->place;
    const bool other_host = host && run->figures->host && !text_equal(host, run->figures->host);
    if (run->recording && !need->remote && other_host)
        return -1;
    if (!need->place || !place)
        return 0;
    if (text_equal(need->place, candidate->disk->target))
        return (int)strlen(need->place) + 2;
    const char *mount = mount_of(run->result, host ? host : run->figures->host, need->place);
    if (mount && place[0] == '/' && !text_starts(place, "/dev/"))
        return text_equal(mount, mount_of(run->result, host ? host : run->figures->host, place))
                   ? 1
                   : -1;
    if (path_below(need->place, place) ||
        (strlen(need->place) > 1 && path_below(place, need->place)))
        return (int)MIN(strlen(place), strlen(need->place));
    return place[0] == '/' && need->place[0] == '/' && !text_starts(place, "/dev/") ? -1 : 0;
}

int disk_closeness(const struct run *run, const struct measurement *disk)
{
    const char *target = run->figures->target;
    const struct candidate candidate = {disk, place_of(run->result, disk)};
    const struct need need = {.place = target && !strstr(target, "://") ? target : NULL};
    const int match = closeness(run, &candidate, &need);
    free(candidate.place);
    return match;
}

static struct bound *add_disk_bound(struct run *run, const struct candidate *candidate,
                                    const struct need *need)
{
    const struct measurement *disk = candidate->disk;
    const uint64_t measured_nodes = MAX(disk->nodes, 1);
    // What a watched run stores itself is one node's part, copies and all.
    const bool whole = !run->recording || need->remote;
    const uint64_t nodes = !whole ? 1 : run->figures->nodes ? run->figures->nodes : measured_nodes;
    const double copies = whole && need->writing ? (double)MAX(run->figures->replicas, 1) : 1;
    struct bound *bound = bound_from(run, disk, CAUSE_DISK, need->bytes_per_second,
                                     (double)nodes / (double)measured_nodes, copies);
    bound->direction = need->writing ? DIRECTION_WRITE : DIRECTION_READ;
    bound->name =
        text_format("disk%s%s%s", candidate->place ? " " : "",
                    candidate->place ? candidate->place : "", need->writing ? "" : " (reads)");
    if (need->place && disk->source && closeness(run, candidate, need) == 0)
        bound_doubt(bound, "not known to be where the data is");
    if (need->remote)
        bound_doubt(bound, "if the far end uses it for this data");
    return bound;
}

// Where the data's place is not known the fastest disk counts, which never blames a disk wrongly.
static bool bound_by_need(struct run *run, const struct measurement_set *disks,
                          const struct need *need)
{
    struct candidate_list list = list_candidates(run->result, disks, need);
    const struct candidate *chosen = NULL;
    int best = -1;
    for (size_t i = 0; i < list.count; i++) {
        const struct candidate *candidate = &list.items[i];
        const int match = closeness(run, candidate, need);
        if (match > best || (chosen && match == best &&
                             candidate->disk->bytes_per_second > chosen->disk->bytes_per_second)) {
            chosen = candidate;
            best = match;
        }
    }
    for (size_t i = 0; i < list.count; i++)
        if (&list.items[i] == chosen || (best == 0 && closeness(run, &list.items[i], need) == 0))
            add_disk_bound(run, &list.items[i], need)->alternative = &list.items[i] != chosen;
    if ((!chosen || (best == 0 && chosen->disk->source)) && list.count > 0 && need->place)
        run_evidence(run, "The data is on %s, and no disk figure is for that place.", need->place);
    if (chosen && may_be_cached(chosen->disk) &&
        !reaches(need->bytes_per_second / chosen->disk->bytes_per_second, LIKELY_SHARE))
        run_evidence(run, "The disk may be slower than that figure, so it is not ruled out.");
    const bool any = list.count > 0;
    free_candidates(&list);
    return any;
}

static void bound_watched(struct run *run, const struct measurement_set *disks)
{
    const struct recording *recording = run->recording;

    const bool uploads = run->figures->direction == DIRECTION_SEND &&
                         !recorded_flow_matters(recording, recording->write_bytes);
    for (int writing = 1; writing >= 0; writing--) {
        const double bytes = writing ? recording->write_bytes : recorded_read_bytes(recording);
        const struct mount_use *mount = recording_main_mount(recording, writing);
        struct need need = {
            .writing = writing,
            .bytes_per_second =
                (writing ? recorded_stored_bytes(recording) : bytes) / recording->seconds,
            .shape = recorded_shape(recording, writing),
            .place = mount ? mount->path : NULL,
        };
        if (writing && uploads)
            need = (struct need){true, recorded_busier_link_bytes(recording) / recording->seconds,
                                 .remote = true};
        if (run->figures->target &&
            (need.remote ||
             run->figures->direction == (writing ? DIRECTION_WRITE : DIRECTION_READ)))
            need.place = run->figures->target;
        if (need.remote || recorded_flow_matters(recording, bytes))
            bound_by_need(run, disks, &need);
    }
}

void bound_by_disks(struct run *run, const struct measurement_set *disks)
{
    if (run->recording) {
        bound_watched(run, disks);
        return;
    }
    const struct measurement *figures = run->figures;
    const bool by_url = figures->target && strstr(figures->target, "://");
    struct need need = {
        .writing = figures->direction != DIRECTION_READ,
        .bytes_per_second = run->gap->bytes_per_second,
        .place = by_url ? NULL : figures->target,
    };
    if (!known(need.bytes_per_second) || bound_by_need(run, disks, &need) || figures->direction)
        return;
    need.writing = false;
    bound_by_need(run, disks, &need);
}

void note_faster_mount(struct result *result, const struct measurement_set *disks)
{
    struct candidate_list list = list_candidates(result, disks, &(struct need){.writing = true});
    const struct candidate *fastest = NULL;
    const struct candidate *slowest = NULL;
    for (const struct candidate *at = list.items; at && at < list.items + list.count; at++) {
        if (!at->place || (at->disk->source && at->disk->source->copied) ||
            !text_equal(at->disk->host, list.items[0].disk->host))
            continue;
        if (!fastest || at->disk->bytes_per_second > fastest->disk->bytes_per_second)
            fastest = at;
        if (!slowest || at->disk->bytes_per_second < slowest->disk->bytes_per_second)
            slowest = at;
    }
    const double factor =
        fastest && slowest ? fastest->disk->bytes_per_second / slowest->disk->bytes_per_second : 1;
    if (fastest && slowest && factor >= FASTER_MOUNT_FACTOR &&
        may_be_cached(fastest->disk) <= may_be_cached(slowest->disk) &&
        !result_find(result, "faster-mount", NULL)) {
        char *advice = text_format("Keep the data on %s.", fastest->place);
        struct finding *finding =
            result_note(result, SEVERITY_WARNING, "faster-mount", slowest->place, advice,
                        "%s writes %s times faster than %s.", fastest->place,
                        format_number(factor).text, slowest->place);
        finding_cite(finding, fastest->disk);
        finding_cite(finding, slowest->disk);
        free(advice);
    }
    free_candidates(&list);
}
