// Hosts as people list them: a,b,c or node[01-14] or @FILE, each with an optional =DATA-ADDRESS.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#define MAX_HOSTS 4096

struct listed_host {
    char *name;
    char *address; // ADDRESS, ADDRESS:PORT or :PORT; NULL leaves both to the host
};

struct host_list {
    struct listed_host *items;
    size_t count;
};

// Free the list whatever this returns.
int host_list_parse(const char *text, struct host_list *list, struct error *error);
void host_list_free(struct host_list *list);

// The HOST of USER@HOST.
const char *host_without_user(const char *name);
// ":PORT", as against an IPv6 address that starts with "::".
bool host_address_is_port(const char *address);

// A copy of the pattern with each {host} replaced, for the caller to free.
char *host_substitute(const char *pattern, const char *host);
