// Refuses a subject that cannot be watched, before anything is started.
#include "jobs/explain/watch.h"

#include "base/sysfile.h"
#include "observe/named_cgroup.h"

static int check_cgroup(const char *name, struct error *error)
{
    struct named_cgroup cgroup;
    if (named_cgroup_find(name, &cgroup, error) < 0)
        return -1;
    struct pid_list pids = {0};
    named_cgroup_members(&cgroup, &pids);
    bool readable = pids.count == 0;
    FOR_EACH (pid, pids)
        readable = readable || known(task_io_read(pid, 0).read_bytes);
    free(pids.items);
    named_cgroup_free(&cgroup);
    return readable ? 0
                    : REFUSE(error,
                             "cannot watch %s: its counters are closed to this user. Run "
                             "ioceil as its owner or as root.",
                             name);
}

int watch_job_check(const struct watch_job *job, struct error *error)
{
    if (job->cgroup && job->pid)
        return REFUSE(error, "give either --cgroup or --pid, not both.");
    if (job->cgroup)
        return check_cgroup(job->cgroup, error);
    if (!job->pid)
        return 0;
    const pid_t pid = (pid_t)job->pid;
    struct task_status status;
    if (process_check(pid, &status, error) < 0)
        return -1;
    char text[512];
    task_file_read(pid, 0, "status", text, sizeof text);
    const double process = sysfile_field(text, "Tgid");
    if (known(process) && process != pid)
        return REFUSE(error, "cannot watch %d: it is a thread. Give its process: --pid %.0f.", pid,
                      process);
    if (!known(task_io_read(pid, 0).read_bytes))
        return REFUSE(error,
                      "cannot watch process %d (%s): its counters are closed to this user. Run "
                      "ioceil as its owner or as root.",
                      pid, status.name);
    return 0;
}
