// Bytes as editors, terminals and spreadsheets save them, turned into plain lines of text.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Takes `data`, a heap block of `length` bytes and a NUL, and returns a string for the caller to
// free: it is UTF-8, every line ends in LF, and byte order marks and a terminal's escape
// sequences are gone. Archives and other binary files are refused with NULL.
char *decode_text(char *data, size_t length, struct error *error);
