"""The machine that a program is tried on, and what is known of a program once it is set up."""

import os
import random
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..cgroups import Cgroup, cpu_quota, memory_limit, throttle
from ..core import RigError, Word, need, rig, scratch_directory, step
from ..disks import Mount, unmount
from ..hidden import Channel, channel, hidden_disk
from ..network import Host, distant_link, link
from ..processes import NOBODY, background, wait_until

AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
START_SECONDS = 60


@dataclass(frozen=True)
class Conditions:
    """Zero is no limit and no delay. A guest cannot see the disk's, but for `throttled`."""

    flush_seconds: float = 0
    request_seconds: float = 0
    disk_bytes_per_second: float = 0
    iops: float = 0
    throttled: bool = False  # the disk's rates are a cgroup's limits
    call_seconds: float = 0  # the data is on a FUSE mount, where each call takes this long
    mount_options: str = ""
    read_ahead_kib: int = 128
    dirty_bytes: int = 0
    link_bits_per_second: float = 0
    round_trip_seconds: float = 0
    cpus: float = 0
    memory_bytes: int = 0


@dataclass(frozen=True)
class Program:
    """A command to watch; or, with `pid`, a server to watch while the command drives it."""

    command: Sequence[Word]
    pid: int | None = None
    rate_pattern: str = ""  # finds the rate in its output; without one, its work is fixed
    # In one unit of its rate, which for fixed work is the whole of it.
    operations: float = 1
    size: float = 0

    def rate(self, output: str, seconds: float) -> float:
        if not self.rate_pattern:
            return 1 / seconds
        found = re.findall(self.rate_pattern, output)
        if not found:
            raise RigError(f"{self.command} printed no rate: {output[-500:]}")
        return float(found[-1])

    def run(self) -> float:
        """Its rate when nothing watches it."""
        start = time.monotonic()
        done = subprocess.run([str(word) for word in self.command], stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=120, check=False)
        if done.returncode != 0:
            raise RigError(f"{self.command}: status {done.returncode}: {done.stderr[-500:]}")
        return self.rate(done.stdout + done.stderr, time.monotonic() - start)


class Stand:
    """Each part is built when a program asks for it. Disk and CPU limits start with `begin`."""

    def __init__(self, undo: ExitStack, conditions: Conditions, seconds: float) -> None:
        self.undo = undo
        self.conditions = conditions
        self.seconds = seconds  # for which a program is to run, under the conditions that it names

    def has(self, part: str) -> bool:
        return part in vars(self)

    @cached_property
    def channel(self) -> Channel:
        return self.undo.enter_context(channel())

    @cached_property
    def mount(self) -> Mount:
        made = self.undo.enter_context(hidden_disk(self.channel))
        self.undo.callback(self.channel.reset)
        return made

    @cached_property
    def data(self) -> Path:
        return self.channel.path if self.conditions.call_seconds else self.mount.path

    @cached_property
    def scratch(self) -> Path:
        """In memory."""
        path = self.undo.enter_context(scratch_directory())
        path.chmod(0o1777)
        return path

    @cached_property
    def hosts(self) -> tuple[Host, Host]:
        """The client's, and the server's."""
        speed, delay = self.conditions.link_bits_per_second, self.conditions.round_trip_seconds
        return self.undo.enter_context(distant_link(delay, speed) if delay else link(speed))

    @property
    def client(self) -> list[str]:
        return self.hosts[0].network_prefix

    @property
    def address(self) -> str:
        return self.hosts[1].address

    @cached_property
    def _cpu_group(self) -> Cgroup:
        return self.undo.enter_context(cpu_quota(64))

    @cached_property
    def _disk_group(self) -> Cgroup:
        return self.undo.enter_context(throttle(self.mount))

    @cached_property
    def confined(self) -> list[str]:
        """Goes before the program to be explained. Under cgroup v2, only one limit holds."""
        groups = [self._cpu_group] if self.conditions.cpus else []
        if self.conditions.throttled:
            groups.append(self._disk_group)
        if self.conditions.memory_bytes:
            groups.append(self.undo.enter_context(memory_limit(self.conditions.memory_bytes)))
        return [word for group in groups for word in group.prefix]

    def serve(self, port: int, *command: Word) -> int:
        """Start a server on the second host, and give its pid once it listens."""
        host = self.hosts[1]
        log = self.scratch / f"{port}.log"
        server = self.undo.enter_context(
            background("sh", "-c", 'exec "$@" 2>"$0"', log, *host.network_prefix, *command))

        def settled() -> bool:
            time.sleep(0.05)
            return server.poll() is not None or bool(host.run("ss", "-Hltn", f"sport = :{port}"))

        wait_until(settled, f"a listener on {port}", START_SECONDS)
        if server.poll() is not None:
            raise RigError(f"{command} ended: {log.read_text()[-500:]}")
        return server.pid

    def forget(self) -> None:
        """Empty the caches of the disk, and of no other."""
        step("sync", "--file-system", self.mount.path)
        # Unmounting alone forgets nothing while another mount namespace has a copy of the mount.
        for path in filter(Path.is_file, self.mount.path.rglob("*")):
            with path.open() as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        unmount(self.mount.path)
        step("mount", self.mount.device, self.mount.path)

    def begin(self) -> None:
        given = self.conditions
        if self.has("mount"):
            step("sync", "--file-system", self.mount.path)
            sysfs = self.mount.disk.sysfs
            self._set(sysfs / "queue/read_ahead_kb", given.read_ahead_kib)
            if given.dirty_bytes:
                self._set(sysfs / "bdi/strict_limit", 1)
                self.undo.callback((sysfs / "bdi/max_ratio").write_text, "100")
                (sysfs / "bdi/max_bytes").write_text(str(given.dirty_bytes))
            if given.mount_options:
                step("mount", "-o", f"remount,{given.mount_options}", self.mount.path)
        if given.throttled:
            self._disk_group.limit(self.mount, given.disk_bytes_per_second, given.iops)
        if self.has("channel"):
            if not given.throttled:
                self.channel.limit(given.disk_bytes_per_second, given.iops)
            self.channel.delay(given.request_seconds + given.call_seconds,
                               given.flush_seconds + given.call_seconds)
            self.channel.set(call_seconds=given.call_seconds)
            self.undo.callback(self.channel.reset)
        if given.cpus:
            self._cpu_group.limit_cpu(given.cpus)

    def _set(self, setting: Path, value: int) -> None:
        """A loop device keeps its settings for its next user."""
        self.undo.callback(setting.write_text, setting.read_text())
        setting.write_text(str(value))

    def counters(self) -> dict[str, int]:
        """What has really passed so far, from below the disk and from the client's interface."""
        names = ("read_bytes", "written_bytes", "reads", "writes", "syncs")
        found = {name: self.channel.counter(name) for name in names if self.has("channel")}
        if self.has("hosts"):
            line = re.search(r"eth0:(.*)", self.hosts[0].run("cat", "/proc/net/dev"))
            assert line
            fields = line[1].split()
            found |= {"down_bytes": int(fields[0]), "up_bytes": int(fields[8])}
        return found


Setup = Callable[[Stand], Program]


@rig
def prepared(undo: ExitStack, setup: Setup, conditions: Conditions,
             seconds: float) -> tuple[Stand, Program]:
    """A program that is ready for one run."""
    need("setpriv")
    stand = Stand(undo, conditions, seconds)
    program = setup(stand)
    stand.begin()
    return stand, program


def random_file(path: Path, size: float) -> Path:
    path.write_bytes(random.Random(0).randbytes(round(size)))
    return path


def text_file(path: Path, size: float) -> Path:
    """Compresses to about half."""
    path.write_text(random.Random(0).randbytes(round(size / 2)).hex("\n", 30))
    return path


def tree(path: Path, files: float, size: int = 2000, in_each: int = 20) -> Path:
    chance = random.Random(0)
    for number in range(round(files)):
        folder = path / f"folder{number // in_each}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}").write_bytes(chance.randbytes(size))
    return path
