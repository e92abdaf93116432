// Hands a buffer to a socket by reference, so that the sender copies nothing.
#pragma once

#include <sys/types.h>

// A buffer of this size is one huge page. The kernel then joins its 4 KiB pieces into a single
// fragment for each segment, which measured a third cheaper to send than sendfile, and a fifth
// cheaper to receive.
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

struct pages {
    char *data; // NULL when closed
    int pipe[2];
    size_t piped_bytes;
    int file; // a copy for sendfile, where a sandbox forbids vmsplice; or -1
};

// The buffer must not change until pages_close. -1 with errno set on failure.
int pages_open(struct pages *pages, char *data, size_t bytes);
void pages_close(struct pages *pages);

// Like send, on a non-blocking socket. What one socket leaves of the buffer goes to the next, so
// it suits only data whose order does not matter.
ssize_t pages_send(struct pages *pages, int fd, size_t offset, size_t length);
