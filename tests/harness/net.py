"""Servers for network tests, and ioceil's protocol as docs/protocol.md gives it."""

import hashlib
import hmac
import json
import os
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

TOKEN = "a-token-for-tests-only"
WITH_TOKEN = {"IOCEIL_TOKEN": TOKEN}
NO_TOKEN = {"IOCEIL_TOKEN": None}

CONTROL, STREAM, DATAGRAM = 1, 2, 3
PROVE_TOKEN, PROVE_NOTHING, ACCEPTED, WRONG_VERSION, WRONG_TOKEN, BUSY, NO_SERVICE = range(1, 8)
REPLY_BYTES = 56


@dataclass
class Server:
    running: object
    address: str

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    def sessions(self):
        return children(self.running.pid)

    def crews(self):
        return [crew for session in self.sessions() for crew in children(session)]


def children(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    return [child for child, parent in parents.items() if parent == pid]


def serve(ioceil, *arguments, listen="127.0.0.1:0", env=WITH_TOKEN, **options):
    running = ioceil.start("serve", "--listen", listen, *arguments, env=env, **options)
    return Server(running, running.wait_for(r"Listening on (\S+)\s")[1])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def prove(key, purpose, data):
    return hmac.new(key, purpose.encode() + b"\0" + data, hashlib.sha256).digest()


def preamble(code, version=1):
    return b"ioceil" + bytes([version, code])


def read(connection, count):
    """Exactly `count` bytes, or fewer if the connection ends."""
    try:
        return connection.recv(count, socket.MSG_WAITALL) if count else b""
    except ConnectionResetError:
        return b""


def connect(port):
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 15, 0))
    return connection


class Session:
    """A control connection to a server on loopback. `verdict` is the handshake's last code."""

    def __init__(self, port, token=TOKEN, service="net"):
        self.connection = connect(port)
        self._sent = self._received = 0
        hello = preamble(CONTROL) + bytes(8) + os.urandom(16) + service.encode().ljust(32, b"\0")
        self.connection.sendall(hello)
        self.id = read(self.connection, REPLY_BYTES)[8:24]
        transcript = hello + self.id
        self.connection.sendall(prove(token.encode(), "client", transcript))
        reply = read(self.connection, REPLY_BYTES)
        self.verdict = reply[7]
        self.server_proved = reply[24:] == prove(token.encode(), "server", transcript)
        self.key = prove(token.encode(), "key", transcript)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def frame(self, kind, **body):
        text = json.dumps(body).encode()
        covered = struct.pack(">I12s", len(text), kind.encode()) + text
        self._sent += 1
        return covered + prove(self.key, f"from client {self._sent - 1}", covered)

    def send(self, kind, **body):
        self.connection.sendall(self.frame(kind, **body))

    def receive(self):
        """The next message but for heartbeats, as (type, body); (None, None) at the end."""
        while len(header := read(self.connection, 16)) == 16:
            length, kind = struct.unpack(">I12s", header)
            text = read(self.connection, length)
            proof = prove(self.key, f"from server {self._received}", header + text)
            assert read(self.connection, 32) == proof
            self._received += 1
            if (kind := kind.rstrip(b"\0").decode()) != "beat":
                return kind, json.loads(text or "{}")
        return None, None

    def order(self, **changes):
        """Order a small stream, and return the answer."""
        assert self.receive()[0] == "welcome"
        self.send("order", **{"direction": "send", "flows": 1, "block_bytes": 4096,
                              "warm_up_seconds": 0, "seconds": 1, **changes})
        return self.receive()

    def data_hello(self, code, index, key=None):
        start = preamble(code) + struct.pack(">Q", index) + self.id
        return start + prove(key or self.key, "attach", start)
