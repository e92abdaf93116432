"""What ioceil must not harm: an application beside it, and the free space that both share."""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .core import MIB, PROJECT, rig
from .disks import Mount, file_system, loop_device, mount
from .processes import end_group

GLANCE_SECONDS = 0.002


@dataclass(frozen=True)
class Application:
    process: subprocess.Popen[bytes]

    def ask(self, words: str) -> None:
        """Fails if the application has died, or has lost a write or a file."""
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is None:
            os.write(self.process.stdin.fileno(), f"{words}\n".encode())
        answer = self.process.stdout.readline()
        assert answer == b"ok\n", (f"the application ended with {self.process.wait()}: "
                                   f"{(answer + self.process.stdout.read()).decode()}")


@rig
def application(undo: ExitStack, directory: Path, memory_bytes: int = 0,
                prefix: Sequence[str] = ()) -> Application:
    """It writes a journal all the time; helpers/careful_app.py says what it can be asked."""
    home = Path(directory) / "application"
    home.mkdir()
    script = PROJECT / "tests/lab/helpers/careful_app.py"
    process = undo.enter_context(subprocess.Popen(
        [*prefix, sys.executable, script, home, str(memory_bytes)], stdin=subprocess.PIPE,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True))
    undo.callback(end_group, process)
    started = Application(process)
    started.ask("check")
    return started


def free_bytes(path: Path | Mount) -> int:
    space = os.statvfs(path)
    return space.f_bavail * space.f_frsize


@dataclass
class Gauge:
    first: int
    least: int


@rig
def gauge(undo: ExitStack, path: Path | Mount) -> Gauge:
    """The free space of a mount at the start, and the least that it has had since."""
    seen = Gauge(free_bytes(path), free_bytes(path))
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(GLANCE_SECONDS):
            seen.least = min(seen.least, free_bytes(path))

    thread = threading.Thread(target=watch)
    thread.start()
    undo.callback(thread.join)
    undo.callback(ended.set)
    return seen


@rig
def thin_disk(undo: ExitStack, pool_bytes: int, size: int = 2048 * MIB, fs: str = "ext4") -> Mount:
    """A file system on a sparse file, in a pool (`disk.image.parent`) with this much left."""
    pool = undo.enter_context(mount("pool", "tmpfs", f"size={size}"))
    whole = undo.enter_context(loop_device(size, directory=pool))
    disk = undo.enter_context(file_system(whole, whole.device, fs, ""))
    subprocess.run(["mount", "-o", f"remount,size={size - free_bytes(pool) + pool_bytes}", pool],
                   check=True)
    return disk
