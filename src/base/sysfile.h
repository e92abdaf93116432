// Reads procfs, sysfs and cgroup files, under a root that tests can point at a saved tree.
// Paths are printf formats.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

// The root is "" (the live machine) unless set here or by IOCEIL_SYSROOT.
void sysfile_set_root(const char *root);
const char *sysfile_root(void);

// The contents without the final newline, for the caller to free, or NULL.
char *sysfile_text(const char *path, ...) PRINTF_LIKE(1);

// The number that the file starts with, or NAN.
double sysfile_number(const char *path, ...) PRINTF_LIKE(1);

bool sysfile_exists(const char *path, ...) PRINTF_LIKE(1);

// The path with its links followed and without the root, for the caller to free, or NULL.
char *sysfile_resolve(const char *path, ...) PRINTF_LIKE(1);

// Appends a directory's entries in natural order, without those that start with a dot.
void sysfile_list(struct text_list *names, const char *path, ...) PRINTF_LIKE(2);

// The number after `key` in text such as "key 12", "key: 12" or "key=12", or NAN.
double sysfile_field(const char *text, const char *key);
