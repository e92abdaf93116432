// The parts of dd's importer.
#pragma once

#include "import/context.h"
#include "import/text/scan.h"
#include "import/text/shell.h"

// output.c: the lines that dd prints, known by their shape and so in any language.

struct dd_statistics {
    double bytes;
    struct figure seconds, rate;       // the rate in bytes a second
    const char *rate_start, *rate_end; // within the line
};

// "4096 bytes (4.1 kB) copied, 0.5 s, 8.2 kB/s". Text may come before and after.
bool dd_read_statistics(const char *line, struct dd_statistics *statistics);

// "500+1 records in": whole blocks, and short ones.
bool dd_read_records(const char *line, double *whole, double *partial);

enum dd_message {
    DD_NO_MESSAGE,
    DD_WARNING,
    DD_FULL, // the way that a run to the end of a disk ends
    DD_ERROR,
};

enum dd_message dd_read_message(const char *line);

// Whether a message is about reading or about writing, and the path that it quotes, or NULL.
enum direction dd_message_direction(const char *message);
char *dd_message_path(const char *message);

// An operand such as bs=4M or count=2x512, or NAN.
double dd_operand_number(const char *text);

// command.c: what dd's command line says about the figure that it printed.

// The dd that printed run number `index` of the command, or NULL. One that was silenced prints
// none.
const struct shell_step *dd_step(const struct shell_line *command, size_t index);

// The most that its count and block size let it copy, or NAN.
double dd_max_bytes(const struct shell_step *step);

// Sets what the run measured, and raises the doubts that the command leaves. `cold` says that the
// page cache was dropped before it.
void dd_describe(struct import_context *import, const struct shell_line *command,
                 const struct shell_step *step, bool cold, struct measurement *run);

void dd_set_path(struct measurement *run, enum direction direction, const char *path);
