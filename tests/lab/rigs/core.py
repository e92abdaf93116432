"""What every rig shares: checked steps, unique names, and teardown that signals cannot skip."""

import functools
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Concatenate, ParamSpec, TypeVar

PROJECT = Path(__file__).resolve().parents[3]
MEMORY = Path("/dev/shm")
MIB = 1 << 20
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

Word = str | int | float | Path
Arguments = ParamSpec("Arguments")
Built = TypeVar("Built")


class RigError(Exception):
    """A step failed, so the rig must not be used."""


class Unavailable(Exception):
    """This kernel or this user cannot have the rig."""


class MissingPackage(Unavailable):
    """The rig needs a package that scripts/test installs."""


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise MissingPackage(f"{program} is not installed")


def need_root() -> None:
    if os.geteuid() != 0:
        raise Unavailable("the lab needs root, for loop devices, cgroups and namespaces")


def step(*command: Word, stdin: str = "", timeout: float = 60) -> str:
    """Run a command to its end and return its output; raise if it fails."""
    words = [str(word) for word in command]
    need(words[0])
    # In a session of its own, Ctrl-C cannot leave the step half done.
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout,
                          start_new_session=True, check=False)
    if done.returncode != 0:
        raise RigError(f"{shlex.join(words)}: status {done.returncode}: {done.stderr.strip()}")
    return done.stdout.strip()


def unique_name() -> str:
    return f"ioceil-lab-{os.getpid()}-{secrets.token_hex(3)}"


@functools.cache
def helper(name: str) -> Path:
    """The path of one of the lab's C programs, built if need be."""
    target = f"build/lab/{name}"
    step("make", "-s", "-C", PROJECT, target)
    return PROJECT / target


def unwind_on_signals() -> None:
    """Make SIGTERM and SIGHUP unwind the stack, as SIGINT does."""
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def signals_deferred() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def remember(number: int, _frame: FrameType | None) -> None:
        received.append(number)

    unwind_on_signals()
    handlers = {number: signal.signal(number, remember) for number in ENDING_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def rig(
    build: Callable[Concatenate[ExitStack, Arguments], Built],
) -> Callable[Arguments, AbstractContextManager[Built]]:
    """Turn `build(undo, ...)`, which records how to undo each step, into a context manager."""

    @contextmanager
    def manage(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Built]:
        undo = ExitStack()
        try:
            with signals_deferred():
                built = build(undo, *args, **kwargs)
            yield built
        finally:
            with signals_deferred():
                undo.close()

    manage.__doc__ = build.__doc__
    return manage


@rig
def scratch_directory(undo: ExitStack, parent: Path = MEMORY) -> Path:
    """A new directory that every user can enter, removed with its contents."""
    path = parent / unique_name()
    path.mkdir()
    undo.callback(shutil.rmtree, path)
    path.chmod(0o755)
    return path
