#include "process/oom.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

// The kernel adds thousandths of the limit to a process's size. Others can be at 1000 too, as
// Kubernetes puts its best-effort pods, and then only the budget protects them.
#define PARENT_SCORE "999"
#define WORKER_SCORE "1000"

void oom_rank_self(enum oom_rank rank)
{
    static char inherited[16];
    const int fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    const char *const scores[] = {
        [OOM_INHERITED] = inherited, [OOM_PARENT] = PARENT_SCORE, [OOM_WORKER] = WORKER_SCORE};
    if (inherited[0] || read(fd, inherited, sizeof inherited - 1) > 0)
        file_write_all(fd, scores[rank], strlen(scores[rank]));
    close(fd);
}
