#include "cli/command.h"
#include "topo/describe.h"
#include "topo/volume.h"

static int run_topo(const struct invocation *invocation, struct result *result, struct error *error)
{
    struct machine *machine = describe_machine(result);
    if (invocation->operands.count > 0)
        schema_free_list(&mount_schema, &machine->mounts);
    for (size_t i = 0; i < invocation->operands.count; i++) {
        struct mount *mount = volume_of(invocation->operands.items[i], error);
        if (!mount)
            return -1;
        LIST_PUSH(machine->mounts, mount);
    }
    return 0;
}

const struct command topo_command = {
    .name = "topo",
    .operands = "[PATH...]",
    .summary = "Show cores, nodes, mounts, disks, NICs and cgroup limits.",
    .description = "Shows what this machine is made of, and follows each mount down to its disks "
                   "and their NUMA node. With paths, lists only the mounts that hold them. It "
                   "measures nothing, changes nothing and needs no root.",
    .examples = (const char *const[]){"ioceil topo", "ioceil topo /var/lib/etcd", NULL},
    .options = (const struct option_spec[]){{0}},
    .run = run_topo,
};
