#include "base/cpu_list.h"
#include "base/text.h"
#include "base/units.h"
#include "model/machine.h"
#include "model/stack.h"
#include "report/views.h"

// Takes the text, and leaves the row out for NULL.
static void fact_row(struct table *table, const char *name, char *text)
{
    if (!text)
        return;
    table_text(table, name);
    table_text(table, text);
    free(text);
}

static char *processor_in_words(const struct machine *machine)
{
    const char *model = machine->cpu_model ? machine->cpu_model : machine->architecture;
    char *text = text_copy(model ? model : "unknown");
    if (machine->packages > 1)
        text_append(&text, ", %.0f sockets", (double)machine->packages);
    if (machine->governor)
        text_append(&text, ", %s governor", machine->governor);
    return text;
}

static char *caches_in_words(const struct machine *machine)
{
    char *text = NULL;
    FOR_EACH (cache, machine->caches)
        text_append(&text, "%s%s %.0f x %s", text ? ", " : "", cache->name ? cache->name : "cache",
                    (double)cache->count, format_size(cache->bytes).text);
    return text;
}

static char *allowed_in_words(const struct machine *machine)
{
    struct number_list ids = {0};
    FOR_EACH (cpu, machine->cpus)
        if (cpu->allowed)
            LIST_PUSH(ids, cpu->id);
    char *text = ids.count < machine->cpus.count ? cpu_list_format(ids.items, ids.count) : NULL;
    free(ids.items);
    return text;
}

static void view_facts(struct page *page, const struct machine *machine)
{
    struct table *table = page_facts(page, 1);
    fact_row(table, "CPU", processor_in_words(machine));
    fact_row(table, "Caches", caches_in_words(machine));
    fact_row(table, "Allowed CPUs", allowed_in_words(machine));
    fact_row(table, "Platform", text_copy(machine->platform));
    fact_row(table, "Kernel", text_copy(machine->kernel));
}

static void view_nodes(struct page *page, const struct machine *machine)
{
    struct table *table = page_table(page);
    FOR_EACH (node, machine->nodes) {
        table_put(table, "NODE", COLUMN_LEFT, format_index(node->id).text);
        table_take(table, "CPUS", COLUMN_WRAP, cpu_list_format(node->cpus.items, node->cpus.count));
        table_put(table, "MEMORY", COLUMN_RIGHT, format_size(node->memory_bytes).text);
        char *distances = NULL;
        FOR_EACH (distance, node->distances)
            text_append(&distances, "%s%.0f", distances ? " " : "", distance);
        table_take(table, "DISTANCES", COLUMN_WRAP | COLUMN_OPTIONAL, distances);
    }
}

static void view_mounts(struct page *page, const struct machine *machine)
{
    struct table *table = page_table(page);
    FOR_EACH (mount, machine->mounts) {
        table_put(table, "MOUNT", COLUMN_WRAP, mount->path ? mount->path : mount->source);
        table_cell(in_column(table, "TYPE", COLUMN_LEFT), "%s%s", mount->type ? mount->type : "-",
                   mount->read_only ? ", ro" : "");
        table_put(table, "NODE", COLUMN_OPTIONAL, format_index(mount->node).text);
        table_take(table, "STANDS ON", COLUMN_WRAP, stack_describe(mount, &machine->devices));
    }
}

static void view_disks(struct page *page, const struct machine *machine)
{
    struct table *table = page_table(page);
    FOR_EACH (disk, machine->devices) {
        if (disk->below.count > 0)
            continue;
        table_put(table, "DISK", COLUMN_LEFT, disk->name);
        table_put(table, "SIZE", COLUMN_RIGHT, format_bytes(disk->bytes).text);
        table_put(table, "NODE", COLUMN_OPTIONAL, format_index(disk->node).text);
        table_cell(in_column(table, "SECTORS", COLUMN_RIGHT), "%.0f/%.0f",
                   (double)disk->logical_sector_bytes, (double)disk->physical_sector_bytes);
        table_put(table, "CACHE", COLUMN_LEFT, disk->write_cache);
        table_put(table, "SCHEDULER", COLUMN_LEFT, disk->scheduler);
        table_cell(in_column(table, "MODEL", COLUMN_WRAP | COLUMN_OPTIONAL), "%s%s",
                   disk->model ? disk->model : device_kind_names[disk->kind],
                   disk->rotational ? ", rotational" : "");
        table_take(table, "QUEUES", COLUMN_RIGHT | COLUMN_MINOR | COLUMN_OPTIONAL,
                   disk->hardware_queues ? text_format("%.0f x %.0f", (double)disk->hardware_queues,
                                                       (double)disk->queue_depth)
                                         : NULL);
    }
}

static void view_nics(struct page *page, const struct machine *machine)
{
    struct table *table = page_table(page);
    FOR_EACH (nic, machine->nics) {
        table_put(table, "NIC", COLUMN_LEFT, nic->name);
        table_put(table, "STATE", COLUMN_LEFT, nic->down ? "down" : "up");
        table_put(table, "SPEED", COLUMN_RIGHT, format_bit_rate(nic->bits_per_second / 8).text);
        table_put(table, "MTU", COLUMN_RIGHT, format_setting(nic->mtu).text);
        table_put(table, "NODE", COLUMN_OPTIONAL, format_index(nic->node).text);
        table_put(table, "QUEUES", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_setting(nic->queues).text);
        table_cell(in_column(table, "DRIVER", COLUMN_WRAP), "%s%s%s",
                   nic->driver ? nic->driver : "", nic->driver && nic->is_virtual ? ", " : "",
                   nic->is_virtual ? "virtual" : "");
    }
}

static void view_limits(struct page *page, const struct machine *machine)
{
    if (machine->limits.count == 0) {
        page_add(page, BLOCK_TEXT, "%s",
                 machine->cgroup_version
                     ? "No visible cgroup rule limits this process's I/O, CPU or memory."
                     : "The cgroup files are not mounted here, so their limits cannot be seen.");
        return;
    }
    struct table *table = page_table(page);
    FOR_EACH (limit, machine->limits) {
        table_take(table, "LIMIT", COLUMN_LEFT, limit_describe(limit));
        table_put(table, "DEVICE", COLUMN_OPTIONAL, limit->device);
        table_put(table, "RULE", COLUMN_LEFT, limit->rule);
        table_put(table, "CGROUP", COLUMN_WRAP, limit->cgroup);
    }
}

void view_topo(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    FOR_EACH (machine, result->machines) {
        if (result->machines.count > 1 && machine->host)
            page_add(page, BLOCK_HEADING, "%s", machine->host);
        view_facts(page, machine);
        view_nodes(page, machine);
        view_mounts(page, machine);
        view_disks(page, machine);
        view_nics(page, machine);
        view_limits(page, machine);
    }
}
