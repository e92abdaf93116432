// An importer is offered each line and each JSON document of a file, and takes those that are its
// own. So any mix of tools and prose is read in one pass, and a file's name never matters.
#pragma once

#include "import/context.h"
#include "import/text/shell.h"

#include <jansson.h>

struct form_reader;
struct importer;

// Where the reading of a file stands.
struct reading {
    struct import_context *import;
    uint64_t transfer_bytes; // from --bytes, or 0

    uint64_t line;
    const char *raw; // the line as saved; importers are given it without its margin or log stamp
    bool first;      // nothing but blank lines came before it

    struct shell_line command;         // the latest
    uint64_t command_line;             // where that stands, or 0
    const struct shell_step *run_step; // the step of it that made the latest run, or NULL
    uint64_t cache_drop_line;          // where the page cache was last dropped, or 0

    const struct importer *owner, *offered; // who took a line last, and who is looking now
    void *owner_state, *offered_state;
    uint64_t owner_line; // the last line that was taken
    uint64_t prose_line; // the last heading or sentence that nobody took
};

struct importer {
    size_t state_size; // the state starts as zeros
    // Each returns whether it took the input. The owner is asked first. Either may be NULL.
    bool (*line)(struct reading *reading, void *state, const char *line);
    bool (*document)(struct reading *reading, void *state, json_t *json);
    // Hands over any open run and frees what the state holds. It is called when another importer
    // takes a line, and for all at the end.
    void (*finish)(struct reading *reading, void *state);
    bool ends_at_command;            // it is also finished before the next command replaces its own
    const struct form_reader *forms; // for those that forms.h makes
};

// Offers all of a text to the importers, which end with NULL. The text is changed on the way.
void transcript_read(struct import_context *import, char *text,
                     const struct importer *const *importers, uint64_t transfer_bytes);

// Finishes the previous owner. An importer calls this before it acts on a line that it takes.
void reading_take(struct reading *reading);

static inline bool reading_at_command(const struct reading *reading)
{
    return reading->line == reading->command_line;
}

// Whether a run has already been read from the latest command's output.
static inline bool reading_command_is_spent(const struct reading *reading)
{
    const struct measurement *run = import_latest(reading->import);
    return run && run->source->line > reading->command_line;
}

// Words between two lines of figures mean that someone pasted them from separate runs.
static inline bool reading_after_prose(const struct reading *reading)
{
    return reading->prose_line > reading->owner_line;
}

extern const struct importer dd_importer, time_importer, iperf2_importer, iperf3_importer,
    fio_importer, benchtool_importer, durations_importer, dstat_importer, table_importer,
    notes_importer, saved_importer, iostat_importer, rsync_importer, rclone_importer, warp_importer,
    pgbench_importer, ioping_importer, pg_test_fsync_importer;

// Moves each result that is only a durations.log into the BenchTool run that it belongs to.
void durations_join(struct result **results, size_t count);
