#include "jobs/contention/loads.h"

// Dirty pages are written within about half a minute; older writes went somewhere else.
#define WRITEBACK_SECONDS 30.0
#define PLACE_MEMORY_SECONDS 30.0
#define RELOCATING_SECONDS 5.0
#define NOTABLE_BYTES 32e3
#define PAGE_BYTES 4096.0

void load_release(void *context, void *attachment)
{
    (void)context;
    text_list_free(&((struct process_load *)attachment)->places);
    free(attachment);
}

static void add_places(struct text_list *places, const struct text_list *more)
{
    FOR_EACH (place, *more)
        text_list_add_new(places, place);
}

static void locate(const struct process_entry *entry, struct place_cache *cache)
{
    struct process_load *load = load_of(entry);
    struct text_list places = {0};
    load->places_complete = open_files_places(cache, entry->pid, &places);
    load->located_at = entry->read_at;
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

// Asynchronous and mapped I/O passes through no read or write call.
static double size_of_calls(double bytes, double call_bytes, double calls, double old_size)
{
    if (bytes <= 0)
        return old_size;
    const bool accounted = call_bytes >= bytes / 2 || calls * 4 * PAGE_BYTES >= bytes;
    return accounted && calls > 0 ? fmax(bytes / calls, PAGE_BYTES) : 0;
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
    load->read_call_bytes_per_second = used->io.read_call_bytes / entry->seconds;
    load->faults_per_second = used->major_faults / entry->seconds;
    load->read_size = size_of_calls(used->io.read_bytes, used->io.read_call_bytes,
                                    used->io.read_calls, load->read_size);
    load->write_size = size_of_calls(used->io.write_bytes, used->io.write_call_bytes,
                                     used->io.write_calls, load->write_size);
    load->grown_bytes =
        fmax(load->grown_bytes + entry->status.resident_bytes - load->resident_bytes, 0);
    load->resident_bytes = entry->status.resident_bytes;
}

static bool needs_locating(const struct process_entry *entry, bool thoroughly)
{
    const struct process_load *load = load_of(entry);
    const double bytes = entry->used.io.read_bytes + entry->used.io.write_bytes;
    if (bytes <= 0 || entry->kinship == KIN_OURS)
        return false;
    const bool stale = entry->read_at - load->located_at >= RELOCATING_SECONDS;
    return load->places.count == 0 || (thoroughly && (bytes >= NOTABLE_BYTES || stale));
}

void loads_update(const struct process_table *processes, struct place_cache *places,
                  double changed_seconds)
{
    FOR_EACH (entry, processes->entries) {
        if (entry->attachment)
            continue;
        entry->attachment = alloc_zeroed(1, sizeof(struct process_load));
        load_of(entry)->placed_at = entry->read_at;
        if (process_predates(processes, &entry->status))
            load_of(entry)->resident_bytes = entry->status.resident_bytes;
    }
    FOR_EACH (entry, processes->entries) {
        struct process_load *load = load_of(entry);
        const double now = fmax(entry->read_at, processes->read_at);
        if (now == load->updated_at)
            continue;
        const double fading = exp((load->updated_at - now) / WRITEBACK_SECONDS);
        load->unplaced_write_bytes *= fading;
        load->grown_bytes *= fading;
        load->updated_at = now;
        update(entry, changed_seconds);
        entry->held = load->unplaced_write_bytes >= NOTABLE_BYTES;
        if (places && needs_locating(entry, now == processes->read_at))
            locate(entry, places);
        // What a child does last, or all that a brief one does, shows only in its parent's totals.
        const struct process_entry *parent = process_table_find(processes, entry->status.parent);
        if (parent && (entry->gone || load->located_at == now))
            add_places(&load_of(parent)->places, &load->places);
        load->places_complete &= entry->status.children_seconds == load->children_seconds;
        load->children_seconds = entry->status.children_seconds;
    }
}
