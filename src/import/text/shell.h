// Command lines, as far as a transcript shows them. Nothing is expanded, and nothing is ever run.
#pragma once

#include "base/alloc.h"

#define LONGEST_COMMAND 4096

// One program and its arguments, without the sudo, time or sh -c in front of it.
struct shell_step {
    struct text_list words;
    int timer;       // which `time` of the line covers it, from 1; 0 for none
    bool piped;      // its output goes to the next step
    bool background; // the next step does not wait for it
    bool repeats;    // a loop began before it
};

struct shell_line {
    char *text;
    LIST(struct shell_step) steps;
    bool loops;
};

// The command in a line of a transcript: what follows a prompt, or a call of a tool that we know.
// NULL if the line is no command.
const char *shell_find_command(const char *line);

// Its length, up to a comment or the end of the quotation that it stands in.
size_t shell_command_length(const char *line, const char *command);
// The working directory that the line's prompt shows in full, for the caller to free; or NULL.
char *shell_prompt_directory(const char *line, const char *command);

// Replaces the contents of `line`.
void shell_parse(struct shell_line *line, const char *text);
void shell_free(struct shell_line *line);

// Whether the step's program, without its directory, is one of "a|b". Accepts NULL.
bool shell_runs(const struct shell_step *step, const char *programs);
// Step number `index` among those that run one of the programs, or NULL. A loop goes round again.
const struct shell_step *shell_step(const struct shell_line *line, const char *programs,
                                    size_t index);
// The same, among the steps that pass a stricter test than shell_runs.
typedef bool shell_step_test(const struct shell_step *step, const char *programs);
const struct shell_step *shell_step_that(const struct shell_line *line, const char *programs,
                                         shell_step_test *passes, size_t index);
// Whether its standard error goes to /dev/null.
bool shell_hides_errors(const struct shell_step *step);
// What follows `prefix` in the last word that has it, such as "bs=", or NULL. Accepts NULL.
const char *shell_value(const struct shell_step *step, const char *prefix);
// Whether an option is given by its letter, alone or among others as in -dxy. Accepts NULL.
bool shell_has_letter(const struct shell_step *step, char letter);
// The word after `word`, such as "<" or "-b", or NULL. Accepts NULL.
const char *shell_word_after(const struct shell_step *step, const char *word);
