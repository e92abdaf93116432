// Where a disk's interrupts arrive.
#include "topo/device.h"

#include "base/sysfile.h"
#include "base/text.h"

#include <string.h>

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
