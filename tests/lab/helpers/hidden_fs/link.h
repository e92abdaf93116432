/* Makes each transfer cross a network link, as those of an iSCSI or NFS volume do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Connects to tests/lab/helpers/storage_server.py. */
bool link_connect(const char *address, const char *port);

/* Sends and then receives this much filler; does nothing unless connected. */
bool link_carry(size_t send_bytes, size_t receive_bytes);
