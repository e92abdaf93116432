// Objects in the Oxford Common File Layout 1.1, each of one version with one file. An object is put
// together in staging/ and renamed into root/, so the storage root only ever holds whole objects.
// Paths are relative to `directory`. A function that fails returns -1 and sets errno.
#pragma once

#include "kernels/object.h"

// Its declaration, and the inventory and its digest in both the object's root and the version.
#define OCFL_OWN_FILES 5

// Makes staging/ and an empty storage root.
int ocfl_make_root(int directory);

// Makes the object's directories in staging/.
int ocfl_begin(int directory, uint64_t number);

// The object's one content file, while it is staged and afterwards.
struct object_path ocfl_staged_content(uint64_t number);
struct object_path ocfl_content(uint64_t number);

// Writes the object's own files, and leaves them open for the caller to sync and close.
int ocfl_describe(int directory, uint64_t number, const unsigned char *content_sha512,
                  int files[OCFL_OWN_FILES]);

// Moves the object into the storage root. If `durable`, every directory on the way is synced.
int ocfl_publish(int directory, uint64_t number, bool durable);
