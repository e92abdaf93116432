// Whether a sync reaches storage. A commit figure means something only where it does.
#include "diagnose/check/soundness_rules.h"
#include "diagnose/rule.h"

#include "base/text.h"

// Syncs arrive if this share of them was counted. A counter can lag one by a moment.
#define ARRIVING_SYNC_SHARE 0.9
// They are dropped below this share. A neighbour's flushes seldom coincide with so many.
#define DROPPED_SYNC_SHARE 0.5

struct flush_facts {
    const struct examination *exam;
    const struct sync_trial *trial;
    bool needs_flush; // a disk has a volatile cache; otherwise the write itself is enough
    double arrived;
    const char *option; // that turns flushes off
};

static bool needs_flushes(const struct examination *exam)
{
    FOR_EACH (name, exam->mount->disks) {
        const struct block_device *disk = device_find(&exam->machine->devices, name);
        if (!disk || !text_equal(disk->write_cache, "write through"))
            return true;
    }
    return false;
}

// `option` is the one to remove, or NULL.
PRINTF_LIKE(3)
static bool fail_flush(const struct flush_facts *facts, const char *option, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = text_vformat(format, arguments);
    va_end(arguments);
    char *advice = option ? text_format("Mount it without %s.", option)
                   : mount_is_fuse(facts->exam->mount)
                       ? text_copy("Keep data that must last on a mount without FUSE.")
                       : text_copy("Look for a setting that turns barriers or syncs off, in the "
                                   "mount and in each layer below it.");
    soundness_note(facts->exam, ADD_LINE(facts->exam, CHECK_FAIL, "%s", detail), "no-flush", advice,
                   "can lose synced data in a power cut: %s.", detail);
    free(detail);
    free(advice);
    return true;
}

static bool in_memory(struct flush_facts *facts)
{
    return facts->exam->mount->memory_backed &&
           ADD_LINE(facts->exam, CHECK_FAIL, "there is no disk for a sync to reach");
}

static bool known_to_drop(struct flush_facts *facts)
{
    const struct mount *mount = facts->exam->mount;
    if (!mount->drops_syncs)
        return false;
    if (text_equal(mount->type, "fuse.rclone"))
        return fail_flush(facts, NULL,
                          "rclone ignores syncs, and stores a file only once it is closed");
    return fail_flush(facts, mount->drops_syncs, "it is mounted with %s", mount->drops_syncs);
}

static bool untried(struct flush_facts *facts)
{
    return !(facts->trial->syncs > 0) && ADD_LINE(facts->exam, CHECK_CANNOT_TELL, "not tried");
}

static bool counted_too_few(struct flush_facts *facts)
{
    return facts->arrived < facts->trial->syncs * DROPPED_SYNC_SHARE &&
           fail_flush(facts, facts->option, "%.0f of %.0f syncs reached the %s as a %s",
                      facts->arrived, facts->trial->syncs,
                      facts->exam->mount->network ? "server" : "disk",
                      facts->needs_flush ? "flush" : "write");
}

// Whatever was counted came from another user of the disk.
static bool barriers_off(struct flush_facts *facts)
{
    return facts->option &&
           fail_flush(facts, facts->option, "it is mounted with %s", facts->option);
}

static bool not_implemented(struct flush_facts *facts)
{
    return facts->trial->unsent_syncs >= facts->trial->syncs * ARRIVING_SYNC_SHARE &&
           fail_flush(facts, NULL, "its FUSE program has no fsync, or has it turned off");
}

static bool uncounted(struct flush_facts *facts)
{
    return !known(facts->arrived) && ADD_LINE(facts->exam, CHECK_CANNOT_TELL,
                                              "syncs succeed, but no counter shows where they go");
}

static bool counted(struct flush_facts *facts)
{
    const bool network = facts->exam->mount->network;
    const bool all = facts->arrived >= facts->trial->syncs * ARRIVING_SYNC_SHARE;
    facts->exam->checklist->syncs_reach_storage = all;
    return ADD_LINE(facts->exam, all ? CHECK_PASS : CHECK_CANNOT_TELL,
                    "%.0f of %.0f syncs reached the %s", facts->arrived, facts->trial->syncs,
                    network              ? "server"
                    : facts->needs_flush ? "disk as a flush"
                                         : "disk, which writes through and needs no flush");
}

void soundness_judge_flush(const struct examination *exam)
{
    static const char *const skip_flushes[] = {"nobarrier", "barrier=0", "fsync_mode=nobarrier",
                                               NULL};
    static RULES_OF(struct flush_facts) rules[] = {
        {"memory", in_memory},          {"known-to-drop", known_to_drop},
        {"untried", untried},           {"too-few", counted_too_few},
        {"barriers-off", barriers_off}, {"not-implemented", not_implemented},
        {"uncounted", uncounted},       {"counted", counted},
    };
    const struct sync_trial *trial = &exam->trials->sync;
    const bool cached = needs_flushes(exam);
    struct flush_facts facts = {exam, trial, cached,
                                cached ? trial->flushed_syncs : trial->written_syncs,
                                cached ? soundness_option(exam->mount, skip_flushes) : NULL};
    (void)FIRST_RULE(rules, &facts);
}
