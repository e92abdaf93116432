// Planning on a synthetic machine: 2 sockets of 2 nodes, each with 2 caches of 2 cores with 2
// threads. CPUs 2N and 2N+1 are siblings, and node N has CPUs 8N to 8N+7.
#include "base/text.h"
#include "base/units.h"
#include "topo/placement.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>
#include <sys/mman.h>

static struct cpu_list order_for(int node)
{
    struct cpu_list order;
    struct error error;
    assert_int_equal(placement_order(node, &(struct cpu_list){0}, &order, &error), 0);
    assert_int_equal(order.count, 32);
    return order;
}

static void the_devices_node_comes_first_and_then_its_socket(void **state)
{
    (void)state;
    static const int expected[] = {24, 26, 28, 30, 25, 27, 29, 31, 16,
                                   18, 20, 22, 17, 19, 21, 23, 0,  2};
    const struct cpu_list order = order_for(3);
    assert_memory_equal(order.ids, expected, sizeof expected);
    assert_int_equal(placement_node_of(24), 3);
    assert_int_equal(placement_node_of(32), -1);
}

static void with_no_node_every_core_comes_before_any_sibling(void **state)
{
    (void)state;
    const struct cpu_list order = order_for(-1);
    for (int i = 0; i < 16; i++)
        assert_int_equal(order.ids[i], 2 * i);
}

static void a_sample_spreads_over_nodes_and_then_caches(void **state)
{
    (void)state;
    const struct cpu_list order = order_for(3);
    struct cpu_list sample;
    placement_sample(&order, 4, &sample);
    assert_int_equal(sample.count, 4);
    assert_memory_equal(sample.ids, ((int[]){24, 16, 0, 8}), 4 * sizeof(int));
    placement_sample(&order, 8, &sample);
    assert_memory_equal(sample.ids, ((int[]){24, 28, 16, 20, 0, 4, 8, 12}), 8 * sizeof(int));
    placement_sample(&order, 100, &sample);
    assert_int_equal(sample.count, 32);
}

static void named_cpus_are_obeyed_or_refused(void **state)
{
    (void)state;
    struct cpu_list order;
    struct error error;
    assert_int_equal(placement_order(0, &(struct cpu_list){2, {31, 3}}, &order, &error), 0);
    assert_int_equal(order.count, 2);
    assert_int_equal(order.ids[0], 31);
    assert_int_equal(placement_order(0, &(struct cpu_list){2, {3, 32}}, &order, &error), -1);
    assert_non_null(strstr(error.message, "CPU 32"));
    assert_non_null(strstr(error.message, "0-31"));
}

static void a_large_buffer_is_zeroed_and_aligned_for_huge_pages(void **state)
{
    (void)state;
    const size_t bytes = 3 * MIB + 1;
    bool bound;
    char *memory = placement_map(bytes, 0, &bound);
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % (2 * MIB), 0);
    assert_int_equal(memory[bytes - 1], 0);
    assert_int_equal(munmap(memory, bytes), 0);
    assert_null(placement_map(SIZE_MAX - 1, 0, &bound));
}

int main(void)
{
    setenv("HWLOC_SYNTHETIC", "pack:2 numa:2 l3:2 core:2 pu:2", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_devices_node_comes_first_and_then_its_socket),
        cmocka_unit_test(with_no_node_every_core_comes_before_any_sibling),
        cmocka_unit_test(a_sample_spreads_over_nodes_and_then_caches),
        cmocka_unit_test(named_cpus_are_obeyed_or_refused),
        cmocka_unit_test(a_large_buffer_is_zeroed_and_aligned_for_huge_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
