#include "cli/command.h"

#include "report/terminal.h"

static void draw(FILE *stream, struct page *page)
{
    const struct terminal terminal = terminal_of(stream);
    terminal_draw(&terminal, page);
    page_free(page);
}

static struct table *add_list(struct page *page, const char *heading)
{
    page_add(page, BLOCK_HEADING, "%s", heading);
    struct table *table = page_table(page);
    table_column(table, "", COLUMN_LEFT);
    table_column(table, "", COLUMN_WRAP);
    return table;
}

void help_overview(FILE *stream)
{
    struct page page = {0};
    page_add(&page, BLOCK_TEXT,
             "ioceil measures a machine's disk and network ceilings, and says what holds an "
             "application below them.");
    page_break(&page);
    page_add(&page, BLOCK_TEXT, "Usage: ioceil COMMAND [OPTION...]");
    struct table *table = add_list(&page, "Commands");
    for (size_t i = 0; commands[i]; i++) {
        table_cell(table, "  %s", commands[i]->name);
        table_text(table, commands[i]->summary);
    }
    page_add(&page, BLOCK_TEXT,
             "Start with `ioceil survey`. `ioceil COMMAND --help` gives a command's options.");
    draw(stream, &page);
}

static void add_options(struct page *page, const char *heading, const struct option_spec *options)
{
    if (!options || !options->name)
        return;
    struct table *table = add_list(page, heading);
    for (const struct option_spec *option = options; option->name; option++) {
        const char letter[] = {'-', option->letter, ',', ' ', '\0'};
        table_cell(table, "  %s--%s%s%s", option->letter ? letter : "", option->name,
                   option->value_name ? " " : "", option->value_name ? option->value_name : "");
        table_text(table, option->help);
    }
}

void help_command(FILE *stream, const struct command *command)
{
    struct page page = {0};
    page_add(&page, BLOCK_TEXT, "Usage: ioceil %s [OPTION...]%s%s", command->name,
             command->operands ? " " : "", command->operands ? command->operands : "");
    page_break(&page);
    page_add(&page, BLOCK_TEXT, "%s", command->description);
    add_options(&page, "Options", command->options);
    add_options(&page, "Several hosts", command->on_hosts ? hosts_option_specs : NULL);
    add_options(&page, "Output", output_option_specs);
    if (command->examples)
        page_add(&page, BLOCK_HEADING, "Examples");
    for (const char *const *example = command->examples; example && *example; example++)
        page_add(&page, BLOCK_CODE, "%s", *example);
    draw(stream, &page);
}
