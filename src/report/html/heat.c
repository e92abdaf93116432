#include "report/html/heat.h"

#include "base/text.h"

#include <string.h>

#define SHADES 10
#define CHARACTER_WIDTH 6.8
#define LONGEST_NAME 22
#define MAX_COLUMNS_WITH_VALUES 9
#define GRID_WIDTH 860.0
#define LINE_HEIGHT 15

// In pixels.
struct heat_layout {
    double left, top, cell_width, cell_height;
    bool roomy; // the cells show their values, and the columns' names lie level
};

size_t heat_place(struct heat_names *names, const char *name)
{
    const size_t position = text_map_place(&names->positions, name);
    if (position == names->names.count)
        text_list_add(&names->names, name);
    return position;
}

void heat_add(struct heat *heat, const char *row, const char *column, enum quantity quantity,
              double value)
{
    if (value >= 0)
        LIST_PUSH(heat->cells, {heat_place(&heat->rows, row), heat_place(&heat->columns, column),
                                quantity, value});
}

static double longest_name(const struct heat_names *names)
{
    size_t longest = 0;
    FOR_EACH (name, names->names)
        longest = MAX(longest, strlen(name));
    return (double)MIN(longest, LONGEST_NAME) * CHARACTER_WIDTH;
}

static struct heat_layout layout_of(const struct heat *heat)
{
    const double columns = (double)heat->columns.names.count;
    const double left = longest_name(&heat->rows) + 10;
    if (columns <= MAX_COLUMNS_WITH_VALUES)
        return (struct heat_layout){left, (heat->by_column ? 2 : 1) * LINE_HEIGHT + 6,
                                    fmin(GRID_WIDTH / columns, heat->by_column ? 124 : 96),
                                    heat->rows.names.count > 16 ? 20 : 32, true};
    const double side = CLAMP(floor(GRID_WIDTH / columns), 12, 36);
    return (struct heat_layout){left, longest_name(&heat->columns) + 10, side, fmin(side, 24),
                                false};
}

// Cuts the middle from a name that is too long, since paths and host names differ at either end.
static void put_name(struct sheet *sheet, const char *name, size_t length, double room)
{
    const size_t most = (size_t)(room / CHARACTER_WIDTH + 0.5);
    size_t head = length > most ? most / 2 : length;
    size_t tail = length > most ? length - (most - head) + 1 : length;
    while (head > 0 && (name[head] & 0xc0) == 0x80)
        head--;
    while (tail < length && (name[tail] & 0xc0) == 0x80)
        tail++;
    char *shown = text_format("%.*s%s%.*s", (int)head, name, head < length ? "…" : "",
                              (int)(length - MIN(tail, length)), name + MIN(tail, length));
    put(sheet, "%s</text>", shown);
    free(shown);
}

static void put_column_name(struct sheet *sheet, const struct heat_layout *layout, const char *name,
                            double x)
{
    if (!layout->roomy) {
        put(sheet, "<text class=\"upright\" transform=\"translate(%.1f %.1f)rotate(-90)\">", x,
            layout->top - 6);
        put_name(sheet, name, strlen(name), layout->top - 10);
        return;
    }
    // "/mnt, rand-read" takes two lines.
    const char *comma = layout->top > 2 * LINE_HEIGHT ? strrchr(name, ',') : NULL;
    const char *last = comma ? comma + 1 : name;
    if (comma) {
        put(sheet, "<text class=\"x\" x=\"%.1f\" y=\"%.1f\">", x, layout->top - 8 - LINE_HEIGHT);
        put_name(sheet, name, (size_t)(comma - name), layout->cell_width);
    }
    put(sheet, "<text class=\"x\" x=\"%.1f\" y=\"%.1f\">", x, layout->top - 8);
    put_name(sheet, last, strlen(last), layout->cell_width);
}

static void put_names(struct sheet *sheet, const struct heat *heat,
                      const struct heat_layout *layout)
{
    for (size_t i = 0; i < heat->rows.names.count; i++) {
        const char *name = heat->rows.names.items[i];
        put(sheet, "<text class=\"y\" x=\"%.1f\" y=\"%.1f\">", layout->left - 8,
            layout->top + ((double)i + 0.5) * layout->cell_height);
        put_name(sheet, name, strlen(name), layout->left - 10);
    }
    for (size_t i = 0; i < heat->columns.names.count; i++)
        put_column_name(sheet, layout, heat->columns.names.items[i],
                        layout->left + ((double)i + 0.5) * layout->cell_width);
}

static void put_cell(struct sheet *sheet, const struct heat *heat, const struct heat_layout *layout,
                     const struct heat_cell *cell, double highest)
{
    const double x = layout->left + (double)cell->column * layout->cell_width;
    const double y = layout->top + (double)cell->row * layout->cell_height;
    const double gap = layout->roomy ? 2 : 1;
    const int shade = highest > 0 ? (int)lround(cell->value / highest * (SHADES - 1)) : 0;
    const struct label reading = format_quantity(cell->quantity, cell->value);
    put(sheet,
        "<rect class=\"h%d\" x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\">"
        "<title>%s%s%s\n%s</title></rect>",
        shade, x, y, layout->cell_width - gap, layout->cell_height - gap,
        heat->rows.names.items[cell->row], heat->link, heat->columns.names.items[cell->column],
        reading.text);
    if (layout->roomy)
        put(sheet, "<text class=\"value %s\" x=\"%.0f\" y=\"%.0f\">%s</text>",
            shade >= 6 ? "on-strong" : "on-weak", x + layout->cell_width / 2 - 1,
            y + layout->cell_height / 2 - 1, reading.text);
}

static void put_key(struct sheet *sheet, const struct heat *heat, double highest)
{
    put(sheet, "<div class=\"legend\"><span>0<svg class=\"key\" viewBox=\"0 0 %d 1\">", SHADES);
    for (int shade = 0; shade < SHADES; shade++)
        put(sheet, "<rect class=\"h%d\" x=\"%d\" width=\"1\" height=\"1\"/>", shade, shade);
    put(sheet, "</svg>%s</span></div>",
        heat->by_column ? "the best in its column"
                        : format_quantity(heat->cells.items[0].quantity, highest).text);
}

static void put_heat(struct sheet *sheet, const struct heat *heat, const char *title)
{
    const struct heat_layout layout = layout_of(heat);
    double *highest = alloc_zeroed(heat->columns.names.count, sizeof *highest);
    FOR_EACH (cell, heat->cells) {
        double *of_its_kind = &highest[heat->by_column ? cell.column : 0];
        *of_its_kind = fmax(*of_its_kind, cell.value);
    }
    const double width = layout.left + (double)heat->columns.names.count * layout.cell_width;
    const double height = layout.top + (double)heat->rows.names.count * layout.cell_height;
    put_key(sheet, heat, highest[0]);
    put(sheet,
        "<div class=\"scroll\" tabindex=\"0\"><svg class=\"heat %s\" role=\"img\" "
        "aria-label=\"%s\" "
        "viewBox=\"0 0 %.0f %.0f\" style=\"max-width:%.0fpx;min-width:%.0fpx\">\n",
        layout.roomy ? "roomy" : "dense", title, width, height, width, width * 0.75);
    put_names(sheet, heat, &layout);
    FOR_EACH (cell, heat->cells)
        put_cell(sheet, heat, &layout, &cell, highest[heat->by_column ? cell.column : 0]);
    put(sheet, "</svg></div>");
    free(highest);
}

static void free_names(struct heat_names *names)
{
    text_map_free(&names->positions);
    text_list_free(&names->names);
}

void heat_draw(struct sheet *sheet, struct heat *heat, const char *title, const char *caption)
{
    if (heat->cells.count > 0 && figure_begin(sheet, true, title, caption)) {
        put_heat(sheet, heat, title);
        figure_end(sheet);
    }
    free_names(&heat->rows);
    free_names(&heat->columns);
    free(heat->cells.items);
}
