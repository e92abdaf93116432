#include "topo/describe.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/cgroup.h"
#include "topo/device.h"
#include "topo/placement.h"
#include "topo/processors.h"
#include "topo/volume.h"

#include <string.h>
#include <sys/utsname.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define AZURE_ASSET_TAG "7783-7084-3265-9085-8269-3286-77"

struct clue {
    const char *text, *meaning;
};

// The meaning of the first clue that `text` contains. The table ends with an empty row.
static const char *first_clue(const char *text, const struct clue *clues)
{
    for (; text && clues->text; clues++)
        if (strstr(text, clues->text))
            return clues->meaning;
    return NULL;
}

static const char *clue_in_file(const char *path, const struct clue *clues)
{
    char *text = sysfile_text("%s", path);
    const char *meaning = first_clue(text, clues);
    free(text);
    return meaning;
}

static const char *hypervisor_from_processor(void)
{
#ifdef __x86_64__
    static const struct clue signatures[] = {{"KVM", "KVM"},       {"Microsoft Hv", "Hyper-V"},
                                             {"VMware", "VMware"}, {"XenVMM", "Xen"},
                                             {"TCGTCG", "QEMU"},   {"VBox", "VirtualBox"},
                                             {"bhyve", "bhyve"},   {"ACRN", "ACRN"},
                                             {"", "unknown"},      {0}};
    const unsigned guest_bit = 1U << 31;
    const unsigned hypervisor_leaf = 0x40000000;
    unsigned words[5] = {0};
    if (*sysfile_root() || !__get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) ||
        !(words[2] & guest_bit))
        return NULL;
    __cpuid(hypervisor_leaf, words[0], words[1], words[2], words[3]);
    return first_clue((const char *)&words[1], signatures);
#else
    return NULL;
#endif
}

static const char *hypervisor_from_firmware(const char *platform)
{
    static const struct clue makers[] = {{"Amazon EC2", "KVM"},
                                         {"Google Compute Engine", "KVM"},
                                         {"KVM", "KVM"},
                                         {"OpenStack", "KVM"},
                                         {"QEMU", "QEMU"},
                                         {"VMware", "VMware"},
                                         {"VirtualBox", "VirtualBox"},
                                         {"Xen", "Xen"},
                                         {"Parallels", "Parallels"},
                                         {"Apple Virtualization", "Apple"},
                                         {"Virtual Machine", "Hyper-V"},
                                         {0}};
    static const struct clue kernel_words[] = {{"xen", "Xen"}, {"kvm", "KVM"}, {0}};
    if (platform && strstr(platform, ".metal"))
        return NULL;
    const char *name = first_clue(platform, makers);
    name = name ? name : clue_in_file("/sys/hypervisor/type", kernel_words);
    return name ? name : clue_in_file("/proc/device-tree/hypervisor/compatible", kernel_words);
}

static char *platform_name(void)
{
    char *maker = sysfile_text("/sys/class/dmi/id/sys_vendor");
    char *product = sysfile_text("/sys/class/dmi/id/product_name");
    char *tag = sysfile_text("/sys/class/dmi/id/chassis_asset_tag");
    if (text_equal(tag, AZURE_ASSET_TAG))
        text_set(&maker, "Microsoft Azure");
    char *name = NULL;
    if (product && *product)
        name = maker && !text_starts(product, maker) ? text_format("%s %s", maker, product)
                                                     : text_copy(product);
    free(maker);
    free(product);
    free(tag);
    return name;
}

static char *container_name(void)
{
    static const struct clue cgroups[] = {{"kubepods", "Kubernetes"}, {"libpod", "Podman"},
                                          {"/docker/", "Docker"},     {"/docker-", "Docker"},
                                          {"/lxc.payload", "LXC"},    {0}};
    if (sysfile_exists("/var/run/secrets/kubernetes.io") ||
        (!*sysfile_root() && getenv("KUBERNETES_SERVICE_HOST")))
        return text_copy("Kubernetes");
    if (sysfile_exists("/run/.containerenv"))
        return text_copy("Podman");
    if (sysfile_exists("/.dockerenv"))
        return text_copy("Docker");
    if (sysfile_exists("/.singularity.d"))
        return text_copy("Apptainer");
    char *declared = sysfile_text("/run/systemd/container");
    return declared ? declared : text_copy(clue_in_file("/proc/self/cgroup", cgroups));
}

// Fills the hypervisor, platform and container, without asking any network service.
static void describe_platform(struct machine *machine)
{
    machine->platform = platform_name();
    const char *hypervisor = hypervisor_from_processor();
    machine->hypervisor =
        text_copy(hypervisor ? hypervisor : hypervisor_from_firmware(machine->platform));
    machine->container = container_name();
}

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
