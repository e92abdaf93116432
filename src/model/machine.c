#include "model/machine.h"

#include "base/text.h"
#include "base/units.h"

const char *const limit_kind_names[] = {"",           "read-bytes", "write-bytes", "read-ops",
                                        "write-ops",  "cpu",        "memory",      "io-cost",
                                        "io-latency", NULL};

#define SCHEMA_OF struct cgroup_limit
static const struct field cgroup_limit_fields[] = {
    FIELD(kind, CHOICE, "What it limits.", .choices = limit_kind_names),
    FIELD(value, FIGURE, "Bytes a second, operations a second, CPUs, bytes, a share or seconds."),
    FIELD(device, TEXT, "The device of an I/O limit."),
    FIELD(rule, TEXT, "The file that sets it, such as io.max wbps."),
    FIELD(cgroup, TEXT, "The cgroup that holds the rule.", .privacy = PRIVATE_PATH),
};
DEFINE_SCHEMA(cgroup_limit);
#undef SCHEMA_OF

#define SCHEMA_OF struct nic
static const struct field nic_fields[] = {
    FIELD(name, TEXT, "The interface.", .privacy = PRIVATE_INTERFACE),
    FIELD(driver, TEXT, "Its driver."),
    FIELD(bits_per_second, FIGURE, "The speed that it states."),
    FIELD(mtu, SETTING, "Its largest packet, in bytes."),
    FIELD(queues, SETTING, "Its receive queues."),
    FIELD(below, TEXTS, "What a bridge, bond or VLAN is made of.", .privacy = PRIVATE_INTERFACE),
    FIELD(node, INDEX, "The NUMA node that it is attached to."),
    FIELD(is_virtual, FLAG,
          "It is software with no hardware below, so a stated speed means little."),
    FIELD(down, FLAG, "It is off or has no link."),
};
DEFINE_SCHEMA(nic);
#undef SCHEMA_OF

#define SCHEMA_OF struct cpu
static const struct field cpu_fields[] = {
    FIELD(id, INDEX, "Its OS number, as --cpus takes it."),
    FIELD(core, INDEX, "Its physical core, counted across the machine."),
    FIELD(package, INDEX, "Its socket."),
    FIELD(node, INDEX, "Its NUMA node."),
    FIELD(cache, INDEX, "Its last-level cache, counted across the machine."),
    FIELD(allowed, BOOL, "This process may run on it."),
};
DEFINE_SCHEMA(cpu);
#undef SCHEMA_OF

#define SCHEMA_OF struct cache
static const struct field cache_fields[] = {
    FIELD(name, TEXT, "Such as L1d or L3."),
    FIELD(bytes, FIGURE, "The size of each."),
    FIELD(count, SETTING, "How many there are."),
    FIELD(threads, SETTING, "The CPUs that share each."),
};
DEFINE_SCHEMA(cache);
#undef SCHEMA_OF

#define SCHEMA_OF struct numa_node
static const struct field numa_node_fields[] = {
    FIELD(id, INDEX, "Its OS number."),
    FIELD(cpus, FIGURES, "The CPUs nearest to it."),
    FIELD(distances, FIGURES, "To each node in this list, as the firmware states; 10 is local."),
    FIELD(memory_bytes, FIGURE, "Its memory."),
};
DEFINE_SCHEMA(numa_node);
#undef SCHEMA_OF

#define SCHEMA_OF struct machine
static const struct field machine_fields[] = {
    FIELD(host, TEXT, "Its name.", .privacy = PRIVATE_HOST),
    FIELD(kernel, TEXT, "The Linux release."),
    FIELD(architecture, TEXT, "Such as x86_64."),
    FIELD(cpu_model, TEXT, "The processor."),
    FIELD(governor, TEXT, "The CPU frequency governor."),
    FIELD(hypervisor, TEXT, "What it is a guest of, such as KVM."),
    FIELD(platform, TEXT, "The cloud or maker, and the model, that the firmware states."),
    FIELD(container, TEXT, "The kind of container that ioceil ran in."),
    FIELD(packages, SETTING, "Processor sockets."),
    FIELD(cores, SETTING, "Physical cores."),
    FIELD(threads, SETTING, "CPUs, as the kernel counts them."),
    FIELD(node_count, SETTING, "NUMA nodes."),
    FIELD(cgroup_version, SETTING, "The cgroup version that controls I/O: 1 or 2."),
    FIELD(memory_bytes, FIGURE, "All its memory."),
    FIELD(allowed_cpus, FIGURES, "The CPUs that ioceil may use, in the order that workers get."),
    FIELD(cpus, LIST, "Each CPU.", .schema = &cpu_schema),
    FIELD(caches, LIST, "Each kind of cache.", .schema = &cache_schema),
    FIELD(nodes, LIST, "Each NUMA node.", .schema = &numa_node_schema),
    FIELD(mounts, LIST, "Each mounted file system, once.", .schema = &mount_schema),
    FIELD(devices, LIST, "Block devices.", .schema = &block_device_schema),
    FIELD(limits, LIST, "The cgroup rules that bind ioceil.", .schema = &cgroup_limit_schema),
    FIELD(nics, LIST, "Network interfaces.", .schema = &nic_schema),
};
DEFINE_SCHEMA(machine);

bool limit_binds(const struct cgroup_limit *limit, const struct mount *mount)
{
    // Results of the first release have no `layers`.
    return limit->device && (text_list_has(&mount->layers, limit->device) ||
                             text_list_has(&mount->queues, limit->device) ||
                             text_list_has(&mount->disks, limit->device));
}

char *limit_describe(const struct cgroup_limit *limit)
{
    const double value = limit->value;
    switch (limit->kind) {
    case LIMIT_READ_BYTES:
        return text_format("%s of reads", format_byte_rate(value).text);
    case LIMIT_WRITE_BYTES:
        return text_format("%s of writes", format_byte_rate(value).text);
    case LIMIT_READ_OPS:
        return text_format("%s of reads", format_iops(value).text);
    case LIMIT_WRITE_OPS:
        return text_format("%s of writes", format_iops(value).text);
    case LIMIT_CPU:
        return text_format("%s CPU%s", format_number(value).text, plural(value));
    case LIMIT_MEMORY:
        return text_format("%s of memory", format_size(value).text);
    case LIMIT_IO_COST:
        return text_format("%s of the disk's modelled speed", format_percent(value).text);
    case LIMIT_IO_LATENCY:
        return text_format("the I/O that leaves another cgroup's latency within %s",
                           format_seconds(value).text);
    default:
        return text_copy(format_number(value).text);
    }
}
