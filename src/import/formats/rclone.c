// rclone's statistics. The rate that it prints is a moving mean, so bytes over time come first.
#include "import/forms.h"

#include "import/text/scan.h"

// Its time has one decimal.
#define SHORTEST_SECONDS 0.5

static const struct caveat moving_mean = {CAVEAT_ESTIMATE,
                                          "it is the moving mean that rclone printed",
                                          "Paste the line 'Elapsed time' too."};
static const struct caveat unfinished = {CAVEAT_PARTIAL, "rclone had not finished",
                                         "Copy all the output."};
static const struct caveat errors = {CAVEAT_PARTIAL, "rclone counted errors", NULL};
static const struct caveat no_transfer = {CAVEAT_HOLLOW, "it was a dry run of rclone", NULL};
static const struct caveat limited = {CAVEAT_PACED, "rclone was given --bwlimit", NULL};

static const struct form forms[] = {
    {", ETA ", "~{bytes} / {other_bytes}, {percent}%, {rate}, ETA", FORM_FIGURE},
    {", ETA ", "~{bytes} / {other_bytes}, {percent}%, ~, ETA", FORM_FIGURE},
    {", ETA ", "~{bytes} / {other_bytes}, -, ~, ETA", FORM_FIGURE},
    {"ytes/s)", "Transferred: {bytes} ({rate})", FORM_FIGURE},
    {"Transferred:", "Transferred: {ops}", FORM_DETAIL},
    {"Elapsed time:", "Elapsed time: {seconds}", FORM_DETAIL},
    {"Errors:", "Errors: 0", FORM_DETAIL},
    {"Errors:", "Errors: {}", FORM_DETAIL, .caveat = &errors},
    {"/s", "* ~: ~%", FORM_DETAIL},
    {": ", "INFO :", FORM_DETAIL},
    {": ", "NOTICE:", FORM_DETAIL},
    {0},
};

// Each report has all that was done so far. One that has reached its total ends the run, unless
// the next finds more to do, or follows at once and only adds time.
static bool fold(struct form_block *earlier, const struct form_block *later)
{
    const double *before = earlier->seen.of;
    const double *now = later->seen.of;
    const bool another = before[SLOT_PERCENT] == 100 && now[SLOT_PERCENT] == 100 &&
                         (now[SLOT_BYTES] != before[SLOT_BYTES] || later->after_prose);
    if (another || now[SLOT_BYTES] < before[SLOT_BYTES] || now[SLOT_SECONDS] < before[SLOT_SECONDS])
        return false;
    *earlier = *later;
    return true;
}

static const char *flaw(const struct form_block *block)
{
    const double *of = block->seen.of;
    if (!(of[SLOT_BYTES] > 0))
        return "it moved nothing";
    const bool timed =
        known(of[SLOT_SECONDS]) ? of[SLOT_SECONDS] >= SHORTEST_SECONDS : of[SLOT_RATE] > 0;
    return timed ? NULL : "it was too short for rclone to time";
}

static void describe(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run)
{
    run_recompute(run, run->bytes, run->seconds);
    run->objects = setting_of(run->ops);
    run->ops_per_second = run->objects ? run->ops / run->seconds : NAN;
    if (!known(run->seconds))
        import_doubt(import, run, &moving_mean);
    if (block->seen.of[SLOT_PERCENT] < 100)
        import_doubt(import, run, &unfinished);
    else
        run->object_bytes = setting_of(run->bytes / run->ops);
    if (shell_value(command, "--dry-run"))
        import_doubt(import, run, &no_transfer);
    if (shell_value(command, "--bwlimit"))
        import_doubt(import, run, &limited);
}

static const struct form_reader reader = {"rclone",     RESOURCE_APP, forms,
                                          .fold = fold, .flaw = flaw, .describe = describe};
const struct importer rclone_importer = FORM_IMPORTER(reader);
