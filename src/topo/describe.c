#include "topo/describe.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/cgroup.h"
#include "topo/device.h"
#include "topo/placement.h"
#include "topo/processors.h"
#include "topo/volume.h"

#include <sys/utsname.h>

static void describe_cpus(struct machine *machine)
{
    processors_describe(machine);
    struct cpu_list order;
    struct error ignored;
    if (placement_order(-1, NULL, &order, &ignored) < 0)
        return;
    for (size_t i = 0; i < order.count; i++)
        LIST_PUSH(machine->allowed_cpus, order.ids[i]);
    machine->governor =
        sysfile_text("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", order.ids[0]);
}

struct machine *describe_machine(struct result *result)
{
    struct utsname system = {0};
    uname(&system);
    FOR_EACH (machine, result->machines)
        if (text_equal(machine->host, system.nodename))
            return machine;
    struct machine *machine = schema_append(&machine_schema, &result->machines);
    machine->host = text_copy(system.nodename);
    machine->kernel = text_copy(system.release);
    machine->architecture = text_copy(system.machine);
    describe_cpus(machine);
    describe_platform(machine);
    describe_nics(machine);
    volume_list(&machine->mounts);
    device_describe_all(&machine->devices);
    cgroup_limits(0, &machine->limits);
    int version;
    char *cgroup = cgroup_directory(0, "io", &version);
    machine->cgroup_version = cgroup ? (uint64_t)version : 0;
    free(cgroup);
    return machine;
}
