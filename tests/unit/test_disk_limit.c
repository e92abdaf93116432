// The rules that name a disk figure's limit, on made-up measurements.
#include "base/text.h"
#include "diagnose/disk/disk.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// 4 MB/s of commits, which wait above the device, under a rule of 20 MB/s.
static enum cause limit_of_commits(double device_bytes_per_second)
{
    struct measurement *measurement = schema_new(&measurement_schema);
    struct disk_detail *disk = measurement->disk = schema_new(&disk_detail_schema);
    measurement->direction = DIRECTION_WRITE;
    measurement->bytes_per_second = 4e6;
    disk->commit = COMMIT_APPEND;
    disk->achieved_depth = 1;
    disk->device_depth = 0.2;
    disk->counters = (struct disk_counters){
        .seconds = 1, .issued_write_bytes = 4e6, .device_write_bytes = device_bytes_per_second};
    struct cgroup_limit *rule = schema_append(&cgroup_limit_schema, &disk->rules);
    rule->kind = LIMIT_WRITE_BYTES;
    rule->value = 20e6;
    rule->rule = text_copy("io.max");
    rule->cgroup = text_copy("/job");
    disk_judge_limit(measurement);
    const enum cause limit = measurement->limit;
    schema_free(&measurement_schema, measurement);
    return limit;
}

static void a_rule_is_blamed_only_if_the_devices_traffic_sits_at_it(void **state)
{
    (void)state;
    assert_int_equal(limit_of_commits(8e6), CAUSE_SYNC);
    assert_int_equal(limit_of_commits(19.5e6), CAUSE_THROTTLE);
    assert_int_equal(limit_of_commits(60e6), CAUSE_SYNC);
}

// 1,000 reads a second at depth 8, of which `at_disk` were at the disk, under one rule.
static enum cause limit_of_reads(enum limit_kind kind, double at_disk, double cost_share)
{
    struct measurement *measurement = schema_new(&measurement_schema);
    struct disk_detail *disk = measurement->disk = schema_new(&disk_detail_schema);
    measurement->ops_per_second = 1000;
    disk->achieved_depth = disk->device_depth = 8;
    disk->bottom_depth = at_disk;
    disk->cost_share = cost_share;
    disk->deeper_gain = 1;
    disk->counters = (struct disk_counters){
        .seconds = 1, .issued_ops = 1000, .issued_read_bytes = 4e6, .device_reads = 1000};
    struct cgroup_limit *rule = schema_append(&cgroup_limit_schema, &disk->rules);
    *rule = (struct cgroup_limit){kind, 1, .rule = text_copy("io"), .cgroup = text_copy("/db")};
    disk_judge_limit(measurement);
    const enum cause limit = measurement->limit;
    schema_free(&measurement_schema, measurement);
    return limit;
}

static void io_cost_is_blamed_only_if_its_budget_is_spent(void **state)
{
    (void)state;
    assert_int_equal(limit_of_reads(LIMIT_IO_COST, 0.3, 0.98), CAUSE_THROTTLE);
    assert_int_equal(limit_of_reads(LIMIT_IO_COST, 0.3, 0.2), CAUSE_DISK);
    assert_int_equal(limit_of_reads(LIMIT_IO_COST, 7.8, 0.98), CAUSE_DISK);
}

static void io_latency_is_blamed_only_if_requests_wait_above_the_disk(void **state)
{
    (void)state;
    assert_int_equal(limit_of_reads(LIMIT_IO_LATENCY, 0.9, NAN), CAUSE_THROTTLE);
    assert_int_equal(limit_of_reads(LIMIT_IO_LATENCY, 7.8, NAN), CAUSE_DISK);
}

static enum cause limit_beside_raid_thread(double share)
{
    struct measurement *measurement = schema_new(&measurement_schema);
    struct disk_detail *disk = measurement->disk = schema_new(&disk_detail_schema);
    measurement->cpu.busiest_share = 0.2;
    disk->deeper_gain = 1;
    disk->layer_thread = text_copy("md0_raid6");
    disk->layer_thread_share = share;
    disk_judge_limit(measurement);
    const enum cause limit = measurement->limit;
    schema_free(&measurement_schema, measurement);
    return limit;
}

static void a_full_raid_thread_is_the_limit_beside_idle_workers(void **state)
{
    (void)state;
    assert_int_equal(limit_beside_raid_thread(0.97), CAUSE_CPU);
    assert_int_equal(limit_beside_raid_thread(0.6), CAUSE_DISK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_is_blamed_only_if_the_devices_traffic_sits_at_it),
        cmocka_unit_test(io_cost_is_blamed_only_if_its_budget_is_spent),
        cmocka_unit_test(io_latency_is_blamed_only_if_requests_wait_above_the_disk),
        cmocka_unit_test(a_full_raid_thread_is_the_limit_beside_idle_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
