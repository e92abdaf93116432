#pragma once

// Replaces each `old` in the heap string *text with `new`. What is put in is not searched again.
void text_replace(char **text, const char *old, const char *new);
