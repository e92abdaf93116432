"""two_sends.py serve PORT | ADDRESS PORT SECONDS [nodelay]: a header, a body, then the answer."""

import socket
import sys
import time

PART = b"x" * 32


def serve(port):
    with socket.create_server(("", int(port))) as listener:
        connection, _ = listener.accept()
        while connection.recv(2 * len(PART), socket.MSG_WAITALL):
            connection.sendall(PART)


def ask(address, port, seconds, nodelay=""):
    with socket.create_connection((address, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, bool(nodelay))
        answers, start = 0, time.monotonic()
        while time.monotonic() < start + float(seconds):
            connection.sendall(PART)
            connection.sendall(PART)
            answers += bool(connection.recv(len(PART)))
        print(f"{answers / (time.monotonic() - start):.1f} answers/s")


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        ask(*sys.argv[1:])
