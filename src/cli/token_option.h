// The row for every command that talks to a server. OPTIONS_OF must have a member
// `const char *token_file`, which goes to token_load.
#pragma once

#include "cli/options.h"
#include "wire/token.h"

#define OPTION_TOKEN_FILE                                                                          \
    OPTION("token-file", "FILE", read_text, token_file,                                            \
           "Read the token that both ends share from FILE (default: from " TOKEN_VARIABLE ").")
