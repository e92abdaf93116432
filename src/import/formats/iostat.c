// iostat's reports on devices: the mean of each device's reads and writes.
#include "import/importer.h"
#include "import/text/scan.h"

#include <string.h>

#define MAX_SERIES 4096

// What a direction's columns are called, with and without -x, in sysstat and FreeBSD.
static const struct {
    enum direction direction;
    const char *kib, *mib, *sectors, *ops, *wait;
} sides[] = {
    {DIRECTION_READ, "rkB/s|kB_read/s|kr/s", "rMB/s|MB_read/s", "rsec/s|Blk_read/s", "r/s",
     "r_await|ms/r"},
    {DIRECTION_WRITE, "wkB/s|kB_wrtn/s|kw/s", "wMB/s|MB_wrtn/s", "wsec/s|Blk_wrtn/s", "w/s",
     "w_await|ms/w"},
    {DIRECTION_MIXED, "kB/s", "MB/s", "sec/s", "tps", "await"},
};

static const struct caveat observed = {CAVEAT_PACED, "iostat only watched what was going on", NULL};
static const struct caveat may_be_since_boot = {
    CAVEAT_ESTIMATE,
    "iostat's first line is missing, so its first report may be the mean since boot",
    "Copy all the output, or run iostat with -y."};

struct device_series {
    char *device;
    size_t side;
    uint64_t line;
    double samples, bytes_per_second, ops_per_second, waited_ms; // sums
};

struct iostat_state {
    struct text_list titles;
    struct text_list cells; // of a row so far: mail wraps it, and old versions wrap a long name
    uint64_t line, header_line;
    bool from_start, skips_boot;
    bool counted; // this report is among `reports`
    size_t reports[COUNT_OF(sides)];
    LIST(struct device_series) series;
};

static int column_of(const struct iostat_state *state, const char *names)
{
    for (size_t i = 0; i < state->titles.count; i++)
        if (text_is_any(state->titles.items[i], names))
            return (int)i;
    return -1;
}

static double cell_of(const struct iostat_state *state, const struct text_list *cells,
                      const char *names, double worth)
{
    const int column = column_of(state, names);
    struct figure figure;
    const char *unit = column < 0 ? NULL : scan_figure(cells->items[column], &figure);
    // With -h, a size brings its own unit.
    return unit ? figure.value * (*unit ? pow(1024, prefix_power(*unit)) : worth) : NAN;
}

static bool has_rates(const struct iostat_state *state, size_t side)
{
    return column_of(state, sides[side].kib) >= 0 || column_of(state, sides[side].mib) >= 0 ||
           column_of(state, sides[side].sectors) >= 0;
}

static struct device_series *series_for(struct reading *reading, struct iostat_state *state,
                                        const char *device, size_t side)
{
    for (size_t i = 0; i < state->series.count; i++)
        if (state->series.items[i].side == side &&
            text_equal(state->series.items[i].device, device))
            return &state->series.items[i];
    if (state->series.count == MAX_SERIES)
        import_refuse(reading->import, reading->line, "iostat shows more than %d devices.",
                      MAX_SERIES / 2);
    LIST_PUSH(state->series, {text_copy(device), side, reading->line});
    return &state->series.items[state->series.count - 1];
}

static void read_row(struct reading *reading, struct iostat_state *state,
                     const struct text_list *cells)
{
    const char *device = cells->items[column_of(state, "Device|Device:")];
    for (size_t side = 0; side < COUNT_OF(sides) && !state->counted; side++)
        state->reports[side] += has_rates(state, side);
    state->counted = true;
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        const double rate = fmax(fmax(cell_of(state, cells, sides[side].kib, KIB),
                                      cell_of(state, cells, sides[side].mib, MIB)),
                                 cell_of(state, cells, sides[side].sectors, SECTOR_BYTES));
        if (!known(rate) || (state->from_start && !state->skips_boot && state->reports[side] == 1))
            continue;
        struct device_series *series = series_for(reading, state, device, side);
        const double ops = cell_of(state, cells, sides[side].ops, 1);
        series->samples++;
        series->bytes_per_second += rate;
        series->ops_per_second += ops;
        series->waited_ms += ops * cell_of(state, cells, sides[side].wait, 1);
    }
}

static void add_series(struct reading *reading, const struct iostat_state *state,
                       const struct device_series *series)
{
    struct measurement *run =
        import_add_run(reading->import, "iostat", RESOURCE_SYSTEM, series->line);
    run->test = text_copy("disk");
    run->direction = sides[series->side].direction;
    run->target = text_copy(series->device);
    run->bytes_per_second = series->bytes_per_second / series->samples;
    run->ops_per_second = series->ops_per_second / series->samples;
    if (series->ops_per_second > 0)
        run->latency_ns.mean = series->waited_ms / series->ops_per_second * 1e6;
    if (shell_step(&reading->command, "iostat", 0))
        run->source->command = text_copy(reading->command.text);
    text_set(&run->source->basis, "the mean of the reports%s",
             state->from_start && !state->skips_boot ? " after the first" : "");
    import_doubt(reading->import, run, &observed);
    if (!state->from_start)
        import_doubt(reading->import, run, &may_be_since_boot);
}

static void iostat_finish(struct reading *reading, void *context)
{
    struct iostat_state *state = context;
    bool busy = false;
    FOR_EACH (series, state->series) {
        if (series.bytes_per_second > 0)
            add_series(reading, state, &series);
        busy |= series.bytes_per_second > 0;
        free(series.device);
    }
    if (state->line && !busy)
        import_skip(reading->import, state->line, "iostat",
                    state->series.count ? "its devices were idle"
                                        : "it has no report after its first, the mean since boot",
                    "Run it during the load with an interval, as in: iostat -dxy 5 3.");
    free(state->series.items);
    text_list_free(&state->cells);
    text_list_free(&state->titles);
    *state = (struct iostat_state){0};
}

static bool read_header(struct reading *reading, struct iostat_state *state, const char *line)
{
    if (!strstr(line, "evice") || !strstr(line, "/s"))
        return false;
    struct iostat_state header = {0};
    text_split(line, " \t", &header.titles);
    bool own = reading->owner == &iostat_importer && state->line;
    // A user's table may have a device and its MB/s.
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        own |= has_rates(&header, side) && column_of(&header, "tps|r/s|w/s") >= 0;
    if (!own || column_of(&header, "Device|Device:") < 0) {
        text_list_free(&header.titles);
        return false;
    }
    reading_take(reading);
    text_list_free(&state->titles);
    state->titles = header.titles;
    const struct shell_step *command = shell_step(&reading->command, "iostat", 0);
    if (!state->line) {
        state->line = reading->line;
        state->skips_boot = shell_has_letter(command, 'y');
        state->from_start |= state->skips_boot;
    }
    state->header_line = reading->line;
    state->counted = false;
    return true;
}

static bool iostat_line(struct reading *reading, void *context, const char *line)
{
    struct iostat_state *state = context;
    if (text_starts(line, "Linux ") && strstr(line, " CPU)")) {
        reading_take(reading);
        iostat_finish(reading, state);
        return state->from_start = true;
    }
    if (read_header(reading, state, line))
        return true;
    if (state->titles.count == 0)
        return false;
    if (reading->line == state->header_line + 1 && !strpbrk(line, DIGITS) &&
        text_has_any(line, "/s|await|%util|-sz")) {
        text_split(line, " \t", &state->titles);
        state->header_line++;
        return true;
    }
    struct text_list *cells = &state->cells;
    if (!is_digit(*line))
        text_list_free(cells);
    text_split(line, " \t", cells);
    size_t numbers = 0;
    FOR_EACH (cell, *cells)
        numbers += is_digit(*cell);
    const bool fits = numbers + 1 == cells->count;
    const bool is_row = fits && cells->count == state->titles.count &&
                        !is_digit(cells->items[column_of(state, "Device|Device:")][0]);
    if (is_row) {
        reading_take(reading);
        read_row(reading, state, cells);
    }
    if (!fits || cells->count >= state->titles.count)
        text_list_free(cells);
    return is_row;
}

const struct importer iostat_importer = {sizeof(struct iostat_state), iostat_line, NULL,
                                         iostat_finish, .ends_at_command = true};
