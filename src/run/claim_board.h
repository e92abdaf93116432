// How the runs on one machine tell each other what they have claimed, with no file to leave behind.
// A claim is a lock on a file in memory, whose range spells it out. /proc/locks shows such locks to
// every user and container, and the kernel drops them when their owner dies.
#pragma once

#include <stdint.h>

// Returns a descriptor, or -1 where locks are not to be had.
int claim_board_post(uint64_t key, double bytes, double first_free_bytes);

// Accepts -1.
void claim_board_withdraw(int post);

struct posted {
    double bytes;            // of all the claims together
    double first_free_bytes; // what was free before any of them, or 0
};

// The claims on one capacity, but for the post `own`, which may be -1.
struct posted claim_board_read(uint64_t key, int own);
