// Our sentences that pass on another program's words, in which a name could take any form.
#pragma once

#include "model/result.h"

// Replaces those words whole, but for a message of the C library among them.
void redact_foreign_words(struct result *result);
