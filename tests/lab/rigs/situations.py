"""A victim on a disk of its own, and the disturbances that `ioceil contention` must tell apart."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .cgroups import Cgroup, throttle
from .core import Word, need, rig, step
from .disks import Mount, disk
from .hidden import Channel, channel, hidden_disk
from .processes import background, wait_until

# Each situation, with the cause that it should be given.
CAUSES = {"quiet": "none", "process": "local-process", "throttle": "throttle", "cpu": "cpu",
          "neighbour": "outside"}

IOPS = 500
VICTIM_DEPTH = 4
RIVAL_DEPTH = 16


def data_file(mount: Mount, name: str) -> Path:
    path = mount.path / name
    step("dd", "if=/dev/urandom", f"of={path}", "bs=1M", "count=4", "oflag=direct", "conv=fsync")
    path.chmod(0o644)
    return path


def bytes_read(pid: int) -> int:
    fields = Path(f"/proc/{pid}/io").read_text().split()
    return int(fields[fields.index("read_bytes:") + 1])


def reader(file: Path, depth: int, *options: str) -> list[Word]:
    """A command that keeps `depth` small direct reads in flight, from a single process."""
    need("fio")
    return ["fio", "--name=reader", "--thread", f"--filename={file}", "--rw=randread", "--bs=4k",
            "--direct=1", "--ioengine=libaio", f"--iodepth={depth}", "--time_based",
            "--runtime=1000", "--disk_util=0", *options]


@rig
def reading(undo: ExitStack, file: Path, depth: int,
            prefix: Sequence[Word] = ()) -> subprocess.Popen[bytes]:
    """Such a reader, once it is under way."""
    process = undo.enter_context(background(*prefix, *reader(file, depth)))
    wait_until(lambda: Path(f"/proc/{process.pid}/task").exists()
               and str(file) in open_files(process.pid) and bytes_read(process.pid), "fio to read")
    return process


def open_files(pid: int) -> list[str]:
    try:
        return [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    except FileNotFoundError:  # one was closed meanwhile
        return []


@dataclass
class Situation:
    name: str
    disk: Mount
    channel: Channel | None
    group: Cgroup
    victim: int
    rival_file: Path
    pinned: list[str]
    _undo: ExitStack
    culprit: int | None = None

    def disturb(self) -> None:
        if self.name == "process":
            self.culprit = self._undo.enter_context(reading(self.rival_file, RIVAL_DEPTH)).pid
        elif self.name == "throttle":
            self.group.limit(self.disk, iops=IOPS / 4)
        elif self.name == "cpu":
            spin = ["sh", "-c", "while :; do :; done"]
            self.culprit = self._undo.enter_context(background(*self.pinned, *spin)).pid
        elif self.name == "neighbour" and self.channel:
            self.channel.neighbour(RIVAL_DEPTH)


@rig
def situation(undo: ExitStack, name: str) -> Situation:
    """The quiet first half of a situation in CAUSES; `disturb` starts the second."""
    # Only a victim on a fast disk needs enough CPU to miss it.
    behind = None if name == "cpu" else undo.enter_context(channel())
    mount = undo.enter_context(hidden_disk(behind) if behind else disk())
    victim_file, rival_file = data_file(mount, "victim"), data_file(mount, "rival")
    group = undo.enter_context(throttle(mount))
    if behind:
        behind.limit(iops=IOPS)
    pinned = [] if behind else ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    victim = undo.enter_context(reading(victim_file, VICTIM_DEPTH, [*group.prefix, *pinned]))
    return Situation(name, mount, behind, group, victim.pid, rival_file, pinned, undo)
