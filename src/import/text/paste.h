// Undoes what mail, wikis, web pages and logs do to a line of output.
#pragma once

#include <stdbool.h>

// Past the time that a CI server, the journal or `ts` puts before each line, and the space after
// it; or `line` itself if it has none.
const char *paste_skip_stamp(const char *line);

// Past the indentation and the mail quoting at the start of a line.
const char *paste_skip_margin(const char *line);

// Copies the line without its margin and trailing space, and with plain spaces for no-break ones.
// `clean` must have room for all of `line`.
void paste_clean(const char *line, char *clean);

// Whether a clean line has someone's words, unlike "...", "[snip]" or a tool's "[  3] Sent".
bool paste_is_prose(const char *line);

// A copy of the first rate above zero in the line, such as "11.2MB/s" or "3k IOPS"; or NULL.
char *paste_find_rate(const char *line);
