// Which CPUs one end of a network run uses.
#include "jobs/net/endpoint.h"

#include "kernels/sockets.h"
#include "topo/describe.h"
#include "topo/placement.h"
#include "wire/address.h"

static int node_of_interface(int fd)
{
    char *name = socket_interface(fd);
    struct nic *nic = name ? describe_nic(name) : NULL;
    const int node = nic ? nic->node : -1;
    schema_free(&nic_schema, nic);
    free(name);
    return node;
}

// Leaves out the taken CPUs, unless that would leave none.
static void avoid(const struct number_list *taken, struct cpu_list *cpus)
{
    bool is_taken[MAX_CPUS] = {0};
    FOR_EACH (cpu, *taken)
        is_taken[(size_t)cpu] = true;
    size_t kept = 0;
    for (size_t i = 0; i < cpus->count; i++)
        if (!is_taken[cpus->ids[i]])
            cpus->ids[kept++] = cpus->ids[i];
    if (kept > 0)
        cpus->count = kept;
}

unsigned net_affinity_count(const struct net_request *request, const struct net_affinity *affinity)
{
    return net_request_is_two_way(request) ? 2 * affinity->workers : affinity->workers;
}

int net_affinity_choose(const struct net_request *request,
                        const struct net_affinity_options *affinity_options,
                        struct net_affinity *affinity, struct error *error)
{
    struct cpu_list cpus;
    if (placement_order(node_of_interface(affinity_options->fd), affinity_options->wanted, &cpus,
                        error) < 0)
        return -1;
    avoid(affinity_options->taken, &cpus);
    const size_t directions = net_request_is_two_way(request) ? 2 : 1;
    const bool halve = affinity_options->leave_half && !affinity_options->wanted->count;
    const size_t own = MAX(halve ? cpus.count / 2 : cpus.count, 1);
    const uint64_t each_bytes = request->test == NET_STREAM
                                    ? roundup(request->block_bytes, HUGE_PAGE_BYTES)
                                    : RR_BUFFER_BYTES;
    const size_t most = MIN(NET_MAX_BUFFER_BYTES / each_bytes, MAX_WORKERS) / directions;
    if (request->workers > most)
        return REFUSE(error, "cannot start %ju workers within %s of buffers. Use at most %zu.",
                      (uintmax_t)request->workers, format_size((double)NET_MAX_BUFFER_BYTES).text,
                      most);
    const size_t chosen = CLAMP(MIN(own / directions, request->flows), 1, most);
    affinity->workers = (unsigned)(request->workers ? request->workers : chosen);
    for (size_t i = 0; i < net_affinity_count(request, affinity); i++)
        affinity->cpus[i] = cpus.ids[i % own];
    // The farthest from the workers, who fill the list from its start.
    affinity->probe_cpu = cpus.ids[cpus.count - 1];
    return 0;
}
