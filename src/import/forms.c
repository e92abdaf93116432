#include "import/forms.h"

#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

// No tool's line is longer, and matching takes the square of the length at worst.
#define LONGEST_FORM 400
// Headings and lines of no interest may stand between two details.
#define WIDEST_GAP 6

static void fill_plainly(struct measurement *run, const struct captures *seen)
{
    const double *of = seen->of;
    run->test = text_copy("run");
    run->bytes = of[SLOT_BYTES];
    run->ops = of[SLOT_OPS];
    run->seconds = of[SLOT_SECONDS];
    run->ops_per_second = of[SLOT_OPS_RATE];
    run->clients = setting_of(of[SLOT_CLIENTS]);
    run->threads = setting_of(of[SLOT_THREADS]);
    run->nodes = setting_of(of[SLOT_NODES]);
    run->latency_ns = (struct latency){.mean = of[SLOT_MEAN] * 1e9,
                                       .p50 = of[SLOT_P50] * 1e9,
                                       .p90 = of[SLOT_P90] * 1e9,
                                       .p99 = of[SLOT_P99] * 1e9,
                                       .p999 = NAN,
                                       .max = of[SLOT_MAX] * 1e9};
    if (known(of[SLOT_RATE])) {
        run_printed(run, seen->printed, strchr(seen->printed, '\0'), of[SLOT_RATE]);
        run_believe_printed(run);
    }
}

static void add_block(struct reading *reading, const struct form_reader *reader,
                      const struct form_block *block)
{
    struct import_context *import = reading->import;
    const char *flaw = !block->figure ? "its summary is missing"
                       : reader->flaw ? reader->flaw(block)
                                      : NULL;
    if (flaw && !block->failure[0]) {
        import_skip(import, block->line, reader->tool, flaw,
                    block->figure ? "Time a longer run." : "Copy all the output.");
        return;
    }
    const struct shell_step *command = shell_step(&reading->command, reader->tool, 0);
    struct measurement *run = import_add_run(import, reader->tool, reader->resource, block->line);
    run->source->command = command ? text_copy(reading->command.text) : NULL;
    fill_plainly(run, &block->seen);
    if (block->failure[0]) {
        run_fail(run, block->failure);
        return;
    }
    if (reader->describe)
        reader->describe(import, block, command, run);
    if (block->caveat)
        import_doubt(import, run, block->caveat);
}

static void close_block(struct reading *reading, struct form_state *state)
{
    const struct form_reader *reader = state->reader;
    const bool folds = state->held.figure && state->open.figure && reader->fold &&
                       reader->fold(&state->held, &state->open);
    if (!folds) {
        if (state->held.line)
            add_block(reading, reader, &state->held);
        state->held = state->open;
    }
    state->open = (struct form_block){.seen = captures_none()};
}

void forms_finish(struct reading *reading, void *context)
{
    struct form_state *state = context;
    if (!state->reader)
        return;
    close_block(reading, state);
    close_block(reading, state);
    state->reader = NULL;
}

// Ends the open block if this line starts the next.
static void begin(struct reading *reading, struct form_state *state, const struct form *form,
                  const struct captures *seen)
{
    struct form_block *block = &state->open;
    if (!state->reader)
        *state = (struct form_state){reading->offered->forms, .open.seen = captures_none()};
    const struct form *opening = block->opening;
    struct captures both = block->seen;
    if (block->figure || !captures_add(&both, seen))
        close_block(reading, state);
    if (form->kind == FORM_OPENING) {
        block->opening = form;
        state->heading = *seen;
    } else if (state->reader->opening_lasts && opening) {
        *block = (struct form_block){state->heading, opening, .caveat = opening->caveat};
    }
    if (form->kind == FORM_FIGURE)
        block->figure = form;
    block->line = reading->line;
}

bool forms_line(struct reading *reading, void *context, const char *line)
{
    struct form_state *state = context;
    const bool close_below = state->reader && reading->line - reading->owner_line <= WIDEST_GAP;
    for (const struct form *form = reading->offered->forms->forms; form->marker; form++) {
        const bool own = form->kind <= FORM_FIGURE;
        if ((!own && !close_below) || !strstr(line, form->marker) || strlen(line) > LONGEST_FORM)
            continue;
        struct captures seen = captures_none();
        if (!pattern_match(form->pattern, line, form->decimal ? 1000 : 1024, &seen))
            continue;
        for (const char *const *also = form->also; also && *also; also++) {
            struct captures more = captures_none();
            if (pattern_match(*also, line, 1024, &more))
                captures_add(&seen, &more);
        }
        if (own) {
            const bool after_prose = reading_after_prose(reading);
            reading_take(reading);
            begin(reading, state, form, &seen);
            state->open.after_prose = after_prose;
        }
        if (!captures_add(&state->open.seen, &seen))
            continue;
        reading_take(reading);
        if (form->caveat)
            state->open.caveat = form->caveat;
        if (form->kind == FORM_FAILURE)
            snprintf(state->open.failure, sizeof state->open.failure, "%s", line);
        return true;
    }
    return false;
}
