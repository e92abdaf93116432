// Follows processes as they come and go, and counts what each does exactly once. One that has not
// run since the last look costs one system call.
#pragma once

#include "observe/named_cgroup.h"

enum kinship {
    KIN_OTHER,
    KIN_SUBJECT, // the process or cgroup that was named, or a descendant
    KIN_OURS,    // ioceil or a descendant
};

struct usage {
    double cpu_seconds, major_faults;
    struct task_io io;
};

struct process_entry {
    pid_t pid;
    struct task_status status; // when it was last seen to have run
    enum kinship kinship;
    bool hidden; // its I/O cannot be read
    bool gone;   // kept for one more look, or while `held`
    bool held;
    bool followed; // as closely as the subject
    // Since the look before, `seconds` earlier, with children that came and went unseen.
    struct usage used;
    double seconds;
    void *attachment; // for the table's owner

    double clock_seconds, read_at;
    struct usage totals;
    struct usage owed, newly_owed; // counted already, and due to arrive when a child is reaped
};

struct process_table {
    // Set these, and call process_table_start.
    pid_t root;                        // the subject, or 0
    const struct named_cgroup *cgroup; // the subject, or NULL
    bool everyone;                     // all processes, and not the subject's alone
    bool launched;                     // the subject is what ioceil starts from now on
    void (*release)(void *context, void *attachment);
    void *context;

    LIST(struct process_entry *) entries; // by pid
    struct usage subject_total;           // since the start
    double boot_seconds, read_at;         // the start, and the last look at everyone
};

void process_table_start(struct process_table *table);

// Adds a process of the subject, unless it is known. Without `everyone`, this is how descendants
// are found.
void process_table_adopt(struct process_table *table, pid_t pid);

// Brings every entry up to date, or only those of the subject and the followed ones.
void process_table_read(struct process_table *table);
void process_table_read_subject(struct process_table *table);

// Whether it ran before the table was started, so that its earlier totals do not count.
bool process_predates(const struct process_table *table, const struct task_status *status);

struct process_entry *process_table_find(const struct process_table *table, pid_t pid);

// The subject's living processes; free(list.items) releases them.
struct pid_list process_table_subject(const struct process_table *table);
void process_table_free(struct process_table *table);
