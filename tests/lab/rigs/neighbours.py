"""Neighbours as they really come, each at a random size, on a volume like a cloud's."""

import os
import random
import secrets
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .cgroups import cgroup, throttle
from .core import Word, need, rig, scratch_directory, step
from .disks import Mount, disk
from .hidden import Channel, channel, hidden_disk
from .network import Host, link
from .processes import background, wait_until
from .situations import data_file, open_files, reader

BYTES_PER_REQUEST = 125e6 / 3000
PORT = 7801


@dataclass
class Scene:
    """What to record, and how to disturb it. `announce` is told the seconds until `disturb`."""

    undo: ExitStack
    chance: random.Random
    iops: float
    binary: Path
    arguments: list[Word] = field(default_factory=list)
    prefix: list[str] = field(default_factory=list)
    announce: Callable[[float], object] = lambda seconds: None
    disturb: Callable[[], object] = lambda: None
    culprit: int | None = None
    offspring: set[int] = field(default_factory=set)
    queue: Channel = field(init=False)
    mount: Mount = field(init=False)

    def volume(self) -> None:
        self.queue = self.undo.enter_context(channel())
        self.mount = self.undo.enter_context(hidden_disk(self.queue))
        self.arguments.append(self.mount.path)
        for name in "victim", "other":
            data_file(self.mount, name)

    def limit(self, sync_seconds: float = 0.001) -> None:
        self.queue.limit(self.iops * BYTES_PER_REQUEST, self.iops)
        self.queue.delay(self.chance.uniform(0.2e-3, 0.6e-3), sync_seconds)

    def start(self, *command: Word) -> int:
        return self.undo.enter_context(background(*command)).pid

    def offend(self, *command: Word) -> None:
        self.culprit = self.start(*command)

    def other(self, depth: int, *options: str) -> list[Word]:
        return reader(self.mount.path / "other", depth, *options)

    def victim(self, *kinds: str, prefix: tuple[str, ...] = ()) -> None:
        """One that reads flat out, reads at a pace, or commits at a pace."""
        pace = round(self.chance.uniform(0.02, 0.08) * self.iops)
        depth, *options = {
            "greedy": ["4"], "paced": ["1", "--ioengine=psync", f"--rate_iops={pace}"],
            "commits": ["1", "--ioengine=psync", "--rw=write", "--direct=0", "--fdatasync=1",
                        "--thinktime=20ms"]}[self.chance.choice(kinds or ANY_VICTIM)]
        pid = self.start(*prefix, *reader(self.mount.path / "victim", int(depth), *options))
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) > 2, "the victim to start", 30)
        self.arguments += ["--pid", pid]

    def is_culprit(self, pid: int) -> bool:
        """Whether a suspect is the process that was started, or one of its children."""
        return pid == self.culprit or pid in self.offspring

    def note_offspring(self) -> None:
        for children in Path(f"/proc/{self.culprit}/task").glob("*/children"):
            self.offspring |= set(map(int, children.read_text().split()))


ANY_VICTIM = ("greedy", "paced", "commits")


def plain(scene: Scene, *kinds: str) -> None:
    scene.volume()
    scene.limit()
    scene.victim(*kinds)


def process(scene: Scene) -> None:
    plain(scene)
    depth = scene.chance.choice([16, 32, 64])
    options = scene.chance.choice([["--bs=4k"], ["--bs=64k"], ["--bs=16k", "--rw=randwrite"]])
    scene.disturb = lambda: scene.offend(*scene.other(depth, *options))


def rule(scene: Scene) -> None:
    scene.volume()
    group = scene.undo.enter_context(throttle(scene.mount))
    scene.limit()
    scene.victim("greedy", prefix=tuple(group.prefix))
    iops = scene.iops * scene.chance.uniform(0.05, 0.25)
    scene.disturb = lambda: group.limit(scene.mount, iops=iops)


def hog(scene: Scene) -> None:
    scene.mount = scene.undo.enter_context(disk())
    scene.arguments.append(scene.mount.path)
    data_file(scene.mount, "victim")
    pinned = ("taskset", "-c", str(max(os.sched_getaffinity(0))))
    scene.victim("greedy", prefix=pinned)
    scene.disturb = lambda: scene.offend(*pinned, "sh", "-c", "while :; do :; done")


def neighbour(scene: Scene) -> None:
    plain(scene)
    scene.disturb = lambda: scene.queue.neighbour(scene.chance.randint(16, 64))


def neighbour_and_job(scene: Scene) -> None:
    plain(scene)
    job = scene.other(scene.chance.choice([1, 4]), f"--rate_iops={scene.chance.randint(80, 120)}")

    def disturb() -> None:
        scene.start(*job)
        scene.queue.neighbour(scene.chance.randint(16, 64))

    scene.disturb = disturb


def change_of_pattern(scene: Scene) -> None:
    plain(scene, "paced", "commits")
    rate = round(scene.iops * BYTES_PER_REQUEST * scene.chance.uniform(0.15, 0.4))
    scene.announce = lambda seconds: scene.offend(
        *scene.other(1, "--rw=read", "--bs=256k", f"--rate={rate}", f"--runtime={seconds:.0f}"),
        *scene.other(32, "--stonewall")[1:])


def trim(scene: Scene) -> None:
    need("fstrim")
    scene.volume()
    pieces = [scene.mount.path / f"piece-{number}" for number in range(600)]
    for piece in pieces:
        with piece.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, 256 << 10)
    for piece in pieces[::2]:
        piece.unlink()
    step("sync", "-f", scene.mount.path)
    scene.limit()
    scene.victim()
    scene.queue.price(discard_seconds=scene.chance.uniform(0.02, 0.1))
    scene.disturb = lambda: scene.offend("fstrim", scene.mount.path)


def tail(scene: Scene) -> None:
    plain(scene)
    share, seconds = scene.chance.uniform(0.08, 0.15), scene.chance.uniform(0.15, 0.24)
    scene.disturb = lambda: scene.queue.late(share, seconds)


def small_commits(scene: Scene) -> None:
    """Lasting processes that each commit, or a stream of brief ones."""
    scene.volume()
    scene.limit(sync_seconds=scene.chance.uniform(0.003, 0.008))
    scene.victim("paced", "commits")
    count = scene.chance.randint(24, 48)
    lasting: list[Word] = [
        "fio", "--name=small", f"--directory={scene.mount.path}", f"--numjobs={count}",
        "--size=64k", "--bs=4k", "--rw=write", "--fsync=1", "--thinktime=50ms", "--time_based",
        "--runtime=1000", "--disk_util=0", "--create_on_open=1", "--fallocate=none"]
    brief: list[Word] = [
        "xargs", "-a", numbers(scene), "-P", str(count), "-I{}", "dd", "if=/dev/zero",
        f"of={scene.mount.path}/small-{{}}", "bs=4k", "count=6", "oflag=sync", "status=none"]
    command = scene.chance.choice([lasting, brief])
    # The jobs of fio leave its process group, and end with this cgroup.
    group = scene.undo.enter_context(throttle(scene.mount))
    scene.disturb = lambda: scene.offend(*group.prefix, *command)


def numbers(scene: Scene) -> Path:
    path = scene.undo.enter_context(scratch_directory()) / "numbers"
    path.write_text("".join(f"{number % 500}\n" for number in range(20_000)))
    return path


def eviction(scene: Scene) -> None:
    scene.volume()
    mebibytes = scene.chance.randint(48, 72)
    file = scene.mount.path / "index"
    step("dd", "if=/dev/zero", f"of={file}", "bs=1M", f"count={mebibytes}", "oflag=direct")
    group = scene.undo.enter_context(cgroup("memory", "memory"))
    room = group.path / ("memory.max" if group.version == 2 else "memory.limit_in_bytes")
    room.write_text(str((mebibytes + 80) << 20))
    step(*group.prefix, "dd", f"if={file}", "of=/dev/null", "bs=1M")
    scene.limit()
    victim = scene.start(*group.prefix, sys.executable, "-c", CACHED_READER, file)
    scene.arguments += ["--pid", victim]
    wait_until(lambda: str(file) in open_files(victim), "the victim to start", 30)
    taken = (mebibytes + 52 - scene.chance.randint(0, 12)) << 20
    scene.disturb = lambda: scene.offend(
        *group.prefix, sys.executable, "-c", f"import time; x = b'x' * {taken}; time.sleep(1000)")


CACHED_READER = """
import os, random, sys, time
file = os.open(sys.argv[1], os.O_RDONLY)
os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
pages = os.fstat(file).st_size // 4096
while True:
    for _ in range(10):
        os.pread(file, 4096, random.randrange(pages) * 4096)
    time.sleep(0.001)
"""


def dear_writes(scene: Scene) -> None:
    """A small writer on a controller that makes six requests of each write."""
    plain(scene, "greedy", "paced")
    scene.queue.price(write_cost=6)
    writer = scene.other(scene.chance.choice([4, 8]), "--rw=randwrite")
    scene.disturb = lambda: scene.offend(*writer)


def peer(scene: Scene) -> Host:
    near, far = scene.undo.enter_context(link(scene.chance.uniform(20e6, 50e6)))
    token = scene.undo.enter_context(scratch_directory()) / "token"
    token.touch(0o600)
    token.write_text(secrets.token_hex(16))
    scene.start(*far.prefix, scene.binary, "serve", "--listen", far.address, "--token-file", token)
    scene.start(*far.prefix, "iperf3", "--server", "--bind", far.address)
    far.wait_for_port(PORT)
    scene.prefix = near.prefix
    scene.arguments += ["--peer", far.address, "--token-file", token]
    return far


def loss(scene: Scene) -> None:
    far, percent = peer(scene), scene.chance.randint(8, 15)
    scene.disturb = lambda: far.drop(f"meta l4proto tcp numgen random mod 100 < {percent}")


def transfer(scene: Scene) -> None:
    address = peer(scene).address
    streams = str(scene.chance.randint(2, 6))
    scene.disturb = lambda: scene.offend(*scene.prefix, "iperf3", "--client", address, "--time",
                                         "60", "--parallel", streams, "--congestion", "cubic")


# Each with the cause that it should be given.
SCENES: dict[str, tuple[str, Callable[[Scene], None]]] = {
    "quiet": ("none", plain),
    "process": ("local-process", process),
    "throttle": ("throttle", rule),
    "cpu": ("cpu", hog),
    "neighbour": ("outside", neighbour),
    "change of pattern": ("local-process", change_of_pattern),
    "fstrim": ("local-process", trim),
    "neighbour and job": ("outside", neighbour_and_job),
    "late requests": ("outside", tail),
    "packet loss": ("outside", loss),
    "small commits": ("local-process", small_commits),
    "eviction": ("memory", eviction),
    "dear writes": ("local-process", dear_writes),
    "transfer": ("local-process", transfer),
}


@rig
def scene(undo: ExitStack, name: str, binary: Path, seed: int, iops: float = 3000) -> Scene:
    """The quiet start of one of SCENES."""
    need("fio", "iperf3")
    made = Scene(undo, random.Random(f"{name} {seed}"), iops, binary)
    SCENES[name][1](made)
    return made
