#include "base/file.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "observe/mount_counters.h"

#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char root[] = "/tmp/ioceil-counters-XXXXXX";

static void put(const char *path, const char *text)
{
    char *full = text_format("%s%s", root, path);
    for (char *slash = full; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(full, 0700);
    }
    struct error error;
    assert_int_equal(file_save(full, text, strlen(text), &error), 0);
    free(full);
}

static struct device_counters read_devices(const char *names)
{
    struct text_list devices = {0};
    text_split(names, " ", &devices);
    const struct device_counters counters = device_counters_read(&devices);
    text_list_free(&devices);
    return counters;
}

static void devices_are_summed_and_the_unknown_stays_unknown(void **state)
{
    (void)state;
    put("/sys/class/block/sda/stat", " 1 0 8 10 2 0 16 20 3 40 50 0 0 0 0 7 70\n");
    put("/sys/class/block/sdb/stat", " 1 0 8 10 2 0 16 20 3 40 50\n");
    assert_true(read_devices("sda").flushes == 7);
    assert_true(read_devices("sda sdb").write_bytes == 32 * 512);
    assert_true(isnan(read_devices("sda sdb").flushes));
    assert_true(isnan(read_devices("").reads));
    put("/sys/class/block/sdb/queue/iostats", "0\n");
    assert_true(isnan(read_devices("sda sdb").reads));
}

static void a_multipath_namespace_is_counted_on_its_paths(void **state)
{
    (void)state;
    put("/sys/class/block/nvme0n1/stat", "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
    put("/sys/class/block/nvme0c0n1/stat", "1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 4 0\n");
    put("/sys/class/block/nvme0c1n1/stat", "2 0 0 0 0 0 0 0 0 0 0 0 0 0 0 5 0\n");
    assert_true(read_devices("nvme0n1").reads == 3);
    assert_true(read_devices("nvme0n1").flushes == 9);
    put("/sys/class/block/nvme0n1/nvme0n1p1/partition", "1\n");
    put("/sys/class/block/nvme0n1/nvme0n1p1/stat", "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
    char *link = text_format("%s/sys/class/block/nvme0n1p1", root);
    assert_int_equal(symlink("nvme0n1/nvme0n1p1", link), 0);
    free(link);
    assert_true(read_devices("nvme0n1p1").reads == 3);
}

static void an_older_device_mapper_counts_with_accounting_shown_as_off(void **state)
{
    (void)state;
    put("/sys/class/block/dm-0/stat", "5 0 0 0 0 0 0 0 0 0 0\n");
    put("/sys/class/block/dm-0/queue/iostats", "0\n");
    put("/proc/sys/kernel/osrelease", "6.1.0-18-amd64\n");
    assert_true(read_devices("dm-0").reads == 5);
    put("/proc/sys/kernel/osrelease", "6.12.1\n");
    assert_true(isnan(read_devices("dm-0").reads));
}

static void milliseconds_wrap_at_32_bits(void **state)
{
    (void)state;
    const struct device_counters before = {.queue_seconds = (0x1p32 - 1000) / 1e3};
    const struct device_counters now = {.queue_seconds = 2};
    assert_float_equal(device_counters_since(&now, &before).queue_seconds, 3, 1e-3);
}

static void an_offline_cpu_has_no_times(void **state)
{
    (void)state;
    put("/proc/stat", "cpu  30 3 0 0 0 0 0 9 0 0\ncpu0 10 1 0 0 0 0 0 0\ncpu2 20 2 0 0 0 0 0 9\n");
    const double ticks = (double)sysconf(_SC_CLK_TCK);
    struct cpu_times times[3];
    assert_float_equal(cpu_times_read(times, 3).user * ticks, 33, 1e-3);
    assert_true(isnan(times[1].user));
    assert_float_equal(times[2].steal * ticks, 9, 1e-3);
}

static void all_interfaces_means_all_but_loopback(void **state)
{
    (void)state;
    put("/proc/self/net/dev", "Inter-| Receive\n face |bytes\n"
                              "    lo: 900 9 0 0 0 0 0 0 900 9 0 0 0 0 0 0\n"
                              "  eth0:100 1 0 2 0 0 0 0 200 2 0 3 0 0 0 0\n");
    assert_true(nic_counters_read(0, NULL).sent_bytes == 200);
    assert_true(nic_counters_read(0, "eth0").drops == 5);
    assert_true(isnan(nic_counters_read(0, "eth1").received_bytes));
}

static void stacked_interfaces_count_once(void **state)
{
    (void)state;
    put("/proc/self/net/dev", "  ens3: 0 0 0 0 0 0 0 0 100 1 0 0 0 0 0 0\n"
                              " bond0: 0 0 0 0 0 0 0 0 100 1 0 0 0 0 0 0\n"
                              "   br0: 0 0 0 0 0 0 0 0 100 1 0 0 0 0 0 0\n"
                              "netvsc: 0 0 0 0 0 0 0 0 7 1 0 0 0 0 0 0\n"
                              "    vf: 0 0 0 0 0 0 0 0 5 1 0 0 0 0 0 0\n");
    put("/sys/class/net/bond0/lower_ens3/device", "");
    put("/sys/class/net/br0/lower_bond0/mtu", "");
    put("/sys/class/net/netvsc/device", "");
    put("/sys/class/net/netvsc/lower_vf/device", "");
    put("/sys/class/net/vf/upper_netvsc/device", "");
    assert_true(nic_counters_read(0, NULL).sent_bytes == 107);
    assert_true(nic_counters_read(0, "br0").sent_bytes == 100);
}

static void nfs_is_counted_by_its_own_mount(void **state)
{
    (void)state;
    put("/proc/self/mountstats",
        "device filer:/a mounted on /my\\040data with fstype nfs4 statvers=1.1\n"
        "\tbytes:\t1 2 3 4 8192 4096 2 1 \n"
        "\t        READ: 2 2 0 400 8400 1 6 8 0\n"
        "\t       WRITE: 1 3 2 4300 160 0 20 21 0\n"
        "\t      COMMIT: 1 1 0 180 100 0 10 11 0\n"
        "\t   READ_PLUS: 5 5 0 0 0 0 0 0 0\n"
        "\tLAYOUTCOMMIT: 9 9 0 0 0 0 0 0 0\n"
        "device filer:/b mounted on /other with fstype nfs4 statvers=1.1\n"
        "\tbytes:\t9 9 9 9 9 9 9 9 \n");
    struct mount mount = {.path = (char[]){"/my data"}, .type = (char[]){"nfs4"}};
    const struct mount_counters counters = mount_counters_read(&mount);
    assert_true(counters.own.read_bytes == 8192 && counters.own.write_bytes == 4096);
    assert_true(counters.own.reads == 7);
    assert_true(counters.own.flushes == 1 && counters.server.retransmissions == 2);
    assert_float_equal(counters.server.round_trip_seconds, 0.036, 1e-6);
    assert_float_equal(counters.server.total_seconds, 0.040, 1e-6);
    mount.path = (char[]){"/other"};
    assert_true(isnan(mount_counters_read(&mount).own.reads));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    sysfile_set_root(mkdtemp(root));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_are_summed_and_the_unknown_stays_unknown),
        cmocka_unit_test(a_multipath_namespace_is_counted_on_its_paths),
        cmocka_unit_test(an_older_device_mapper_counts_with_accounting_shown_as_off),
        cmocka_unit_test(milliseconds_wrap_at_32_bits),
        cmocka_unit_test(an_offline_cpu_has_no_times),
        cmocka_unit_test(all_interfaces_means_all_but_loopback),
        cmocka_unit_test(stacked_interfaces_count_once),
        cmocka_unit_test(nfs_is_counted_by_its_own_mount),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
