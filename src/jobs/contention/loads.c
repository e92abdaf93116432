#include "jobs/contention/loads.h"

// Dirty pages are written within about half a minute; older writes went somewhere else.
#define WRITEBACK_SECONDS 30.0
#define PLACE_MEMORY_SECONDS 30.0
#define NOTABLE_BYTES 32e3

void load_release(void *context, void *attachment)
{
    (void)context;
    text_list_free(&((struct process_load *)attachment)->places);
    free(attachment);
}

static void add_places(struct text_list *places, const struct text_list *more)
{
    FOR_EACH (place, *more)
        if (!text_list_has(places, place))
            text_list_add(places, place);
}

static void locate(const struct process_entry *entry, struct place_cache *cache)
{
    struct process_load *load = load_of(entry);
    struct text_list places = {0};
    load->places_complete = open_files_places(cache, entry->pid, &places);
    // A job that goes through many files may have none open at the moment.
    if (entry->read_at - load->placed_at < PLACE_MEMORY_SECONDS)
        add_places(&places, &load->places);
    else
        load->placed_at = entry->read_at;
    text_list_free(&load->places);
    load->places = places;
}

static double rate_now(double amount, double seconds, double old_rate, double changed_seconds)
{
    if (changed_seconds <= 0 || changed_seconds >= seconds)
        return amount / seconds;
    return fmax(amount - old_rate * (seconds - changed_seconds), 0) / changed_seconds;
}

static void update(const struct process_entry *entry, double changed_seconds)
{
    struct process_load *load = load_of(entry);
    const struct usage *used = &entry->used;
    load->cpu_share =
        fmin(rate_now(used->cpu_seconds, entry->seconds, load->cpu_share, changed_seconds),
             fmax(used->cpu_seconds / entry->seconds, entry->status.threads));
    load->read_bytes_per_second =
        rate_now(used->io.read_bytes, entry->seconds, load->read_bytes_per_second, changed_seconds);
    load->unplaced_write_bytes += used->io.write_bytes;
}

void loads_update(const struct process_table *processes, struct place_cache *places,
                  double changed_seconds)
{
    FOR_EACH (entry, processes->entries) {
        if (entry->attachment)
            continue;
        entry->attachment = alloc_zeroed(1, sizeof(struct process_load));
        load_of(entry)->placed_at = entry->read_at;
    }
    FOR_EACH (entry, processes->entries) {
        struct process_load *load = load_of(entry);
        const double now = fmax(entry->read_at, processes->read_at);
        if (now == load->updated_at)
            continue;
        load->unplaced_write_bytes *= exp((load->updated_at - now) / WRITEBACK_SECONDS);
        load->updated_at = now;
        update(entry, changed_seconds);
        entry->held = load->unplaced_write_bytes >= NOTABLE_BYTES;
        const struct process_entry *parent = process_table_find(processes, entry->status.parent);
        if (entry->gone && parent)
            add_places(&load_of(parent)->places, &load->places);
        const double bytes = entry->used.io.read_bytes + entry->used.io.write_bytes;
        if (bytes >= (entry->kinship == KIN_SUBJECT ? 1 : NOTABLE_BYTES) &&
            (now == processes->read_at || load->places.count == 0))
            locate(entry, places);
    }
}
