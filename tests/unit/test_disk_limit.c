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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_is_blamed_only_if_the_devices_traffic_sits_at_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
