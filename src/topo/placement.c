#include "topo/placement.h"

#include "base/units.h"
#include "topo/processors.h"

#include <errno.h>
#include <limits.h>
#include <numaif.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * MIB)
#define MAX_NODES 1024

// Compared from the first key to the last; lower is better.
struct rank {
    int keys[4];
    int id;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left;
    const struct rank *b = right;
    for (size_t i = 0; i < COUNT_OF(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] - b->keys[i];
    return a->id - b->id;
}

// A place among the counts for a core, cache or node number, which may be -1.
static size_t slot(int number)
{
    return (size_t)(number + 1) % MAX_CPUS;
}

static int refuse_cpu(int id, struct error *error)
{
    struct number_list allowed = {0};
    for (int other = 0; other < MAX_CPUS; other++)
        if (processors_cpu(other) && processors_cpu(other)->allowed)
            LIST_PUSH(allowed, other);
    char *choices = cpu_list_format(allowed.items, allowed.count);
    error_set(error, ERROR_REFUSED, "cannot use CPU %d: %s. Choose from %s.", id,
              processors_cpu(id) ? "it is outside this process's cpuset or affinity"
                                 : "this machine has no such CPU online",
              choices);
    free(choices);
    free(allowed.items);
    return -1;
}

static void order_allowed(int node, struct cpu_list *order)
{
    struct rank *ranks = alloc_zeroed(MAX_CPUS, sizeof *ranks);
    int siblings_seen[MAX_CPUS] = {0};
    order->count = 0;
    for (int id = 0; id < MAX_CPUS; id++) {
        const struct cpu *cpu = processors_cpu(id);
        if (!cpu || !cpu->allowed)
            continue;
        const int distance = node < 0 ? 0 : (int)processors_distance(node, cpu->node);
        const int sibling = siblings_seen[slot(cpu->core)]++;
        ranks[order->count++] = (struct rank){
            {cpu->node == node ? 0 : distance, sibling, -processors_speed_rank(id), cpu->node}, id};
    }
    qsort(ranks, order->count, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < order->count; i++)
        order->ids[i] = ranks[i].id;
    free(ranks);
}

int placement_order(int node, const struct cpu_list *wanted, struct cpu_list *order,
                    struct error *error)
{
    if (wanted && wanted->count > 0) {
        for (size_t i = 0; i < wanted->count; i++)
            if (!processors_cpu(wanted->ids[i]) || !processors_cpu(wanted->ids[i])->allowed)
                return refuse_cpu(wanted->ids[i], error);
        *order = *wanted;
        return 0;
    }
    order_allowed(node, order);
    if (order->count == 0)
        return REFUSE(error, "cannot place workers: hwloc finds no CPU that this process may use. "
                             "Mount /sys, and check any HWLOC_ variables.");
    return 0;
}

void placement_sample(const struct cpu_list *order, size_t most, struct cpu_list *sample)
{
    int on_core[MAX_CPUS] = {0};
    int on_node[MAX_CPUS] = {0};
    int on_cache[MAX_CPUS] = {0};
    bool taken[MAX_CPUS] = {0};
    const size_t count = order->count;
    for (size_t picked = 0; picked < MIN(most, count); picked++) {
        struct rank best = {{INT_MAX}, -1};
        for (size_t i = 0; i < count; i++) {
            const struct cpu *cpu = processors_cpu(order->ids[i]);
            if (taken[i] || !cpu)
                continue;
            const struct rank rank = {
                {on_core[slot(cpu->core)], on_node[slot(cpu->node)], on_cache[slot(cpu->cache)]},
                (int)i};
            if (compare_ranks(&rank, &best) < 0)
                best = rank;
        }
        if (best.id < 0)
            break;
        const struct cpu *cpu = processors_cpu(order->ids[best.id]);
        taken[best.id] = true;
        on_core[slot(cpu->core)]++;
        on_node[slot(cpu->node)]++;
        on_cache[slot(cpu->cache)]++;
    }
    sample->count = 0;
    for (size_t i = 0; i < count; i++)
        if (taken[i])
            sample->ids[sample->count++] = order->ids[i];
}

int placement_node_of(int cpu)
{
    return processors_cpu(cpu) ? processors_cpu(cpu)->node : -1;
}

int placement_pin(int cpu, struct error *error)
{
    if (processors_bind_thread(cpu) == 0)
        return 0;
    return FAIL(error, "cannot pin a worker to CPU %d: %s. Choose other CPUs with --cpus.", cpu,
                strerror(errno));
}

// mbind itself, because libnuma's allocators print a failure and carry on.
static bool bind_memory(void *memory, size_t bytes, int node)
{
    enum {
        WORD_BITS = sizeof(unsigned long) * CHAR_BIT
    };
    if (node < 0 || node >= MAX_NODES || !processors_are_real())
        return true;
    unsigned long mask[MAX_NODES / WORD_BITS] = {0};
    mask[node / WORD_BITS] = 1UL << (node % WORD_BITS);
    // A kernel without NUMA has only local memory. A node without memory gives EINVAL, and the
    // pinned worker's first touch then takes the nearest, which is the best that there is.
    return mbind(memory, bytes, MPOL_BIND, mask, MAX_NODES + 1, 0) == 0 || errno == ENOSYS ||
           errno == EINVAL;
}

void *placement_map(size_t bytes, int cpu, bool *bound)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t length = roundup(MAX(bytes, 1), page);
    const size_t slack = length >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    if (length < bytes || length + slack < length)
        return NULL;
    char *mapped =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    char *memory = mapped;
    if (slack) {
        const size_t before = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
        memory += before;
        if (before)
            munmap(mapped, before);
        munmap(memory + length, slack - before);
        madvise(memory, length, MADV_HUGEPAGE);
    }
    *bound = bind_memory(memory, length, placement_node_of(cpu));
    for (size_t at = 0; at < length; at += page)
        ((volatile char *)memory)[at] = 0;
    return memory;
}
