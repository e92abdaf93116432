// rsync's summary, or else its progress lines.
#include "import/forms.h"

// The summary's time is whole seconds and a half, which is too coarse for a run shorter than this.
#define WELL_TIMED_SECONDS 10

enum {
    SUMMARY,
    UNDER_WAY,  // the rate of the last few seconds
    FILE_DONE,  // the rate of that file; with --info=progress2, of all so far
    SHARE_DONE, // a file ended short of 100%, so the lines count all files together
    LAST_DONE,  // no files are left
};

static const struct caveat coarse = {CAVEAT_ESTIMATE, "rsync counts its time in whole seconds",
                                     "Run it under `time`, and paste both outputs."};
static const struct caveat one_file = {CAVEAT_ESTIMATE, "it is the rate of rsync's largest file",
                                       "Add -v or --info=progress2 for the whole run's."};
static const struct caveat unfinished = {
    CAVEAT_PARTIAL, "it is rsync's rate over a few seconds, and the end is missing",
    "Copy all the output."};
static const struct caveat files_left = {CAVEAT_PARTIAL, "rsync could not copy some files", NULL};
static const struct caveat dry_run = {CAVEAT_HOLLOW, "it was a dry run of rsync", NULL};
static const struct caveat limited = {CAVEAT_PACED, "rsync was given --bwlimit", NULL};

static const struct form forms[] = {
    {"bytes/sec", "~sent {bytes} received {other_bytes} {rate}", FORM_FIGURE, SUMMARY,
     .decimal = true},
    {"bytes/sec", "wrote {bytes} read {other_bytes} {rate}", FORM_FIGURE, SUMMARY, .decimal = true},
    {"k=0/", "{bytes} {percent}% {rate} ~(xf~k=0/", FORM_FIGURE, LAST_DONE},
    {"(xf", "{bytes} 100% {rate} {}:", FORM_FIGURE, FILE_DONE},
    {"(xf", "{bytes} {percent}% {rate} {}:", FORM_FIGURE, SHARE_DONE},
    {"B/s ", "{bytes} {percent}% {rate} {}:{}:", FORM_FIGURE, UNDER_WAY, &unfinished},
    {"(DRY RUN)", "~total size is", FORM_DETAIL, .caveat = &dry_run},
    {"(code 23)", "rsync error:", FORM_DETAIL, .caveat = &files_left},
    {"(code 24)", "rsync ~:", FORM_DETAIL, .caveat = &files_left},
    {"rsync error:", "rsync error:", FORM_FAILURE},
    {0},
};

// Of the progress lines, the one with the most bytes is the whole run, or else its largest file.
static bool fold(struct form_block *earlier, const struct form_block *later)
{
    const double before = earlier->seen.of[SLOT_BYTES];
    const double now = later->seen.of[SLOT_BYTES];
    const int was = earlier->figure->tag;
    const int is = later->figure->tag;
    if (was == SUMMARY || (was == LAST_DONE && is != SUMMARY && now != before))
        return false;
    // After a whole file, the count starts again unless it is of all files together.
    const bool several = is != SUMMARY && (earlier->caveat == &one_file ||
                                           (was == FILE_DONE && (now <= before || is != was)));
    if (is == SUMMARY || later->failure[0] || !several || (is != UNDER_WAY && now > before))
        *earlier = *later;
    if (several || (was == FILE_DONE && is == FILE_DONE))
        earlier->caveat = &one_file;
    if (is == LAST_DONE)
        earlier->figure = later->figure;
    return true;
}

static double bytes_of(const struct form_block *block)
{
    return block->seen.of[SLOT_BYTES] + fmax(block->seen.of[SLOT_OTHER_BYTES], 0);
}

static const char *flaw(const struct form_block *block)
{
    const double rate = block->seen.of[SLOT_RATE];
    const bool timed = rate > 0 && (block->figure->tag != SUMMARY || bytes_of(block) / rate > 1);
    return timed ? NULL : "it was too short for rsync to time";
}

static void describe(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run)
{
    run->bytes = bytes_of(block);
    run->seconds = block->figure->tag == UNDER_WAY ? NAN : run->bytes / run->bytes_per_second;
    if (block->caveat == &one_file)
        run->bytes = run->seconds = NAN;
    if (block->figure->tag == SUMMARY && run->seconds < WELL_TIMED_SECONDS)
        import_doubt(import, run, &coarse);
    if (shell_value(command, "--bwlimit"))
        import_doubt(import, run, &limited);
}

static const struct form_reader reader = {"rsync",      RESOURCE_APP, forms,
                                          .fold = fold, .flaw = flaw, .describe = describe};
const struct importer rsync_importer = FORM_IMPORTER(reader);
