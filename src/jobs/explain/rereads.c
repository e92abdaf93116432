#include "jobs/explain/rereads.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "topo/cgroup.h"

#include <unistd.h>

static double read_refaults(const char *path)
{
    char *text = path ? sysfile_text("%s", path) : NULL;
    const double pages = text ? sysfile_field(text, "workingset_refault_file") +
                                    fmax(sysfile_field(text, "workingset_refault_anon"), 0)
                              : NAN;
    free(text);
    return pages;
}

static void follow(struct rereads *rereads, pid_t pid)
{
    int version;
    char *directory = cgroup_directory(pid, "memory", &version);
    char *path = directory && sysfile_exists("%s/memory.stat", directory)
                     ? text_format("%s/memory.stat", directory)
                     : text_copy("/proc/vmstat");
    rereads->reader = pid;
    if (!text_equal(path, rereads->path)) {
        text_set(&rereads->path, "%s", path);
        rereads->refaults = read_refaults(path);
    }
    free(path);
    free(directory);
}

void rereads_count(struct rereads *rereads, const struct process_table *table)
{
    const double read = table->subject_total.io.read_bytes - rereads->read_bytes;
    if (!(read > 0))
        return;
    rereads->read_bytes += read;
    const double refaults = read_refaults(rereads->path);
    // The kernel brings its count up to date only now and then, so no one step is capped.
    rereads->bytes += fmax(refaults - rereads->refaults, 0) * (double)sysconf(_SC_PAGESIZE);
    rereads->refaults = refaults;

    const struct process_entry *busiest = NULL;
    FOR_EACH (entry, table->entries)
        if (entry->kinship == KIN_SUBJECT && !entry->gone &&
            (!busiest || entry->used.io.read_bytes > busiest->used.io.read_bytes))
            busiest = entry;
    const struct process_entry *reader = process_table_find(table, rereads->reader);
    if (busiest && (!reader || !(reader->used.io.read_bytes > 0) || rereads->bytes == 0))
        follow(rereads, busiest->pid);
}

double rereads_finish(struct rereads *rereads)
{
    free(rereads->path);
    return rereads->read_bytes > 0 ? fmin(rereads->bytes, rereads->read_bytes) : NAN;
}
