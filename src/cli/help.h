#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_overview(FILE *stream);
void help_command(FILE *stream, const struct command *command);
