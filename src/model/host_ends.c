#include "model/host_ends.h"

#include "model/host_loads.h"

static void add_end(struct host_ends *rows, const char *host, enum pair_end which,
                    const struct measurement *pair)
{
    const size_t position = text_map_place(&rows->positions, host);
    if (position >= rows->count)
        LIST_PUSH(*rows, {host});
    struct host_end *end = &rows->items[position].ends[which];
    const double rate = rate_of(pair);
    LIST_PUSH(end->rates, rate);
    if (!end->best || rate > rate_of(end->best))
        end->best = pair;
    if (!end->worst || rate < rate_of(end->worst))
        end->worst = pair;
}

struct host_ends host_ends_of(const struct selection *pairs)
{
    struct host_ends rows = {0};
    FOR_EACH (pair, *pairs) {
        if (!load_is_pair(pair) || !measurement_is_sound(pair) || !known(rate_of(pair)))
            continue;
        add_end(&rows, pair_sender(pair), END_SENDING, pair);
        add_end(&rows, pair_receiver(pair), END_RECEIVING, pair);
    }
    return rows;
}

const struct host_row *host_ends_find(const struct host_ends *rows, const char *host)
{
    const size_t position = host ? text_map_find(&rows->positions, host) : rows->count;
    return position < rows->count ? &rows->items[position] : NULL;
}

void host_ends_free(struct host_ends *rows)
{
    FOR_EACH (row, *rows)
        for (size_t i = 0; i < END_COUNT; i++)
            free(row.ends[i].rates.items);
    free(rows->items);
    text_map_free(&rows->positions);
}
