// Turns a blocked call into the file, peer or lock that it waits for.
#pragma once

#include "jobs/explain/files.h"
#include "jobs/explain/thread.h"
#include "jobs/explain/traffic.h"

struct site_sources {
    struct file_scan *files;
    const struct traffic *traffic;
    struct wait_log *log; // NULL while the tracer fills it
};

// Looks at the thread and sets its site. False if it has gone.
bool thread_look(struct tracked_thread *thread, struct descriptor_table *descriptors,
                 const struct site_sources *sources);
