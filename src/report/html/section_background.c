// What stands behind the figures: the machine, and the evidence for each.
#include "base/text.h"
#include "model/machine.h"
#include "model/quantity.h"
#include "report/html/groups.h"
#include "report/html/sections.h"
#include "report/views.h"

#define MAX_MACHINES 4
#define MAX_EVIDENCE_ROWS 300

static void put_folded(struct sheet *sheet, const char *title, struct page *page)
{
    section_open(sheet);
    put(sheet, "<details><summary>%s</summary>\n", title);
    put_blocks(sheet, page, 0, page->blocks.count);
    put(sheet, "</details>\n");
    page_free(page);
}

// With one node, everything is on it, whatever the firmware says.
static bool is_on(const struct machine *machine, int node, int wanted)
{
    return machine->nodes.count == 1 || node == wanted;
}

static void put_cores(struct sheet *sheet, const struct machine *machine, int node)
{
    bool any = false;
    for (size_t i = 0; i < machine->cpus.count; i++) {
        const struct cpu *cpu = machine->cpus.items[i];
        bool first_of_core = is_on(machine, cpu->node, node);
        for (size_t earlier = 0; earlier < i && cpu->core >= 0; earlier++)
            first_of_core &= machine->cpus.items[earlier]->core != cpu->core;
        if (!first_of_core)
            continue;
        put(sheet, any ? "<span class=\"chip\">" : "<dt>CPUs</dt><dd><span class=\"chip\">");
        any = true;
        FOR_EACH (sibling, machine->cpus)
            if (sibling == cpu || (cpu->core >= 0 && sibling->core == cpu->core))
                put(sheet, sibling->allowed ? " %d " : " <s title=\"not allowed\">%d</s> ",
                    sibling->id);
        put(sheet, "</span>");
    }
    put(sheet, any ? "</dd>" : "");
}

static void put_disks(struct sheet *sheet, const struct machine *machine, int node)
{
    bool any = false;
    FOR_EACH (disk, machine->devices) {
        if (!disk->name || disk->below.count > 0 || !is_on(machine, disk->node, node))
            continue;
        put(sheet, any ? "" : "<dt>Disks</dt><dd>");
        any = true;
        put(sheet, "<span class=\"chip\"><b>%s</b> %s", disk->name, format_bytes(disk->bytes).text);
        FOR_EACH (mount, machine->mounts)
            if (text_list_has(&mount->disks, disk->name))
                put(sheet, "<small>%s %s</small>", mount->path, mount->type);
        put(sheet, "</span>");
    }
    put(sheet, any ? "</dd>" : "");
}

static void put_nics(struct sheet *sheet, const struct machine *machine, int node)
{
    bool any = false;
    FOR_EACH (nic, machine->nics) {
        if (nic->down || !is_on(machine, nic->node, node))
            continue;
        put(sheet, any ? "" : "<dt>Network</dt><dd>");
        any = true;
        put(sheet, "<span class=\"chip\"><b>%s</b> %s</span>", nic->name,
            nic->is_virtual ? "virtual" : format_bit_rate(nic->bits_per_second / 8).text);
    }
    put(sheet, any ? "</dd>" : "");
}

static void draw_nodes(struct sheet *sheet, const struct machine *machine)
{
    if (machine->nodes.count == 0 ||
        !figure_begin(sheet, true, machine->host ? machine->host : "The machine",
                      machine->cpu_model))
        return;
    put(sheet, "<div class=\"nodes\">");
    FOR_EACH (node, machine->nodes) {
        put(sheet, "<div class=\"node\"><b>Node %d</b> · %s<dl>", node->id,
            format_size(node->memory_bytes).text);
        put_cores(sheet, machine, node->id);
        put_disks(sheet, machine, node->id);
        put_nics(sheet, machine, node->id);
        put(sheet, "</dl></div>\n");
    }
    if (machine->nodes.count > 1) {
        put(sheet, "<div class=\"node unplaced\"><b>On no one node</b><dl>");
        put_disks(sheet, machine, -1);
        put_nics(sheet, machine, -1);
        put(sheet, "</dl></div>");
    }
    put(sheet, "</div>");
    figure_end(sheet);
}

void section_topology(struct sheet *sheet, const struct result *result)
{
    if (result->machines.count <= MAX_MACHINES)
        FOR_EACH (machine, result->machines)
            draw_nodes(sheet, machine);
    if (result->machines.count == 0 || text_equal(result->command, "topo"))
        return;
    struct page page = {0};
    view_topo(&page, result);
    put_folded(sheet, "Mounts, devices and limits", &page);
}

static bool has_evidence(const struct measurement *measurement)
{
    return measurement->scope != SCOPE_STEP &&
           (measurement->trust_evidence || measurement->limit_evidence);
}

static void add_evidence(struct table *table, const char *word, const char *evidence)
{
    table_cell(table, "%s%s%s", word, *word && evidence ? ": " : "", evidence ? evidence : "");
}

void section_evidence(struct sheet *sheet, const struct result *result)
{
    struct selection all = select_where(result, has_evidence);
    if (all.count == 0)
        return;
    const unsigned naming = naming_traits(&all);
    struct page page = {0};
    struct table *table = page_table(&page);
    for (size_t i = 0; i < MIN(all.count, MAX_EVIDENCE_ROWS); i++) {
        const struct measurement *measurement = all.items[i];
        table_take(table, "MEASUREMENT", COLUMN_WRAP, traits_label(measurement, naming));
        table_put(table, "RATE", COLUMN_RIGHT, format_rate_of(measurement).text);
        add_evidence(in_column(table, "TRUST", COLUMN_WRAP | COLUMN_OPTIONAL),
                     trust_names[measurement->trust], measurement->trust_evidence);
        add_evidence(in_column(table, "LIMIT", COLUMN_WRAP | COLUMN_OPTIONAL),
                     cause_names[measurement->limit], measurement->limit_evidence);
    }
    if (all.count > MAX_EVIDENCE_ROWS)
        page_add(&page, BLOCK_TEXT, "%zu more are in the CSV and the JSON.",
                 all.count - MAX_EVIDENCE_ROWS);
    put_folded(sheet, "Why each figure can be believed, and what limited it", &page);
    free(all.items);
}
