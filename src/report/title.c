#include "report/title.h"

#include "base/text.h"
#include "base/units.h"
#include "model/machine.h"
#include "report/header.h"

#include <string.h>

static const struct {
    const char *command, *title, *link;
} titles[] = {
    {"survey", "Survey", "of"},         {"topo", "Topology", "of"},
    {"disk", "Disk ceilings", "of"},    {"net", "Network ceilings", "of"},
    {"ingest", "Ingest floor", "on"},   {"watch", "Application run", "on"},
    {"explain", "Explanation", "for"},  {"check", "Mount check", "on"},
    {"contention", "Contention", "on"}, {"import", "Imported figures", "from"},
    {"compare", "Comparison", "on"},
};

char *title_of(const struct result *result)
{
    size_t i = 0;
    while (i < COUNT_OF(titles) && !text_equal(titles[i].command, result->command))
        i++;
    if (i == COUNT_OF(titles))
        return text_copy("Results");
    char *title = text_copy(titles[i].title);
    if (result->machines.count > 1)
        text_append(&title, " %s %zu machines", titles[i].link, result->machines.count);
    else if (result->machines.count == 1 && result->machines.items[0]->host)
        text_append(&title, " %s %s", titles[i].link, result->machines.items[0]->host);
    return title;
}

char *byline_of(const struct result *result)
{
    char *byline = text_copy("");
    if (result->started && strlen(result->started) == strlen("2025-03-01T14:02:00Z"))
        text_append(&byline, "%.10s %.5s UTC · ", result->started, result->started + 11);
    if (result->seconds >= 1)
        text_append(&byline, "took %s · ", format_seconds(result->seconds).text);
    text_append(&byline, "ioceil%s%s", result->version ? " " : "",
                result->version ? result->version : "");
    return byline;
}

bool starts_with_machine(const struct page *page, const struct result *result)
{
    struct page line = {0};
    view_machine_line(&line, result);
    const bool same = line.blocks.count > 0 && page->blocks.count > 0 &&
                      text_equal(line.blocks.items[0].text, page->blocks.items[0].text);
    page_free(&line);
    return same;
}

char *with_dots(const char *line)
{
    char *dotted = text_copy("");
    for (const char *gap; (gap = strstr(line, "   ")); line = gap + strspn(gap, " "))
        text_append(&dotted, "%.*s · ", (int)(gap - line), line);
    text_append(&dotted, "%s", line);
    return dotted;
}
