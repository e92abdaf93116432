// One network run as the client orders it, and what the server reports back.
#pragma once

#include "base/cpu_list.h"
#include "base/units.h"
#include "model/net_detail.h"
#include "run/request.h"

// What one run may ask of a server.
#define NET_MOST_STREAMS 128
#define NET_MOST_CLIENTS 10000
#define NET_MOST_BLOCK_BYTES (16 * MIB)
#define NET_MOST_MESSAGE_BYTES GIB
#define NET_MOST_BUFFER_BYTES (256 * MIB)
