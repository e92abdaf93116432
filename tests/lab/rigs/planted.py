"""Real programs with a bottleneck of known cause, for `explain` to name."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from .cgroups import cpu_quota, throttle
from .core import Word, need, rig, scratch_directory, step
from .disks import disk
from .hidden import channel, hidden_disk
from .network import link
from .nginx import webdav
from .processes import background

LINK_BITS_PER_SECOND = 40e6
LIMIT_BYTES_PER_SECOND = 8e6


@dataclass(frozen=True)
class Planted:
    command: list[Word]
    cause: str  # `unknown` is never wrong; any other cause but this one is
    suspect: str | None = None


def random_file(undo: ExitStack, megabytes: float) -> Path:
    path = undo.enter_context(scratch_directory()) / "data"
    path.write_bytes(os.urandom(round(megabytes * 1e6)))
    return path


def for_two_seconds(setup: str, body: str) -> list[Word]:
    return [sys.executable, "-S", "-c", f"import os, time\n{setup}\n"
            f"end = time.monotonic() + 2\nwhile time.monotonic() < end: {body}"]


def direct_writes(path: Path, block: str, count: int) -> list[Word]:
    return ["dd", "if=/dev/zero", f"of={path}/out", f"bs={block}", f"count={count}",
            "oflag=direct", "status=none"]


def uploader(undo: ExitStack, speed: float = LINK_BITS_PER_SECOND) -> tuple[list[Word], str]:
    """A curl command and nginx's URL, with a slow link between them."""
    need("curl")
    client, server = undo.enter_context(link(speed))
    store = undo.enter_context(webdav(host=server, directory=undo.enter_context(disk()).path))
    return [*client.prefix, "curl", "-sSf", "--noproxy", "*"], store.url


@rig
def upload(undo: ExitStack) -> Planted:
    """curl uploads to nginx over a slow link"""
    curl, url = uploader(undo)
    return Planted([*curl, "-T", random_file(undo, 10), url + "object"], "network")


@rig
def uploads(undo: ExitStack) -> Planted:
    """curl uploads four objects, with the link idle between them"""
    curl, url = uploader(undo)
    return Planted([*curl, "-T", random_file(undo, 2.5), url + "object[1-4]"], "network")


@rig
def limited_writes(undo: ExitStack) -> Planted:
    """dd writes directly under a cgroup limit"""
    mount = undo.enter_context(disk())
    group = undo.enter_context(throttle(mount, bytes_per_second=LIMIT_BYTES_PER_SECOND))
    return Planted([*group.prefix, *direct_writes(mount.path, "256k", 64)], "throttle")


@rig
def compression(undo: ExitStack) -> Planted:
    """gzip | openssl enc"""
    need("gzip", "openssl")
    script = 'gzip <"$0" | openssl enc -aes-256-ctr -pbkdf2 -k lab >/dev/null'
    return Planted(["sh", "-c", script, random_file(undo, 50)], "cpu", "gzip")


@rig
def appends(undo: ExitStack) -> Planted:
    """small appends with fsync"""
    queue = undo.enter_context(channel())
    mount = undo.enter_context(hidden_disk(queue))
    queue.delay(0, sync_seconds=0.002)
    opening = f"log = os.open('{mount.path}/log', os.O_WRONLY | os.O_CREAT | os.O_APPEND)"
    return Planted(for_two_seconds(opening, "os.write(log, b'x' * 200); os.fsync(log)"), "sync")


@rig
def sleeper(undo: ExitStack) -> Planted:
    """a program that mostly sleeps"""
    opening = f"log = open('{undo.enter_context(scratch_directory())}/log', 'wb', 0)"
    return Planted(for_two_seconds(opening, "log.write(b'x' * 4096); time.sleep(0.05)"), "none")


@rig
def limited_reads(undo: ExitStack) -> Planted:
    """dd reads 4 KiB blocks under a limit on IOPS"""
    mount = undo.enter_context(disk())
    step(*direct_writes(mount.path, "1M", 4))
    group = undo.enter_context(throttle(mount, iops=500))
    return Planted([*group.prefix, "dd", f"if={mount.path}/out", "of=/dev/null", "bs=4k",
                    "iflag=direct", "status=none"], "throttle")


@rig
def quota(undo: ExitStack) -> Planted:
    """a busy loop under a CPU quota"""
    group = undo.enter_context(cpu_quota(0.05))
    return Planted([*group.prefix, *for_two_seconds("", "pass")], "throttle")


@rig
def slow_disk(undo: ExitStack) -> Planted:
    """dd writes large blocks to a slow disk"""
    queue = undo.enter_context(channel())
    mount = undo.enter_context(hidden_disk(queue))
    queue.limit(bytes_per_second=LIMIT_BYTES_PER_SECOND)
    return Planted(direct_writes(mount.path, "1M", 16), "disk")


@rig
def one_large_fsync(undo: ExitStack) -> Planted:
    """dd ends with one fsync to a slow disk"""
    queue = undo.enter_context(channel())
    mount = undo.enter_context(hidden_disk(queue))
    queue.limit(bytes_per_second=LIMIT_BYTES_PER_SECOND)
    return Planted(["dd", "if=/dev/zero", f"of={mount.path}/out", "bs=4k", "count=4096",
                    "conv=fsync", "status=none"], "disk")


@rig
def compressed_upload(undo: ExitStack) -> Planted:
    """gzip | curl over a slow link"""
    curl, url = uploader(undo, LINK_BITS_PER_SECOND / 4)  # so that even a starved gzip keeps up
    return Planted(["sh", "-c", 'gzip -1 <"$0" | "$@"', random_file(undo, 7), *curl, "-T", "-",
                    url + "object"], "network")


@rig
def paced_upload(undo: ExitStack) -> Planted:
    """curl --limit-rate, far below its link"""
    curl, url = uploader(undo)
    return Planted([*curl, "--limit-rate", "500k", "-T", random_file(undo, 1), url + "object"],
                   "none")


@rig
def slow_receiver(undo: ExitStack) -> Planted:
    """a sender whose receiver reads slowly"""
    client, server = undo.enter_context(link(10 * LINK_BITS_PER_SECOND))
    undo.enter_context(background(*server.prefix, sys.executable, "-c", """
import socket, time
listener = socket.create_server(("", 9000))
while peer := listener.accept()[0]:
    try:
        while peer.recv(65536): time.sleep(0.02)
    except OSError: pass
"""))
    server.wait_for_port(9000)
    connection = ("import socket, struct\n"
                  f"s = socket.create_connection(('{server.address}', 9000))\n"
                  "s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))")
    return Planted([*client.prefix, *for_two_seconds(connection, "s.sendall(bytes(65536))")],
                   "unknown")


@rig
def crowded_disk(undo: ExitStack) -> Planted:
    """dd reads while another process loads its disk"""
    queue = undo.enter_context(channel())
    mount = undo.enter_context(hidden_disk(queue))
    step(*direct_writes(mount.path, "1M", 8))
    queue.limit(bytes_per_second=LIMIT_BYTES_PER_SECOND)
    reading = ["dd", f"if={mount.path}/out", "of=/dev/null", "iflag=direct", "status=none"]
    undo.enter_context(background("sh", "-c", 'while "$@"; do :; done', "sh", *reading, "bs=512k"))
    return Planted([*reading, "bs=64k", "count=28"], "local-process")


Plant = Callable[[], AbstractContextManager[Planted]]
MAIN: dict[str, Plant] = {
    "upload": upload, "limited-writes": limited_writes, "compression": compression,
    "appends": appends, "sleeper": sleeper,
}
FURTHER: dict[str, Plant] = {
    "uploads": uploads, "limited-reads": limited_reads, "quota": quota, "slow-disk": slow_disk,
    "one-large-fsync": one_large_fsync, "compressed-upload": compressed_upload,
    "paced-upload": paced_upload, "slow-receiver": slow_receiver, "crowded-disk": crowded_disk,
}
