// Masks passwords, tokens and keys, so that a result can be saved and passed around.
#pragma once

#include "base/alloc.h"

// Each changes heap strings in place, and leaves masked text as it is.

// In any text: the passwords of URLs and their secret parameters, commands in quotation marks,
// and what secrets_learn was shown.
void secrets_mask_text(char **text);
void secrets_learn(const char *const *words, size_t count);

// In the words of a command: URLs likewise, and the values of options, variables and headers that
// are secret by their name or by the custom of a well-known program.
void secrets_mask_words(struct text_list *words);

// The same in a line of shell.
void secrets_mask_command(char **line);
