// What a long job is doing and how long it has left. Nothing is shown unless cli sets a display.
#pragma once

#include "base/error.h"

// Called with NULL to clear the display. `seconds_left` is NAN when unknown.
typedef void progress_display(const char *activity, double seconds_left);

void progress_set_display(progress_display *display);

// The job's estimate of all its remaining work; it counts down until the next estimate.
void progress_expect(double seconds);
void progress_activity(const char *format, ...) PRINTF_LIKE(1);

// Cheap enough for any waiting loop.
void progress_tick(void);
void progress_clear(void);
