"""storage_server.py ADDRESS PORT: the far end of hidden_fs/link.c, for one connection."""

import socket
import struct
import sys

HEADER = struct.Struct("!II")

with socket.create_server((sys.argv[1], int(sys.argv[2]))) as listener:
    connection, _ = listener.accept()
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
with connection, connection.makefile("rb") as requests:
    while len(header := requests.read(HEADER.size)) == HEADER.size:
        request_bytes, reply_bytes = HEADER.unpack(header)
        requests.read(request_bytes)
        connection.sendall(bytes(reply_bytes))
