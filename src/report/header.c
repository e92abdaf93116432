#include "report/header.h"

#include "base/numeral.h"
#include "base/text.h"
#include "model/machine.h"

#include <string.h>

static char *size_of(const struct machine *machine)
{
    const double cores = (double)machine->cores;
    const double nodes = (double)machine->node_count;
    char *text = text_format("%.0f core%s", cores, plural(cores));
    if (machine->threads > machine->cores)
        text_append(&text, ", %.0f threads", (double)machine->threads);
    if (nodes > 0)
        text_append(&text, ", %.0f node%s", nodes, plural(nodes));
    const double allowed = (double)machine->allowed_cpus.count;
    if (allowed > 0 && allowed < (double)machine->threads)
        text_append(&text, ", %.0f CPU%s allowed", allowed, plural(allowed));
    return text;
}

// 6.1.0-18-amd64 is 6.1.
static int major_and_minor(const char *release)
{
    const size_t major = strcspn(release, ".");
    return (int)(release[major] ? major + 1 + strspn(release + major + 1, DIGITS) : major);
}

void view_machine_line(struct page *page, const struct result *result)
{
    if (result->machines.count == 0)
        return;
    const struct machine *machine = result->machines.items[0];
    struct text_list parts = {0};
    if (machine->host)
        text_list_add(&parts, machine->host);
    if (machine->cores)
        LIST_PUSH(parts, size_of(machine));
    if (text_equal(machine->hypervisor, "unknown"))
        text_list_add(&parts, "guest");
    else if (machine->hypervisor)
        LIST_PUSH(parts, text_format("%s guest", machine->hypervisor));
    if (machine->container)
        LIST_PUSH(parts, text_format("in %s", machine->container));
    if (machine->kernel)
        LIST_PUSH(parts,
                  text_format("Linux %.*s", major_and_minor(machine->kernel), machine->kernel));
    struct text_list engines = {0};
    FOR_EACH (measurement, result->measurements)
        if (measurement->engine && !measurement->source &&
            !text_list_has(&engines, measurement->engine))
            text_list_add(&engines, measurement->engine);
    if (engines.count > 0)
        LIST_PUSH(parts, text_join(&engines, " and "));
    text_list_free(&engines);
    if (parts.count > 0) {
        char *line = text_join(&parts, "   ");
        page_add(page, BLOCK_TEXT, "%s", line);
        page_break(page);
        free(line);
    }
    text_list_free(&parts);
}
