// The file operations that trials share. Those that fail name the operation and keep errno.
#pragma once

#include "jobs/check/trial.h"
#include "run/target.h"

// Says that the operation failed with errno, and returns -1.
int trial_fail(struct error *error, const char *operation);

// Each moves the start of the site's buffer, whole.
int trial_write(const struct trial_site *site, size_t bytes, uint64_t offset, struct error *error);
int trial_read(const struct trial_site *site, size_t bytes, uint64_t offset, struct error *error);
int trial_flush(const struct trial_site *site, struct error *error);

// Of the file's first `bytes`, how many are in the page cache; NAN if it cannot be mapped.
double trial_cached_bytes(const struct trial_site *site, size_t bytes);

// Drops this file, and no other, from the page cache. Returns the bytes that would not go.
double trial_evict(const struct trial_site *site, size_t bytes);

// A multiple of the buffer that the mount can write in a trial's time, and has room for twice.
size_t trial_size(const struct trial_site *site, const struct mount_trials *trials, size_t most);
