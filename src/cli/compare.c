#include "diagnose/compare/compare.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/inputs.h"

struct compare_options {
    const char *tolerance;
};

#define OPTIONS_OF struct compare_options
static const struct option_spec options[] = {
    OPTION("tolerance", "PERCENT", read_text, tolerance,
           "The loss to let pass even when it is beyond the noise (default: 5%)."),
    {0},
};

static int split_operands(const struct words *operands, struct words sides[SIDES],
                          struct error *error)
{
    size_t at = 0;
    while (at < operands->count && !text_equal(operands->items[at], "vs"))
        at++;
    const bool separated = at < operands->count;
    if (!separated && operands->count > 2)
        return REFUSE(error,
                      "compare cannot tell which of %zu files are old. Put vs between the sides: "
                      "ioceil compare OLD... vs NEW...",
                      operands->count);
    const size_t old_count = separated ? at : 1;
    const size_t first_new = old_count + separated;
    if (old_count == 0 || first_new >= operands->count)
        return REFUSE(error, "compare needs an old and a new file: ioceil compare OLD NEW.");
    sides[SIDE_OLD] = (struct words){operands->items, old_count};
    sides[SIDE_NEW] = (struct words){operands->items + first_new, operands->count - first_new};
    return 0;
}

// The same run twice would pass for a spread of zero.
static int check_side(const struct result_files *side, struct error *error)
{
    for (size_t i = 0; i < side->results.count; i++) {
        const char *file = side->files.items[i];
        if (side->results.items[i]->measurements.count == 0 && side->results.items[i]->complete)
            return REFUSE(error,
                          "cannot compare %s: it holds no measurements. Give the result of a "
                          "command that measures, such as survey.",
                          file);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (text_equal(side->files.items[earlier], file))
                return REFUSE(error, "%s is named twice on one side. Give each run once.", file);
    }
    return 0;
}

static int run_compare(const struct invocation *invocation, struct result *result,
                       struct error *error)
{
    const struct compare_options *given = invocation->options;
    double tolerance = DEFAULT_TOLERANCE;
    if (given->tolerance && parse_percent(given->tolerance, &tolerance, error) < 0) {
        error_prefix(error, "--tolerance");
        return -1;
    }
    struct words operands[SIDES];
    if (split_operands(&invocation->operands, operands, error) < 0 ||
        inputs_check(&invocation->operands, error) < 0)
        return -1;

    struct result_files sides[SIDES] = {0};
    int status = 0;
    for (enum side side = 0; side < SIDES && status == 0; side++)
        if (inputs_load(&operands[side], &sides[side], error) < 0 ||
            inputs_check_loaded(&sides[side], &invocation->output, NULL, error) < 0 ||
            check_side(&sides[side], error) < 0)
            status = -1;
    // A new run that lies among the old ones would widen their spread, and so excuse its own loss.
    const enum side larger =
        sides[SIDE_NEW].files.count > sides[SIDE_OLD].files.count ? SIDE_NEW : SIDE_OLD;
    if (sides[SIDE_NEW].files.count != sides[SIDE_OLD].files.count)
        inputs_drop_shared(&sides[larger], &sides[larger == SIDE_OLD ? SIDE_NEW : SIDE_OLD]);
    if (status == 0)
        compare_sides(sides, tolerance, result);
    result_files_free(&sides[SIDE_OLD]);
    result_files_free(&sides[SIDE_NEW]);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .operands = "OLD NEW | OLD... vs NEW...",
    .summary = "What changed between two results, beyond noise.",
    .description =
        "Matches measurements by what was measured and shows each change with its 95% interval. A "
        "loss beyond both the noise and the tolerance is a regression, and the exit status is 1. A "
        "side is one or more files, or a directory of them: saved results, or anything that "
        "`ioceil import` reads. Several runs on a side give the run-to-run spread.",
    .examples =
        (const char *const[]){
            "ioceil compare before.json after.json",
            "ioceil compare before-*.json vs after-*.json --tolerance 10%",
            "ioceil disk /mnt --json | ioceil compare baselines/ -",
            NULL,
        },
    .options = options,
    .options_size = sizeof(struct compare_options),
    .run = run_compare,
};
