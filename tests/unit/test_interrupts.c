#include "base/sysfile.h"
#include "base/text.h"
#include "topo/device.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

static void shell(const char *root, const char *script)
{
    char *command = text_format("cd %s && %s", root, script);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c): fixed text
    free(command);
}

static void the_busiest_interrupt_of_a_single_queue_decides(void **state)
{
    (void)state;
    char root[] = "/tmp/ioceil-test-XXXXXX";
    assert_non_null(mkdtemp(root));
    shell(root, "mkdir -p sys/devices/pci/virtio1 sys/block/vda/mq/0 && "
                "ln -s ../../devices/pci/virtio1 sys/block/vda/device && "
                "for n in 35 36; do mkdir -p sys/devices/pci/msi_irqs/$n sys/kernel/irq/$n "
                "proc/irq/$n; done && "
                "echo 9,0,0,0 >sys/kernel/irq/35/per_cpu_count && "
                "echo 0 >proc/irq/35/effective_affinity_list && "
                "echo 0,0,7,500 >sys/kernel/irq/36/per_cpu_count && "
                "echo 3 >proc/irq/36/effective_affinity_list");
    sysfile_set_root(root);
    assert_int_equal(device_interrupt_cpu("vda"), 3);
    assert_int_equal(device_interrupt_cpu("vdb"), -1);
    shell(root, "mkdir sys/block/vda/mq/1");
    assert_int_equal(device_interrupt_cpu("vda"), -1);
    shell(root, "rm -r sys proc");
    assert_int_equal(rmdir(root), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_busiest_interrupt_of_a_single_queue_decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
