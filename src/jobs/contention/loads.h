// The load that each process is putting on the CPUs and the disks, and where its files are.
#pragma once

#include "observe/open_files.h"
#include "observe/process_table.h"

// The attachment of an entry of the process table.
struct process_load {
    double cpu_share, read_bytes_per_second, read_call_bytes_per_second, faults_per_second;
    double read_size, write_size; // the bytes for each call; 0 where calls do not account for them
    double resident_bytes, grown_bytes; // lately; whoever enters the growth takes it off
    // Written, and not yet matched with a disk's writes. Whoever matches some takes them off.
    double unplaced_write_bytes;

    // Where it or its finished children have lately had files open: see open_files_places.
    struct text_list places;
    bool places_complete;
    double children_seconds, located_at, placed_at, updated_at;
};

void load_release(void *context, void *attachment);

// After each look at the table. If `changed_seconds` is not 0, something is known to have changed
// that long ago, and the rates are those since then, supposing that each process kept its old rate
// until that moment. Without `places`, no files are looked for.
void loads_update(const struct process_table *processes, struct place_cache *places,
                  double changed_seconds);

static inline struct process_load *load_of(const struct process_entry *entry)
{
    return entry->attachment;
}
