"""Companion processes, and command prefixes that take something away from a process."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from .core import RigError, Word, helper, need, rig, scratch_directory

NOBODY = 65534


def wait_until(condition: Callable[[], object], what: str, timeout: float = 10) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise RigError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(0.01)


def end_group(process: subprocess.Popen[bytes]) -> None:
    """Kill a process that was started in a session of its own, with its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # one that is stuck on a disk ends with the stall
        process.wait(5)


@rig
def background(undo: ExitStack, *command: Word) -> subprocess.Popen[bytes]:
    """A server or a disturbance that runs, with its output discarded, until the rig ends."""
    words = [str(word) for word in command]
    need(words[0])
    process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               start_new_session=True)
    undo.callback(end_group, process)
    return process


def refusing(call: str = "io_uring_setup", error: str = "EPERM") -> list[str]:
    """A prefix under which one system call fails; helpers/refuse.c lists the choices."""
    return [str(helper("refuse")), call, error]


@dataclass(frozen=True)
class User:
    prefix: list[str]
    home: Path
    programs: Path

    def share(self, program: Path) -> Path:
        """A copy that this user can run, even if the checkout is in a private directory."""
        copy = self.programs / program.name
        if not copy.exists():
            shutil.copy(program, copy)
            copy.chmod(0o755)
        return copy


@rig
def unprivileged(undo: ExitStack) -> User:
    """The user nobody when run by root, or else the present user, with a writable `home`."""
    temporary = Path(tempfile.gettempdir())
    home = undo.enter_context(scratch_directory(temporary))
    programs = undo.enter_context(scratch_directory(temporary))
    if os.geteuid() != 0:
        return User([], home, programs)
    need("setpriv")
    os.chown(home, NOBODY, NOBODY)
    return User(["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"],
                home, programs)
