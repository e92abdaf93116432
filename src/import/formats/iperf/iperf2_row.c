#include "import/formats/iperf/iperf.h"

#include "base/numeral.h"
#include "base/text.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

// With a header, the interval's start and end have a cell each, and the rest move along by one.
enum row_field {
    CELL_TIME,
    CELL_LOCAL,
    CELL_LOCAL_PORT,
    CELL_PEER,
    CELL_PEER_PORT,
    CELL_ID,
    CELL_INTERVAL,
    CELL_BYTES,
    CELL_BITS_PER_SECOND,
    CELL_JITTER, // this and the rest are for UDP alone
    CELL_LOST,
    CELL_DATAGRAMS,
    UDP_CELLS = 14,
};

// "20150111224237". Some versions leave the clock at 1970.
static double stamp_seconds(const char *stamp)
{
    struct tm time = {0};
    const bool read = strspn(stamp, DIGITS) == 14 && strptime(stamp, "%Y%m%d%H%M%S", &time);
    return read && time.tm_year > 70 ? (double)timegm(&time) : NAN;
}

// A spreadsheet may have grouped the digits, or made an exponent of them.
static double whole_in(const char *cell)
{
    struct numeral numeral;
    const bool read = numeral_read(cell, NUMERAL_WRITTEN, &numeral) && !*numeral.rest;
    const double value = read ? (double)fmaxl(numeral.with_point, numeral.with_comma) : NAN;
    return isfinite(value) ? value : NAN;
}

static bool read_cells(const struct text_list *cells, struct iperf2_header header,
                       struct iperf2_row *row)
{
    char *const *cell = cells->items;
    // A --full-duplex client leaves out its own address as the receiver's.
    if (cells->count <= CELL_BITS_PER_SECOND || !strpbrk(cell[CELL_LOCAL], ".:") ||
        !(strpbrk(cell[CELL_PEER], ".:") || (header.direction && !cell[CELL_PEER][0])))
        return false;
    struct figure start = {0};
    const char *dash = scan_figure(cell[CELL_INTERVAL], &start);
    const size_t split = dash && !*dash && cells->count > CELL_JITTER;
    *row = (struct iperf2_row){
        .line = {.is_sum = text_equal(cell[CELL_ID], "-1"),
                 .id = whole_in(cell[CELL_ID]),
                 .start = start.value},
        .local_port = whole_in(cell[CELL_LOCAL_PORT]),
        .peer_port = whole_in(cell[CELL_PEER_PORT]),
        .udp = (!split || header.udp) && cells->count >= UDP_CELLS + split && cell[CELL_JITTER][0],
        .headed = split && header.direction,
    };
    struct iperf_line *line = &row->line;
    line->end = scan_number(split ? cell[CELL_INTERVAL + 1] : scan_word(dash, "-"));
    line->bytes = whole_in(cell[CELL_BYTES + split]);
    line->rate = whole_in(cell[CELL_BITS_PER_SECOND + split]) / 8;
    const double sent = row->udp ? whole_in(cell[CELL_DATAGRAMS + split]) : NAN;
    line->loss_share = sent > 0 ? fmin(whole_in(cell[CELL_LOST + split]) / sent, 1) : NAN;
    row->started = stamp_seconds(cell[CELL_TIME]) - line->end;
    snprintf(row->local, sizeof row->local, "%s", cell[CELL_LOCAL]);
    snprintf(row->peer, sizeof row->peer, "%s", cell[CELL_PEER]);
    snprintf(row->printed, sizeof row->printed, "%.15g bit/s", line->rate * 8);
    line->rate_start = row->printed;
    line->rate_end = strchr(row->printed, '\0');
    // A row of plain decimals, as dstat writes, has no addresses.
    const bool addressed =
        !(whole_in(cell[CELL_LOCAL]) < 1e9) || strchr(row->local, '.') != strrchr(row->local, '.');
    return addressed && known(line->bytes + line->rate + row->local_port + row->peer_port) &&
           (line->is_sum || known(line->id)) && line->end >= line->start;
}

bool iperf2_read_header(const char *text, struct iperf2_header *header)
{
    if (strncasecmp(text + (*text == '"'), "time", 4) != 0 || !strcasestr(text, "srcaddress"))
        return false;
    *header =
        (struct iperf2_header){strcasestr(text, "readcnt") ? DIRECTION_RECEIVE : DIRECTION_SEND,
                               strcasestr(text, "jitter")};
    return true;
}

bool iperf2_read_row(const char *text, struct iperf2_header header, struct iperf2_row *row)
{
    if (!is_digit(text[strspn(text, "\"+-")]) || !strpbrk(text, "-:"))
        return false;
    struct text_list cells = {0};
    const bool is_row =
        csv_split(text, csv_guess_delimiter(text), &cells) && read_cells(&cells, header, row);
    text_list_free(&cells);
    return is_row;
}
