// The one budget of memory and space. A run claims what it will take from each capacity below it,
// with regard to the other runs on this machine, and a watcher sounds an alarm if something else
// comes to need it. target_open and pool_start claim for their callers, and a worker pool fails
// with ERROR_NO_ROOM at the alarm.
#pragma once

#include "run/capacity.h"

// What there is for scratch data in a directory. It holds no pointers.
struct room {
    struct capacities capacities;
    double free_bytes, free_files; // of the scarcest capacity
    double usual_bytes;            // what a run takes unasked
    double most_bytes;             // what it may take when the user or the evidence asks for more
    double cost;                   // bytes taken for each byte of a file that is overwritten
    bool thin;   // the scarcest is a pool, which keeps each block that was ever written
    bool shared; // other hosts may draw on it, unseen
};

// Blocks if the disk does: call it from a helper call. Fails if the file system is full.
int budget_look(const char *directory, struct room *room, struct error *error);

// This run is one of so many that start together on different hosts.
void budget_share_among(unsigned hosts);

// Refuses more than one run may take. The message starts with the size, and has no full stop.
int budget_check_space(const struct room *room, double bytes, struct error *error);

// How many files go with a claim of so many bytes.
double budget_files(const struct room *room, double bytes);

struct claim;

// Claims `wanted` bytes, or as many as the other runs leave, down to `least`; otherwise NULL.
struct claim *budget_claim_space(const struct room *room, double least, double wanted,
                                 struct error *error);

// Lowers a claim, or raises it as far towards `wanted` as the budget allows.
void budget_resize(struct claim *claim, double wanted);

double budget_claimed(const struct claim *claim);

// The free space that reserving for this claim must not go below.
double budget_floor(const struct claim *claim);

// What a run may take unasked for buffers, or again for dirty pages.
double budget_default_memory(void);

// Refuses memory that budget_claim_memory would not give now. `what` is "the buffers", say.
int budget_check_memory(double bytes, const char *what, struct error *error);

struct claim *budget_claim_memory(double bytes, struct error *error);

// Accepts NULL.
void budget_release(struct claim *claim);

// Whether any claim of this process has to be given back, and why. It never blocks.
bool budget_alarm(struct error *error);
