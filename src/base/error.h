// Failures travel up as a return of -1 and a message in the caller's buffer. Only cli prints.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum error_kind {
    ERROR_REFUSED,    // nothing was run: usage, bad input, an unsafe target
    ERROR_UNFINISHED, // it was tried and could not be completed
    ERROR_OWN_LIMIT, // the same, for want of processes, descriptors or memory: no fault of a target
    ERROR_NO_ROOM,   // the same, because the budget of memory and space did not allow it
};

// A message names the operation, the object, the cause and the remedy.
struct error {
    enum error_kind kind;
    char message[1024];
};

void error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);

// Says what could not be done for want of processes, descriptors or memory, and the limit to raise.
void error_set_limit(struct error *error, int cause, const char *action);
// Whether an errno from a call on a file means such a want.
bool is_own_limit(int cause);

// Puts "CONTEXT: " before the message.
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// Both are worth -1, so that a function can `return REFUSE(error, ...)`.
#define REFUSE(error, ...) (error_set(error, ERROR_REFUSED, __VA_ARGS__), -1)
#define FAIL(error, ...) (error_set(error, ERROR_UNFINISHED, __VA_ARGS__), -1)
