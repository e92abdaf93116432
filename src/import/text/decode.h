// Bytes as editors, terminals and spreadsheets save them, turned into plain lines of text.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Takes `data`, a heap block of `length` bytes and a NUL, and returns a string for the caller to
// free: UTF-16 becomes UTF-8, every line ends in LF, and byte order marks and a terminal's escape
// sequences are gone. Archives and other binary files are refused with NULL.
char *decode_text(char *data, size_t length, struct error *error);

// A copy of the text in UTF-8. If it is not that already, it is taken for Windows-1252, in which
// spreadsheets save CSV.
char *decode_legacy(const char *text);
