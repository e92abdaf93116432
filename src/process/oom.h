// Who the kernel kills when memory runs out. It must be ioceil, and its workers first.
#pragma once

enum oom_rank {
    OOM_INHERITED, // for a user's command, which must be as safe as it is without ioceil
    OOM_PARENT,    // outlives its workers, to report and to clean up
    OOM_WORKER,
};

// Ranks this process and the children that it starts from now on.
void oom_rank_self(enum oom_rank rank);
