// Finds a cache below this machine by timing, and makes room to read behind it.
#pragma once

#include "jobs/disk/workers.h"

#define READ_CACHE_SECONDS 2.0 // to look, if none is seen

// Sets `below.read_cache` for a target that has its data. If `may_write`, a scratch file grows
// until its oldest blocks have left the cache. False if the session stopped.
bool disk_find_read_cache(struct disk_session *session, bool may_write);
