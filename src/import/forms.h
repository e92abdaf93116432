// An importer for a tool whose output is lines of fixed forms. The tool lists those forms, and
// says what a block of them comes to.
//
// A pattern, such as "{ops} requests completed in {seconds}, {bytes} read", matches from the start
// of the line. A space is any amount of space, ~ is any text, {NAME} is a quantity with its unit,
// and {} is a number that does not matter.
#pragma once

#include "import/importer.h"

enum slot {
    // Sizes: 4096, 41,882, 1.5 GiB or 25.17M.
    SLOT_BYTES,
    SLOT_OTHER_BYTES,
    SLOT_BLOCK,
    // A size for each second.
    SLOT_RATE,
    // Times: 310 us or 2m5.0s.
    SLOT_SECONDS,
    SLOT_MEAN,
    SLOT_P50,
    SLOT_P90,
    SLOT_P99,
    SLOT_MAX,
    // Numbers: 19 or 2.89 k.
    SLOT_OPS,
    SLOT_OPS_RATE,
    SLOT_PERCENT,
    SLOT_FACTOR,
    SLOT_CLIENTS,
    SLOT_NODES,
    SLOT_COUNT,
};

struct captures {
    double of[SLOT_COUNT]; // in bytes and seconds; NAN where nothing was captured
    char name[256];        // {name}: the shortest text that lets the rest match
    char printed[32];      // {rate} as it stood
};

enum form_kind {
    FORM_OPENING, // only this tool prints it, ahead of a figure
    FORM_FIGURE,  // only this tool prints it, and it holds the figure
    FORM_DETAIL,  // it is the tool's if it stands close below a line that is
    FORM_FAILURE, // a detail which says that the run failed
};

struct form {
    const char *marker; // text that the line has, which is far quicker to look for
    const char *pattern;
    enum form_kind kind;
    int tag; // the tool's own number for it
    const struct caveat *caveat;
    const char *const *also; // more patterns to try on the same line, or NULL; ends with NULL
    bool decimal;            // its k and M count in 1000s
};

// The lines about one figure.
struct form_block {
    struct captures seen;
    const struct form *opening, *figure; // NULL until such a line has come
    uint64_t line;
    bool after_prose; // words that are not the tool's stand before its figure
    const struct caveat *caveat;
    char failure[120];
};

struct form_reader {
    const char *tool;
    enum resource resource;
    const struct form *forms; // the first that matches counts; ends with {0}
    bool opening_lasts;       // one opening heads several figures
    // Folds a later block of the same run, such as a progress report, into the earlier one, and
    // returns true. May be NULL.
    bool (*fold)(struct form_block *earlier, const struct form_block *later);
    // Why the block gives no figure, or NULL. May be NULL.
    const char *(*flaw)(const struct form_block *block);
    // Completes a run that has what the captures plainly say. The command may be NULL, and
    // so may this.
    void (*describe)(struct import_context *import, const struct form_block *block,
                     const struct shell_step *command, struct measurement *run);
};

struct form_state {
    const struct form_reader *reader;
    struct form_block open, held;
    struct captures heading;
};

bool forms_line(struct reading *reading, void *context, const char *line);
void forms_finish(struct reading *reading, void *context);

#define FORM_IMPORTER(reader)                                                                      \
    {                                                                                              \
        sizeof(struct form_state), forms_line, NULL, forms_finish, .ends_at_command = true,        \
                                                                   .forms = &(reader)              \
    }
