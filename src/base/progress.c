#include "base/progress.h"

#include "base/clock.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define REDRAW_NS (250 * NS_PER_MS)

static struct {
    progress_display *display;
    char activity[256];
    uint64_t end_ns, drawn_ns;
} progress;

void progress_set_display(progress_display *display)
{
    progress.display = display;
}

void progress_expect(double seconds)
{
    progress.end_ns = clock_ns() + ns_of(seconds);
}

void progress_activity(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(progress.activity, sizeof progress.activity, format, arguments);
    va_end(arguments);
    progress.drawn_ns = 0;
    progress_tick();
}

void progress_tick(void)
{
    if (!progress.display || !progress.activity[0])
        return;
    const uint64_t now = clock_ns();
    if (now - progress.drawn_ns < REDRAW_NS)
        return;
    progress.drawn_ns = now;
    progress.display(progress.activity,
                     progress.end_ns > now ? seconds_of(progress.end_ns - now) : NAN);
}

void progress_clear(void)
{
    if (progress.display && progress.activity[0])
        progress.display(NULL, NAN);
    progress.activity[0] = '\0';
}
