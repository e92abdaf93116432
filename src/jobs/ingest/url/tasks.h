// Many connections in one thread. Each has a task that is written as if it blocked, on a stack of
// its own, and the thread turns to another while it waits. A thread for each connection costs more
// than twice the CPU for a small request.
#pragma once

#include "base/error.h"

#include <curl/curl.h>
#include <stdint.h>

typedef void task_function(void *context, unsigned index);

// Runs that many tasks, and returns when all have.
int tasks_run(task_function *function, void *context, unsigned count, struct error *error);

// Outside a task, these two simply block.
CURLcode task_perform(CURL *handle);
void task_sleep_until(uint64_t ns);
