// The order of a report: the answer, the charts, the command's own tables, and the background.
#include "report/formats.h"

#include "base/text.h"
#include "model/timeline.h"
#include "report/html/sections.h"
#include "report/views.h"

#define MAX_ANSWERS_LIFTED 6
#define MAX_FINDINGS_LIFTED 12

// Paths are from the top of the project, where make runs.
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #name "\n" #name ":\n"                                                      \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(report_css, "src/report/html/report.css");
EMBED(report_js, "src/report/html/report.js");
extern const char report_css[], report_js[];

struct section {
    const char *heading;
    void (*draw)(struct sheet *sheet, const struct result *result);
};

static const struct section leading[] = {
    {"Changes", section_changes},
    {"Application against ceiling", section_gaps},
    {"The ingest ladder", section_ladder},
    {"Timeline", section_timelines},
    {"Shared channels", section_pairings},
    {"The application over time", section_recordings},
    {"Ceilings", section_ceilings},
    {"Hosts", section_hosts},
    {"Cores", section_cores},
};

static const struct section trailing[] = {
    {"Depth and load", section_load}, {"Latency", section_latency},   {"Over time", section_series},
    {"Topology", section_topology},   {"Evidence", section_evidence},
};

static void put_sections(struct sheet *sheet, const struct section *sections, size_t count,
                         const struct result *result)
{
    for (size_t i = 0; i < count; i++) {
        section_begin(sheet, sections[i].heading);
        sections[i].draw(sheet, result);
        section_end(sheet);
    }
}

// A command's page, which ends with one note for each finding.
struct parts {
    struct page page;
    size_t first;    // past the line about the machine, which goes under the title
    size_t own_page; // where the blocks that are printed apart begin
    size_t first_finding;
    size_t answer_count;
};

static struct parts parts_of(const struct result *result)
{
    struct parts parts = {0};
    view_result(&parts.page, result);
    parts.first = parts.page.blocks.count > 0 && parts.page.blocks.items[0].about_machine;
    size_t notes = !result->complete;
    FOR_EACH (finding, result->findings)
        notes += finding->message != NULL;
    parts.first_finding = parts.page.blocks.count;
    while (notes-- > 0 && parts.first_finding > 0 &&
           parts.page.blocks.items[parts.first_finding - 1].kind == BLOCK_NOTE)
        parts.first_finding--;
    while (parts.own_page < parts.first_finding &&
           !parts.page.blocks.items[parts.own_page].own_page)
        parts.own_page++;
    FOR_EACH (block, parts.page.blocks)
        parts.answer_count += block.kind == BLOCK_ANSWER;
    return parts;
}

static enum tone tone_of(const struct result *result)
{
    enum severity worst =
        result->complete || timelines_in_progress(result) ? SEVERITY_INFO : SEVERITY_FAILURE;
    FOR_EACH (finding, result->findings)
        worst = MAX(worst, finding->severity);
    if (worst == SEVERITY_INFO)
        return TONE_PLAIN;
    return worst == SEVERITY_WARNING ? TONE_WARNING : TONE_FAILURE;
}

static size_t findings_lifted_end(const struct parts *parts)
{
    return MIN(parts->page.blocks.count, parts->first_finding + MAX_FINDINGS_LIFTED);
}

static void put_summary(struct sheet *sheet, const struct result *result, const struct parts *parts,
                        bool brief)
{
    const struct page *page = &parts->page;
    struct page plain = {0};
    add_plain_answer(&plain, result, parts->answer_count > 0);
    const size_t answers = parts->answer_count + plain.blocks.count;
    if (answers == 0 && parts->first_finding == page->blocks.count)
        return;
    put(sheet, "<div class=\"summary %s %s\">\n", tone_class(tone_of(result)),
        brief ? "brief" : (answers > 2 ? "long" : ""));
    put_blocks(sheet, &plain, 0, MIN(plain.blocks.count, MAX_ANSWERS_LIFTED));
    page_free(&plain);
    size_t lifted = 0;
    for (size_t i = 0; i < parts->first_finding; i++)
        if (page->blocks.items[i].kind == BLOCK_ANSWER && lifted++ < MAX_ANSWERS_LIFTED)
            put_blocks(sheet, page, i, i + 1);
    put_blocks(sheet, page, parts->first_finding, findings_lifted_end(parts));
    const size_t rest =
        lifted - MIN(lifted, MAX_ANSWERS_LIFTED) + page->blocks.count - findings_lifted_end(parts);
    if (rest > 0)
        put(sheet, "<p class=\"aside\">%zu more follow under Details.</p>", rest);
    put(sheet, "</div>\n");
}

// Several answers stay in place as well, since each heads its own evidence.
static void put_details(struct sheet *sheet, const struct parts *parts, const char *heading)
{
    const struct page *page = &parts->page;
    section_begin(sheet, heading);
    for (size_t i = parts->first; i < page->blocks.count; i++) {
        const struct block *block = &page->blocks.items[i];
        if (block_is_empty(block) || (block->kind == BLOCK_ANSWER && parts->answer_count == 1) ||
            (i >= parts->own_page && i < findings_lifted_end(parts)))
            continue;
        if (!sheet->open) {
            section_open(sheet);
            put(sheet, "<div class=\"card\">\n");
        }
        put_blocks(sheet, page, i, i + 1);
    }
    if (sheet->open)
        put(sheet, "</div>");
    section_end(sheet);
}

static void put_own_page(struct sheet *sheet, const struct parts *parts)
{
    if (parts->own_page == parts->first_finding)
        return;
    put(sheet, "<section class=\"own-page\"><h2>%s</h2><div class=\"card\">\n",
        parts->page.blocks.items[parts->own_page].text);
    put_blocks(sheet, &parts->page, parts->own_page + 1, parts->first_finding);
    put(sheet, "</div></section>\n");
}

static void put_command_line(struct sheet *sheet, const struct result *result)
{
    if (result->command_line.count == 0)
        return;
    put(sheet, "<footer><code>$");
    FOR_EACH (word, result->command_line) {
        char *quoted = text_as_shell_word(word);
        put(sheet, " %s", quoted);
        free(quoted);
    }
    put(sheet, "</code></footer>\n");
}

static void put_result(struct sheet *sheet, const struct result *result, size_t number)
{
    struct parts parts = parts_of(result);
    char *title = title_of(result);
    char *byline = byline_of(result);
    put(sheet, "<article id=\"result-%zu\"><header><h1>%s</h1>", number, title);
    if (parts.first > 0) {
        char *machine = with_dots(parts.page.blocks.items[0].text);
        put(sheet, "<p class=\"byline\">%s</p>", machine);
        free(machine);
    }
    put(sheet, "<p class=\"byline\">%s</p></header>\n", byline);
    put_summary(sheet, result, &parts, false);
    const bool checklist = result->checklists.count > 0;
    if (checklist)
        put_details(sheet, &parts, "Checklist");
    put_sections(sheet, leading, COUNT_OF(leading), result);
    if (!checklist)
        put_details(sheet, &parts, "Details");
    put_own_page(sheet, &parts);
    put_sections(sheet, trailing, COUNT_OF(trailing), result);
    put_command_line(sheet, result);
    put(sheet, "</article>\n");
    free(byline);
    free(title);
    page_free(&parts.page);
}

// Charts the headlines of all the results together, each named after its result's number.
static void put_side_by_side(struct sheet *sheet, const struct result *const *results, size_t count)
{
    struct result *all = schema_new(&result_schema);
    size_t contributors = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t before = all->measurements.count;
        FOR_EACH (measurement, results[i]->measurements) {
            if (measurement->scope > SCOPE_TOTAL)
                continue;
            struct measurement *copy =
                result_add(all, schema_copy(&measurement_schema, measurement));
            text_set(&copy->name, "#%zu%s%s", i + 1, copy->name ? " " : "",
                     copy->name ? copy->name : "");
        }
        contributors += all->measurements.count > before;
    }
    section_begin(sheet, "Side by side");
    if (contributors > 1)
        section_side_by_side(sheet, all);
    section_end(sheet);
    result_free(all);
}

static void put_contents(struct sheet *sheet, const struct result *const *results, size_t count)
{
    put(sheet, "<nav><h1>%zu results</h1>\n", count);
    for (size_t i = 0; i < count; i++) {
        struct parts parts = parts_of(results[i]);
        char *title = title_of(results[i]);
        put(sheet, "<h3><a href=\"#result-%zu\">#%zu %s</a></h3>", i + 1, i + 1, title);
        put_summary(sheet, results[i], &parts, true);
        free(title);
        page_free(&parts.page);
    }
    put_side_by_side(sheet, results, count);
    put(sheet, "</nav>\n");
}

void html_write(FILE *stream, const struct result *const *results, size_t count)
{
    struct sheet sheet = {stream};
    char *title = count == 1 ? title_of(results[0]) : text_format("%zu results", count);
    put(&sheet,
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>%s · ioceil</title>\n",
        title);
    free(title);
    fprintf(stream, "<style>\n%s</style></head>\n<body><main>\n", report_css);
    if (count > 1)
        put_contents(&sheet, results, count);
    for (size_t i = 0; i < count; i++)
        put_result(&sheet, results[i], i + 1);
    fprintf(stream, "</main><script>\n%s</script></body></html>\n", report_js);
}
