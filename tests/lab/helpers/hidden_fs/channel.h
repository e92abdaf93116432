/* The one queue behind every file of the mount: its speed, its other users and its faults. */
#pragma once

#include "cache.h"

#include <stdbool.h>
#include <stddef.h>

enum operation {
    OPERATION_READ = 1,
    OPERATION_WRITE = 2,
    OPERATION_SYNC = 4,
};

enum damage {
    DAMAGE_NONE,
    DAMAGE_FLIP,
    DAMAGE_STALE,
    DAMAGE_MISPLACE,
};

/* Waits for the operation's turn. Returns 0, or -EIO while that operation is set to fail. */
int channel_pass(enum operation operation, struct range range);

/* Waits as long as a call on a name or an inode takes. */
void channel_call(void);

/* Holds up the whole queue for as long as a discard takes. */
void channel_discard(void);

/* What is to happen to the next block that is written. */
enum damage channel_next_damage(void);

/* Read and change a control or counter by name; false if there is none of that name. */
bool channel_get(const char *name, double *value);
bool channel_set(const char *name, double value);
