// What a mount does and keeps. Trials decide; mount options explain them, and stand in where
// nothing counts.
#include "diagnose/check/soundness_rules.h"

#include "base/text.h"
#include "diagnose/thresholds.h"

#include <string.h>

#define SHRUNK_SHARE 0.5

// Where the mount's counters stand.
static const char *far_end(const struct mount *mount)
{
    return mount->network ? "server" : "device";
}

static bool was_skipped(const struct examination *exam, bool tried)
{
    if (!tried)
        ADD_LINE(exam, CHECK_CANNOT_TELL, "not tried");
    return !tried;
}

static void note_direct_ignored(const struct examination *exam, const char *evidence)
{
    const char *advice = "Expect the page cache to be in the way, or use ext4 or XFS on a disk.";
    if (mount_has_option(exam->mount, "data=journal"))
        advice = "Mount it with data=ordered if your software relies on O_DIRECT.";
    else if (mount_is_fuse(exam->mount) && exam->mount->device)
        advice = "Its FUSE program reads through the page cache; use the mount below it instead.";
    else if (text_equal(exam->mount->type, "btrfs"))
        advice = "Turn checksums off for the directory with `chattr +C`, or use ext4 or XFS.";
    soundness_note(exam, ADD_LINE(exam, CHECK_WARNING, "%s", evidence), "direct-io-ignored", advice,
                   "does not honour direct I/O: %s.", evidence);
}

static void judge_direct(const struct examination *exam)
{
    const struct direct_trial *trial = &exam->trials->direct;
    if (was_skipped(exam, trial->refused || known(trial->bytes)))
        return;
    const double reached = trial->device_read_bytes / trial->bytes;
    if (trial->refused) {
        note_direct_ignored(exam, "O_DIRECT is refused");
    } else if (trial->cached_bytes > 0 || reached < MAJORITY_SHARE) {
        char *evidence = text_copy("O_DIRECT is accepted, but reads come from a cache");
        if (reached < MAJORITY_SHARE)
            text_append(&evidence, " (%s reached the %s)", format_percent(reached).text,
                        far_end(exam->mount));
        note_direct_ignored(exam, evidence);
        free(evidence);
    } else if (exam->mount->ignores_direct) {
        note_direct_ignored(exam, "O_DIRECT is accepted, but this file system caches regardless");
    } else if (trial->writes_use_cache) {
        note_direct_ignored(exam, "reads are direct, but writes go through the page cache");
    } else if (mount_is_nfs(exam->mount) && known(reached)) {
        ADD_LINE(exam, CHECK_PASS, "reaches the server, whose own cache may answer");
    } else if (!known(reached)) {
        ADD_LINE(exam, CHECK_CANNOT_TELL,
                 "%s, but no device counter shows where the data came from",
                 known(trial->cached_bytes) ? "it bypasses the page cache" : "it is accepted");
    } else {
        ADD_LINE(exam, CHECK_PASS, "reaches the device when aligned to %s%s",
                 format_size(trial->alignment_bytes ? (double)trial->alignment_bytes : NAN).text,
                 trial->misaligned_accepted ? "; the rest silently uses the page cache" : "");
    }
}

// The random data is the control: where it does not show in full, the measure is blind.
static double shrunk_to(double bytes, double random_bytes, double plain_bytes)
{
    return random_bytes >= bytes * NEARLY_ALL_SHARE ? plain_bytes / bytes : NAN;
}

static void judge_compression(const struct examination *exam)
{
    static const char *const options[] = {"compress=", "compress-force=", NULL};
    static const char advice[] = "Measure with data like your own, since zeros or text flatter it, "
                                 "or turn compression off.";
    const struct compression_trial *trial = &exam->trials->compression;
    if (exam->mount->memory_backed || was_skipped(exam, known(trial->bytes)))
        return;
    const double on_disk =
        shrunk_to(trial->bytes, trial->random_device_bytes, trial->plain_device_bytes);
    const double share = fmin(
        on_disk, shrunk_to(trial->bytes, trial->random_stored_bytes, trial->plain_stored_bytes));
    const struct check_line *line = NULL;
    if (share < SHRUNK_SHARE)
        line = ADD_LINE(exam, CHECK_WARNING, "%s of text shrank to %s",
                        format_size(trial->bytes).text, format_percent(share).text);
    else if (soundness_option(exam->mount, options))
        line = ADD_LINE(exam, CHECK_WARNING, "its mount options turn compression on");
    else if (known(on_disk))
        ADD_LINE(exam, CHECK_PASS, "none: %s of text reached the disk in full",
                 format_size(trial->bytes).text);
    else
        ADD_LINE(exam, CHECK_CANNOT_TELL, "no disk counter shows how much was written");
    if (line)
        soundness_note(exam, line, "compressing", advice, "compresses data: %s.", line->detail);
}

static void judge_attempt(const struct examination *exam, struct attempt attempt,
                          enum check_outcome otherwise, const char *operation, const char *advice)
{
    if (was_skipped(exam, attempt.end != ATTEMPT_ABSENT))
        return;
    if (attempt.end == ATTEMPT_WORKED) {
        ADD_LINE(exam, CHECK_PASS, "%s works", operation);
        return;
    }
    const struct check_line *line =
        attempt.end == ATTEMPT_REFUSED
            ? ADD_LINE(exam, otherwise, "%s fails: %s", operation, strerror(attempt.error_number))
            : ADD_LINE(exam, otherwise, "%s reports success and has no effect", operation);
    soundness_note(exam, line, "missing-operation", advice, "lacks something: %s.", line->detail);
}

static void judge_overwrite(const struct examination *exam)
{
    if (exam->trials->operations.overwrite.end != ATTEMPT_ABSENT)
        judge_attempt(
            exam, exam->trials->operations.overwrite, CHECK_FAIL, "changing a file in place",
            "It takes whole files only. That suits copies and backups, but not a database.");
}

static void judge_rename(const struct examination *exam)
{
    judge_attempt(exam, exam->trials->operations.rename, CHECK_FAIL, "renaming over a file",
                  "Software replaces files safely that way, so use another file system.");
}

static void judge_directory_sync(const struct examination *exam)
{
    judge_attempt(exam, exam->trials->operations.directory_sync, CHECK_WARNING,
                  "fsync on the directory",
                  "A new file's name may not survive a crash; prefer another file system.");
}

static void judge_locking(const struct examination *exam)
{
    judge_attempt(
        exam, exam->trials->operations.locking, CHECK_FAIL, "locking with fcntl and flock",
        "Two processes could write at once; turn locking on, or use another file system.");
}

static void judge_preallocation(const struct examination *exam)
{
    judge_attempt(exam, exam->trials->operations.preallocation, CHECK_WARNING, "fallocate",
                  "Turn preallocation off in your software, or use ext4 or XFS.");
}

static bool add_damage(char **text, const struct damage *damage, const char *kind)
{
    if (!(damage->blocks > 0))
        return false;
    text_append(text, "%s%.0f block%s %s, the first at offset %.0f", *text ? "; " : "",
                damage->blocks, plural(damage->blocks), kind, damage->first_offset);
    return true;
}

// NULL if there is none.
static char *damage_in_words(const struct readback_trial *trial)
{
    char *text = NULL;
    if (add_damage(&text, &trial->flipped, "with flipped bits"))
        text_append(&text, " (%.0f bit%s)", trial->flipped.bits, plural(trial->flipped.bits));
    add_damage(&text, &trial->stale, "stale, as if never written");
    if (add_damage(&text, &trial->misplaced, "misplaced"))
        text_append(&text, " (it belongs at %.0f)", trial->misplaced.source_offset);
    add_damage(&text, &trial->torn, "only partly written");
    add_damage(&text, &trial->foreign, "holding unrelated data, stale or another writer's");
    return text;
}

static void judge_readback(const struct examination *exam)
{
    const struct readback_trial *trial = &exam->trials->readback;
    const struct label amount = format_bytes(trial->bytes);
    char *damage = damage_in_words(trial);
    if (damage)
        soundness_note(exam, ADD_LINE(exam, CHECK_FAIL, "%s", damage), "data-mismatch",
                       "Keep no data there. Check `dmesg`, the disk's SMART log, its cables and "
                       "controller, and the machine's memory.",
                       "did not return what was written: %s.", damage);
    else if (!known(trial->seconds))
        ADD_LINE(exam, CHECK_CANNOT_TELL, "not finished");
    else if (trial->device_read_bytes >= trial->bytes * NEARLY_ALL_SHARE)
        ADD_LINE(exam, CHECK_PASS, "%s came back intact from the %s", amount.text,
                 far_end(exam->mount));
    else if (!known(trial->device_read_bytes) && trial->cached_bytes == 0)
        ADD_LINE(exam, CHECK_PASS, "%s came back intact, past this machine's page cache",
                 amount.text);
    else
        ADD_LINE(exam, CHECK_CANNOT_TELL, "%s came back intact, but %sfrom a cache", amount.text,
                 trial->cached_bytes > 0 ? "" : "perhaps ");
    free(damage);
}

static void judge_power_cut(const struct examination *exam)
{
    if (!exam->mount->memory_backed)
        ADD_LINE(exam, CHECK_CANNOT_TELL, "none of this proves that data survives a power cut");
}

void soundness_judge_behaviour(struct checklist *checklist, const struct machine *machine,
                               struct result *result)
{
    static const struct soundness_rule rules[] = {
        {GROUP_DOES, "direct-io", judge_direct},
        {GROUP_DOES, "flush", soundness_judge_flush},
        {GROUP_DOES, "compression", judge_compression},
        {GROUP_DOES, "overwrite", judge_overwrite},
        {GROUP_DOES, "rename", judge_rename},
        {GROUP_DOES, "directory-sync", judge_directory_sync},
        {GROUP_DOES, "locking", judge_locking},
        {GROUP_DOES, "preallocation", judge_preallocation},
        {GROUP_KEEPS, "read-back", judge_readback},
        {GROUP_KEEPS, "power-cut", judge_power_cut},
    };
    if (soundness_worth_trying(checklist))
        soundness_apply(rules, COUNT_OF(rules), checklist, machine, result);
}
