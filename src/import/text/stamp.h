// The time that a CI server, the journal or `ts` puts before each line of a program's output.
#pragma once

// Past the stamp and the space after it, or `line` itself if it has none.
const char *stamp_skip(const char *line);
