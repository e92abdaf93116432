// Turns running totals into a recording's intervals, and follows the machine and its devices.
#pragma once

#include "model/recording.h"
#include "observe/counters.h"
#include "observe/wait_log.h"

#define INTERVAL_SECONDS 1.0

struct device_account {
    char *name;
    struct device_counters first, last;
    double first_journal_writes;
};

struct interval_log {
    struct recording *recording;
    struct wait_log waits;
    LIST(struct device_account) devices;
    // Running totals, in the fields that will hold their rates.
    struct activity first, last;
    double due_seconds, peak_resident_bytes;
};

void interval_log_start(struct interval_log *log, struct recording *recording);

// Ends an interval. `totals` has the time and the application's running totals since the start.
void interval_log_add(struct interval_log *log, struct activity totals);

// Fills in the whole run, its waits, its devices and its dirty data.
void interval_log_finish(struct interval_log *log);
