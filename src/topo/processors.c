#include "topo/processors.h"

#include "base/text.h"

#include <errno.h>
#include <hwloc.h>
#include <pthread.h>

#define LOCAL_DISTANCE 10
#define REMOTE_DISTANCE 20

static struct {
    hwloc_topology_t topology; // NULL if hwloc could not read the machine
    struct hwloc_distances_s *distances;
    struct cpu cpus[MAX_CPUS];
    int speed_ranks[MAX_CPUS];
} loaded;

static hwloc_topology_t read_topology(void)
{
    // hwloc's plugins are for GPUs and XML, and would load large libraries into every run.
    const bool plugins_chosen = getenv("HWLOC_PLUGINS_PATH") != NULL;
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 0);
    hwloc_topology_t topology;
    const bool made = hwloc_topology_init(&topology) == 0;
    if (!plugins_chosen)
        unsetenv("HWLOC_PLUGINS_PATH");
    if (!made)
        return NULL;
    // The x86 reader visits every CPU in turn, which is slow on a busy machine; sysfs has it all.
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_icache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

static struct cpu place_of(hwloc_obj_t thread)
{
    struct cpu cpu = {.id = (int)thread->os_index,
                      .core = (int)thread->logical_index,
                      .package = -1,
                      .node = hwloc_bitmap_first(thread->nodeset),
                      .cache = -1};
    for (hwloc_obj_t above = thread->parent; above; above = above->parent) {
        if (above->type == HWLOC_OBJ_CORE)
            cpu.core = (int)above->logical_index;
        else if (above->type == HWLOC_OBJ_PACKAGE)
            cpu.package = (int)above->logical_index;
        else if (hwloc_obj_type_is_dcache(above->type))
            cpu.cache = (int)above->logical_index;
    }
    return cpu;
}

static int speed_rank_of(hwloc_obj_t thread)
{
    int rank = 0;
    const int kind = hwloc_cpukinds_get_by_cpuset(loaded.topology, thread->cpuset, 0);
    if (kind >= 0)
        hwloc_cpukinds_get_info(loaded.topology, (unsigned)kind, NULL, &rank, NULL, NULL, 0);
    return rank;
}

static void load(void)
{
    for (int id = 0; id < MAX_CPUS; id++)
        loaded.cpus[id].id = -1;
    hwloc_topology_t topology = loaded.topology = read_topology();
    if (!topology)
        return;
    // The cpuset and the process's affinity are separate restrictions.
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) < 0)
        hwloc_bitmap_fill(allowed);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(topology));
    for (hwloc_obj_t thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); thread;
         thread = thread->next_cousin) {
        if (thread->os_index >= MAX_CPUS)
            continue;
        loaded.cpus[thread->os_index] = place_of(thread);
        loaded.cpus[thread->os_index].allowed = hwloc_bitmap_isset(allowed, thread->os_index);
        loaded.speed_ranks[thread->os_index] = speed_rank_of(thread);
    }
    hwloc_bitmap_free(allowed);
    unsigned wanted = 1;
    hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &wanted, &loaded.distances,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
}

static hwloc_topology_t topology_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded.topology;
}

const struct cpu *processors_cpu(int id)
{
    return topology_once() && id >= 0 && id < MAX_CPUS && loaded.cpus[id].id == id
               ? &loaded.cpus[id]
               : NULL;
}

int processors_speed_rank(int id)
{
    return processors_cpu(id) ? loaded.speed_ranks[id] : 0;
}

double processors_distance(int from_node, int to_node)
{
    hwloc_topology_t topology = topology_once();
    if (!topology)
        return LOCAL_DISTANCE;
    hwloc_obj_t from = hwloc_get_numanode_obj_by_os_index(topology, (unsigned)from_node);
    hwloc_obj_t to = hwloc_get_numanode_obj_by_os_index(topology, (unsigned)to_node);
    if (!from || !to)
        return REMOTE_DISTANCE;
    hwloc_uint64_t there;
    hwloc_uint64_t back;
    if (loaded.distances &&
        hwloc_distances_obj_pair_values(loaded.distances, from, to, &there, &back) == 0)
        return (double)there;
    if (from == to)
        return LOCAL_DISTANCE;
    hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, from);
    const bool same_package = package && hwloc_bitmap_isset(package->nodeset, to->os_index);
    return same_package ? LOCAL_DISTANCE + 1 : REMOTE_DISTANCE;
}

bool processors_are_real(void)
{
    return topology_once() && hwloc_topology_is_thissystem(loaded.topology);
}

int processors_bind_thread(int id)
{
    if (!processors_cpu(id)) {
        errno = EINVAL;
        return -1;
    }
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(loaded.topology, (unsigned)id);
    return hwloc_set_cpubind(loaded.topology, thread->cpuset, HWLOC_CPUBIND_THREAD);
}

static void count_cache(struct machine *machine, hwloc_obj_t object)
{
    static const char *const suffixes[] = {[HWLOC_OBJ_CACHE_UNIFIED] = "",
                                           [HWLOC_OBJ_CACHE_DATA] = "d",
                                           [HWLOC_OBJ_CACHE_INSTRUCTION] = "i"};
    char *name =
        text_format("L%u%s", object->attr->cache.depth, suffixes[object->attr->cache.type]);
    const double bytes = (double)object->attr->cache.size;
    const uint64_t threads = (uint64_t)hwloc_bitmap_weight(object->cpuset);
    FOR_EACH (cache, machine->caches) {
        if (text_equal(cache->name, name) && cache->bytes == bytes && cache->threads == threads) {
            cache->count++;
            free(name);
            return;
        }
    }
    struct cache *cache = schema_append(&cache_schema, &machine->caches);
    *cache = (struct cache){.name = name, .bytes = bytes, .count = 1, .threads = threads};
}

static void describe_nodes(struct machine *machine)
{
    hwloc_const_nodeset_t all = hwloc_topology_get_topology_nodeset(loaded.topology);
    for (int id = hwloc_bitmap_first(all); id >= 0; id = hwloc_bitmap_next(all, id)) {
        hwloc_obj_t object = hwloc_get_numanode_obj_by_os_index(loaded.topology, (unsigned)id);
        if (!object)
            continue;
        struct numa_node *node = schema_append(&numa_node_schema, &machine->nodes);
        node->id = id;
        if (object->attr->numanode.local_memory)
            node->memory_bytes = (double)object->attr->numanode.local_memory;
        for (int cpu = hwloc_bitmap_first(object->cpuset); cpu >= 0;
             cpu = hwloc_bitmap_next(object->cpuset, cpu))
            LIST_PUSH(node->cpus, cpu);
        for (int to = hwloc_bitmap_first(all); loaded.distances && to >= 0;
             to = hwloc_bitmap_next(all, to))
            LIST_PUSH(node->distances, processors_distance(id, to));
    }
    machine->node_count = machine->nodes.count;
}

static uint64_t count_of(hwloc_obj_type_t type)
{
    return (uint64_t)MAX(hwloc_get_nbobjs_by_type(loaded.topology, type), 0);
}

void processors_describe(struct machine *machine)
{
    hwloc_topology_t topology = topology_once();
    if (!topology)
        return;
    hwloc_obj_t root = hwloc_get_root_obj(topology);
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    machine->cpu_model =
        text_copy(hwloc_obj_get_info_by_name(package ? package : root, "CPUModel"));
    machine->packages = count_of(HWLOC_OBJ_PACKAGE);
    machine->threads = count_of(HWLOC_OBJ_PU);
    machine->cores = count_of(HWLOC_OBJ_CORE) ? count_of(HWLOC_OBJ_CORE) : machine->threads;
    if (root->total_memory)
        machine->memory_bytes = (double)root->total_memory;
    for (int id = 0; id < MAX_CPUS; id++)
        if (processors_cpu(id))
            LIST_PUSH(machine->cpus, schema_copy(&cpu_schema, processors_cpu(id)));
    for (int depth = hwloc_topology_get_depth(topology) - 1; depth > 0; depth--)
        for (hwloc_obj_t object = hwloc_get_obj_by_depth(topology, depth, 0);
             object && hwloc_obj_type_is_cache(object->type); object = object->next_cousin)
            count_cache(machine, object);
    describe_nodes(machine);
}
