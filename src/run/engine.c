#include "run/engine.h"

#include "base/sysfile.h"
#include "kernels/ring.h"

#include <errno.h>
#include <string.h>

const char *const engine_names[] = {"auto", "io_uring", "sync", NULL};

struct refusal {
    const char *cause, *remedy;
};

static struct refusal explain_refusal(int number)
{
    if (number == EPERM && sysfile_number("/proc/sys/kernel/io_uring_disabled") > 0)
        return (struct refusal){"the sysctl kernel.io_uring_disabled turns it off",
                                "To allow it, set that sysctl to 0, or to 1 and run as root."};
    if (number == EPERM || number == EACCES)
        return (struct refusal){
            "a seccomp filter or security policy refuses it, as Docker's default profile does",
            "To allow it, use a seccomp profile that permits io_uring_setup, io_uring_enter and "
            "io_uring_register."};
    if (number == ENOSYS || number == EINVAL)
        return (struct refusal){"this kernel or sandbox does not provide it (RHEL 9.0, gVisor)",
                                "To allow it, run on Linux 5.10 or later built with "
                                "CONFIG_IO_URING, outside the sandbox."};
    if (number == ENOMEM)
        return (struct refusal){"the locked-memory limit is too low for a ring",
                                "To allow it, raise `ulimit -l`."};
    return (struct refusal){strerror(number), "Check this process's limits with `ulimit -a`."};
}

int engine_choose(enum engine *engine, struct result *result, struct error *error)
{
    if (*engine == ENGINE_SYNC)
        return 0;
    const int number = ring_probe();
    if (number == 0) {
        *engine = ENGINE_IO_URING;
        return 0;
    }
    const struct refusal refusal = explain_refusal(number);
    if (*engine == ENGINE_IO_URING)
        return REFUSE(error, "cannot use io_uring: %s. %s Or leave out --engine.", refusal.cause,
                      refusal.remedy);
    *engine = ENGINE_SYNC;
    result_note(result, SEVERITY_WARNING, "engine-fallback", NULL, refusal.remedy,
                "io_uring is not available: %s. Pinned threads with plain system calls were used "
                "instead, which cost more CPU.",
                refusal.cause);
    return 0;
}

void engine_note_shortfalls(unsigned shortfalls, struct result *result)
{
    if (shortfalls & SHORTFALL_FIXED_BUFFERS)
        result_note(result, SEVERITY_INFO, "untuned", "memlock", "Raise `ulimit -l` to regain it.",
                    "Some buffers were over the locked-memory limit and were not registered, which "
                    "costs a little CPU.");
    if (shortfalls & SHORTFALL_NODE_MEMORY)
        result_note(result, SEVERITY_INFO, "untuned", "mbind",
                    "In a container, add CAP_SYS_NICE to allow it.",
                    "Binding buffers to a NUMA node was refused, so they lie where their pinned "
                    "worker first touched them.");
    if (shortfalls & SHORTFALL_HELPER_PINNING)
        result_note(
            result, SEVERITY_INFO, "untuned", "io-wq", "Linux 5.14 and later can pin them.",
            "io_uring's helper threads could not be pinned, and may have used other cores.");
}
