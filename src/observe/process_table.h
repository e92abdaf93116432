// What every process has done since the last look. One that has not run costs one system call.
#pragma once

#include "observe/process.h"

enum kinship {
    KIN_OTHER,
    KIN_VICTIM, // the victim or a descendant
    KIN_OURS,   // ioceil or a descendant
};

struct process_totals {
    double cpu_seconds, read_bytes, write_bytes;
};

struct process_entry {
    pid_t pid, parent;
    char name[64];
    int threads;
    enum kinship kinship;
    bool kernel_thread, hidden; // hidden: its I/O cannot be read
    bool gone;                  // kept only until its writes have reached a disk

    double cpu_share, read_bytes_per_second;
    // Written, and not yet matched with a disk's writes. Whoever matches some takes them off.
    double unplaced_write_bytes;

    // Where it or its finished children have lately had files open: see open_files_places.
    struct text_list places;
    bool places_complete;

    double own_seconds, read_at, placed_at;
    struct process_totals totals;
    struct process_totals owed; // counted already, and due to arrive when a child is reaped
};

struct process_table {
    LIST(struct process_entry) entries;
    pid_t victim;
    double taken_at, changed_seconds;
    bool whole; // the latest look was at every process
    struct place_cache *places;
};

// A victim of 0 is none.
void process_table_start(struct process_table *processes, pid_t victim);
// If `changed_seconds` is not 0, something is known to have changed that long ago, and the rates
// given are those since then, supposing that each process kept its old rate until that moment.
void process_table_read(struct process_table *processes, double changed_seconds);
// Looks only at the victim's known family.
void process_table_follow_victim(struct process_table *processes);
void process_table_free(struct process_table *processes);
