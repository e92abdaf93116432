#include "base/suspension.h"

#include "base/clock.h"
#include "base/sysfile.h"

#include <string.h>

// A CPU quota holds a thread for up to a period of 100 ms, and sometimes for two.
#define MIN_SUSPENSION_SECONDS 0.3
#define RECOUNT_NS (100 * NS_PER_MS)

// Unlike the monotonic clock, this one runs on while the machine sleeps.
static uint64_t boot_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static double queued_seconds(void)
{
    char *text = sysfile_text("/proc/thread-self/schedstat");
    const char *second = text ? strchr(text, ' ') : NULL;
    const double seconds = second ? seconds_of(strtoull(second, NULL, 10)) : 0;
    free(text);
    return seconds;
}

void suspension_mark(struct suspension *suspension)
{
    suspension->marked_ns = boot_ns();
    if (suspension->marked_ns - suspension->counted_ns < RECOUNT_NS)
        return;
    suspension->queued_seconds = queued_seconds();
    suspension->counted_ns = suspension->marked_ns;
}

double suspension_since(struct suspension *suspension, double expected_seconds)
{
    const double late = seconds_of(boot_ns() - suspension->marked_ns) - expected_seconds;
    if (late < MIN_SUSPENSION_SECONDS)
        return 0;
    // A busy machine wakes a thread late too, but has it on a run queue meanwhile.
    const double waited = queued_seconds() - suspension->queued_seconds;
    return late - waited >= MIN_SUSPENSION_SECONDS ? late : 0;
}
