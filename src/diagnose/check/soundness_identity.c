// What a mount is, from the mount table, sysfs and statvfs.
#include "diagnose/check/soundness_rules.h"

#include "base/text.h"
#include "model/stack.h"

#define LOW_SHARE 0.05
#define PLENTY_BYTES 100e9 // this much is not low, however large the file system
#define FLASH_PAGE_BYTES 4096.0

static const char *mount_path(const struct examination *exam)
{
    return exam->mount->path ? exam->mount->path : "a mount outside this chroot";
}

static void judge_mount(const struct examination *exam)
{
    const char *type = exam->mount->type ? exam->mount->type : "file system";
    const char *directory = exam->mount->bound_directory;
    const char *volume = exam->mount->device ? exam->mount->device : type;
    if (exam->trials->space.mount_point && directory) {
        soundness_note(
            exam,
            ADD_LINE(exam, CHECK_WARNING, "%s, a bind mount of %s on %s", type, directory, volume),
            "bind-mount", "If it should have a volume of its own, mount that here.",
            "is a bind mount of the directory %s on %s, and shares its space and speed.", directory,
            volume);
    } else if (exam->trials->space.mount_point) {
        ADD_LINE(exam, CHECK_PASS, "%s, mounted here", type);
    } else if (!exam->checklist->expect_mount) {
        ADD_LINE(exam, CHECK_PASS, "%s, a directory of %s", type, mount_path(exam));
    } else {
        soundness_note(
            exam, ADD_LINE(exam, CHECK_FAIL, "nothing is mounted here"), "not-a-mount-point",
            "Mount the volume, and look in /etc/fstab and `dmesg` for why it is missing.",
            "is not a mount point: its files would go to %s (%s).", mount_path(exam), volume);
    }
}

static void judge_storage(const struct examination *exam)
{
    const struct mount *mount = exam->mount;
    char *stack = stack_describe(mount, &exam->machine->devices);
    if (mount->memory_backed)
        soundness_note(exam, ADD_LINE(exam, CHECK_FAIL, "%s", stack), "memory-backed",
                       "Keep data on a disk; `ioceil topo` lists the mounts.",
                       "is in memory (%s), so a restart loses everything in it.",
                       mount->device        ? mount->device
                       : mount->upper_mount ? mount->upper_mount
                                            : mount->type);
    else
        ADD_LINE(exam, mount->device || mount->network ? CHECK_PASS : CHECK_CANNOT_TELL, "%s",
                 stack);
    free(stack);
}

static void judge_writable(const struct examination *exam)
{
    if (!exam->mount->read_only && !exam->trials->space.read_only) {
        ADD_LINE(exam, CHECK_PASS, "mounted read-write");
        return;
    }
    soundness_note(exam, ADD_LINE(exam, CHECK_FAIL, "mounted read-only"), "read-only",
                   "Look in `dmesg` for a disk error that forced this; if there is none, remount "
                   "it with `mount -o remount,rw`.",
                   "is on a read-only mount.");
}

static void judge_sync_option(const struct examination *exam)
{
    if (mount_has_option(exam->mount, "sync"))
        soundness_note(
            exam, ADD_LINE(exam, CHECK_WARNING, "mounted with sync"), "sync-mount",
            "Mount it without sync, unless your software relies on that instead of fsync.",
            "is mounted with sync, so every write waits for storage as a commit does.");
}

static void judge_journal(const struct examination *exam)
{
    if (exam->mount->no_journal)
        soundness_note(
            exam, ADD_LINE(exam, CHECK_WARNING, "the file system has none"), "no-journal",
            "Add one with `tune2fs -O has_journal`, or use ext4 or XFS.",
            "has no journal, so a crash can damage the file system and needs a full fsck.");
}

static void judge_space(const struct examination *exam)
{
    static const char advice[] = "Delete files, or grow the file system.";
    const struct space_trial *space = &exam->trials->space;
    char *room = known(space->total_bytes)
                     ? text_format("%s free of %s", format_bytes(space->free_bytes).text,
                                   format_bytes(space->total_bytes).text)
                     : text_copy("no stated size");
    if (known(space->total_inodes))
        text_append(&room, "; %s inodes free of %s", format_count(space->free_inodes).text,
                    format_count(space->total_inodes).text);
    const bool low = (space->free_bytes < MIN(space->total_bytes * LOW_SHARE, PLENTY_BYTES) ||
                      space->free_inodes < space->total_inodes * LOW_SHARE) &&
                     !space->read_only;
    if (space->full)
        soundness_note(exam, ADD_LINE(exam, CHECK_FAIL, "%s", room), "no-space", advice,
                       "is full, or this user's quota is: %s.", room);
    else if (low)
        soundness_note(exam, ADD_LINE(exam, CHECK_WARNING, "%s", room), "low-space", advice,
                       "is nearly full: %s.", room);
    else
        ADD_LINE(exam, known(space->total_bytes) ? CHECK_PASS : CHECK_CANNOT_TELL, "%s", room);
    free(room);
}

// Flash and most virtual disks work in 4 KiB pages even when they state 512-byte sectors.
static double sector_of(const struct block_device *partition, const struct device_list *devices)
{
    const struct block_device *disk =
        partition->below.count ? device_find(devices, partition->below.items[0]) : NULL;
    return MAX(FLASH_PAGE_BYTES, disk ? (double)disk->physical_sector_bytes : 0);
}

// Appends the devices and everything below them, each once.
static void gather(const struct text_list *names, const struct device_list *all,
                   struct device_list *stack)
{
    FOR_EACH (name, *names) {
        const struct block_device *device = device_find(all, name);
        if (device && !device_find(stack, name)) {
            LIST_PUSH(*stack, (struct block_device *)device);
            gather(&device->below, all, stack);
        }
    }
}

static void judge_alignment(const struct examination *exam)
{
    const struct device_list *devices = &exam->machine->devices;
    struct device_list stack = {0};
    gather(&exam->mount->devices, devices, &stack);
    const struct block_device *partition = NULL;
    const struct block_device *crooked = NULL;
    FOR_EACH (device, stack) {
        if (device->kind == DEVICE_PARTITION && !partition)
            partition = device;
        if (device->misaligned_bytes > 0 ||
            fmod(device->start_bytes, sector_of(device, devices)) > 0)
            crooked = device;
    }
    if (crooked) {
        const double sector = sector_of(crooked, devices);
        const double off = fmod(crooked->start_bytes, sector);
        soundness_note(
            exam,
            ADD_LINE(exam, CHECK_WARNING, "%s starts %.0f bytes off a %s boundary", crooked->name,
                     off > 0 ? off : crooked->misaligned_bytes, format_size(sector).text),
            "misaligned", "Recreate the partition so that it starts at a multiple of 1 MiB.",
            "is on %s, which is not aligned, so a small write can touch two sectors.",
            crooked->name);
    } else if (partition) {
        ADD_LINE(exam, CHECK_PASS, "%s starts at %s", partition->name,
                 format_size(partition->start_bytes).text);
    } else if (stack.count > 0) {
        ADD_LINE(exam, CHECK_PASS, "no partition");
    }
    free(stack.items);
}

static void judge_redundancy(const struct examination *exam)
{
    struct device_list stack = {0};
    gather(&exam->mount->devices, &exam->machine->devices, &stack);
    FOR_EACH (device, stack) {
        if (device->degraded)
            soundness_note(exam, ADD_LINE(exam, CHECK_WARNING, "%s lacks a member", device->name),
                           "degraded-array", "Replace the member; /proc/mdstat names it.",
                           "is on the degraded array %s.", device->name);
        else if (device->raid_level)
            ADD_LINE(exam, CHECK_PASS, "%s has all its members", device->name);
    }
    free(stack.items);
}

static bool is_default_of_smb(const struct mount *mount, const char *option)
{
    return text_equal(option, "soft") &&
           (text_equal(mount->type, "cifs") || text_equal(mount->type, "smb3"));
}

static void judge_network(const struct examination *exam)
{
    static const struct {
        const char *option, *risk;
    } risks[] = {
        {"soft", "a timeout fails a write, which can corrupt files"},
        {"softerr", "a timeout fails a write, which can corrupt files"},
        {"nolock", "locks do not reach the server, so other clients ignore them"},
        {"nobrl", "locks do not reach the server, so other clients ignore them"},
        {"local_lock=all", "locks do not reach the server, so other clients ignore them"},
        {"local_lock=flock", "flock locks do not reach the server"},
        {"local_lock=posix", "fcntl locks do not reach the server"},
        {"nocto", "an open may see stale contents"},
        {"cache=loose", "reads may see stale contents"},
        {"proto=udp", "lost fragments can corrupt data on a fast network"},
    };
    if (!exam->mount->network)
        return;
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(risks); i++)
        if (mount_has_option(exam->mount, risks[i].option) &&
            !is_default_of_smb(exam->mount, risks[i].option))
            text_append(&found, "%s%s (%s)", found ? "; " : "", risks[i].option, risks[i].risk);
    soundness_note(
        exam,
        ADD_LINE(exam, CHECK_WARNING, "%s; the server decides what is durable", exam->mount->type),
        "network-mount", "Check that the server honours syncs, and that your software supports it.",
        "is on a network file system (%s).", exam->mount->type);
    if (found)
        soundness_note(
            exam,
            checklist_add(exam->checklist, exam->group, "options", CHECK_WARNING, "%s", found),
            "risky-mount-option", "Mount it without them.", "has risky options: %s.", found);
    free(found);
}

static void judge_limits(const struct examination *exam)
{
    char *limits = NULL;
    char *advice = NULL;
    FOR_EACH (limit, exam->machine->limits) {
        if (!limit_binds(limit, exam->mount))
            continue;
        char *amount = limit_describe(limit);
        text_append(&limits, "%s%s", limits ? " and " : "", amount);
        text_append(&advice, "%s %s in %s", advice ? " and" : "To go faster, raise", limit->rule,
                    limit->cgroup);
        free(amount);
    }
    text_append(&advice, ".");
    if (limits)
        soundness_note(exam, ADD_LINE(exam, CHECK_WARNING, "a cgroup allows %s", limits),
                       "throttled", advice, "is held by a cgroup to %s.", limits);
    else if (exam->machine->cgroup_version)
        ADD_LINE(exam, CHECK_PASS, "no visible cgroup rule limits its I/O");
    else
        ADD_LINE(exam, CHECK_CANNOT_TELL, "the cgroup files are not mounted here");
    free(limits);
    free(advice);
}

void soundness_judge_identity(struct checklist *checklist, const struct machine *machine,
                              struct result *result)
{
    static const struct soundness_rule rules[] = {
        {GROUP_IS, "mount", judge_mount},         {GROUP_IS, "storage", judge_storage},
        {GROUP_IS, "writable", judge_writable},   {GROUP_IS, "sync", judge_sync_option},
        {GROUP_IS, "journal", judge_journal},     {GROUP_IS, "space", judge_space},
        {GROUP_IS, "alignment", judge_alignment}, {GROUP_IS, "array", judge_redundancy},
        {GROUP_IS, "network", judge_network},     {GROUP_IS, "limits", judge_limits},
    };
    // The rest would describe the parent, which is not the volume that was asked about.
    const bool missing = soundness_mount_missing(checklist);
    soundness_apply(rules, missing ? 1 : COUNT_OF(rules), checklist, machine, result);
}
