#include "topo/device.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MAX_DEVICE_DEPTH 16

static char *last_component(char *path)
{
    char *name = path ? text_copy(basename(path)) : NULL;
    free(path);
    return name;
}

static void add_once(struct text_list *list, const char *name)
{
    text_list_add_new(list, name);
}

char *device_named_by_number(dev_t number)
{
    return last_component(sysfile_resolve("/sys/dev/block/%u:%u", major(number), minor(number)));
}

static char *mapper_named(const char *label)
{
    struct text_list names = {0};
    sysfile_list(&names, "/sys/class/block");
    char *found = NULL;
    FOR_EACH (name, names) {
        char *candidate = sysfile_text(SYS_BLOCK "/dm/name", name);
        if (!found && text_equal(candidate, label))
            found = text_copy(name);
        free(candidate);
    }
    text_list_free(&names);
    return found;
}

char *device_named_by_path(const char *path)
{
    struct stat status;
    if (!*sysfile_root() && stat(path, &status) == 0 && S_ISBLK(status.st_mode))
        return device_named_by_number(status.st_rdev);
    // A container sees the host's names in its mount table, without their device nodes.
    if (text_starts(path, "/dev/mapper/"))
        return mapper_named(basename(path));
    return text_starts(path, "/dev/") && sysfile_exists(SYS_BLOCK "/dev", basename(path))
               ? text_copy(basename(path))
               : NULL;
}

static bool is_partition(const char *name)
{
    return sysfile_exists(SYS_BLOCK "/partition", name);
}

char *device_whole(const char *name)
{
    char *whole =
        is_partition(name) ? last_component(sysfile_resolve(SYS_BLOCK "/..", name)) : NULL;
    return whole ? whole : text_copy(name);
}

void device_partitions(const char *name, struct text_list *partitions)
{
    struct text_list entries = {0};
    sysfile_list(&entries, SYS_BLOCK, name);
    FOR_EACH (entry, entries)
        if (text_starts(entry, name) && is_partition(entry))
            add_once(partitions, entry);
    text_list_free(&entries);
}

void device_below(const char *name, struct text_list *below)
{
    if (is_partition(name))
        LIST_PUSH(*below, device_whole(name));
    else
        sysfile_list(below, SYS_BLOCK "/slaves", name);
}

static void collect_leaves(const char *name, struct text_list *leaves, int depth)
{
    struct text_list below = {0};
    if (depth < MAX_DEVICE_DEPTH)
        device_below(name, &below);
    if (below.count == 0)
        add_once(leaves, name);
    FOR_EACH (lower, below)
        collect_leaves(lower, leaves, depth + 1);
    text_list_free(&below);
}

void device_leaves(const char *name, struct text_list *leaves)
{
    collect_leaves(name, leaves, 0);
}

void device_paths(const char *name, struct text_list *paths)
{
    if (!text_starts(name, "nvme") || !strchr(name + 1, 'n'))
        return;
    const char *space = strrchr(name, 'n');
    char *pattern = text_format("%.*sc[0-9]*%s", (int)(space - name), name, space);
    struct text_list names = {0};
    sysfile_list(&names, "/sys/class/block");
    FOR_EACH (candidate, names)
        if (fnmatch(pattern, candidate, 0) == 0)
            add_once(paths, candidate);
    text_list_free(&names);
    free(pattern);
}

int device_node_of_directory(const char *directory)
{
    char *path = sysfile_resolve("%s", directory);
    double node = NAN;
    for (char *end; path && !(node >= 0) && (end = strrchr(path, '/')); *end = '\0')
        node = sysfile_number("%s/numa_node", path);
    free(path);
    return node >= 0 ? (int)node : -1;
}

int device_node(const char *name)
{
    struct text_list leaves = {0};
    struct text_list ends = {0};
    device_leaves(name, &leaves);
    FOR_EACH (leaf, leaves) {
        const size_t before = ends.count;
        device_paths(leaf, &ends);
        if (ends.count == before)
            text_list_add(&ends, leaf);
    }
    int shared = -1;
    for (size_t i = 0; i < ends.count; i++) {
        char *directory = text_format(SYS_BLOCK, ends.items[i]);
        const int node = device_node_of_directory(directory);
        shared = i == 0 || node == shared ? node : -1;
        free(directory);
    }
    text_list_free(&leaves);
    text_list_free(&ends);
    return shared;
}

static double times_raised(const char *interrupt)
{
    char *text = sysfile_text("/sys/kernel/irq/%s/per_cpu_count", interrupt);
    struct text_list counts = {0};
    text_split(text ? text : "", ",", &counts);
    double sum = 0;
    FOR_EACH (count, counts)
        sum += strtod(count, NULL);
    text_list_free(&counts);
    free(text);
    return sum;
}

// They belong to the controller, which is some way up from the disk.
static void list_interrupts(const char *name, struct text_list *interrupts)
{
    char *directory = sysfile_resolve("/sys/block/%s/device", name);
    for (char *end; directory && interrupts->count == 0 && (end = strrchr(directory, '/'));
         *end = '\0')
        sysfile_list(interrupts, "%s/msi_irqs", directory);
    free(directory);
}

int device_interrupt_cpu(const char *name)
{
    if (!sysfile_exists("/sys/block/%s/mq/0", name) || sysfile_exists("/sys/block/%s/mq/1", name))
        return -1;
    struct text_list interrupts = {0};
    list_interrupts(name, &interrupts);
    // The busiest is the queue's; the others announce changes of configuration.
    double most = 0;
    double cpu = -1;
    FOR_EACH (interrupt, interrupts) {
        const double count = times_raised(interrupt);
        if (count > most) {
            most = count;
            cpu = sysfile_number("/proc/irq/%s/effective_affinity_list", interrupt);
        }
    }
    text_list_free(&interrupts);
    return cpu >= 0 ? (int)cpu : -1;
}

static bool kernel_is_before(long major, long minor)
{
    char *release = sysfile_text("/proc/sys/kernel/osrelease");
    char *rest = NULL;
    const long own = release ? strtol(release, &rest, 10) : 0;
    const bool before = rest && *rest == '.' &&
                        (own < major || (own == major && strtol(rest + 1, NULL, 10) < minor));
    free(release);
    return before;
}

bool device_is_counted(const char *name)
{
    const char *to_queue = is_partition(name) ? "/.." : "";
    if (sysfile_number(SYS_BLOCK "%s/queue/iostats", name, to_queue) != 0)
        return true;
    // Some show accounting as off while they count regardless, because they have no such switch.
    return text_starts(name, "zram") || (text_starts(name, "dm-") && kernel_is_before(6, 4)) ||
           (text_starts(name, "md") && kernel_is_before(5, 14));
}

// RAM disks and zram.
static bool device_is_memory(const char *name)
{
    return text_starts(name, "zram") || text_starts(name, "ram");
}

static enum device_kind kind_of(const char *name)
{
    if (is_partition(name))
        return DEVICE_PARTITION;
    if (sysfile_exists(SYS_BLOCK "/md", name))
        return DEVICE_RAID;
    if (text_starts(name, "loop"))
        return DEVICE_LOOP;
    if (!sysfile_exists(SYS_BLOCK "/dm", name))
        return device_is_memory(name) ? DEVICE_MEMORY : DEVICE_DISK;
    char *uuid = sysfile_text(SYS_BLOCK "/dm/uuid", name);
    enum device_kind kind = DEVICE_MAPPER;
    if (uuid && text_starts(uuid, "LVM-"))
        kind = DEVICE_LVM;
    else if (uuid && text_starts(uuid, "CRYPT-"))
        kind = DEVICE_CRYPT;
    else if (uuid && text_starts(uuid, "mpath-"))
        kind = DEVICE_MULTIPATH;
    free(uuid);
    return kind;
}

static char *model_of(const char *name)
{
    char *model = sysfile_text(SYS_BLOCK "/device/model", name);
    if (!model)
        return last_component(sysfile_resolve(SYS_BLOCK "/device/driver", name));
    for (size_t end = strlen(model); end > 0 && isspace((unsigned char)model[end - 1]); end--)
        model[end - 1] = '\0';
    return model;
}

// "none [mq-deadline] kyber" marks the one in use.
static char *scheduler_of(const char *name)
{
    char *all = sysfile_text(SYS_BLOCK "/queue/scheduler", name);
    const char *chosen = all ? strchr(all, '[') : NULL;
    if (!chosen)
        return all;
    char *scheduler = text_copy_part(chosen + 1, strcspn(chosen + 1, "]"));
    free(all);
    return scheduler;
}

static uint64_t queue_setting(const char *name, const char *file)
{
    const double value = sysfile_number(SYS_BLOCK "/queue/%s", name, file);
    return value > 0 ? (uint64_t)value : 0;
}

static void describe_queue(struct block_device *device)
{
    const char *name = device->name;
    const char *carrier = device->paths.count ? device->paths.items[0] : name;
    device->logical_sector_bytes = queue_setting(name, "logical_block_size");
    device->physical_sector_bytes = queue_setting(name, "physical_block_size");
    device->optimal_io_bytes = queue_setting(name, "optimal_io_size");
    device->largest_io_bytes = queue_setting(name, "max_sectors_kb") * KIB;
    device->queue_depth = queue_setting(carrier, "nr_requests");
    device->scheduler = scheduler_of(carrier);
    device->write_cache = sysfile_text(SYS_BLOCK "/queue/write_cache", name);
    device->rotational = queue_setting(name, "rotational");
    device->fua = queue_setting(name, "fua");
    device->polling = queue_setting(name, "io_poll");
    device->uncounted = !device_is_counted(carrier);
    struct text_list queues = {0};
    sysfile_list(&queues, SYS_BLOCK "/mq", carrier);
    device->hardware_queues = queues.count;
    text_list_free(&queues);
}

void device_describe(const char *name, struct device_list *devices)
{
    if (device_find(devices, name) || !sysfile_exists(SYS_BLOCK, name))
        return;
    struct block_device *device = schema_append(&block_device_schema, devices);
    device->name = text_copy(name);
    device->kind = kind_of(name);
    device->bytes = sysfile_number(SYS_BLOCK "/size", name) * SECTOR_BYTES;
    device->start_bytes = sysfile_number(SYS_BLOCK "/start", name) * SECTOR_BYTES;
    const double misaligned = sysfile_number(SYS_BLOCK "/alignment_offset", name);
    device->misaligned_bytes = misaligned > 0 ? misaligned : NAN;
    device->read_only = sysfile_number(SYS_BLOCK "/ro", name) == 1;
    device->node = device_node(name);
    device_below(name, &device->below);
    if (device->kind != DEVICE_PARTITION) {
        device_paths(name, &device->paths);
        device->model = model_of(name);
        device->label = sysfile_text(SYS_BLOCK "/dm/name", name);
        device->raid_level = sysfile_text(SYS_BLOCK "/md/level", name);
        device->degraded = sysfile_number(SYS_BLOCK "/md/degraded", name) > 0;
        device->backing_file = sysfile_text(SYS_BLOCK "/loop/backing_file", name);
        device->backing_direct = sysfile_number(SYS_BLOCK "/loop/dio", name) == 1;
        describe_queue(device);
    }
    FOR_EACH (lower, device->below)
        device_describe(lower, devices);
}

void device_describe_all(struct device_list *devices)
{
    struct text_list names = {0};
    sysfile_list(&names, "/sys/class/block");
    FOR_EACH (name, names)
        if (sysfile_number(SYS_BLOCK "/size", name) > 0 &&
            sysfile_number(SYS_BLOCK "/hidden", name) != 1)
            device_describe(name, devices);
    text_list_free(&names);
}

static bool is_thin_pool(const char *name)
{
    char *uuid = sysfile_text(SYS_BLOCK "/dm/uuid", name);
    const bool pool = uuid && fnmatch("LVM-*-tpool", uuid, 0) == 0;
    free(uuid);
    return pool;
}

static void descend(struct mount *mount, const char *name)
{
    char *whole = device_whole(name);
    if (!text_list_has(&mount->layers, whole)) {
        text_list_add(&mount->layers, whole);
        struct text_list below = {0};
        device_below(whole, &below);
        if (below.count == 0)
            text_list_add(&mount->disks, whole);
        char *backing = sysfile_text(SYS_BLOCK "/loop/backing_file", whole);
        if (backing)
            LIST_PUSH(mount->backing_files, backing);
        if (!mount->thin_pool && is_thin_pool(whole))
            mount->thin_pool = text_copy(whole);
        FOR_EACH (lower, below)
            descend(mount, lower);
        text_list_free(&below);
    }
    free(whole);
}

void layers_add(struct mount *mount, const char *device)
{
    add_once(&mount->devices, device);
    char *whole = device_whole(device);
    add_once(&mount->queues, whole);
    free(whole);
    descend(mount, device);
}

static bool queues_requests(const char *name)
{
    struct text_list paths = {0};
    device_paths(name, &paths);
    const bool queues = paths.count > 0 || sysfile_exists(SYS_BLOCK "/mq", name);
    text_list_free(&paths);
    return queues;
}

// A flush is counted by the first request queue that it meets and by none below: by dm-multipath,
// say, and not by its paths. Layers without one pass it down. False if it can reach the bottom
// uncounted, as in a zvol.
static bool find_flush_queues(const char *name, struct text_list *found, int depth)
{
    if (queues_requests(name)) {
        add_once(found, name);
        return true;
    }
    struct text_list below = {0};
    if (depth < MAX_DEVICE_DEPTH)
        device_below(name, &below);
    bool counted = below.count > 0;
    FOR_EACH (lower, below)
        counted &= find_flush_queues(lower, found, depth + 1);
    text_list_free(&below);
    return counted;
}

void layers_finish(struct mount *mount)
{
    if (mount->devices.count == 0)
        return;
    bool counted = true;
    mount->node = device_node(mount->devices.items[0]);
    FOR_EACH (queue, mount->queues) {
        counted &= find_flush_queues(queue, &mount->flush_queues, 0);
        if (device_node(queue) != mount->node)
            mount->node = -1;
    }
    if (!counted)
        text_list_free(&mount->flush_queues);
    mount->memory_backed = true;
    FOR_EACH (disk, mount->disks)
        mount->memory_backed &= device_is_memory(disk);
}
