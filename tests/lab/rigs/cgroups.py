"""Throttles that a process can read: cgroup v1 and v2."""

import os
import signal
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from .core import Unavailable, need_root, rig, unique_name
from .disks import Disk, Mount
from .processes import wait_until

CPU_PERIOD_MICROSECONDS = 100_000


@dataclass(frozen=True)
class Cgroup:
    path: Path
    version: int

    @property
    def prefix(self) -> list[str]:
        """Runs a command inside the cgroup, under the same process id."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.path / "cgroup.procs")]

    def add(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def limit(self, target: Mount | Disk, bytes_per_second: float = 0, iops: float = 0,
              reads: bool = True, writes: bool = True) -> None:
        """Limit a whole disk, each direction on its own; zero is no limit."""
        number = (target.disk if isinstance(target, Mount) else target).number
        directions = ["read"] * reads + ["write"] * writes
        for direction in directions:
            for unit, rate in (("bps", round(bytes_per_second)), ("iops", round(iops))):
                if self.version == 1:
                    rule = self.path / f"blkio.throttle.{direction}_{unit}_device"
                    rule.write_text(f"{number} {rate}")
                else:
                    key = direction[0] + unit
                    (self.path / "io.max").write_text(f"{number} {key}={rate or 'max'}")

    def limit_cpu(self, cores: float) -> None:
        quota = round(cores * CPU_PERIOD_MICROSECONDS)
        if self.version == 1:
            (self.path / "cpu.cfs_period_us").write_text(str(CPU_PERIOD_MICROSECONDS))
            (self.path / "cpu.cfs_quota_us").write_text(str(quota))
        else:
            (self.path / "cpu.max").write_text(f"{quota} {CPU_PERIOD_MICROSECONDS}")


def find_hierarchy(v1_controller: str, v2_controller: str) -> Cgroup:
    for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines():
        _, place, fs, options = line.split()[:4]
        root = Path(place)
        if not fs.startswith("cgroup") or not os.access(root, os.W_OK):
            continue
        if fs == "cgroup" and v1_controller in options.split(","):
            return Cgroup(root, 1)
        if fs == "cgroup2":
            if v2_controller in (root / "cgroup.subtree_control").read_text().split():
                return Cgroup(root, 2)
    raise Unavailable(f"no writable cgroup root offers the {v2_controller} controller")


def remove(path: Path) -> None:
    def emptied_and_removed() -> bool:
        for pid in (path / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        with suppress(OSError):
            path.rmdir()
        return not path.exists()

    wait_until(emptied_and_removed, f"{path} to empty", 30)


@rig
def cgroup(undo: ExitStack, v1_controller: str, v2_controller: str) -> Cgroup:
    need_root()
    root = find_hierarchy(v1_controller, v2_controller)
    path = root.path / unique_name()
    path.mkdir()
    undo.callback(remove, path)
    return Cgroup(path, root.version)


@rig
def throttle(undo: ExitStack, target: Mount | Disk, bytes_per_second: float = 0,
             iops: float = 0) -> Cgroup:
    """A cgroup that limits one disk; `limit` changes the rule or adds another disk."""
    group = undo.enter_context(cgroup("blkio", "io"))
    group.limit(target, bytes_per_second, iops)
    undo.callback(group.limit, target)  # lets queued I/O drain
    return group


@rig
def cpu_quota(undo: ExitStack, cores: float) -> Cgroup:
    """A cgroup with a CPU quota. Under v2, combine limits with `limit_cpu` on a throttle."""
    group = undo.enter_context(cgroup("cpu", "cpu"))
    group.limit_cpu(cores)
    return group


@rig
def memory_limit(undo: ExitStack, size: int) -> Cgroup:
    """A cgroup with this much memory, the page cache included."""
    group = undo.enter_context(cgroup("memory", "memory"))
    (group.path / ("memory.limit_in_bytes" if group.version == 1 else "memory.max")).write_text(
        str(size))
    return group
