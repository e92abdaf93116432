// The manual page and the shell completion, drawn from the commands' option tables.
#pragma once

#include "cli/command.h"

void print_man_page(void);
void print_completion(void);
